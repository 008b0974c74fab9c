//! The providers that a caller's templates can use.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Fault;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderPage {
    /// In the order of their names.
    pub providers: Vec<ProviderSummary>,
    /// Pass it as `after` for the next page. Null on the last one.
    pub next: Option<String>,
    /// One for each query parameter that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ProviderSummary {
    /// As templates name it.
    pub name: String,
    /// Null unless the token reaches all stacks.
    pub source: Option<String>,
    pub version: Option<String>,
    pub digest: Option<String>,
    pub types: Vec<String>,
    pub look_ups: Vec<String>,
    /// Null unless the token reaches all stacks.
    pub grants: Option<Vec<Grant>>,
    /// Why it cannot be loaded.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub capability: String,
    pub target: String,
}

/// What a provider says of itself.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Provider {
    /// Its own name, which may not be the one that templates use.
    pub name: String,
    pub version: String,
    pub digest: String,
    pub needs: Vec<Need>,
    /// The JSON Schema of its settings.
    pub config: serde_json::Value,
    pub types: Vec<ProviderType>,
    pub look_ups: Vec<ProviderLookUp>,
}

/// What a provider asks to be granted. Asking grants nothing.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Need {
    pub capability: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderType {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub properties: serde_json::Value,
    /// A JSON Schema.
    pub attributes: serde_json::Value,
    pub actions: Vec<String>,
    pub state_version: u32,
    pub repeatable_create: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderLookUp {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub properties: serde_json::Value,
    /// A JSON Schema.
    pub attributes: serde_json::Value,
}
