//! Polling for a condition, so that no test depends on how fast the machine is.

use std::time::{Duration, Instant};

/// How long a test waits for anything before it calls that a hang.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `probe` gives a value. Panics, naming `what`, after [`PATIENCE`].
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(probe).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

/// Polls until `condition` holds. Panics, naming `what`, after [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return Some(value);
        }
        let waited = start.elapsed();
        if waited > PATIENCE {
            return None;
        }
        std::thread::sleep((waited / 5).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}
