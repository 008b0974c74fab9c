//! What a lifecycle watch sends.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The `data` of one server-sent event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WatchEvent {
    pub changes: Vec<LifeChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LifeChange {
    /// Never used again, even if the name is.
    pub id: String,
    /// A stack's name, or a resource's path.
    pub name: String,
    pub life: Life,
}

/// It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Life {
    Alive,
    Dying,
    Dead,
}
