use std::time::Duration;
use std::{fmt, io};

use crate::progress::milliseconds;
pub use crate::wit::FailureKind;
use crate::{Resource, State, wit};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call failed, and what the host should do about it.
#[derive(Debug)]
pub struct Failure {
    wire: Box<wit::Failure>,
    /// It tells what became of one request, and nothing of an earlier one. The next may fare better.
    of_one_request: bool,
    /// Before that request, the service may have carried out a write of the same call.
    follows_write: bool,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let wire = wit::Failure { kind, message, property: None, state: None, retry_after_ms: None };
        Self { wire: Box::new(wire), of_one_request: false, follows_write: false }
    }

    pub(crate) fn of_request(kind: FailureKind, message: String, follows_write: bool) -> Self {
        Self { of_one_request: true, follows_write, ..Self::new(kind, message) }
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
        self.wire.property = Some(property.into());
        self
    }

    /// Records what exists in spite of the failure. The host deletes it later.
    pub fn leaving<R: Resource>(mut self, state: &State<R>) -> Self {
        self.wire.state = Some(state.encode());
        self
    }

    pub fn retry_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.wire.retry_after_ms = wait.into().map(milliseconds);
        self
    }

    /// For a create that failed before it could find out what an earlier, lost call did: such a failure
    /// must not claim that nothing exists. A refused HTTP request is tried again under the same key, in a
    /// later run if need be. Anything else is left to a person.
    pub fn in_doubt(mut self, uncertain: bool) -> Self {
        if uncertain && self.wire.kind == FailureKind::Permanent && self.wire.state.is_none() {
            self.wire.kind =
                if self.of_one_request { FailureKind::Interrupted } else { FailureKind::Undecidable };
        }
        self
    }

    /// Says that the provider has looked, and nothing that it sent has left an object. Without this, a
    /// refused HTTP request stays [in doubt](Self::in_doubt) in a create that is `uncertain`, or of which
    /// the service may have carried out another write.
    pub fn settled(mut self) -> Self {
        (self.of_one_request, self.follows_write) = (false, false);
        self
    }

    /// What became of one request does not undo the write before it. `is_nameless` says that the call is
    /// part of a create whose object the host does not know yet.
    pub(crate) fn after_own_write(mut self, is_nameless: bool) -> Self {
        self.wire.kind = match self.wire.kind {
            kind if !self.follows_write => kind,
            FailureKind::Transient => FailureKind::Interrupted,
            FailureKind::Permanent if is_nameless && self.wire.state.is_none() => FailureKind::Undecidable,
            kind => kind,
        };
        self
    }

    /// A refused repeat says nothing about the first try.
    pub(crate) fn after_lost_create(self, uncertain: bool) -> Self {
        let is_open = uncertain && self.of_one_request;
        self.in_doubt(is_open)
    }

    pub fn kind(&self) -> FailureKind {
        self.wire.kind
    }

    pub(crate) fn encode(self) -> wit::Failure {
        *self.wire
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.wire.message)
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

#[cfg(test)]
mod tests {
    use super::FailureKind::*;
    use super::*;

    #[test]
    fn a_refused_repeat_stays_in_doubt_until_the_provider_has_looked() {
        let refused = || Failure::of_request(Permanent, "status 400".into(), false);
        assert_eq!(refused().after_lost_create(false).kind(), Permanent);
        assert_eq!(refused().after_lost_create(true).kind(), Interrupted);
        assert_eq!(refused().settled().after_lost_create(true).kind(), Permanent);
        assert_eq!(Failure::permanent("the name is taken").after_lost_create(true).kind(), Permanent);
        assert_eq!(Failure::permanent("no way to look").in_doubt(true).kind(), Undecidable);
    }

    #[test]
    fn a_failed_request_does_not_take_back_the_write_before_it() {
        let second = |kind| Failure::of_request(kind, "failed".into(), true);
        assert_eq!(second(Transient).after_own_write(false).kind(), Interrupted);
        assert_eq!(second(Permanent).after_own_write(true).kind(), Undecidable);
        assert_eq!(second(Permanent).after_own_write(false).kind(), Permanent);
        assert_eq!(second(Permanent).settled().after_own_write(true).kind(), Permanent);
        let first = Failure::of_request(Transient, "failed".into(), false);
        assert_eq!(first.after_own_write(true).kind(), Transient);
    }
}
