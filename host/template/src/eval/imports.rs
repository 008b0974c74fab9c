//! `imports`: the ids of objects that exist already, by the paths that they are to have.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::{Diagnostic, Value};

use super::references::ReferenceFinder;
use crate::Blueprint;
use crate::ir::{Expression, spelling};

/// An id may be a secret, so no fault shows one, or its line.
pub(super) fn read(
    finder: &mut ReferenceFinder,
    section: &Expression,
    is_root: bool,
) -> BTreeMap<Arc<str>, Value> {
    let mut imports = BTreeMap::new();
    let Some(value) = finder.constant(section, "an id") else { return imports };
    let entries = match value.exposed() {
        Value::Map(entries) => entries,
        Value::Null => return imports,
        other => {
            let message = format!("it must map paths to ids, and is {}", spelling::kind(other));
            finder.fault_unshown(section.at, Diagnostic::new(message));
            return imports;
        }
    };
    for path in entries.keys() {
        let id = value.get(path).unwrap_or_default();
        let text = match id.exposed() {
            Value::Null => continue,
            _ if !is_root => Err("is in a child stack: move the entry to the root's template".into()),
            Value::String(text) if text.is_empty() => Err("has an empty id".into()),
            Value::String(text) => Ok(Value::String(text.clone())),
            Value::Number(number) => Ok(Value::String(number.as_str().into())),
            other => Err(format!("needs text for an id, not {}", spelling::kind(other))),
        };
        match text {
            Ok(text) => {
                _ = imports.insert(path.clone(), if id.has_secret() { text.into_secret() } else { text })
            }
            Err::<_, String>(why) if !finder.is_full() => {
                let fault = Diagnostic::new(format!("`{path}` {why}"));
                finder.fault_unshown(section.locate(&[path.to_string()], false), fault);
            }
            Err(_) => break,
        }
    }
    imports
}

impl Blueprint {
    /// Puts a fault at the line of an entry of `imports`, and does not show that line.
    pub fn place_at_import(&self, path: &str, fault: Diagnostic) -> Diagnostic {
        let Some(section) = &self.template.imports else { return fault };
        self.template.document.place(section.locate(&[path.to_owned()], true), fault).without_source()
    }
}
