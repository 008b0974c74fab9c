//! What a request would do.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Approval, Change, Detail, Edit, Fault, Object, Outcome};

/// Has the fields of a `Report`, as far as they are known beforehand, and the details.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub stack: String,
    /// The stack's latest traversal, or null if it has none.
    pub traversal: Option<String>,
    /// `complete`, unless a program that was previewed failed.
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// One that is known only later is null.
    #[schema(value_type = Object)]
    pub outputs: Object,
    #[schema(value_type = BTreeMap<String, Change>)]
    pub changes: IndexMap<String, Change>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Change>)]
    pub nested_changes: IndexMap<String, Change>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, Detail>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub output_errors: BTreeMap<String, String>,
    /// How the outputs would change, but for those that are known only later. A new stack and a program have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_edits: Vec<Edit>,
    /// Each resource of the whole tree to which something would happen, or that has notes.
    pub resources: Vec<PlannedResource>,
    #[serde(deserialize_with = "Approval::as_given")]
    pub approval: Approval,
    /// If `save` was asked for: the request and its approval, encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// What is valid and probably not meant, and what providers have warned of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PlannedResource {
    /// The resource's path.
    pub name: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub change: Change,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
    /// The path that its object had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// A list or a text that differs is given whole.
    pub properties: Vec<PlannedProperty>,
    /// The same changes, each at its place inside the lists and texts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    /// The old object goes before the new one is made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delete_first: bool,
    /// Only the run can tell whether it is there or, of a look-up, what it finds. If it exists, it may be replaced
    /// or deleted. `NAME/*` stands for the members that a `for_each` may get.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tentative: bool,
    /// Nothing would happen to it: it is listed only for its notes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idle: bool,
    /// What else a person should know, such as that it was moved or that its object is retained.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PlannedProperty {
    /// A JSON Pointer into the properties.
    pub property: String,
    /// Null if it was absent.
    pub old: serde_json::Value,
    /// Null if it will be absent, and in the parts that are known only later.
    pub new: serde_json::Value,
    /// Some of `new` is known only once other resources have converged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known_later: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces_replacement: bool,
}

/// The answer for a valid template. An invalid one gets a problem.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    pub valid: bool,
    /// How many resources it has, with those of the child stacks that are known beforehand.
    pub resources: u64,
    /// What is valid and probably not meant, and what providers have warned of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_client_hands_back_all_of_an_approval_and_a_server_takes_only_what_it_knows() {
        let approval = json!({"traversal": "1", "destroys": ["a"], "digest": "d", "unheard_of": [1]});
        let preview = json!({
            "stack": "s", "outcome": "complete", "outputs": {}, "changes": {}, "resources": [], "approval": approval,
        });
        let preview: Preview = serde_json::from_value(preview).unwrap();
        assert_eq!(preview.approval.destroys, ["a"]);
        assert_eq!(json!(preview.approval), approval);
        assert!(serde_json::from_value::<Approval>(approval).unwrap_err().to_string().contains("unheard_of"));
    }
}
