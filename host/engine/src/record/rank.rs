//! When a version last converged, which tells a safe order of deletes where its dependencies do not.

use std::cmp::Ordering;

use crate::record::tagged::tagged;

/// The lesser rank is deleted first.
///
/// An object gets its values only from versions that converged before it in the same traversal, and each of
/// those has since kept that rank or got one of a later traversal. So whatever may use an object has a lesser
/// rank than it, however references were reversed and resources moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rank {
    /// The id of the root's traversal. It is 0 for a rank that was estimated, as format 1 has none.
    pub epoch: u64,
    /// Grows with each version that converges.
    pub sequence: u64,
}

tagged!(struct Rank { 1: epoch, 2: sequence });

impl Rank {
    pub fn is_estimated(self) -> bool {
        self.epoch == 0
    }
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.epoch.cmp(&other.epoch).then(other.sequence.cmp(&self.sequence))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
