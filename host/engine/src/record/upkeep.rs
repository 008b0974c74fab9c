//! What a root stack keeps between its requests: its labels, its next try, and its checks for drift.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Time;
use sinter_model::id::VersionId;

use crate::record::listing::Listing;
use crate::record::repeats::Repeats;
use crate::record::tagged::tagged;

pub type Labels = BTreeMap<Arc<str>, Arc<str>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Upkeep {
    pub labels: Labels,
    /// Of a request that has failed. `None` until a host that repairs the stack has seen the failure.
    pub next_try: Option<NextTry>,
    /// How often the last request has been tried again.
    pub(crate) retries: u32,
    /// The last request turned into a rollback.
    pub(crate) goes_back: bool,
    /// The versions that the last request was asked to replace.
    pub(crate) replacing: Vec<VersionId>,
    /// When a host last took its turn to look for drift.
    pub(crate) checked: Option<Time>,
    /// The same, of the hosts that repair what they find.
    pub(crate) repaired: Option<Time>,
    /// The digest of the drift that the feed last told of.
    pub(crate) drift: Option<[u8; 32]>,
    /// Only of a large tree, and true while no request runs.
    pub listing: Option<Listing>,
    pub repeats: Repeats,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextTry {
    At(Time),
    /// A cancel came first, or a person must look at the stack.
    Stopped,
    /// What failed is nothing that could be tried again, such as an action.
    Pointless,
}

impl Upkeep {
    /// Whether a host that looks for drift at this interval has its turn. One that repairs does not wait for those
    /// that only look.
    pub fn is_check_due(&self, now: Time, interval: std::time::Duration, repairs: bool) -> bool {
        if repairs { self.repaired } else { self.checked }.is_none_or(|last| now.since(last) >= interval)
    }
}

tagged!(struct Upkeep {
    1: labels, 2: next_try, 3: retries, 4: goes_back, 5: replacing, 6: checked, 7: repaired, 8: drift, 9: listing,
    10: repeats,
} else Self::default());
tagged!(enum NextTry { 0: At(1: time), 1: Stopped, 2: Pointless });
