//! The log of a root stack's transitions. Each event is committed with the transition that it tells of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::Time;
use sinter_model::id::RequestId;
use sinter_model::provider::{ResourceType, Verb};

use crate::report::{Outcome, RequestKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Counts from 1, with no gaps.
    pub sequence: u64,
    pub time: Time,
    pub request: RequestId,
    /// The resource, such as `pool/0`. It is empty for the root stack.
    pub path: Arc<str>,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperationResult {
    Done,
    Failed(String),
    NeedsReplacement,
    Abandoned,
    Undecided(String),
}

/// Only moves forward. What is wanted again after it began to die gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Life {
    Alive,
    Dying,
    Dead,
}

/// A change in the life of a root stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announcement {
    pub id: Arc<str>,
    pub name: Arc<str>,
    pub life: Life,
}
