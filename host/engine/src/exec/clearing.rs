//! How far a delete-first has come, so that a node which is woken looks only at what has changed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use sinter_model::id::{ResourceId, VersionId};

use crate::plan::delete_first::Closure;
use crate::state::dependencies::Dependencies;
use crate::state::inventory::Inventory;

pub(crate) struct Clearing {
    pub targets: Vec<VersionId>,
    pub stage: Stage,
}

pub(crate) enum Stage {
    Finding(Closure),
    Deleting(Queue),
}

/// Gives out each version once no other of them may use it.
pub(crate) struct Queue {
    /// For each version that has not been `done`, how many of the others may use it, and which it may use.
    left: BTreeMap<VersionId, (usize, Vec<VersionId>)>,
    ready: VecDeque<VersionId>,
    /// Until their resource wakes the node.
    parked: BTreeMap<ResourceId, Vec<VersionId>>,
    /// Until anything does.
    restless: Vec<VersionId>,
}

impl Queue {
    pub fn new(inventory: &Inventory, dependencies: &Dependencies, versions: &BTreeSet<VersionId>) -> Self {
        let mut left: BTreeMap<_, (usize, Vec<_>)> = BTreeMap::new();
        for version in versions.iter().filter_map(|id| inventory.version(*id)) {
            let used: Vec<_> =
                version.dependencies().filter(|used| versions.contains(used)).copied().collect();
            used.iter().for_each(|used| left.entry(*used).or_default().0 += 1);
            left.entry(version.id).or_default().1 = used;
        }
        let mut ready: VecDeque<_> =
            left.iter().filter(|(_, (users, _))| *users == 0).map(|(id, _)| *id).collect();
        if ready.is_empty() {
            // They form a cycle, in which the ranks decide, as they do in a clean-up.
            ready.extend(left.keys().min_by_key(|version| dependencies.ranks.get(**version)));
            left.values_mut().for_each(|(_, used)| used.clear());
        }
        Self { left, ready, parked: BTreeMap::new(), restless: Vec::new() }
    }

    pub fn contains(&self, version: VersionId) -> bool {
        self.left.contains_key(&version)
    }

    /// Nothing is given out or waited for. What is left, if anything, is in a cycle.
    pub fn is_spent(&self) -> bool {
        self.ready.is_empty() && self.parked.is_empty() && self.restless.is_empty()
    }

    pub fn wake(&mut self, wakers: Vec<ResourceId>) {
        self.restless.drain(..).rev().for_each(|version| self.ready.push_front(version));
        self.ready.extend(wakers.iter().filter_map(|resource| self.parked.remove(resource)).flatten());
    }

    /// It must be handed back, as `done`, to `park` or to `retry`.
    pub fn take(&mut self) -> Option<VersionId> {
        self.ready.pop_front()
    }

    pub fn done(&mut self, version: VersionId) {
        for used in self.left.remove(&version).map(|(_, used)| used).unwrap_or_default() {
            if let Some((users, _)) = self.left.get_mut(&used) {
                *users -= 1;
                self.ready.extend((*users == 0).then_some(used));
            }
        }
    }

    pub fn park(&mut self, version: VersionId) {
        self.parked.entry(version.resource).or_default().push(version);
    }

    pub fn retry(&mut self, version: VersionId) {
        self.restless.push(version);
    }
}
