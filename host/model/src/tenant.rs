//! A part of a host's stacks that has its own providers and quotas.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    pub name: Arc<str>,
    /// No other tenant's overlap them.
    pub stacks: Vec<Pattern>,
    pub quotas: Quotas,
}

impl Tenant {
    pub fn owns(&self, stack: &str) -> bool {
        self.stacks.iter().any(|pattern| pattern.matches(stack))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quotas {
    pub stacks: Option<u64>,
    /// In all its stacks and their children.
    pub resources: Option<u64>,
    /// Provider calls at once, on one host.
    pub parallel: Option<u32>,
}

/// One stack's name, or all names that start alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub stem: Arc<str>,
    /// It was written with a `*` at its end.
    pub is_open: bool,
}

impl Pattern {
    pub fn matches(&self, stack: &str) -> bool {
        if self.is_open { stack.starts_with(&*self.stem) } else { stack == &*self.stem }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.matches(&other.stem) || other.matches(&self.stem)
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}", self.stem, if self.is_open { "*" } else { "" })
    }
}
