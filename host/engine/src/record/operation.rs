//! One create, update, delete or action. Its row is its resource's lock.

use std::sync::Arc;
use std::time::Duration;

use sinter_model::id::{TraversalId, VersionId};
use sinter_model::provider::{Build, Existing, Opaque, Verb};
use sinter_model::{Time, Value};

use crate::record::node::NodeRef;
use crate::record::report::Fault;
use crate::record::tagged::tagged;

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub version: VersionId,
    pub key: Arc<str>,
    pub verb: Verb,
    pub build: Build,
    /// What a create or update works toward, or an action's arguments.
    pub properties: Value,
    /// The object before the operation. Copied from the version only when that is about to change.
    pub old: Option<Existing>,
    pub policy: Policy,
    pub nesting: Option<Nesting>,
    pub claim: Option<Claim>,
    pub next: Next,
    pub repeatable: bool,
    /// The first call is out, or may be.
    pub sent: bool,
    pub impact: Impact,
    pub abandoned: Option<Abandonment>,
    /// Set by the first call, so that waiting for a permit does not count.
    pub deadline: Option<Time>,
}

/// An operation that ended before its outcome was known. It holds no lock, and can be carried on.
#[derive(Clone, Debug)]
pub(crate) struct Parked {
    pub operation: Operation,
    /// No call can find out what happened.
    pub needs_person: bool,
}

/// What the template said of a resource, kept because it applies once the template no longer has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub retain: bool,
    pub protect: bool,
    pub timeout: Option<Duration>,
}

/// What a child stack takes from the place where its parent resource was written.
#[derive(Clone, Debug)]
pub(crate) struct Nesting {
    pub base: Arc<str>,
    pub facade: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Next {
    /// Call `create`, `update`, `delete` or `act`.
    Begin,
    /// Call `check-complete`.
    Check { checkpoint: Opaque, child: Option<ChildEnd> },
    /// Wait for the child stack.
    Child { checkpoint: Opaque, since: Time },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ChildEnd {
    Complete,
    Failed(Vec<Fault>),
    Missing,
}

/// What an operation's calls have done so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Impact {
    Nothing,
    /// Some call has had an effect.
    Something,
    /// The outcome of the latest call is not known.
    Uncertain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abandonment {
    Unwanted,
    TimedOut,
}

/// The node that an operation works for. It lapses when that node's traversal is no longer current.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub traversal: TraversalId,
    pub node: NodeRef,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The node ends with the operation.
    Finish,
    /// The node goes on once the version is gone.
    Remove,
    /// The node goes on once it is known whether the object exists.
    Settle,
}

impl Operation {
    /// Whether the operation has handed work to a child stack that belongs to its traversal.
    pub fn is_delegating(&self) -> bool {
        matches!(self.next, Next::Child { .. } | Next::Check { child: Some(_), .. })
    }

    pub fn waits_for_child(&self) -> bool {
        matches!(self.next, Next::Child { .. })
    }

    /// Its first call may have had an effect, and must not be made again.
    pub fn is_beyond_repeating(&self) -> bool {
        self.impact == Impact::Uncertain && self.next == Next::Begin && !self.repeatable
    }
}

tagged!(struct Operation {
    1: version, 2: key, 3: verb, 4: build, 5: properties, 6: old, 7: policy, 8: nesting, 9: claim, 10: next,
    11: repeatable, 12: sent, 13: impact, 14: abandoned, 15: deadline,
});
tagged!(struct Parked { 1: operation, 2: needs_person });
tagged!(struct Policy { 1: retain, 2: protect, 3: timeout });
tagged!(struct Nesting { 1: base, 2: facade });
tagged!(enum Next {
    0: Begin, 1: Check { 1: checkpoint, 2: child }, 2: Child { 1: checkpoint, 2: since },
});
tagged!(enum ChildEnd { 0: Complete, 1: Failed(1: faults), 2: Missing });
tagged!(enum Impact { 0: Nothing, 1: Something, 2: Uncertain });
tagged!(enum Abandonment { 0: Unwanted, 1: TimedOut });
tagged!(struct Claim { 1: traversal, 2: node, 3: purpose });
tagged!(enum Purpose { 0: Finish, 1: Remove, 2: Settle });
