//! Who may use whom, beyond the edges that each version's row has: those edges reversed, and the ranks.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::commit::Write;
use sinter_model::id::{StackId, VersionId};

use crate::record::RecordError;
use crate::record::key::Kind;
use crate::record::rank::Rank;
use crate::record::resource::Version;
use crate::state::inventory::Inventory;
use crate::state::table::Table;

/// A version that is only kept gets a new rank too. Ranks are stored apart from the versions and several to a
/// row, so that a run which changes nothing writes next to nothing.
const RESOURCES_PER_ROW: u64 = 16;

pub(crate) struct Dependencies {
    ranks: Table<u64, Vec<(VersionId, Rank)>>,
    last_sequence: u64,
    /// For each version of a stack, those of that stack that depended on it when this was first asked.
    dependents: BTreeMap<StackId, BTreeMap<VersionId, Vec<VersionId>>>,
}

fn row_of(version: VersionId) -> u64 {
    version.resource.0 / RESOURCES_PER_ROW
}

impl Dependencies {
    pub fn new() -> Self {
        Self { ranks: Table::new(Kind::Ranks), last_sequence: 0, dependents: BTreeMap::new() }
    }

    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.ranks.load(key, value)
    }

    /// Once the rows are loaded.
    pub fn index(&mut self) {
        let ranks = self.ranks.iter().flat_map(|(_, row)| row);
        self.last_sequence = ranks.map(|(_, rank)| rank.sequence).max().unwrap_or(0);
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        self.ranks.flush(writes);
    }

    /// `None` if it has never converged, so that nothing can be using it.
    pub fn rank(&self, version: VersionId) -> Option<Rank> {
        self.ranks.get(&row_of(version))?.iter().find(|(id, _)| *id == version).map(|(_, rank)| *rank)
    }

    /// Its dependents may take its values from now on. Within one epoch the first rank stands, as the
    /// dependents that an earlier batch of a rolling update has converged must stay ahead of it.
    pub fn converged(&mut self, version: VersionId, epoch: u64) {
        self.last_sequence += 1;
        let rank = Rank { epoch, sequence: self.last_sequence };
        let Some(row) = self.ranks.edit(&row_of(version)) else {
            return self.ranks.insert(row_of(version), vec![(version, rank)]);
        };
        match row.iter_mut().find(|(id, _)| *id == version) {
            Some((_, earlier)) if earlier.epoch == epoch => {}
            Some((_, earlier)) => *earlier = rank,
            None => row.push((version, rank)),
        }
    }

    pub fn forget(&mut self, version: VersionId) {
        if let Some(row) = self.ranks.edit(&row_of(version)) {
            row.retain(|(id, _)| *id != version);
            if row.is_empty() {
                self.ranks.remove(&row_of(version));
            }
        }
    }

    /// Ranks the versions of a tree that was stored with none: each after what it depends on, and after the
    /// members of its child stack. That is exact unless a change was left half done.
    pub fn estimate(&mut self, inventory: &Inventory) {
        let versions_of = |stack| inventory.resources_of(stack).flat_map(|row| &row.versions).map(|it| it.id);
        let mut seen = BTreeSet::new();
        let mut unvisited: Vec<_> = versions_of(StackId::ROOT).map(|id| (id, false)).collect();
        while let Some((id, is_ready)) = unvisited.pop() {
            if is_ready {
                self.converged(id, 0);
            } else if let Some(Version { child, requires, .. }) = inventory.version(id)
                && seen.insert(id)
            {
                unvisited.push((id, true));
                let members = child.iter().flat_map(|child| versions_of(*child));
                unvisited.extend(members.chain(requires.iter().copied()).map(|id| (id, false)));
            }
        }
    }

    /// The versions of its own stack that depend on this one, or did.
    pub fn dependents(&mut self, inventory: &Inventory, version: VersionId) -> Vec<VersionId> {
        let Some(stack) = inventory.resource(version.resource).map(|resource| resource.stack) else {
            return Vec::new();
        };
        let index = self.dependents.entry(stack).or_insert_with(|| {
            let mut index = BTreeMap::<_, Vec<_>>::new();
            for user in inventory.resources_of(stack).flat_map(|resource| &resource.versions) {
                user.dependencies().for_each(|used| index.entry(*used).or_default().push(user.id));
            }
            index
        });
        let known = index.get(&version).into_iter().flatten();
        known.filter(|id| inventory.version(**id).is_some()).copied().collect()
    }

    /// A version is about to go ahead of its dependents, which may hold through it what it depended on. They
    /// still hold its object, if another version stands for that too.
    pub fn hand_down(&mut self, inventory: &mut Inventory, id: VersionId) {
        let Some((row, version)) = inventory.resource(id.resource).zip(inventory.version(id)) else { return };
        let others = inventory.same_object(version).map(|other| &other.id);
        let (stack, inherited): (_, Vec<_>) =
            (row.stack, version.dependencies().chain(others).copied().collect());
        for heir in self.dependents(inventory, id) {
            for used in &inherited {
                if inventory.add_former_dependency(heir, *used) {
                    self.dependents.entry(stack).or_default().entry(*used).or_default().push(heir);
                }
            }
        }
    }

    /// Has the dependents in this stack found anew when they are next asked for.
    pub fn refresh(&mut self, stack: StackId) {
        self.dependents.remove(&stack);
    }

    pub fn refresh_all(&mut self) {
        self.dependents.clear();
    }
}
