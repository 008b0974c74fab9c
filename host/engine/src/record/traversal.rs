//! One attempt to bring one stack to one state. Only the current request has these rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{TraversalId, VersionId};
use sinter_model::provider::Action;
use sinter_template::Instance;

use crate::record::report::Fault;
use crate::record::scope::ProviderScope;
use crate::record::tagged::tagged;

#[derive(Clone, Debug)]
pub(crate) struct Traversal {
    pub id: TraversalId,
    pub work: Work,
    pub phase: Phase,
    pub reached: Milestone,
    /// The resources of each converge once all others have, but for those of later batches.
    pub batches: Vec<Vec<Arc<str>>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Converge {
        instance: Box<Instance>,
        scope: ProviderScope,
        /// The resources that a rolling update leaves as they are for now.
        keep: BTreeSet<Arc<str>>,
    },
    Program(Program),
    /// Deletes every resource and keeps the stack: a rollback with nothing to go back to.
    Empty,
    Delete,
    Act {
        action: Action,
        target: Option<VersionId>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Phase {
    Working,
    /// No faults is success.
    Worked(Vec<Fault>),
    /// The root cleans up the whole tree in it. A child that format 1 left in this phase does nothing.
    CleaningUp,
}

/// How far a stack has come in the current request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Milestone {
    Started,
    /// The `wanted` marks of the stack's resources are this request's.
    Marked,
    /// What it no longer wants is cleaned up once the whole tree has converged.
    Converged,
}

#[derive(Clone, Debug)]
pub(crate) enum Program {
    Open { outputs: Option<Arc<str>> },
    Finished { outputs: Option<Arc<str>> },
    Failed(String),
}

/// How a node has ended.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Arrival {
    Done,
    Failed(Vec<Fault>),
}

/// One resource of a program.
#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    pub order: u64,
    pub json: Arc<str>,
    /// The resource's reference and attributes, or why it has none. `None` while it converges.
    pub result: Option<Result<(Value, Value), String>>,
}

tagged!(struct Traversal { 1: id, 2: work, 3: phase, 4: reached, 5: batches });
tagged!(enum Work {
    0: Converge { 1: instance, 2: scope, 3: keep },
    1: Program(1: program),
    2: Empty,
    3: Delete,
    4: Act { 1: action, 2: target },
});
tagged!(enum Phase { 0: Working, 1: Worked(1: faults), 2: CleaningUp });
tagged!(enum Milestone { 0: Started, 1: Marked, 2: Converged });
tagged!(enum Program { 0: Open { 1: outputs }, 1: Finished { 1: outputs }, 2: Failed(1: reason) });
tagged!(enum Arrival { 0: Done, 1: Failed(1: faults) });
tagged!(struct Registration { 1: order, 2: json, 3: result });
