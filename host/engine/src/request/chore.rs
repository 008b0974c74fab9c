//! What can be asked of a stack besides a new desired state.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::record::news::Findings;
use crate::record::tagged::tagged;

/// Only a retry starts a traversal.
#[derive(Clone, Debug)]
pub enum Chore {
    /// Carries the request that failed out again, within the same limits.
    Retry,
    /// Sets the time of a failed stack's next try, unless that is settled.
    PlanRetry,
    /// The try that was planned. It is refused unless it is due, so of several hosts one makes it.
    PlannedRetry,
    /// Sets labels, and removes those with `None`.
    Label(BTreeMap<Arc<str>, Option<Arc<str>>>),
    /// Takes a turn at looking for drift. It is refused if another host took one within the interval.
    BeginCheck {
        interval: Duration,
        repairs: bool,
    },
    TellOfDrift(Findings),
}

tagged!(enum Chore {
    0: Retry,
    1: PlanRetry,
    2: PlannedRetry,
    3: Label(1: changes),
    4: BeginCheck { 1: interval, 2: repairs },
    5: TellOfDrift(1: findings),
});
