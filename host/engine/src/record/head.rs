//! The row that readers see first.

use std::sync::Arc;

use sinter_model::Time;
use sinter_model::id::RequestId;
use sinter_model::provider::Build;

use crate::record::event::Life;
use crate::record::footprint::Footprint;
use crate::record::report::Outcome;
use crate::record::tagged::tagged;
use crate::record::upkeep::Upkeep;

/// A root stack's summary. It outlives the stack, so that numbers are not used again.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub name: Arc<str>,
    /// New each time that a stack of this name is made.
    pub id: Arc<str>,
    pub life: Life,
    pub latest: RequestId,
    /// Of the latest request. `None` while it runs.
    pub outcome: Option<Outcome>,
    pub suspended: bool,
    /// The last desired state that it reached left resources out.
    pub partial: bool,
    /// In the whole tree.
    pub resources: u64,
    /// When the latest event happened.
    pub updated: Time,
    /// A cursor below this has expired.
    pub dropped_events: u64,
    pub last_event: u64,
    /// The root stacks whose outputs it looks up, as of the last request that ended.
    pub reads: Vec<Arc<str>>,
    pub upkeep: Upkeep,
    pub footprint: Footprint,
    pub(crate) builds: Vec<Build>,
    pub(crate) last_id: u64,
}

impl Head {
    /// Of a name that was never used.
    pub(crate) fn unused(name: Arc<str>) -> Self {
        Self {
            name,
            id: Arc::default(),
            life: Life::Dead,
            latest: RequestId(0),
            outcome: None,
            suspended: false,
            partial: false,
            resources: 0,
            updated: Time(0),
            dropped_events: 0,
            last_event: 0,
            reads: Vec::new(),
            upkeep: Upkeep::default(),
            footprint: Footprint::default(),
            builds: Vec::new(),
            last_id: 0,
        }
    }
}

tagged!(struct Head {
    1: name, 2: id, 3: life, 4: latest, 5: outcome, 6: suspended, 7: resources, 8: updated,
    9: dropped_events, 10: last_event, 11: builds, 12: last_id, 13: reads, 30: footprint, 20: upkeep, 14: partial,
});
