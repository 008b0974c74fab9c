//! Foresees how large a tree of stacks is from the first branch that is walked.
//!
//! A few small files can describe billions of resources, and walking up to the limit would take
//! minutes. So a child stack counts once for each sibling that is made from the same template with
//! numbers and lists at least as large. Weight is foreseen only among the members of groups, which
//! are written once: a template may make one stack heavy and the next light.

use std::collections::HashMap;

use sinter_model::Value;
use sinter_template::{Blueprint, Unresolved};

#[derive(Clone, Copy)]
pub(crate) struct Projection {
    /// How many stacks like this one the tree has.
    copies: u64,
    /// How many of those are groups of the same members.
    twins: u64,
    /// The resources of all stacks like those on the way here.
    pub resources: u64,
}

impl Default for Projection {
    fn default() -> Self {
        Self { copies: 1, twins: 1, resources: 0 }
    }
}

impl Projection {
    /// With this stack's own resources.
    pub fn counting(self, resources: usize) -> Self {
        Self {
            resources: self.copies.saturating_mul(resources as u64).saturating_add(self.resources),
            ..self
        }
    }

    /// For the child of a resource that has this many peers, and this many twins if it is a group.
    pub fn below(self, peers: u64, twins: u64) -> Self {
        Self { copies: self.copies.saturating_mul(peers), twins, ..self }
    }

    /// For a group of one member, which stands for this many.
    pub fn times(self, members: u64) -> Self {
        self.below(members, self.twins.saturating_mul(members))
    }

    /// How many resources weigh what a member of this group does, which has this many peers.
    pub fn twins(self, peers: u64) -> u64 {
        self.twins.saturating_mul(peers)
    }
}

/// For each of the resources at `parents`, how many of them look alike and at least as large.
pub(crate) fn peers(blueprint: &Blueprint, parents: &[usize]) -> HashMap<usize, u64> {
    let mut classes: HashMap<_, Vec<(u64, usize)>> = HashMap::new();
    for &index in parents.iter().filter(|_| parents.len() > 1) {
        let Some((name, definition)) = blueprint.resources.get_index(index) else { continue };
        let Ok(properties) = blueprint.properties(name, &Unresolved) else { continue };
        if !definition.tentative {
            let class = (&definition.provider, &definition.type_name, definition.child_sources(&properties));
            classes.entry(class).or_default().push((size(&properties), index));
        }
    }
    let mut peers = HashMap::new();
    for members in classes.values_mut() {
        members.sort_unstable();
        // Of equals, the first stands for all and the last only for itself.
        peers.extend(members.iter().rev().zip(1..).map(|((_, index), at_least)| (*index, at_least)));
    }
    peers
}

/// Grows with whatever could be a count.
fn size(value: &Value) -> u64 {
    let sum = |parts: &mut dyn Iterator<Item = &Value>| {
        parts.map(size).fold(0, |sum: u64, it| sum.saturating_add(it).saturating_add(1))
    };
    match value.exposed() {
        Value::Bool(flag) => u64::from(*flag),
        Value::Number(number) => number.as_str().parse().unwrap_or_default(),
        Value::String(text) => text.parse().unwrap_or_default(),
        Value::List(items) => sum(&mut items.iter()),
        Value::Map(entries) => sum(&mut entries.values()),
        _ => 0,
    }
}
