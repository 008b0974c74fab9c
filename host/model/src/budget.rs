//! What one request may make the host hold and compute, in all. A plan has one budget, and so has a run.
//!
//! The other limits each bound one value, and so how far the budget can be overshot between two looks at it.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::limits::{self, MIB};
use crate::{Diagnostic, DiagnosticKind};

/// Its clones are one account. Once that is overrun it refuses everything, so work on any thread stops.
#[derive(Clone, Default)]
pub struct Budget(Arc<Account>);

#[derive(Default)]
struct Account {
    weight: AtomicUsize,
    steps: AtomicUsize,
    overrun: OnceLock<Overrun>,
}

/// Why a request goes no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrun {
    Size,
    Work,
    Resources,
    OutputSize,
    OutputWork,
    /// Nobody waits for the result any more.
    CalledOff,
}

/// Weight that counts against a budget until this is dropped, along with what it stands for.
pub struct Share {
    budget: Budget,
    weight: AtomicUsize,
}

impl Budget {
    pub fn check(&self) -> Result<(), Overrun> {
        self.0.overrun.get().map_or(Ok(()), |overrun| Err(*overrun))
    }

    /// Gives the first reason, which stands.
    pub fn stop(&self, reason: Overrun) -> Overrun {
        *self.0.overrun.get_or_init(|| reason)
    }

    pub fn work(&self, steps: usize) -> Result<(), Overrun> {
        self.add(&self.0.steps, steps, limits::REQUEST_STEPS, Overrun::Work)
    }

    /// For what stays as long as the request does.
    pub fn hold(&self, weight: usize) -> Result<(), Overrun> {
        self.add(&self.0.weight, weight, limits::REQUEST_WEIGHT, Overrun::Size)
    }

    /// An empty one.
    pub fn share(&self) -> Share {
        Share { budget: self.clone(), weight: AtomicUsize::new(0) }
    }

    fn add(&self, sum: &AtomicUsize, amount: usize, limit: usize, past: Overrun) -> Result<(), Overrun> {
        self.check()?;
        let is_within = amount == 0 || (amount <= limit && sum.fetch_add(amount, Relaxed) <= limit - amount);
        if is_within { Ok(()) } else { Err(self.stop(past)) }
    }
}

impl Share {
    pub fn hold(&self, weight: usize) -> Result<(), Overrun> {
        self.budget.hold(weight)?;
        self.weight.fetch_add(weight, Relaxed);
        Ok(())
    }

    /// For something that takes the place of what it stood for.
    pub fn grow_to(&self, weight: usize) -> Result<(), Overrun> {
        self.hold(weight.saturating_sub(self.weight.load(Relaxed)))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.weight.fetch_sub(*self.weight.get_mut(), Relaxed);
    }
}

impl fmt::Display for Overrun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size => write!(
                formatter,
                "the request passes its budget of size: properties, parameters, outputs and providers' answers \
                 together weigh more than the limit of {} MiB",
                limits::REQUEST_WEIGHT / MIB
            ),
            Self::Work => write!(
                formatter,
                "the request passes its budget of work: expressions and patterns together take more steps than \
                 the limit of {}",
                limits::REQUEST_STEPS
            ),
            Self::Resources => {
                write!(
                    formatter,
                    "the stack expands to more resources than the limit of {}",
                    limits::RESOURCES
                )
            }
            Self::OutputSize => write!(
                formatter,
                "the outputs together weigh more than the limit of {} MiB",
                limits::OUTPUT_WEIGHT / MIB
            ),
            Self::OutputWork => {
                write!(
                    formatter,
                    "the outputs together take more steps than the limit of {}",
                    limits::OUTPUT_STEPS
                )
            }
            Self::CalledOff => formatter.write_str("the request was called off"),
        }
    }
}

impl From<Overrun> for Diagnostic {
    fn from(overrun: Overrun) -> Self {
        Self::new(overrun.to_string()).of_kind(DiagnosticKind::TooLarge)
    }
}
