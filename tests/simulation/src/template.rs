//! Writes a design as native templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_engine::request::{Command, DesiredState, Options, Selection};
use sinter_model::Value;
use sinter_template::{Bundle, File};

use crate::catalog::GRANTED_NAME;
use crate::design::{Design, EXTERNAL, INPUT, Kind, LOOP, Part, RETAINED, SECRET};
use crate::edit::NAMES;

impl Design {
    pub fn desired(&self) -> DesiredState {
        let mut writer = Writer { files: Some(BTreeMap::new()), granted: false };
        let moved = self.moved.as_ref().map(|(from, to)| format!(r#","moved":{{"{from}":"{to}"}}"#));
        let (mut sections, moved) = (writer.sections(&self.parts, ""), moved.unwrap_or_default());
        if !self.imports.is_empty() {
            sections +=
                &format!(r#","imports":{}"#, serde_json::Value::from_iter(self.imports.iter().cloned()));
        }
        let text =
            format!(r#"{{"parameters":{{"token":{{"type":"string","hidden":true}}}},{sections}{moved}}}"#);
        let template = File { name: "root.json".into(), text: text.into() };
        let files = writer.files.unwrap_or_default();
        DesiredState::new(
            Bundle { template, files, environments: Vec::new() },
            Value::map([("token", SECRET.into())]),
        )
    }

    pub(crate) fn up(&self, selection: &Selection, options: Options) -> Command {
        let desired = DesiredState { selection: selection.clone(), ..self.desired() };
        Command::Up { desired, replace: Vec::new(), options }
    }

    /// A part as a program registers it. A program has no parameters, gates or look-ups.
    pub(crate) fn registration(&self, part: &Part) -> String {
        let after = part.after.iter().chain(&part.gate).cloned().collect();
        let part = Part { has_token: false, gate: None, looks_up: false, after, ..part.clone() };
        Writer { files: None, granted: false }.resource(&part, &self.parts, "")
    }
}

struct Writer {
    /// With none, child templates are inline.
    files: Option<BTreeMap<Arc<str>, Arc<str>>>,
    /// This is a composite's child, which has its own name for the provider.
    granted: bool,
}

impl Writer {
    /// `resources`, and the `locals` and `data` that they use.
    fn sections(&mut self, parts: &[Part], prefix: &str) -> String {
        let (members, single): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.key().is_some());
        let entry = |part: &&Part| format!(r#""{}":{}"#, part.name, self.resource(part, parts, prefix));
        let mut resources: Vec<_> = single.iter().map(entry).collect();
        let mut text = String::new();
        if let Some(first) = members.first() {
            let entry =
                |part: &&Part| format!(r#""{}":{}"#, &part.name[2..], self.properties(part, parts, prefix));
            let entries = members.iter().map(entry).collect::<Vec<_>>().join(",");
            text += &format!(r#""locals":{{"members":{{{entries}}}}},"#);
            let filter = first.gate.as_deref().map_or("true".into(), |gate| test(gate, true));
            let each =
                format!(r#""for_each":"${{{{for key, it in locals.members : key => it if {filter}}}}}""#);
            resources.push(format!(
                r#""{LOOP}":{{{each},"properties":"${{each.value}}",{}}}"#,
                self.options(first)
            ));
        }
        if let Some(gate) = parts.iter().find_map(|part| part.gate.as_deref()) {
            let (never, plain) = (test(gate, false), self.options(&Part::plain("")));
            let absent = NAMES.iter().filter(|name| parts.iter().all(|part| part.name != **name));
            resources
                .extend(absent.map(|name| format!(r#""{name}":{{"condition":"${{{never}}}",{plain}}}"#)));
            let empty =
                format!(r#""{LOOP}":{{"for_each":"${{[for key in [1] : key if {never}]}}",{plain}}}"#);
            resources.extend(members.is_empty().then_some(empty));
        }
        let look_up = |part: &Part| {
            let (name, options) = (part.look_up()?, self.options(&Part::new("", Kind::Value)));
            Some(format!(
                r#""{name}":{{{options},"properties":{{"uses":[{}]}}}}"#,
                link(&part.uses[0], parts)
            ))
        };
        let data: Vec<_> = parts.iter().filter_map(look_up).collect();
        if !data.is_empty() {
            text += &format!(r#""data":{{{}}},"#, data.join(","));
        }
        text + &format!(r#""resources":{{{}}}"#, resources.join(","))
    }

    fn resource(&mut self, part: &Part, siblings: &[Part], prefix: &str) -> String {
        let condition =
            part.gate.as_deref().map(|gate| format!(r#","condition":"${{{}}}""#, test(gate, true)));
        let (options, properties) = (self.options(part), self.properties(part, siblings, prefix));
        format!(r#"{{{options},"properties":{properties}{}}}"#, condition.unwrap_or_default())
    }

    fn properties(&mut self, part: &Part, siblings: &[Part], prefix: &str) -> String {
        let mut text = format!(r#"{{"size":{}"#, part.size);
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
            let mut links: Vec<_> = part.uses.iter().map(|name| link(name, siblings)).collect();
            if let Some(name) = part.look_up() {
                links[0] = format!(r#""${{data.{name}.handle}}""#);
            }
            text += &format!(r#","uses":[{}]"#, links.join(","));
        }
        if part.has_token {
            text += r#","token":"Bearer ${params.token}""#;
        }
        if part.kind.nests() {
            text += &self.child(part, prefix);
        }
        text + "}"
    }

    /// The type, and all else that the members of a loop share.
    fn options(&self, part: &Part) -> String {
        let provider = if self.granted && !part.trespasses { GRANTED_NAME } else { part.kind.provider() };
        let mut text = format!(r#""type":"{provider}::{}""#, part.kind.name());
        if !part.after.is_empty() {
            let declared: Vec<_> = part.after.iter().filter_map(|name| name.split('/').next()).collect();
            text += &format!(r#","depends_on":{declared:?}"#);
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
        text
    }

    /// The properties that hold a child stack. Its one output is its last member's handle.
    fn child(&mut self, part: &Part, prefix: &str) -> String {
        let path = format!("{prefix}{}-", part.name);
        let sections = match part.kind {
            Kind::Composite => Self { files: None, granted: true }.sections(&part.members, &path),
            _ => self.sections(&part.members, &path),
        };
        let handle = link(part.members.last().map_or(INPUT, |last| &last.name), &part.members);
        let text = format!(
            r#"{{"parameters":{{"input":{{"type":"string"}},"token":{{"type":"string"}}}},{sections},"outputs":{{"handle":{{"value":{handle}}}}}}}"#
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
        Some(part) if let Some(key) = part.key() => format!(r#""${{{LOOP}[\"{key}\"].handle}}""#),
        Some(part) if part.kind.is_conduit() => format!(r#"{{"get_attr":["{name}","handle"]}}"#),
        Some(_) => format!(r#"{{"get_resource":"{name}"}}"#),
    }
}

/// An expression that comes to `truth`, and is unknown while the part's handle is.
fn test(name: &str, truth: bool) -> String {
    let part =
        name.split_once('/').map_or(name.into(), |(declared, key)| format!(r#"{declared}[\"{key}\"]"#));
    format!("length({part}.handle) {} 99", if truth { "<" } else { ">" })
}
