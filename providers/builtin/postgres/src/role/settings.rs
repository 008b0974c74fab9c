//! The parameters with which a role's sessions start.

use std::collections::BTreeMap;
use std::fmt;

use postgres_protocol::escape::escape_identifier;
use sinter_sdk::prelude::*;
use sinter_sdk::serde_json::Number;

use crate::sql::{list, literal};

/// The parameters that are lists of names. `SET` would take one literal for a single name.
const LISTS: [&str; 4] =
    ["search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries"];

pub type Settings = BTreeMap<String, Setting>;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Setting {
    Text(String),
    Number(Number),
    Switch(bool),
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Switch(on) => formatter.write_str(if *on { "on" } else { "off" }),
        }
    }
}

/// A role's `rolconfig`: each entry is `name=value`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Stored(Option<Vec<String>>);

impl Stored {
    fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flatten().filter_map(|entry| entry.split_once('='))
    }

    fn has(&self, name: &str, value: &Setting) -> bool {
        self.entries().any(|(known, text)| {
            known.eq_ignore_ascii_case(name) && arguments(name, text) == arguments(name, &value.to_string())
        })
    }

    /// What the server has, spelt as in `declared` wherever that means the same.
    pub fn observe(&self, declared: &Settings) -> Settings {
        let spell = |(name, text): (&str, &str)| match entry(declared, name) {
            Some((name, value)) if self.has(name, value) => (name.clone(), value.clone()),
            other => (other.map_or(name, |(name, _)| name).to_owned(), Setting::Text(text.to_owned())),
        };
        self.entries().map(spell).collect()
    }

    /// Clauses of `ALTER ROLE`. Only what `old` has is reset, and a repair puts there what it found.
    pub fn changes(&self, old: Option<&Settings>, new: Option<&Settings>) -> Vec<String> {
        let has = |settings: Option<&Settings>, name| settings.and_then(|it| entry(it, name)).is_some();
        let dropped = self.entries().filter(|(name, _)| has(old, *name) && !has(new, *name));
        let differing = new.into_iter().flatten().filter(|(name, value)| !self.has(name, value));
        let setting = differing.map(|(name, value)| {
            let arguments = arguments(name, &value.to_string());
            format!("SET {} = {}", escape_identifier(name), list(arguments.iter().map(|text| literal(text))))
        });
        dropped.map(|(name, _)| format!("RESET {}", escape_identifier(name))).chain(setting).collect()
    }
}

fn entry<'a>(settings: &'a Settings, name: &str) -> Option<(&'a String, &'a Setting)> {
    settings.iter().find(|(declared, _)| declared.eq_ignore_ascii_case(name))
}

/// What `SET` is given for a value that is written as in `postgresql.conf`.
fn arguments(name: &str, value: &str) -> Vec<String> {
    let name = name.to_ascii_lowercase();
    if !LISTS.contains(&name.as_str()) {
        return vec![value.to_owned()];
    }
    let mut quoted = false;
    let items = value.split(|character| {
        quoted ^= character == '"';
        character == ',' && !quoted
    });
    let unquote = |item: &str| match item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None if name.ends_with("libraries") => item.to_owned(),
        None => item.to_ascii_lowercase(),
    };
    items.map(str::trim).map(unquote).collect()
}
