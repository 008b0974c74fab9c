//! Environment files: parameters for the root, defaults for every stack, and the registry of types.

use std::sync::Arc;

use indexmap::IndexMap;
use sinter_model::{Diagnostic, Diagnostics, Map, Number, Value};

use super::native::names::Names;
use super::reader::Reader;
use super::{Dialect, Registry};
use crate::File;
use crate::ir::{Origin, Semantics, Type};
use crate::syntax::{self, Document, Entry, Node};

const SECTIONS: [&str; 6] = [
    "parameters",
    "parameter_defaults",
    "resource_registry",
    "parameter_merge_strategies",
    "encrypted_param_names",
    "event_sinks",
];

#[derive(Default)]
pub(crate) struct Environment {
    pub parameters: Settings,
    pub defaults: Settings,
    pub registry: Registry,
    /// `encrypted_param_names`: these are secret, as if they were `hidden`.
    pub encrypted: Vec<Arc<str>>,
    pub faults: Diagnostics,
}

/// For each parameter, what the files say of it, in order.
pub(crate) type Settings = IndexMap<Arc<str>, Vec<Setting>>;

/// Kept as it is written, since what a scalar means depends on the template that takes it.
pub(crate) struct Setting {
    pub document: Arc<Document>,
    pub entry: Entry,
    strategy: Strategy,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Strategy {
    #[default]
    Overwrite,
    Merge,
    DeepMerge,
}

impl Environment {
    pub fn parse(files: &[File]) -> Self {
        let mut environment = Self::default();
        let mut faults = Diagnostics::default();
        let mut strategies = IndexMap::new();
        for file in files {
            let document = Arc::new(Document::of_values(file.name.clone(), file.text.clone()));
            match syntax::parse(&document, &mut faults) {
                Ok(root) => {
                    let mut reader = Reader {
                        document: &document,
                        dialect: Dialect::Native,
                        names: Names::NONE,
                        faults: &mut faults,
                    };
                    environment.read(&mut reader, &root, &mut strategies);
                }
                Err(fault) => faults.push(fault),
            }
        }
        Self { faults, ..environment }
    }

    /// A strategy that names a parameter holds for later files too.
    fn read(&mut self, reader: &mut Reader, root: &Node, strategies: &mut IndexMap<Arc<str>, Strategy>) {
        reader.keys(root, "the environment", &SECTIONS);
        for entry in reader.map(root.get("parameter_merge_strategies"), "`parameter_merge_strategies`") {
            let strategy = match entry.value.text().map(|text| &**text) {
                Some("overwrite") => Strategy::Overwrite,
                Some("merge") => Strategy::Merge,
                Some("deep_merge") => Strategy::DeepMerge,
                _ => {
                    reader.fault(entry.value.at, "a strategy must be `overwrite`, `merge` or `deep_merge`");
                    continue;
                }
            };
            strategies.insert(entry.key.clone(), strategy);
        }
        let usual = strategies.swap_remove("default").unwrap_or_default();
        for (section, settings) in
            [("parameters", &mut self.parameters), ("parameter_defaults", &mut self.defaults)]
        {
            for entry in reader.map(root.get(section), &format!("`{section}`")) {
                let strategy = strategies.get(&entry.key).copied().unwrap_or(usual);
                let setting = Setting { document: reader.document.clone(), entry: entry.clone(), strategy };
                settings.entry(entry.key.clone()).or_default().push(setting);
            }
        }
        let registry = reader.map(root.get("resource_registry"), "`resource_registry`");
        self.registry.read(reader, registry);
        for name in reader.list(root.get("encrypted_param_names"), "`encrypted_param_names`") {
            self.encrypted.extend(reader.text(name, "a parameter's name").cloned());
        }
        if let Some(sink) = reader.list(root.get("event_sinks"), "`event_sinks`").first() {
            reader.fault(sink.at, "`event_sinks` is not supported");
        }
    }
}

/// What the files together say of one parameter, and the last setting that counted.
pub(crate) fn combine(
    settings: &[Setting],
    kind: Option<Type>,
    semantics: Semantics,
) -> Result<Option<(Value, &Setting)>, Diagnostic> {
    let mut combined: Option<(Value, &Setting)> = None;
    for setting in settings.iter().filter(|setting| !setting.entry.value.is_null()) {
        let new = setting.entry.value.data(&setting.document, semantics.yaml)?;
        let typed = |value: &Value| kind?.convert(value, Origin::Written, semantics);
        let merged = combined.filter(|_| setting.strategy != Strategy::Overwrite).and_then(|(old, _)| {
            Some(match (typed(&old)?, typed(&new)?) {
                (Value::Number(old), Value::Number(new)) => Value::Number(sum(&old, &new)?),
                (old, new) => merge(&old, &new, setting.strategy == Strategy::DeepMerge),
            })
        });
        combined = Some((merged.unwrap_or(new), setting));
    }
    Ok(combined)
}

fn sum(left: &Number, right: &Number) -> Option<Number> {
    match (left.as_whole(), right.as_whole()) {
        (Some(left), Some(right)) => Some(Number::from(&(left + right))),
        _ => Number::from_f64(left.as_f64() + right.as_f64()),
    }
}

fn merge(old: &Value, new: &Value, deep: bool) -> Value {
    match (old, new) {
        (Value::String(old), Value::String(new)) => format!("{old}{new}").as_str().into(),
        (Value::List(old), Value::List(new)) => Value::list(old.iter().chain(new.iter()).cloned()),
        (Value::Map(old), Value::Map(new)) => {
            let mut entries = Map::clone(old);
            for (key, value) in new.iter().filter(|(_, value)| **value != Value::Null) {
                let earlier = old.get(key).filter(|_| deep);
                entries
                    .insert(key.clone(), earlier.map_or_else(|| value.clone(), |it| merge(it, value, deep)));
            }
            Value::Map(Arc::new(entries))
        }
        _ => new.clone(),
    }
}
