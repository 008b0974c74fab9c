//! The feed of all stacks' outcomes and drift.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DriftStatus, Fault, Outcome};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedPage {
    /// In the order in which they were stored.
    pub entries: Vec<FeedEntry>,
    /// Pass it as `after` for the next page. Null if there are no more entries for now.
    pub next: Option<String>,
    /// Pass it as `after` to get the entries that follow these, whenever they come. It moves on even with no entry.
    pub cursor: String,
    /// One for each query parameter that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

/// It has either an `outcome` or `drift`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedEntry {
    /// Pass it as `after` to resume after this entry.
    pub id: String,
    /// RFC 3339, with milliseconds.
    pub time: String,
    pub stack: String,
    /// As they were then.
    pub labels: BTreeMap<String, String>,
    /// The one that ended, or the latest when the objects were read.
    pub traversal: String,
    /// What was asked for, such as `up`, `retry`, `repair` or `delete`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Its first 2 KiB. The traversal has all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftFindings>,
}

/// What a check found, if the check before found something else.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DriftFindings {
    /// Something has changed or was deleted.
    pub drifted: bool,
    /// How many resources have drifted or could not be read. With 0, all is well again.
    pub count: u64,
    /// The first 20 of them.
    pub resources: Vec<DriftFinding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DriftFinding {
    /// The resource's path.
    pub name: String,
    pub status: DriftStatus,
    /// The first 10 properties that differ, as JSON Pointers.
    pub properties: Vec<String>,
}
