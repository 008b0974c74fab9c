//! The problem that each lower layer's error is to a client.

use sinter_engine::record::RecordError;
use sinter_engine::request::Refusal;

use crate::api::{Problem, ProblemKind};
use crate::{ReadError, SubmitError};

pub fn no_such_stack(stack: &str) -> Problem {
    Refusal::NoSuchStack(stack.into()).into()
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal {
            Refusal::NoSuchStack(_) | Refusal::NoSuchResource(_) => ProblemKind::NotFound,
            Refusal::Outdated { .. } => ProblemKind::Stale,
            Refusal::Busy(_) | Refusal::RunOver(_) => ProblemKind::Conflict,
            Refusal::KeyReused | Refusal::Invalid(_) => ProblemKind::Rejected,
        };
        kind.because(refusal)
    }
}

impl From<SubmitError> for Problem {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Refused(refusal) => refusal.into(),
            SubmitError::Unavailable(why) => ProblemKind::Unavailable.because(why),
        }
    }
}

impl From<sinter_store::Error> for Problem {
    fn from(error: sinter_store::Error) -> Self {
        match error {
            sinter_store::Error::Unavailable { .. } => ProblemKind::Unavailable.because(error),
            _ => ProblemKind::Internal.because(error),
        }
    }
}

impl From<RecordError> for Problem {
    fn from(error: RecordError) -> Self {
        ProblemKind::Internal.because(error)
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Store(error) => error.into(),
            ReadError::Record(error) => error.into(),
        }
    }
}
