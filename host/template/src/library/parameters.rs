//! What a request's files say of its parameters, with nothing evaluated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_model::{Diagnostic, DiagnosticKind, Value, limits};

use super::Library;
use crate::frontend::environment::Settings;
use crate::ir::Template;
use crate::syntax::{Node, Shape};
use crate::{Source, path};

impl Library {
    /// Warns of each parameter that `last` was given, and that has only its default now. Those of a child stack
    /// count once its template has been read.
    pub fn fallbacks(&self, given: &Value, last: &Self, last_given: &Value) -> Vec<Diagnostic> {
        let root = self.source(&Source::Root, false).0.ok();
        let children: BTreeMap<_, _> = (self.0.files.iter())
            .filter_map(|(name, (_, parsed))| Some((name, parsed.get()?.clone().ok()?)))
            .collect();
        let templates = root.iter().map(|it| (it, true)).chain(children.values().map(|it| (it, false)));
        let mut warnings = Vec::new();
        for (template, is_root) in templates {
            for (name, parameter) in &template.parameters {
                let Some(giver) = last.giver(name, last_given, is_root) else { continue };
                if self.giver(name, given, is_root).is_none() && parameter.default.is_some() {
                    let warning = format!(
                        "parameter `{name}` falls back to its default: the last run was given it {giver}"
                    );
                    let warning =
                        Diagnostic::new(warning).with_hint("give it again, unless the default is meant");
                    warnings.push(
                        template.document.place(parameter.at, warning.of_kind(DiagnosticKind::Warning)),
                    );
                }
            }
        }
        warnings.truncate(limits::DIAGNOSTICS);
        warnings
    }

    fn giver(&self, name: &str, given: &Value, is_root: bool) -> Option<String> {
        let file = |settings: &Settings| {
            let setting = settings.get(name)?.iter().rfind(|setting| !setting.entry.value.is_null())?;
            Some(format!("by {}", setting.document.name))
        };
        let environment = self.environment();
        let direct =
            given.get(name).filter(|value| *value.exposed() != Value::Null).map(|_| "directly".into());
        direct
            .or_else(|| file(&environment.parameters))
            .filter(|_| is_root)
            .or_else(|| file(&environment.defaults))
    }

    /// Each parameter that some template hides, with the secrets that the files give it: its defaults, and
    /// its settings as they are written.
    pub fn hidden_parameters(&self) -> BTreeMap<Arc<str>, Value> {
        let is_template =
            |name: &&Arc<str>| path::TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let children = self.0.files.keys().filter(is_template).map(|name| self.template("", name, false));
        let templates: Vec<Arc<Template>> =
            children.chain([self.source(&Source::Root, false).0]).flatten().collect();
        let parameters = || templates.iter().flat_map(|template| &template.parameters);
        let environment = self.environment();
        let hidden = parameters().filter(|(_, it)| it.hidden).map(|(name, _)| name);
        let hidden: BTreeSet<_> = hidden.chain(&environment.encrypted).collect();
        let secrets = |name: &Arc<str>| {
            let defaults =
                parameters().filter(|(own, _)| *own == name).filter_map(|(_, it)| it.default.clone());
            let settings =
                [&environment.parameters, &environment.defaults].into_iter().filter_map(|it| it.get(name));
            let settings = settings.flatten().map(|setting| written(&setting.entry.value));
            Value::list(defaults.map(|(value, _)| value).chain(settings)).into_secret()
        };
        hidden.into_iter().map(|name| (name.clone(), secrets(name))).collect()
    }
}

fn written(node: &Node) -> Value {
    match &node.shape {
        Shape::Scalar(..) if node.is_null() => Value::Null,
        Shape::Scalar(text, _) => Value::String(text.clone()),
        Shape::List(items) => Value::list(items.iter().map(written)),
        Shape::Map(entries) => Value::list(entries.iter().map(|entry| written(&entry.value))),
    }
}
