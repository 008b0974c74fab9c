//! The engine's limits and paces.

use std::time::Duration;

/// Levels of child stacks below a root.
pub const MAX_DEPTH: usize = sinter_model::limits::STACK_DEPTH;
/// Resources in a root stack and all its descendants.
pub const MAX_RESOURCES: usize = sinter_model::limits::RESOURCES;
/// How long an operation may take, unless its resource or request says otherwise.
pub const OPERATION_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// How long a program may stay silent.
pub const PROGRAM_SILENCE: Duration = Duration::from_secs(60);
/// Calls in a row that may fail as `transient` or `interrupted` without saying when to try again.
pub const MAX_FAILED_CALLS: u32 = 8;
/// Calls in a row that may trap or pass a limit. These seldom go better the next time.
pub const MAX_LOST_CALLS: u32 = 3;
/// Requests whose reports and idempotency keys are kept, per root stack.
pub const KEPT_REQUESTS: u64 = 100;
/// Events kept per root stack, unless the host says otherwise.
pub const KEPT_EVENTS: u64 = 100_000;
/// Failures that one report lists. The events have them all.
pub const MAX_FAULTS: usize = 20;
/// Warnings of one call that become events.
pub(crate) const WARNINGS_PER_CALL: usize = 10;
/// Labels of one root stack.
pub const MAX_LABELS: usize = 32;
/// What the feed keeps of a reason. The report has all of it.
pub(crate) const FEED_REASON_BYTES: usize = 2048;
/// The steps of expressions after which a tree lets other trees have their turn.
pub(crate) const STEPS_PER_COMMIT: usize = 200_000;
/// The steps that a delete-first may spend, in one go, on what a stack's gates are sure to come to.
pub(crate) const LOOKAHEAD_STEPS: usize = 1_000_000;

/// The pause after the `failures`th failed call in a row.
pub(crate) fn retry_pause(failures: u32) -> Duration {
    Duration::from_millis(50 << failures.min(8))
}

/// Calls in a row that may fail without saying when to try again: enough for their pauses to outlast an `outage`.
pub(crate) fn failed_calls(outage: Option<Duration>) -> u32 {
    let Some(outage) = outage else { return MAX_FAILED_CALLS };
    let (mut calls, mut waited) = (1, Duration::ZERO);
    while waited < outage {
        waited += retry_pause(calls);
        calls += 1;
    }
    calls
}

/// The pause before a failed request is tried again: 2 s, doubling to 5 minutes, of which `chance` takes up to half.
pub(crate) fn pause_before_retry(retries: u32, chance: u16) -> Duration {
    let whole = Duration::from_secs((2 << retries.min(8)).min(300));
    whole - whole * u32::from(chance) / (2 * u32::from(u16::MAX))
}

/// The pause that a failed call asks for, unless it is so short, as with `Retry-After: 0` or a date that has
/// passed, that to follow it would be to spin.
pub(crate) fn asked_pause(retry_after: Option<Duration>) -> Option<Duration> {
    retry_after.filter(|pause| *pause >= retry_pause(1))
}

/// The pause after the `polls`th pending answer. One that asks for none at all must not spin the host, so it
/// backs off too, from a shorter start.
pub(crate) fn poll_pause(polls: u32, asked: Option<Duration>) -> Duration {
    let doubling = |milliseconds: u64| Duration::from_millis((milliseconds << polls.min(12)).min(5_000));
    match asked {
        None => doubling(25),
        Some(Duration::ZERO) => doubling(3),
        Some(asked) => asked.max(Duration::from_millis(5)),
    }
}

/// A query has no deadline, so the pause that its provider asks for is capped.
pub(crate) const MAX_QUERY_PAUSE: Duration = Duration::from_secs(60);
