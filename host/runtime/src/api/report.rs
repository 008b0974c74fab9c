//! How a request ended.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Fault, Object};

/// The outcome of one request, or how far it has come. The CLI prints it for `--json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub stack: String,
    /// Null if the request needed none, as when it deletes a stack that is not there.
    pub traversal: Option<String>,
    /// Null while it runs.
    pub outcome: Option<Outcome>,
    /// The whole message, for any outcome but `complete` and `accepted`.
    pub reason: Option<String>,
    #[schema(value_type = Object)]
    pub outputs: Object,
    /// What became of each resource of the root stack.
    #[schema(value_type = BTreeMap<String, Change>)]
    pub changes: IndexMap<String, Change>,
    /// What became of the resources in child stacks and of the members of loops, by path.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Change>)]
    pub nested_changes: IndexMap<String, Change>,
    /// The paths whose change did nothing to an object.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, Detail>,
    /// A message for each output that could not be evaluated.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub output_errors: BTreeMap<String, String>,
    /// The stack's last complete run left resources out. Only its latest traversal says so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// When a failed stack is tried again, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_try: Option<String>,
    /// What providers logged in the calls that failed, by path, with any stack trace.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub logs: BTreeMap<String, Vec<String>>,
    /// The stack's. Only its latest traversal has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// As in a preview. Only the answer that accepts a request has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Complete,
    Failed,
    RolledBack,
    Cancelled,
    Superseded,
    /// Nothing was touched.
    Rejected,
    /// The request is durable, and will be carried out.
    Accepted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Created,
    Updated,
    Replaced,
    Deleted,
    Kept,
}

/// How a change came about with nothing done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Detail {
    /// The object was there, and is managed from now on.
    Imported,
    /// The object was only read.
    LookedUp,
    /// A person had the record dropped.
    Forgotten,
    /// The record went, and the object stays.
    Retained,
}
