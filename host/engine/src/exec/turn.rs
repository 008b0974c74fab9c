//! What the work on one input has at hand, and the ways in which a node stops.

use sinter_model::Time;
use sinter_model::budget::Overrun;
use sinter_model::catalog::{Catalog, TypeError};
use sinter_model::id::ResourceId;

use crate::exec::effect::Effect;
use crate::exec::notebook::Notebook;
use crate::plan::guard::Blocked;
use crate::record::event::EventKind;
use crate::record::report::Fault;
use crate::state::answers::Cache;
use crate::state::calls::Calls;
use crate::state::dependencies::Dependencies;
use crate::state::inventory::Inventory;
use crate::state::journal::Journal;
use crate::state::operations::Operations;
use crate::state::registrations::Registrations;
use crate::state::run::RunState;
use crate::state::timer::Timers;
use crate::state::tokens::Tokens;
use crate::state::traversals::Traversals;

/// The owners of a tree's state, lent for one input. It does nothing itself: the work is done by functions,
/// so that what each module calls is in its imports.
pub(crate) struct Turn<'a> {
    pub journal: &'a mut Journal,
    pub run: &'a mut RunState,
    pub inventory: &'a mut Inventory,
    pub dependencies: &'a mut Dependencies,
    pub operations: &'a mut Operations,
    pub traversals: &'a mut Traversals,
    pub registrations: &'a mut Registrations,
    pub calls: &'a mut Calls,
    pub timers: &'a mut Timers,
    pub cache: &'a mut Cache,
    pub tokens: &'a mut Tokens,
    pub notebook: &'a mut Notebook,
    pub effects: &'a mut Vec<Effect>,
    pub catalog: &'a dyn Catalog,
    pub now: Time,
}

pub(crate) fn emit_for(turn: &mut Turn, resource: ResourceId, kind: EventKind) {
    turn.journal.emit(turn.inventory.path(resource), kind);
}

/// Why a node goes no further for now.
#[derive(Debug)]
pub(crate) enum Halt {
    /// It has arranged to be woken.
    Wait,
    Fail(Cause),
}

pub(crate) type Flow<T> = Result<T, Halt>;

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Reason(String),
    /// Only a person can say whether a create, which ended for this reason, made an object.
    Undecided(String),
    Child(Vec<Fault>),
}

/// The reason to fail with when something that must hold does not. To wait would be to hang.
pub(crate) fn broken(what: &str) -> String {
    format!("a fault in sinter itself: {what}; please report it")
}

impl From<String> for Halt {
    fn from(reason: String) -> Self {
        Self::Fail(Cause::Reason(reason))
    }
}

impl From<Blocked> for Halt {
    fn from(blocked: Blocked) -> Self {
        blocked.to_string().into()
    }
}

impl From<Overrun> for Halt {
    fn from(overrun: Overrun) -> Self {
        overrun.to_string().into()
    }
}

impl From<TypeError> for Halt {
    fn from(error: TypeError) -> Self {
        error.to_string().into()
    }
}

impl Cause {
    pub fn faults(&self, path: &str) -> Vec<Fault> {
        match self {
            Self::Reason(reason) => vec![Fault::new(path, reason)],
            Self::Undecided(_) => vec![Fault { undecided: true, ..Fault::new(path, self.text()) }],
            Self::Child(faults) => faults.iter().map(|fault| fault.within(path)).collect(),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Reason(reason) => reason.clone(),
            Self::Undecided(reason) => format!(
                "undecided whether the create made an object: {reason}. Find out, then run `sinter resolve` \
                 with --adopt ID, --retry or --forget"
            ),
            Self::Child(faults) => Fault::join(faults),
        }
    }
}
