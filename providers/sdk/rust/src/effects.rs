//! What this call has done, which decides what a failure means. A call has an instance to itself.

use std::cell::Cell;

thread_local! {
    /// The service may have carried out a write.
    pub static WROTE: Cell<bool> = const { Cell::new(false) };
    /// Something has gone out over TCP.
    pub static SENT: Cell<bool> = const { Cell::new(false) };
}

/// A connection cannot be made. That says nothing of what was sent on an earlier one.
pub fn cut() {
    WROTE.set(WROTE.get() || SENT.get());
}
