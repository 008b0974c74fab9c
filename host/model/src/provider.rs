//! What the engine asks of providers and what they answer: the WIT in the host's own types.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::Value;
use serde::{Deserialize, Serialize};

/// A resource type, by the operator's name for its provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResourceType {
    pub provider: Arc<str>,
    pub name: Arc<str>,
}

impl fmt::Display for ResourceType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}::{}", self.provider, self.name)
    }
}

/// The SHA-256 of a provider's component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Build(pub [u8; 32]);

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("sha256:")?;
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

/// One call of a provider's export.
#[derive(Clone, Debug)]
pub struct Call {
    pub resource_type: ResourceType,
    /// An operation finishes on the build that began it. `None` is the configured build.
    pub build: Option<Build>,
    /// The root stack's name, then the path of the child stack, joined by `/`.
    pub stack: Arc<str>,
    pub resource_name: Arc<str>,
    pub unique_name: Arc<str>,
    /// The resource's `ignore_changes`. The properties have those parts as they were last written, which is not
    /// enough for a provider that compares them with the object.
    pub ignored: Vec<Arc<str>>,
    pub method: Method,
}

#[derive(Clone, Debug)]
pub enum Method {
    Create { attempt: Attempt, properties: Value },
    Update { attempt: Attempt, old: Existing, properties: Value },
    Delete { attempt: Attempt, old: Existing },
    Act { attempt: Attempt, action: Action, old: Existing },
    CheckComplete { attempt: Attempt, check: Box<Check> },
    Plan { old: Option<Existing>, properties: Value, child: Option<ChildResult> },
    Read { id: Arc<str>, properties: Value, state: Option<State> },
    Upgrade { from_version: u32, old: Existing },
    // The call's `resource_type` names a look-up, and no part of the properties is unknown.
    LookUp { properties: Value },
}

impl Method {
    /// The function's name in the WIT.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create { .. } => "create",
            Self::Update { .. } => "update",
            Self::Delete { .. } => "delete",
            Self::Act { .. } => "act",
            Self::CheckComplete { .. } => "check-complete",
            Self::Plan { .. } => "plan",
            Self::Read { .. } => "read",
            Self::Upgrade { .. } => "upgrade",
            Self::LookUp { .. } => "look-up",
        }
    }
}

/// The WIT's `operation` record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub key: Arc<str>,
    pub uncertain: bool,
    pub abandoned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verb {
    Create,
    Update,
    Delete,
    Act(Arc<str>),
}

impl fmt::Display for Verb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Act(name) => name,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    pub name: Arc<str>,
    pub arguments: Value,
}

/// Bytes that only their provider reads. They may hold secrets, so `Debug` hides them.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opaque(pub Arc<[u8]>);

impl fmt::Debug for Opaque {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "({} bytes)", self.0.len())
    }
}

/// What the host remembers of a real object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub id: Arc<str>,
    pub reference: Option<Arc<str>>,
    /// The id or the reference contains a secret, so both are masked.
    pub secret_id: bool,
    pub attributes: Value,
    pub private: Opaque,
}

impl State {
    /// The id, marked if it must not be shown.
    pub fn id_value(&self) -> Value {
        self.marked(&self.id)
    }

    /// What a template gets for the resource.
    pub fn reference_value(&self) -> Value {
        self.marked(self.reference.as_ref().unwrap_or(&self.id))
    }

    fn marked(&self, text: &Arc<str>) -> Value {
        let value = Value::String(text.clone());
        if self.secret_id { value.into_secret() } else { value }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Existing {
    pub properties: Value,
    pub state: State,
    pub unfinished: Option<Verb>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub verb: Verb,
    pub old: Option<Existing>,
    pub properties: Value,
    pub state: Option<State>,
    pub checkpoint: Opaque,
    pub child: Option<ChildOutcome>,
    /// Nobody wants the operation any more, though this may not be its last call. Components are not told.
    pub unwanted: bool,
}

/// The result of a [`Call`].
#[derive(Clone, Debug)]
pub enum Answer {
    Progress(Progress),
    Proposal(Proposal),
    Read(Option<Existing>),
    Upgraded(Existing),
    /// The attributes of the one object that a look-up found. None, or several, is a permanent failure.
    Found(Value),
    Failure(Failure),
    /// The provider ran but gave no usable answer: a trap, a passed limit or a malformed result.
    /// The call may have taken effect.
    Lost(String),
    /// The provider was not run, as when it cannot be loaded or a credential is missing.
    NotRun(String),
}

#[derive(Clone, Debug)]
pub enum Progress {
    Done(Option<State>),
    Pending { state: Option<State>, checkpoint: Opaque, retry_after: Option<Duration>, note: Option<String> },
    Child { work: ChildWork, state: State, checkpoint: Opaque },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChildWork {
    Converge(ChildStack),
    Delete,
    Act(Action),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildStack {
    pub template: TemplateSource,
    pub parameters: Value,
    pub keep: Vec<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TemplateSource {
    Inline(Arc<str>),
    Bundled(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChildOutcome {
    Complete(ChildResult),
    /// The path of the resource that failed, within the child, then `: ` and its reason.
    Failed(String),
    Cancelled,
    Missing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildResult {
    pub outputs: Value,
    /// `{NAME: {"reference": …, "attributes": …}}`, sorted by name.
    pub resources: Value,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// Free of secrets and of control characters other than line breaks.
    pub message: String,
    pub property: Option<String>,
    pub state: Option<State>,
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// The message, with the property at fault.
    pub fn describe(&self) -> String {
        match &self.property {
            Some(pointer) => format!("{} (property {pointer})", self.message),
            None => self.message.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Permanent,
    Transient,
    Interrupted,
    Undecidable,
    NeedsReplacement,
}

#[derive(Clone, Debug)]
pub struct Proposal {
    pub step: Step,
    /// The properties that force a replacement.
    pub because: Vec<String>,
    pub attributes: Value,
    pub child: Option<ChildStack>,
}

/// The WIT's `change`: what it takes to bring an object to the desired properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Keep,
    Create,
    Update,
    ReplaceCreateFirst,
    ReplaceDeleteFirst,
}
