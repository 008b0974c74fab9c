use std::time::Duration;
use std::{fmt, io};

use crate::progress::milliseconds;
pub use crate::wit::FailureKind;
use crate::{Resource, State, wit};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call failed, and what the host should do about it.
#[derive(Debug)]
pub struct Failure(Box<wit::Failure>);

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(wit::Failure { kind, message, property: None, state: None, retry_after_ms: None }))
    }

    /// Trying again will not help.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, message)
    }

    /// Nothing changed, and the host tries again.
    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, message)
    }

    /// The call may have taken effect. The host calls again with `uncertain` set.
    pub fn interrupted(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Interrupted, message)
    }

    /// The provider cannot find out whether the call took effect. A person decides.
    pub fn undecidable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Undecidable, message)
    }

    /// From an update: this change needs a new object.
    pub fn needs_replacement(message: impl Into<String>) -> Self {
        Self::new(FailureKind::NeedsReplacement, message)
    }

    /// Names the property at fault, as a JSON Pointer.
    pub fn at(mut self, property: impl Into<String>) -> Self {
        self.0.property = Some(property.into());
        self
    }

    /// Records what exists in spite of the failure. The host deletes it later.
    pub fn leaving<R: Resource>(mut self, state: &State<R>) -> Self {
        self.0.state = Some(state.encode());
        self
    }

    pub fn retry_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.0.retry_after_ms = wait.into().map(milliseconds);
        self
    }

    /// For a create that failed before it could find out what an earlier, lost call did: such a failure
    /// must not claim that nothing exists.
    pub fn in_doubt(mut self, uncertain: bool) -> Self {
        if uncertain && self.0.kind == FailureKind::Permanent && self.0.state.is_none() {
            self.0.kind = FailureKind::Undecidable;
        }
        self
    }

    pub fn kind(&self) -> FailureKind {
        self.0.kind
    }

    pub(crate) fn encode(self) -> wit::Failure {
        *self.0
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Failure {}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        let kind = match error.kind() {
            ConnectionRefused | HostUnreachable | NetworkUnreachable | ResourceBusy => FailureKind::Transient,
            ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof | TimedOut | Interrupted => {
                FailureKind::Interrupted
            }
            _ => FailureKind::Permanent,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::permanent(error.to_string())
    }
}
