//! A stack's history.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Fault, Outcome};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RevisionsQuery {
    /// Only this many of the newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Revisions {
    /// The last 100 at most, the oldest first.
    pub revisions: Vec<Revision>,
    /// One for each query parameter that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

/// One request that a stack has accepted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Revision {
    /// From 1. It is the number of its traversal, whose report has the change at each path.
    pub revision: u64,
    /// `up`, `program`, `repair`, `delete`, `cancel`, `rollback`, `import`, `resolve`, or an action's name.
    pub kind: String,
    /// When it was accepted, in RFC 3339.
    pub time: String,
    /// Null while it runs.
    pub ended: Option<String>,
    /// The token's name, or the local user. Null if it was not recorded.
    pub actor: Option<String>,
    pub message: Option<String>,
    /// Null while it runs.
    pub outcome: Option<Outcome>,
    pub reason: Option<String>,
    /// How many resources of the whole tree had each change. One with a detail, such as `imported`, counts
    /// under that instead.
    #[schema(value_type = std::collections::BTreeMap<String, u64>)]
    pub counts: IndexMap<String, u64>,
    /// Its template is kept, so the stack can go back to it.
    pub has_template: bool,
}
