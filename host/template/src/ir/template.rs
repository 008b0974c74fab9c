//! A template file, read once and shared by all the stacks that are made from it.

use std::sync::Arc;

use ahash::RandomState;
use indexmap::IndexMap;
use sinter_model::{Diagnostic, Diagnostics};

use super::{Expression, Parameter, Semantics};
use crate::syntax::{Document, Position};

pub(crate) struct Template {
    pub document: Arc<Document>,
    pub semantics: Semantics,
    /// The parameters that every stack has.
    pub implicit: &'static [(&'static str, Implicit)],
    /// The hint for a word that stands in `${…}` as a resource's name and is none. It gets whether there
    /// are locals, and the nearest name.
    pub name_hint: fn(&str, bool, Option<&str>) -> String,
    pub parameters: IndexMap<Arc<str>, Parameter>,
    pub locals: IndexMap<Arc<str>, Local>,
    /// The places of the locals, each after those that it uses.
    pub local_order: Vec<usize>,
    pub conditions: IndexMap<Arc<str>, Expression>,
    pub resources: IndexMap<Arc<str>, Arc<Declaration>, RandomState>,
    pub outputs: Arc<[Output]>,
    pub moved: Vec<(Arc<str>, Arc<str>)>,
    pub imports: Option<Expression>,
    /// What is wrong with the file, whatever its parameters are.
    pub faults: Diagnostics,
    pub warnings: Diagnostics,
}

pub(crate) struct Local {
    pub value: Expression,
    /// It depends on a resource. The others are evaluated once, in expansion.
    pub is_late: bool,
}

pub(crate) struct Output {
    pub name: Arc<str>,
    pub document: Arc<Document>,
    pub value: Expression,
    pub condition: Option<Expression>,
    /// The condition refers to a resource.
    pub has_late_condition: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Implicit {
    StackName,
    StackId,
    Empty,
}

/// A name, and where it is written.
pub(crate) type Named = (Arc<str>, Position);

#[derive(Debug)]
pub(crate) struct Declaration {
    pub document: Arc<Document>,
    pub at: Position,
    /// `None` once its absence has been reported.
    pub type_name: Option<Named>,
    pub properties: Expression,
    pub depends_on: Box<[Named]>,
    pub ignore_changes: Box<[Named]>,
    /// The other keys that are given. Most resources have none.
    pub options: Box<[(Arc<str>, Expression)]>,
    /// It finds an object by its properties, and manages none.
    pub looks_up: bool,
    /// Its `for_each` refers to a resource.
    pub has_late_loop: bool,
    pub has_late_condition: bool,
    /// The loop that its `for_each` goes through. Each member comes after that of the same key.
    pub follows: Option<Named>,
}

impl Template {
    /// Each with its place and name, after those that it uses.
    pub fn locals_in_order(&self) -> impl Iterator<Item = (usize, &Arc<str>, &Local)> {
        self.local_order
            .iter()
            .filter_map(|&index| self.locals.get_index(index).map(|it| (index, it.0, it.1)))
    }

    pub fn unknown_parameter(&self, name: &str) -> Diagnostic {
        unknown_name("parameter", name, self.parameters.keys())
    }
}

/// A name may hold `-`, so `size-1` is read as one.
pub(crate) fn unknown_name<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a Arc<str>> + Clone,
) -> Diagnostic {
    let fault = Diagnostic::new(format!("unknown {what} `{name}`"));
    match name.rsplit_once('-').filter(|(_, number)| number.parse::<u64>().is_ok()) {
        Some((first, number)) if known.clone().any(|it| &**it == first) => {
            fault.with_hint(format!("did you mean `{first}`? To subtract, write `{first} - {number}`"))
        }
        _ => fault.suggesting(name, known.map(|it| &**it)),
    }
}

impl Declaration {
    pub fn option(&self, key: &str) -> Option<&Expression> {
        self.options.iter().find(|(own, _)| &**own == key).map(|(_, value)| value)
    }
}
