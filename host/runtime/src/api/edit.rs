//! One changed value, as deep inside a property as the change lies.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

/// In a preview it leads from what is to what will be, and in drift from what should be to what is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Edit {
    /// A JSON Pointer into the new properties. That of a removed item ends with its old position.
    pub property: String,
    /// The same for a person, such as `containers[name=web].args[2]`.
    pub path: String,
    pub kind: EditKind,
    /// Left out if it is null or absent, or if there are `lines`. Of an item that moved, its position.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub old: Value,
    /// As `old`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub new: Value,
    /// The runs of lines that differ, if both are text and one has several lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<ChangedLines>,
    /// JSON Pointers to the parts of `new` that are known only later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces_replacement: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EditKind {
    Added,
    Removed,
    #[default]
    Changed,
    /// To another place in a list whose order counts.
    Moved,
}

/// Each line has its line break, if the text has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChangedLines {
    /// Where the run starts in the old text, from 1.
    pub line: u64,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}
