//! What a stack takes of a host: a tenant, types, and room under a quota. It was there when the request was accepted.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::catalog::Catalog;
use sinter_model::provider::ResourceType;

use crate::record::tagged::tagged;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// The stack's names for providers are a tenant's, and mean something else on a host without that tenant.
    pub tenant: Option<Arc<str>>,
    /// The types and look-ups of the plan, or those that a program has registered.
    pub types: BTreeSet<ResourceType>,
    /// How many resources the stack is to have, until it has them.
    pub resources: u64,
    /// How many it had when it last reached a desired state.
    pub reached: u64,
    /// How many its tenant's quota leaves room for.
    pub room: Option<u64>,
}

impl Footprint {
    pub fn providers(&self) -> impl Iterator<Item = Arc<str>> {
        self.types.iter().map(|it| it.provider.clone())
    }

    /// The most resources that a retry, a repair or a rollback can lead to, none of which asks for room again.
    pub fn reserved(&self) -> u64 {
        self.resources.max(self.reached)
    }

    pub(crate) fn reach(&mut self, size: usize) {
        (self.resources, self.reached) = (0, size as u64);
    }

    /// Why the catalog does not have all of its types.
    pub fn lack(&self, catalog: &dyn Catalog) -> Option<String> {
        let lack = |it| catalog.describe(it).err().filter(|_| catalog.describe_look_up(it).is_err());
        self.types.iter().find_map(lack).map(|why| why.to_string())
    }

    /// Checks that the stack may want so many resources while it holds so many. What a run no longer wants stays
    /// until one succeeds, so a stack may hold as much again.
    pub fn allows(&self, wanted: u64, held: u64) -> Result<(), String> {
        let (Some(tenant), Some(room)) = (&self.tenant, self.room) else { return Ok(()) };
        let excess = match wanted > room {
            true => format!("it would have {wanted}"),
            false if held > room.saturating_mul(2) => {
                format!("it holds {held}, with what failed runs have left")
            }
            false => return Ok(()),
        };
        let plural = if room == 1 { "" } else { "s" };
        Err(format!(
            "the quota of tenant `{tenant}` leaves this stack room for {room} resource{plural}, and {excess}"
        ))
    }
}

tagged!(struct Footprint { 1: tenant, 2: types, 3: resources, 4: room, 5: reached } else Self::default());
