use std::time::Duration;

use serde::Serialize;

use crate::marks::to_text;
use crate::{ChildWork, Resource, Result, State, wit};

/// The answer to a create, update, delete, action or check.
pub type Outcome<R> = Result<Progress<R>>;

/// Where a call has brought its operation. The methods of [`State`] make all but `Deleted`.
pub enum Progress<R: Resource> {
    Done(State<R>),
    Deleted,
    Pending(Pending<R>),
    Child { work: ChildWork, state: State<R>, checkpoint: Vec<u8> },
}

/// An operation that is under way elsewhere. Waiting costs the host a row and a timer, so never sleep instead.
pub struct Pending<R: Resource> {
    state: Option<State<R>>,
    checkpoint: Vec<u8>,
    retry_after: Option<Duration>,
    note: Option<String>,
}

impl<R: Resource> Pending<R> {
    /// Give a state as soon as the object has an id, so that it can always be cleaned up.
    pub fn new(state: Option<State<R>>) -> Self {
        Self { state, checkpoint: Vec::new(), retry_after: None, note: None }
    }

    /// Keeps data for the next call, durably.
    pub fn checkpoint(mut self, checkpoint: &impl Serialize) -> Self {
        self.checkpoint = to_text(checkpoint).into_bytes();
        self
    }

    /// Without this the host backs off by itself.
    pub fn retry_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.retry_after = wait.into();
        self
    }

    /// A few words for the progress display.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.note = Some(note.into());
        self
    }
}

impl<R: Resource> From<Pending<R>> for Progress<R> {
    fn from(pending: Pending<R>) -> Self {
        Self::Pending(pending)
    }
}

impl<R: Resource> Progress<R> {
    pub(crate) fn encode(self) -> wit::Progress {
        match self {
            Self::Done(state) => wit::Progress::Done(Some(state.encode())),
            Self::Deleted => wit::Progress::Done(None),
            Self::Pending(pending) => wit::Progress::Pending(wit::Waiting {
                state: pending.state.as_ref().map(State::encode),
                checkpoint: pending.checkpoint,
                retry_after_ms: pending.retry_after.map(milliseconds),
                note: pending.note,
            }),
            Self::Child { work, state, checkpoint } => wit::Progress::Child(wit::Delegation {
                work: work.encode(),
                state: state.encode(),
                checkpoint,
            }),
        }
    }
}

/// Rounds up, so that a wait is over when the host calls again.
pub(crate) fn milliseconds(wait: Duration) -> u32 {
    u32::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(u32::MAX)
}
