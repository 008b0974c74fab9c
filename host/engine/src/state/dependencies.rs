//! Who may use whom, beyond the edges that each version's row has: those edges reversed, and the ranks.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::id::{StackId, VersionId};

use crate::record::resource::Version;
use crate::state::inventory::Inventory;
use crate::state::ranks::Ranks;

#[derive(Default)]
pub(crate) struct Dependencies {
    pub ranks: Ranks,
    /// For each version of a stack, those of that stack that depended on it when this was first asked.
    dependents: BTreeMap<StackId, BTreeMap<VersionId, Vec<VersionId>>>,
}

impl Dependencies {
    /// Ranks the versions of a tree that was stored with none: each after what it depends on, and after the
    /// members of its child stack. That is exact unless a change was left half done.
    pub fn estimate(&mut self, inventory: &Inventory) {
        let versions_of = |stack| inventory.resources_of(stack).flat_map(|row| &row.versions).map(|it| it.id);
        let mut seen = BTreeSet::new();
        let mut unvisited: Vec<_> = versions_of(StackId::ROOT).map(|id| (id, false)).collect();
        while let Some((id, is_ready)) = unvisited.pop() {
            if is_ready {
                self.ranks.converged(id, 0);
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
        let heirs = self.dependents(inventory, id).into_iter();
        let edges = heirs.flat_map(|heir| inherited.iter().map(move |used| (heir, *used))).collect();
        for (heir, used) in inventory.add_former_dependencies(edges) {
            self.dependents.entry(stack).or_default().entry(used).or_default().push(heir);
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
