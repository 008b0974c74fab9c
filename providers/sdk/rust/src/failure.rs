use std::time::Duration;
use std::{fmt, io};

use crate::effects::WROTE;
use crate::progress::milliseconds;
pub use crate::wit::FailureKind;
use crate::{Resource, State, wit};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call failed, and what the host should do about it.
#[derive(Debug)]
pub struct Failure {
    wire: Box<wit::Failure>,
    source: Source,
    /// It takes no account of an earlier write of the same call, which the service may have carried out.
    follows_write: bool,
}

/// The failure of a request tells what became of that, and nothing of an earlier one. The next may fare better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Provider,
    Read,
    Write,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let wire = wit::Failure { kind, message, property: None, state: None, retry_after_ms: None };
        Self { wire: Box::new(wire), source: Source::Provider, follows_write: false }
    }

    pub(crate) fn of(self, source: Source, follows_write: bool) -> Self {
        Self { source, follows_write, ..self }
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
            self.wire.kind = match self.source {
                Source::Provider => FailureKind::Undecidable,
                Source::Read | Source::Write => FailureKind::Interrupted,
            };
        }
        self
    }

    /// Says that the provider has looked, and nothing that it sent has left an object. Without this, a
    /// refused HTTP request stays [in doubt](Self::in_doubt) in a create that is `uncertain`, and so does a
    /// refused read in one that is pending with no state. After a write that the service may have carried
    /// out, that holds for errors of I/O and JSON too.
    pub fn settled(self) -> Self {
        self.of(Source::Provider, false)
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
        let is_open = uncertain && self.source != Source::Provider;
        self.in_doubt(is_open)
    }

    /// A refused poll does not stop the work that it asks about.
    pub(crate) fn after_pending_create(self, is_pending: bool) -> Self {
        let is_open = is_pending && self.source == Source::Read;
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
        Self::new(kind, error.to_string()).of(Source::Provider, WROTE.get())
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::permanent(error.to_string()).of(Source::Provider, WROTE.get())
    }
}

#[cfg(test)]
mod tests {
    use super::FailureKind::*;
    use super::*;

    #[test]
    fn a_refused_repeat_stays_in_doubt_until_the_provider_has_looked() {
        let refused = || Failure::permanent("status 400").of(Source::Write, false);
        assert_eq!(refused().after_lost_create(false).kind(), Permanent);
        assert_eq!(refused().after_lost_create(true).kind(), Interrupted);
        assert_eq!(refused().settled().after_lost_create(true).kind(), Permanent);
        assert_eq!(Failure::permanent("the name is taken").after_lost_create(true).kind(), Permanent);
        assert_eq!(Failure::permanent("no way to look").in_doubt(true).kind(), Undecidable);
    }

    #[test]
    fn a_pending_create_outlives_a_refused_poll_but_not_a_refusal_of_itself() {
        let refused = |source| Failure::permanent("status 400").of(source, false);
        assert_eq!(refused(Source::Read).after_pending_create(true).kind(), Interrupted);
        assert_eq!(refused(Source::Read).after_pending_create(false).kind(), Permanent);
        assert_eq!(refused(Source::Write).after_pending_create(true).kind(), Permanent);
    }

    #[test]
    fn a_failed_request_does_not_take_back_the_write_before_it() {
        let second = |kind| Failure::new(kind, "failed").of(Source::Write, true);
        assert_eq!(second(Transient).after_own_write(false).kind(), Interrupted);
        assert_eq!(second(Permanent).after_own_write(true).kind(), Undecidable);
        assert_eq!(second(Permanent).after_own_write(false).kind(), Permanent);
        assert_eq!(second(Permanent).settled().after_own_write(true).kind(), Permanent);
        let first = Failure::transient("failed").of(Source::Write, false);
        assert_eq!(first.after_own_write(true).kind(), Transient);
    }
}
