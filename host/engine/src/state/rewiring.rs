//! Keeps the order of deletes safe when resources move between stacks.
//!
//! A dependency on a stack stands for one on each member, and a member has those of its stack. A move takes that
//! away, so it is written down as former dependencies.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::id::{ResourceId, VersionId};

use crate::state::inventory::Inventory;

/// For each version that holds a stack, those that have been moved out of that.
#[derive(Default)]
pub(crate) struct Departures(BTreeMap<VersionId, Vec<VersionId>>);

impl Departures {
    /// Comes before the move. The resource may use what went into the parameters of the stacks that hold it.
    pub fn note(&mut self, inventory: &mut Inventory, id: ResourceId) {
        let mut edges = Vec::new();
        for leaver in inventory.resource(id).into_iter().flat_map(|row| &row.versions) {
            for owner in inventory.with_owners(leaver.id).skip(1).filter_map(|id| inventory.version(id)) {
                edges.extend(owner.dependencies().map(|used| (leaver.id, *used)));
                self.0.entry(owner.id).or_default().push(leaver.id);
            }
        }
        inventory.add_former_dependencies(edges);
    }

    /// Comes after the last move. What has left a stack may be used through its outputs, by a user that may have
    /// been moved as well.
    pub fn conclude(self, inventory: &mut Inventory) {
        let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for user in inventory.versions() {
            for used in user.dependencies().filter(|used| self.0.contains_key(used)) {
                users.entry((*used, inventory.owner_of(user.id))).or_default().push(user.id);
            }
        }
        let mut edges = Vec::new();
        for ((used, home), users) in users {
            for leaver in self.out_of(used) {
                // One edge from the stack of the users does for them all, unless the two are in it together.
                let holders: Vec<_> = inventory.with_owners(leaver).collect();
                match home.filter(|home| {
                    !holders.contains(home) && inventory.with_owners(*home).all(|it| it != leaver)
                }) {
                    Some(home) => edges.push((home, leaver)),
                    None => edges.extend(users.iter().map(|user| (*user, leaver))),
                }
            }
        }
        inventory.add_former_dependencies(edges);
        lift_dependencies(inventory);
    }

    /// What has left the stack of `owner`, or that of something which has.
    fn out_of(&self, owner: VersionId) -> BTreeSet<VersionId> {
        let (mut unvisited, mut found) = (vec![owner], BTreeSet::new());
        while let Some(id) = unvisited.pop() {
            unvisited.extend(self.0.get(&id).into_iter().flatten().filter(|it| found.insert(**it)));
        }
        found
    }
}

/// Delete-first looks for dependents within a stack, so a dependency that now crosses stacks also becomes one
/// between the two resources that hold its ends in their common stack. If one end now holds the other, it may
/// concern any resource there.
fn lift_dependencies(inventory: &mut Inventory) {
    let tree = &*inventory;
    let stack_of = |id: &VersionId| tree.resource(id.resource).map(|row| row.stack);
    // Pairs each version on the way from `inner` up to `outer` with the others of its stack.
    let neighbours = |inner: VersionId, outer: VersionId| {
        tree.with_owners(inner).take_while(move |id| *id != outer).flat_map(move |id| {
            let others = stack_of(&id).into_iter().flat_map(|stack| tree.resources_of(stack));
            let others = others.filter(move |row| row.id != id.resource).flat_map(|row| &row.versions);
            others.map(move |other| (other.id, id))
        })
    };
    let mut lifted = Vec::new();
    for user in tree.versions() {
        for used in user.dependencies().filter(|used| stack_of(used) != stack_of(&user.id)) {
            let meet =
                |from| Some((from, tree.with_owners(*used).find(|to| stack_of(to) == stack_of(&from))?));
            match tree.with_owners(user.id).find_map(meet) {
                Some((from, to)) if from != to => lifted.push((from, to)),
                Some((outer, _)) if outer == user.id => lifted.extend(neighbours(*used, outer)),
                Some((outer, _)) if outer == *used => {
                    lifted.extend(neighbours(user.id, outer).map(|(other, inner)| (inner, other)))
                }
                _ => {}
            }
        }
    }
    inventory.add_former_dependencies(lifted);
}
