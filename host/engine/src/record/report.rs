//! How a request ended, and what it changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use sinter_model::id::RequestId;
use sinter_model::{Time, Value};

use crate::record::tagged::tagged;

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub request: RequestId,
    pub kind: RequestKind,
    pub accepted: Time,
    pub ended: Option<Time>,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
    /// The whole message.
    pub reason: Option<String>,
    pub faults: Vec<Fault>,
    /// The root stack's outputs, as they were last evaluated.
    pub outputs: Outputs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestKind {
    Up,
    Program,
    Repair,
    Delete,
    Cancel,
    Rollback,
    Act(Arc<str>),
    Import,
    Resolve,
    /// Another try at the desired state of a request that failed.
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    Failed,
    RolledBack,
    Cancelled,
    Superseded,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outputs {
    /// A map.
    pub values: Value,
    pub errors: Vec<(Arc<str>, String)>,
}

impl Default for Outputs {
    fn default() -> Self {
        Self { values: Value::empty_map(), errors: Vec::new() }
    }
}

/// One failure, at the resource where it began.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Empty if the stack itself failed.
    pub path: String,
    pub reason: String,
    /// Only a person can say whether the object exists.
    pub undecided: bool,
}

impl Fault {
    pub(crate) fn new(path: impl Into<String>, reason: impl fmt::Display) -> Self {
        Self { path: path.into(), reason: reason.to_string(), undecided: false }
    }

    /// The same fault, as the stack that holds `parent` sees it.
    pub(crate) fn within(&self, parent: &str) -> Self {
        let path = if self.path.is_empty() { parent.to_owned() } else { format!("{parent}/{}", self.path) };
        Self { path, ..self.clone() }
    }

    pub(crate) fn join(faults: &[Self]) -> String {
        faults.iter().map(Self::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => formatter.write_str(&self.reason),
            path => write!(formatter, "{path}: {}", self.reason),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Updated,
    Replaced,
    Deleted,
    Kept,
}

/// How a change came about with nothing done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// `Created`: the object was there, and is managed from now on.
    Imported,
    /// `Created`, `Replaced` or `Kept`: the object of an `external_id` was read.
    LookedUp,
    /// `Deleted`: a person had the record dropped.
    Forgotten,
    /// `Deleted`: the record went, and the object stays, as it is retained or external.
    Retained,
}

/// One thing that happened to a path. A request may do several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(crate) path: Arc<str>,
    pub(crate) change: Change,
    pub(crate) direction: Direction,
    pub(crate) detail: Option<Detail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Back,
    /// A rollback has gone back to a version that was still there. The change is what that version needed.
    Restored,
}

/// The detail of each path to which nothing but that happened, or which was imported and then converged.
pub fn details(entries: &[Entry]) -> BTreeMap<Arc<str>, Detail> {
    let mut found: BTreeMap<_, _> =
        entries.iter().filter_map(|it| Some((it.path.clone(), it.detail?))).collect();
    for plain in entries.iter().filter(|entry| entry.detail.is_none()) {
        let is_brought_in_line = matches!(plain.change, Change::Kept | Change::Updated);
        if !(is_brought_in_line && found.get(&plain.path) == Some(&Detail::Imported)) {
            found.remove(&plain.path);
        }
    }
    found
}

/// The net change at each path, from a request's entries in order.
pub fn changes(entries: impl IntoIterator<Item = Entry>) -> BTreeMap<Arc<str>, Change> {
    let (mut net, mut gone_back_to) = (BTreeMap::new(), BTreeSet::new());
    for Entry { path, change, direction, .. } in entries {
        if direction != Direction::Forward && change != Change::Deleted {
            gone_back_to.insert(path.clone());
        }
        let merged = match (net.get(&path).copied(), change) {
            (Some(Change::Created), Change::Deleted) if direction == Direction::Back => {
                net.remove(&path);
                continue;
            }
            // It was there before this request, and the rollback has no place for it.
            (_, Change::Deleted) if direction == Direction::Back && !gone_back_to.contains(&path) => change,
            (Some(Change::Replaced), needed) if direction == Direction::Restored => needed,
            _ if direction == Direction::Restored => Change::Replaced,
            // Under a replaced parent, the old and the new child stack have the same paths.
            (Some(Change::Created), Change::Deleted) | (Some(Change::Deleted), Change::Created) => {
                Change::Replaced
            }
            (None | Some(Change::Deleted), later) => later,
            (Some(earlier), Change::Kept | Change::Deleted) => earlier,
            (Some(earlier @ (Change::Created | Change::Replaced)), _) => earlier,
            (Some(Change::Kept | Change::Updated), later) => later,
        };
        net.insert(path, merged);
    }
    let changed: Vec<_> =
        net.iter().filter(|(_, change)| **change != Change::Kept).map(|(path, _)| path.clone()).collect();
    for path in changed {
        for (end, _) in path.match_indices('/') {
            if let Some(parent @ Change::Kept) = net.get_mut(&path[..end]) {
                *parent = Change::Updated;
            }
        }
    }
    net
}

tagged!(struct Report {
    1: request, 2: kind, 3: accepted, 4: ended, 5: outcome, 6: reason, 7: faults, 8: outputs,
});
tagged!(enum RequestKind {
    0: Up, 1: Program, 2: Repair, 3: Delete, 4: Cancel, 5: Rollback, 6: Act(1: name), 7: Import, 8: Resolve,
    9: Retry,
});
tagged!(enum Outcome { 0: Complete, 1: Failed, 2: RolledBack, 3: Cancelled, 4: Superseded });
tagged!(struct Outputs { 1: values, 2: errors });
tagged!(struct Fault { 1: path, 2: reason, 3: undecided });
tagged!(enum Change { 0: Created, 1: Updated, 2: Replaced, 3: Deleted, 4: Kept });
tagged!(enum Detail { 0: Imported, 1: LookedUp, 2: Forgotten, 3: Retained });
tagged!(struct Entry { 1: path, 2: change, 3: direction, 4: detail });
tagged!(enum Direction { 0: Forward, 1: Back, 2: Restored });
