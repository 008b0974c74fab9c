//! The objects that the records have given no sure order: those on a cycle of dependencies with a child stack.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::inventory::Version;
use sinter_model::id::VersionId;

use crate::cloud::Object;
use crate::ledger::{id_of, versions};

/// A knot comes apart as its members go, and the order that was chosen for it stays. So each is remembered,
/// as the ids and unique names of all that is in it.
#[derive(Default)]
pub struct Knots(BTreeSet<BTreeSet<Arc<str>>>);

impl Knots {
    pub fn note(&mut self, tree: &Tree) {
        if versions(tree).all(|(_, version)| version.formerly.is_empty()) {
            return;
        }
        let owner = |id: &VersionId| tree.inventory().owner_of(*id);
        for (_, nest) in versions(tree).filter(|(_, version)| version.child.is_some()) {
            let mut cycle = upstream(tree, nest.id);
            cycle.retain(|id| upstream(tree, *id).contains(&nest.id));
            let members = versions(tree).map(|(_, version)| version).filter(|version| {
                std::iter::successors(Some(version.id), owner).any(|id| cycle.contains(&id))
            });
            self.0.insert(
                members.flat_map(|it| id_of(it).into_iter().chain([&it.unique_name])).cloned().collect(),
            );
        }
    }

    pub fn tie(&self, one: &Object, other: &Object) -> bool {
        let holds = |knot: &BTreeSet<_>, it: &Object| knot.contains(&it.id) || knot.contains(&it.unique_name);
        self.0.iter().any(|knot| holds(knot, one) && holds(knot, other))
    }
}

/// All that a version depends on or has, however indirectly.
fn upstream(tree: &Tree, id: VersionId) -> BTreeSet<VersionId> {
    let (mut reached, mut unvisited) = (BTreeSet::new(), vec![id]);
    while let Some(id) = unvisited.pop() {
        let used = tree.inventory().version(id).into_iter().flat_map(Version::dependencies);
        unvisited.extend(used.filter(|used| reached.insert(**used)));
    }
    reached
}
