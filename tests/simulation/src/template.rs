//! Writes a design as native templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_engine::request::DesiredState;
use sinter_model::Value;
use sinter_template::{Bundle, File};

use crate::catalog::GRANTED_NAME;
use crate::design::{Design, EXTERNAL, INPUT, Kind, Part, RETAINED, SECRET};

impl Design {
    pub fn desired(&self) -> DesiredState {
        let mut writer = Writer { files: Some(BTreeMap::new()), granted: false };
        let moved = self.moved.as_ref().map(|(from, to)| format!(r#","moved":{{"{from}":"{to}"}}"#));
        let (resources, moved) = (writer.resources(&self.parts, ""), moved.unwrap_or_default());
        let text = format!(
            r#"{{"parameters":{{"token":{{"type":"string","hidden":true}}}},"resources":{resources}{moved}}}"#
        );
        let template = File { name: "root.json".into(), text: text.into() };
        let files = writer.files.unwrap_or_default();
        DesiredState::new(
            Bundle { template, files, environments: Vec::new() },
            Value::map([("token", SECRET.into())]),
        )
    }

    /// A part as a program registers it. A program has no parameters, and so no token.
    pub(crate) fn registration(&self, part: &Part) -> String {
        Writer { files: None, granted: false }.resource(
            &Part { has_token: false, ..part.clone() },
            &self.parts,
            "",
        )
    }
}

struct Writer {
    /// With none, child templates are inline.
    files: Option<BTreeMap<Arc<str>, Arc<str>>>,
    /// This is a composite's child, which has its own name for the provider.
    granted: bool,
}

impl Writer {
    fn resources(&mut self, parts: &[Part], prefix: &str) -> String {
        let entry = |part: &Part| format!(r#""{}":{}"#, part.name, self.resource(part, parts, prefix));
        format!("{{{}}}", parts.iter().map(entry).collect::<Vec<_>>().join(","))
    }

    fn resource(&mut self, part: &Part, siblings: &[Part], prefix: &str) -> String {
        let provider = if self.granted && !part.trespasses { GRANTED_NAME } else { part.kind.provider() };
        let mut text =
            format!(r#"{{"type":"{provider}::{}","properties":{{"size":{}"#, part.kind.name(), part.size);
        let label = if part.kind.has_identity() || part.kind == Kind::Upsert { part.label } else { 0 };
        for (key, number) in [("zone", part.zone), ("shape", part.shape), ("label", label)] {
            if number > 0 {
                text += &format!(r#","{key}":{number}"#);
            }
        }
        if let Some(anchor) = &part.anchor {
            text += &format!(r#","anchor":{}"#, link(anchor, siblings));
        }
        if !part.uses.is_empty() {
            let links: Vec<_> = part.uses.iter().map(|name| link(name, siblings)).collect();
            text += &format!(r#","uses":[{}]"#, links.join(","));
        }
        if part.has_token {
            text += r#","token":"Bearer ${params.token}""#;
        }
        if part.kind.nests() {
            text += &self.child(part, prefix);
        }
        text.push('}');
        if !part.after.is_empty() {
            text += &format!(r#","depends_on":{:?}"#, part.after);
        }
        let options = [
            (part.delete_first, r#","replace":"delete_first""#),
            (part.protect, r#","protect":true"#),
            (part.ignores_size, r#","ignore_changes":["size"]"#),
            (part.times_out, r#","timeout":"1m""#),
            (part.name == RETAINED, r#","deletion_policy":"retain""#),
            (part.name == EXTERNAL, r#","external_id":"external""#),
        ];
        text.extend(options.into_iter().filter(|(set, _)| *set).map(|(_, option)| option));
        text + "}"
    }

    /// The properties that hold a child stack. Its one output is its last member's handle.
    fn child(&mut self, part: &Part, prefix: &str) -> String {
        let path = format!("{prefix}{}-", part.name);
        let resources = match part.kind {
            Kind::Composite => Self { files: None, granted: true }.resources(&part.members, &path),
            _ => self.resources(&part.members, &path),
        };
        let handle = link(part.members.last().map_or(INPUT, |last| &last.name), &part.members);
        let text = format!(
            r#"{{"parameters":{{"input":{{"type":"string"}},"token":{{"type":"string"}}}},"resources":{resources},"outputs":{{"handle":{{"value":{handle}}}}}}}"#
        );
        match self.files.as_mut().filter(|_| part.kind != Kind::Composite) {
            Some(files) => {
                let name = format!("{path}child.json");
                files.insert(name.as_str().into(), text.into());
                format!(r#","file":"{name}"{}"#, batches(part))
            }
            None => {
                format!(r#","text":{}{}"#, serde_json::Value::from(text.replace("${", "$${")), batches(part))
            }
        }
    }
}

fn batches(part: &Part) -> String {
    match part.kind {
        Kind::Rolling => {
            format!(r#","batches":{:?}"#, part.members.iter().map(|part| &part.name).collect::<Vec<_>>())
        }
        _ => String::new(),
    }
}

fn link(name: &str, siblings: &[Part]) -> String {
    match siblings.iter().find(|part| part.name == name) {
        None => r#"{"get_param":"input"}"#.into(),
        Some(part) if part.kind.is_conduit() => format!(r#"{{"get_attr":["{name}","handle"]}}"#),
        Some(_) => format!(r#"{{"get_resource":"{name}"}}"#),
    }
}
