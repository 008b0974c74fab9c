//! Stacks, their resources and their events, as they are read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Fault, Life, Outcome};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StackPage {
    /// In the order of their names.
    pub stacks: Vec<StackSummary>,
    /// Pass it as `after` for the next page. Null on the last one.
    pub next: Option<String>,
    /// One for each query parameter that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StackSummary {
    pub stack: String,
    /// The stack's id in a watch.
    pub id: String,
    pub life: Life,
    /// The latest one.
    pub traversal: String,
    /// Null while it runs.
    pub outcome: Option<Outcome>,
    pub reason: Option<String>,
    pub suspended: bool,
    /// How many resources it has, with those of its child stacks.
    pub resources: u64,
    /// When its latest event happened, in RFC 3339.
    pub updated: String,
    /// Its last complete run left resources out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// When it is tried again after a failure, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_try: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Labels {
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Relabel {
    /// Null removes one. Those that are left out stay.
    pub labels: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ResourcePage {
    /// The resources of the whole tree. Those of a child stack follow the resource that owns it.
    pub resources: Vec<Resource>,
    /// Pass it as `after` for the next page. Null on the last one.
    pub next: Option<String>,
    /// One for each query parameter that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Resource {
    /// Its path from the root stack, such as `cluster/2/disk`.
    pub name: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub life: Life,
    pub status: ResourceStatus,
    /// The operation that is under way, or that failed: `create`, `update`, `delete` or an action.
    pub operation: Option<String>,
    /// Why it failed, or its provider's note on what it waits for.
    pub reason: Option<String>,
    /// The object's id, once it has one.
    pub id: Option<String>,
    /// The paths of the resources that it depends on.
    pub dependencies: Vec<String>,
    pub properties: serde_json::Value,
    pub attributes: serde_json::Value,
    /// The ids of older objects that have yet to be deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outgoing: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceStatus {
    /// The traversal that runs has yet to reach it.
    Waiting,
    /// An operation is under way.
    Running,
    Ready,
    /// Its last operation failed or was abandoned.
    Failed,
    /// Nobody knows whether its create took effect. See `resolve`.
    Undecided,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventPage {
    /// Oldest first.
    pub events: Vec<Event>,
    /// Pass it as `after` for the next page. Null if there are no more events for now.
    pub next: Option<String>,
    /// Pass it as `after` to get the events that follow these, whenever they come.
    pub cursor: String,
    /// One for each query parameter that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// A decimal number that grows with each event of the stack.
    pub id: String,
    /// RFC 3339, with milliseconds.
    pub time: String,
    pub traversal: String,
    /// A resource's path. Null for an event of the stack itself.
    pub resource: Option<String>,
    /// Given when an operation starts.
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    /// For a resource `create`, `update`, `delete` or an action. For the stack, what was asked for.
    pub operation: Option<String>,
    pub status: EventStatus,
    pub message: Option<String>,
    /// How many resources, for `planned` and `kept`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// This update changes nothing of the resource itself, and only leads into its child stack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub visit: bool,
    /// What is `noted` is a provider's warning.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warning: bool,
    /// The last lines that the provider logged in the call that failed, and any stack trace. Secrets are masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EventStatus {
    Started,
    /// `count` more resources are to be visited or deleted.
    Planned,
    /// `count` more resources needed nothing.
    Kept,
    /// The provider waits for something, and `message` may say what.
    Pending,
    Retrying,
    Complete,
    Failed,
    Undecided,
    /// The operation ended unfinished, because nobody waits for it any more.
    Abandoned,
    /// The update cannot be made in place, so a replacement follows.
    NeedsReplacement,
    RolledBack,
    Cancelled,
    Superseded,
    /// Something happened with no provider call, such as a move, and `message` says what.
    Noted,
    /// `message` has a line for each thing that one call reached or was denied.
    Audit,
}
