//! Names that a template allows, each given once.

use std::collections::HashMap;
use std::sync::Arc;

/// It leaves room for a number, within the limit on names.
const LONGEST: usize = 200;

/// The names of one scope.
#[derive(Default)]
pub struct Scope {
    /// For each that is taken, the last number that was tried with it.
    taken: HashMap<Arc<str>, usize>,
}

impl Scope {
    /// One that an expression can use.
    pub fn identifier(&mut self, wanted: &str) -> Arc<str> {
        let name = wanted.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
        let is_sound = name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
        self.unique(&if is_sound { name } else { format!("_{name}") })
    }

    fn unique(&mut self, wanted: &str) -> Arc<str> {
        let wanted: Arc<str> = wanted.chars().take(LONGEST).collect::<String>().into();
        let mut name = wanted.clone();
        while self.taken.contains_key(&name) {
            let number = self.taken.entry(wanted.clone()).and_modify(|number| *number += 1).or_default();
            name = format!("{wanted}_{number}").into();
        }
        self.taken.insert(name.clone(), 1);
        name
    }
}

/// Those of a stack's resources.
#[derive(Default)]
pub struct Names {
    resources: Scope,
    /// By block and table, since a block's instances may have different providers.
    given: HashMap<(String, String), Arc<str>>,
    members: HashMap<Arc<str>, Scope>,
}

impl Names {
    pub fn of_block(&mut self, block: &str, table: &str, wanted: &str) -> Arc<str> {
        self.given
            .entry((block.into(), table.into()))
            .or_insert_with(|| self.resources.identifier(wanted))
            .clone()
    }

    pub fn of_member(&mut self, resource: &Arc<str>, wanted: &str) -> Arc<str> {
        let key = wanted.replace(|it: char| !it.is_alphanumeric() && !"-.@:".contains(it), "_");
        self.members.entry(resource.clone()).or_default().unique(if key.is_empty() { "_" } else { &key })
    }
}

pub fn without_prefix(type_name: &str) -> &str {
    type_name.split_once('_').map_or(type_name, |(_, rest)| rest)
}
