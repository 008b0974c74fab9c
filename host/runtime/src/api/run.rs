//! A program's run: a desired state that arrives one resource at a time.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Approval, Object, Preview};

/// Begins a run. The fields other than `preview` are as in `Up`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenRun {
    /// Change nothing, and find out what the program would do.
    #[serde(default)]
    pub preview: bool,
    #[serde(default)]
    pub rollback: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(example = "30m")]
    pub timeout: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub parallel: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_destroy: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct OpenedRun {
    /// For the program's `SINTER_RUN`.
    pub id: String,
    /// For the program's `SINTER_TOKEN`. It is good for this run's routes and no others.
    pub token: String,
    pub stack: String,
    /// Null in a preview.
    pub traversal: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub id: String,
    pub stack: String,
    /// Null in a preview.
    pub traversal: Option<String>,
    /// The run still takes registrations.
    pub open: bool,
    /// What the program would do, once a run that previews has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
}

/// One resource as a native template has it, with its name.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Registration {
    pub name: String,
    #[serde(rename = "type")]
    #[schema(example = "test::Value")]
    pub resource_type: String,
    /// `properties`, `depends_on` and the other keys of a resource.
    #[serde(flatten)]
    #[schema(value_type = std::collections::BTreeMap<String, serde_json::Value>)]
    pub keys: Object,
}

/// Looks up an object that the stack does not manage. Later registrations can refer to it by `name`.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub name: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub id: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub properties: Object,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
}

impl From<Lookup> for Registration {
    fn from(lookup: Lookup) -> Self {
        let keys = [
            ("external_id".to_owned(), lookup.id.replace("${", "$${").into()),
            ("properties".to_owned(), lookup.properties.into()),
            ("depends_on".to_owned(), lookup.depends_on.into()),
        ];
        Self { name: lookup.name, resource_type: lookup.resource_type, keys: keys.into_iter().collect() }
    }
}

/// A resource that has converged or, in a preview, what is known of it already.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Registered {
    pub name: String,
    /// What `${NAME.id}` gives. Null if it is not known yet.
    pub id: Option<String>,
    pub attributes: serde_json::Value,
    /// JSON Pointers to the secrets in this answer, such as `/attributes/value`. Pass one on by
    /// reference, as `${NAME.value}`, and it stays secret.
    pub secret: Vec<String>,
    /// JSON Pointers to the parts of this answer that are null for now, because this is a preview.
    pub unknown: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunOutputs {
    /// Each output's value, which may hold references. They replace any that were sent before.
    #[schema(value_type = Object)]
    pub outputs: Object,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FinishRun {
    /// Why the program failed. With this, the run fails and deletes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
