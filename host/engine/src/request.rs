//! What a user can ask of a root stack. One host passes it to another in the form of a row.

pub mod chore;

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::Adoptee;
use sinter_model::id::{RequestId, VersionId};
use sinter_model::provider::{Action, Existing, ResourceType, State};

use crate::record::footprint::Footprint;
use crate::record::operation::Policy;
use crate::record::revision::Author;
pub use crate::record::run::{DesiredState, FoundMove, Idempotency, Limit, Options, Receipt};
pub use crate::record::selection::{Extent, Selection};
use crate::record::tagged::{Read, Reader, Tagged, Writer, tagged};
use crate::record::upkeep::Labels;
use crate::request::chore::Chore;
use crate::state::answers::Cache;

#[derive(Clone, Debug)]
pub struct Request {
    pub command: Command,
    /// Refuse unless this is the stack's latest request. For a name never used, that is 0.
    pub expect: Option<RequestId>,
    pub idempotency: Option<Idempotency>,
    pub author: Author,
    /// What was read of each version before an `up` was planned (`None`: it is gone).
    pub observed: Vec<(VersionId, Option<Existing>)>,
    /// Takes the place of the stack's labels.
    pub labels: Option<Labels>,
    /// Takes the place of the stack's, or is added to it.
    pub footprint: Option<Footprint>,
    /// From the plan of this very `up`. It does not pass between hosts.
    pub cache: Option<Cache>,
}

impl Request {
    /// The providers that the host must have loaded before it submits this, beside those of the tree.
    pub fn providers(&self) -> BTreeSet<Arc<str>> {
        match &self.command {
            Command::Import { resource_type, .. } => [resource_type.provider.clone()].into(),
            Command::ImportAll { adoptees } => {
                adoptees.iter().map(|it| it.resource_type.provider.clone()).collect()
            }
            Command::Program { message: Message::Register { json, .. }, .. } => {
                registered_provider(json).into_iter().collect()
            }
            _ => BTreeSet::new(),
        }
    }
}

/// The provider of the resource that a program registers with this text.
pub(crate) fn registered_provider(json: &str) -> Option<Arc<str>> {
    let resource: serde_json::Value = serde_json::from_str(json).ok()?;
    Some(resource.get("type")?.as_str()?.split_once("::")?.0.into())
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        let (expect, idempotency, author, observed, labels, footprint, cache) = Default::default();
        Self { command, expect, idempotency, author, observed, labels, footprint, cache }
    }
}

#[derive(Clone, Debug)]
pub enum Command {
    /// `replace` holds the paths of resources to replace whatever has changed.
    Up {
        desired: DesiredState,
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
    /// `name` is the resource's own, which `path` ends with.
    Import {
        path: Arc<str>,
        name: Arc<str>,
        resource_type: ResourceType,
        existing: Existing,
        /// What the template says of it, which guards the object from the start.
        policy: Option<Policy>,
    },
    /// Makes these the stack's resources. It must have none yet, but for some of them that were only imported.
    ImportAll {
        adoptees: Vec<Adoptee>,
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
    Chore(Chore),
}

#[derive(Clone, Debug)]
pub enum Resolution {
    /// The undecided create did make this object.
    Adopt(State),
    /// It made nothing. Goes on toward the goal of the traversal that failed.
    Retry,
    /// Drops the record, with no provider call: of the undecided or undeletable versions if there are
    /// any, else of the whole resource.
    Forget,
    /// The server that holds it has a new address, at which its provider now points. That goes for all else on it.
    ServerMoved,
}

/// What a program sends. Any of them counts as a heartbeat.
#[derive(Clone, Debug)]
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

/// A refused request has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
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

/// The part of a request that passes between hosts.
struct Sent {
    command: Command,
    expect: Option<RequestId>,
    idempotency: Option<Idempotency>,
    author: Option<Author>,
    observed: Vec<(VersionId, Option<Existing>)>,
    labels: Option<Labels>,
    footprint: Option<Footprint>,
}

impl Tagged for Request {
    fn write(&self, out: &mut Writer) {
        let Self { command, expect, idempotency, author, observed, labels, footprint, cache: _ } = self;
        let (command, idempotency, observed) = (command.clone(), idempotency.clone(), observed.clone());
        let author = (*author != Author::default()).then(|| author.clone());
        let (labels, footprint) = (labels.clone(), footprint.clone());
        Sent { command, expect: *expect, idempotency, author, observed, labels, footprint }.write(out);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        let Sent { command, expect, idempotency, author, observed, labels, footprint } = Sent::read(from)?;
        Ok(Self {
            command,
            expect,
            idempotency,
            author: author.unwrap_or_default(),
            observed,
            labels,
            footprint,
            cache: None,
        })
    }
}

tagged!(struct Sent { 1: command, 2: expect, 3: idempotency, 4: author, 5: observed, 6: labels, 7: footprint });
tagged!(enum Command {
    0: Up { 1: desired, 2: replace, 3: options },
    1: Repair { 1: observed, 2: options },
    2: Delete { 1: options },
    3: Cancel { 1: rollback },
    4: Act { 1: action, 2: path, 3: options },
    5: Resolve { 1: path, 2: resolution },
    6: Import { 1: path, 2: name, 3: resource_type, 4: existing, 5: policy },
    7: Open { 1: options },
    8: Program { 1: run, 2: message },
    9: Purge,
    10: ImportAll { 1: adoptees },
    20: Chore(1: chore),
});
tagged!(struct Adoptee { 1: name, 2: resource_type, 3: existing, 4: uses, 5: retain });
tagged!(enum Resolution { 0: Adopt(1: state), 1: Retry, 2: Forget, 3: ServerMoved });
tagged!(enum Message {
    0: Register { 1: name, 2: json }, 1: Outputs { 1: json }, 2: Heartbeat, 3: Finish { 1: error },
});
tagged!(enum Refusal {
    0: NoSuchStack(1: name),
    1: NoSuchResource(1: path),
    2: Outdated { 1: expected, 2: latest },
    3: KeyReused,
    4: Busy(1: request),
    5: RunOver(1: request),
    6: Invalid(1: reason),
});
