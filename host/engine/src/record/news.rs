//! What the feed of all stacks tells: how requests ended, and what checks for drift found.

use sha2::{Digest, Sha256};
use sinter_model::Time;
use sinter_model::id::RequestId;

use crate::record::report::{Outcome, RequestKind};
use crate::record::tagged::{Tagged, Writer, tagged};
use crate::record::upkeep::{Labels, Upkeep};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    pub time: Time,
    /// The stack's latest.
    pub request: RequestId,
    /// As they were then.
    pub labels: Labels,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Ended { kind: RequestKind, outcome: Outcome, reason: Option<String> },
    Checked(Findings),
}

/// What one check found. It holds no value of a property.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// The first few.
    pub resources: Vec<Finding>,
    /// How many there are in all.
    pub count: u64,
    /// Something has changed or was deleted.
    pub drifted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub path: String,
    pub status: DriftStatus,
    /// JSON Pointers.
    pub properties: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriftStatus {
    Changed,
    Deleted,
    Unreadable,
}

impl Findings {
    /// Whether they differ from what the feed last told of the stack.
    pub fn are_news(&self, upkeep: &Upkeep) -> bool {
        self.digest() != upkeep.drift
    }

    /// `None` if nothing was found.
    pub(crate) fn digest(&self) -> Option<[u8; 32]> {
        let mut out = Writer(Vec::new());
        self.write(&mut out);
        (self.count > 0).then(|| Sha256::digest(out.0).into())
    }
}

tagged!(struct News { 1: time, 2: request, 3: labels, 4: subject });
tagged!(enum Subject { 0: Ended { 1: kind, 2: outcome, 3: reason }, 1: Checked(1: findings) });
tagged!(struct Findings { 1: resources, 2: count, 3: drifted });
tagged!(struct Finding { 1: path, 2: status, 3: properties });
tagged!(enum DriftStatus { 0: Changed, 1: Deleted, 2: Unreadable });
