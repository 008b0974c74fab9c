//! The log of a root stack's transitions. Each event is committed with the transition that it tells of.

use std::sync::Arc;

use sinter_model::Time;
use sinter_model::id::RequestId;
use sinter_model::provider::{ResourceType, Verb};

use crate::record::news::News;
use crate::record::report::{Outcome, RequestKind};
use crate::record::tagged::tagged;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Counts from 1, with no gaps.
    pub sequence: u64,
    pub time: Time,
    pub request: RequestId,
    /// The resource, such as `pool/0`. It is empty for the root stack.
    pub path: Arc<str>,
    pub kind: EventKind,
    /// The last lines that the provider logged in the call that failed, and its stack trace.
    pub log: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    Accepted(RequestKind),
    RollingBack {
        reason: String,
    },
    Ended {
        outcome: Outcome,
        reason: Option<String>,
    },
    /// This many more resources are to be visited or deleted, for a progress display.
    Planned(u64),
    /// This many more resources needed nothing.
    Kept(u64),
    /// An operation has made its first call, or is being carried on.
    Started {
        resource_type: ResourceType,
        verb: Verb,
        /// An update that changes nothing of the resource itself, and only leads into its child stack.
        visit: bool,
    },
    /// The provider's note on an operation has changed.
    Pending {
        note: String,
    },
    Retrying {
        reason: String,
    },
    Finished {
        verb: Verb,
        result: OperationResult,
        visit: bool,
    },
    /// A resource failed outside an operation, as when its properties cannot be evaluated.
    Failed {
        reason: String,
    },
    Life {
        id: u64,
        life: Life,
    },
    /// What one call reached and was denied.
    Audit {
        method: Arc<str>,
        entries: Vec<String>,
    },
    /// The records changed with no provider call: something was moved, imported, retained or forgotten.
    Noted(String),
    /// What a provider has warned of in a call of an operation.
    Warned(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OperationResult {
    Done,
    Failed(String),
    NeedsReplacement,
    Abandoned,
    Undecided(String),
}

/// Only moves forward. What is wanted again after it began to die gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Life {
    Alive,
    Dying,
    Dead,
}

/// An entry in the log of all stacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    pub id: Arc<str>,
    pub name: Arc<str>,
    pub life: Life,
    /// With none, it tells that the life has changed.
    pub news: Option<Box<News>>,
}

impl Event {
    pub(crate) fn new(
        sequence: u64,
        time: Time,
        request: RequestId,
        path: Arc<str>,
        kind: EventKind,
    ) -> Self {
        Self { sequence, time, request, path, kind, log: Vec::new() }
    }
}

impl EventKind {
    /// It tells of a failure, for good or for now.
    pub fn is_failure(&self) -> bool {
        use OperationResult::{Failed, Undecided};
        matches!(
            self,
            Self::Retrying { .. }
                | Self::Failed { .. }
                | Self::Finished { result: Failed(_) | Undecided(_), .. }
        )
    }
}

impl Announcement {
    pub(crate) fn new(id: Arc<str>, name: Arc<str>, life: Life) -> Self {
        Self { id, name, life, news: None }
    }
}

tagged!(struct Event { 1: sequence, 2: time, 3: request, 4: path, 5: kind, 6: log });
tagged!(enum EventKind {
    0: Accepted(1: kind),
    1: RollingBack { 1: reason },
    2: Ended { 1: outcome, 2: reason },
    3: Planned(1: count),
    4: Kept(1: count),
    5: Started { 1: resource_type, 2: verb, 3: visit },
    6: Pending { 1: note },
    7: Retrying { 1: reason },
    8: Finished { 1: verb, 2: result, 3: visit },
    9: Failed { 1: reason },
    10: Life { 1: id, 2: life },
    11: Audit { 1: method, 2: entries },
    12: Noted(1: note),
    13: Warned(1: warning),
});
tagged!(enum OperationResult {
    0: Done, 1: Failed(1: reason), 2: NeedsReplacement, 3: Abandoned, 4: Undecided(1: reason),
});
tagged!(enum Life { 0: Alive, 1: Dying, 2: Dead });
tagged!(struct Announcement { 1: id, 2: name, 3: life, 4: news });
