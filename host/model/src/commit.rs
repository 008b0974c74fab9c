//! What the engine hands to a store.

use std::ops::Range;
use std::sync::Arc;

use crate::provider::Build;

/// What one root stack needs written, atomically and in order, before its effects are dispatched.
#[derive(Clone, Debug)]
pub struct Commit {
    pub root: Arc<str>,
    pub writes: Vec<Write>,
    /// The root has work that a host must carry on.
    pub running: bool,
    /// The components that its operations need.
    pub builds: Vec<Build>,
    /// Encoded announcements, for the log of all stacks.
    pub announcements: Vec<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub enum Write {
    Put(Vec<u8>, Vec<u8>),
    Delete(Vec<u8>),
    DeleteRange(Range<Vec<u8>>),
}
