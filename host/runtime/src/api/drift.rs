//! What changed outside sinter.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Edit;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckDrift {
    /// Converge what has drifted, and make again what was deleted.
    #[serde(default)]
    pub repair: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Drift {
    pub stack: String,
    /// When the objects were read, in RFC 3339.
    pub time: String,
    /// Something has changed or was deleted.
    pub drifted: bool,
    /// How many objects were read and are as they should be.
    pub in_sync: u64,
    /// How many objects cannot be read, or gave nothing to compare.
    pub unchecked: u64,
    /// The resources that have drifted, or that could not be read.
    pub resources: Vec<DriftedResource>,
    /// The traversal that repairs them, if one was asked for and is needed.
    pub traversal: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DriftedResource {
    /// The resource's path.
    pub name: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub status: DriftStatus,
    /// A list or a text that differs is given whole.
    pub differences: Vec<DriftedProperty>,
    /// The same differences, each at its place inside the lists and texts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    /// Why it could not be read, or why the last repair failed on it.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DriftStatus {
    Changed,
    Deleted,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DriftedProperty {
    /// A JSON Pointer into the properties.
    pub property: String,
    /// Null if it should be absent.
    pub expected: serde_json::Value,
    /// Null if it is absent.
    pub actual: serde_json::Value,
}
