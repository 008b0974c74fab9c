//! Holds a provider's calls to its `limits.parallel` and `limits.rate`.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::config::Table;

/// A call without I/O only computes, so more live instances than this would gain it nothing.
const COMPUTING_INSTANCES: usize = 16;

/// The most instances that a provider has at once. Each provider has its own share of the pool, so
/// that one which hangs keeps no other waiting.
pub fn instances(table: &Table) -> usize {
    match (table.allow.has_io(), table.place.is_some()) {
        (true, _) => table.limits.parallel,
        // Somebody else's provider may sleep.
        (false, true) => table.limits.parallel.min(4 * COMPUTING_INSTANCES),
        (false, false) => COMPUTING_INSTANCES,
    }
}

pub struct Throttle {
    instances: Semaphore,
    spacing: Option<Duration>,
    next_start: Mutex<Option<Instant>>,
}

impl Throttle {
    pub fn new(instances: usize, spacing: Option<Duration>) -> Self {
        Self { instances: Semaphore::new(instances), spacing, next_start: Mutex::default() }
    }

    /// Waits until a call may start. It holds its place until the permit is dropped.
    pub async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.instances.acquire().await.expect("the semaphore is never closed");
        if let Some(spacing) = self.spacing {
            tokio::time::sleep_until(self.book_start(Instant::now(), spacing)).await;
        }
        permit
    }

    fn book_start(&self, now: Instant, spacing: Duration) -> Instant {
        let mut next_start = self.next_start.lock().unwrap_or_else(PoisonError::into_inner);
        let start = next_start.map_or(now, |next| next.max(now));
        *next_start = Some(start + spacing);
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_are_spaced_and_idle_time_earns_no_burst() {
        let (throttle, zero) = (Throttle::new(1, None), Instant::now());
        let starts = [0, 0, 1, 100, 100].map(|arrival| {
            (throttle.book_start(zero + Duration::from_millis(arrival), Duration::from_millis(5)) - zero)
                .as_millis()
        });
        assert_eq!(starts, [0, 5, 10, 100, 105]);
    }
}
