//! What a user can ask of a root stack. All of it is serde, so that one host can pass it to another.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinter_model::Value;
use sinter_model::id::{RequestId, VersionId};
use sinter_model::provider::{Action, Existing, ResourceType, State};
use sinter_template::{Bundle, Library};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub command: Command,
    /// Refuse unless this is the stack's latest request. For a name never used, that is 0.
    pub expect: Option<RequestId>,
    pub idempotency: Option<Idempotency>,
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        Self { command, expect: None, idempotency: None }
    }
}

/// A request with a key that was seen before gets the earlier receipt, if it is the same request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Idempotency {
    pub key: Arc<str>,
    pub fingerprint: [u8; 32],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// `replace` holds the paths of resources to replace whatever has changed.
    Up {
        desired: Desired,
        replace: Vec<Arc<str>>,
        options: Options,
    },
    /// Records what was read of each version (`None`: it is gone), then converges to the latest desired state.
    Repair {
        observed: Vec<(VersionId, Option<Existing>)>,
        options: Options,
    },
    Delete {
        options: Options,
    },
    Cancel {
        rollback: bool,
    },
    /// With no `path`, on every resource that supports it: in reverse order for `suspend`, else forward.
    Act {
        action: Action,
        path: Option<Arc<str>>,
        options: Options,
    },
    Resolve {
        path: Arc<str>,
        resolution: Resolution,
    },
    Import {
        path: Arc<str>,
        resource_type: ResourceType,
        existing: Existing,
    },
    /// Starts a program's run.
    Open {
        options: Options,
    },
    Program {
        run: RequestId,
        message: Message,
    },
    /// Removes the history that a deleted stack has left.
    Purge,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub rollback: bool,
    /// The most provider calls at once.
    pub parallel: Option<u32>,
    /// For the whole traversal.
    pub timeout: Option<Duration>,
    /// If given, only these paths, and what is below them, may be deleted or replaced.
    pub approved: Option<BTreeSet<Arc<str>>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Resolution {
    /// The undecided create did make this object.
    Adopt(State),
    /// It made nothing. Goes on toward the goal of the traversal that failed.
    Retry,
    /// Drops the record, with no provider call: of the undecided or undeletable versions if there are
    /// any, else of the whole resource.
    Forget,
}

/// What a program sends. Any of them counts as a heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    /// `json` is one resource of a native template. A read is one with an `external_id`.
    Register {
        name: Arc<str>,
        json: Arc<str>,
    },
    /// The `outputs` section of a native template.
    Outputs {
        json: Arc<str>,
    },
    Heartbeat,
    Finish {
        error: Option<String>,
    },
}

/// A desired state, stored as the text that the user gave.
#[derive(Clone)]
pub struct Desired {
    /// Shared with the preview that checked it, so that it is parsed once.
    pub library: Arc<Library>,
    pub parameters: Value,
}

impl Desired {
    pub fn new(bundle: Bundle, parameters: Value) -> Self {
        Self { library: Arc::new(Library::new(bundle)), parameters }
    }
}

impl Serialize for Desired {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.library.bundle(), &self.parameters).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Desired {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|(bundle, parameters)| Self::new(bundle, parameters))
    }
}

/// Parameters are not yet marked as secret here, so only the template's name is shown.
impl fmt::Debug for Desired {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Desired({})", self.library.bundle().template.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The request whose report will tell the outcome.
    pub request: RequestId,
    /// There was nothing to do, as for a cancel of an idle stack, and `request` is the one before.
    pub idle: bool,
}

/// A refused request has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("there is no stack named {0}")]
    NoSuchStack(Arc<str>),
    #[error("there is no resource at {0}")]
    NoSuchResource(Arc<str>),
    #[error("the stack has got a newer desired state: its latest traversal is {latest}, not {expected}")]
    Outdated { expected: RequestId, latest: RequestId },
    #[error("this idempotency key was used for a different request")]
    KeyReused,
    #[error("traversal {0} is running: wait for it, or cancel it")]
    Busy(RequestId),
    #[error("run {0} has ended or was superseded")]
    RunOver(RequestId),
    #[error("{0}")]
    Invalid(String),
}
