//! Holds a provider's calls to its `limits.parallel` and `limits.rate`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::config::Table;

/// A call without I/O only computes, so more live instances than this would gain it nothing.
const COMPUTING_INSTANCES: usize = 8;
/// Somebody else's provider may also sleep.
const UNGRANTED_INSTANCES: usize = 64;

/// Calls wait only behind others of their lane, so that a new request is previewed, and so accepted,
/// at once however many slow changes are under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// `plan` and `upgrade`.
    Preview,
    /// Waits with the previews, and is always held to the rate, as it does ask a server.
    LookUp,
    Work,
}

pub struct Throttle {
    width: usize,
    preview: Semaphore,
    work: Semaphore,
    spacing: Option<Duration>,
    next_start: Mutex<Option<Instant>>,
    /// Most plans ask no server, and so are not held to the rate until one has.
    plans_reach_out: AtomicBool,
}

impl Throttle {
    pub fn new(table: &Table) -> Self {
        let width = width(table);
        Self {
            width,
            preview: Semaphore::new(width),
            work: Semaphore::new(width),
            spacing: table.limits.spacing,
            next_start: Mutex::default(),
            plans_reach_out: AtomicBool::new(false),
        }
    }

    /// The most instances that a provider has at once: those of both lanes, and one in which a build describes
    /// itself. Each provider has its own share of the pool, so that one which hangs keeps no other waiting.
    pub(crate) fn instances(table: &Table) -> usize {
        2 * width(table) + 1
    }

    pub(crate) fn suits(&self, table: &Table) -> bool {
        self.width == width(table) && self.spacing == table.limits.spacing
    }

    /// Waits until a call may start. It holds its place until the permit is dropped.
    pub async fn admit(&self, lane: Lane) -> SemaphorePermit<'_> {
        let places = if lane == Lane::Work { &self.work } else { &self.preview };
        let permit = places.acquire().await.expect("the semaphore is never closed");
        let paced = lane != Lane::Preview || self.plans_reach_out.load(Ordering::Relaxed);
        if let Some(spacing) = self.spacing.filter(|_| paced) {
            tokio::time::sleep_until(self.book_start(Instant::now(), spacing)).await;
        }
        permit
    }

    pub fn note_that_plans_reach_out(&self) {
        self.plans_reach_out.store(true, Ordering::Relaxed);
    }

    fn book_start(&self, now: Instant, spacing: Duration) -> Instant {
        let mut next_start = self.next_start.lock().unwrap_or_else(PoisonError::into_inner);
        let start = next_start.map_or(now, |next| next.max(now));
        *next_start = Some(start + spacing);
        start
    }
}

fn width(table: &Table) -> usize {
    match (table.allow.has_io(), table.place.is_some()) {
        (true, _) => table.limits.parallel,
        (false, true) => table.limits.parallel.min(UNGRANTED_INSTANCES),
        (false, false) => COMPUTING_INSTANCES,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_are_spaced_and_idle_time_earns_no_burst() {
        let (throttle, zero) = (Throttle::new(&crate::Config::default().providers["test"]), Instant::now());
        let starts = [0, 0, 1, 100, 100].map(|arrival| {
            (throttle.book_start(zero + Duration::from_millis(arrival), Duration::from_millis(5)) - zero)
                .as_millis()
        });
        assert_eq!(starts, [0, 5, 10, 100, 105]);
    }
}
