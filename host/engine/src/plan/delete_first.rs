//! What goes with an object that must be deleted before its successor is made.

use std::collections::{BTreeSet, VecDeque};

use sinter_model::id::{StackId, VersionId};

use crate::record::identity::Identity;
use crate::state::inventory::Inventory;

/// The versions other than `own` that have an identity, or may.
pub(crate) fn rivals(
    inventory: &Inventory,
    claims: Option<Identity>,
    own: Option<VersionId>,
) -> Vec<VersionId> {
    let holders = claims.into_iter().flat_map(|identity| inventory.with_identity(identity));
    holders.map(|holder| holder.id).filter(|id| Some(*id) != own).collect()
}

/// Whether the first object of a resource takes the place of a neighbour's, as after a rename with no `moved`.
/// Nothing is then predicted of it, so that what must be replaced to refer to another object goes with the old one.
pub(crate) fn usurps(inventory: &Inventory, stack: StackId, name: &str, claims: Option<Identity>) -> bool {
    let is_neighbour = |id: &VersionId| {
        inventory.resource(id.resource).is_some_and(|it| it.stack == stack && *it.name != *name)
    };
    inventory.named(stack, name).is_none_or(|row| row.current.is_none())
        && rivals(inventory, claims, None).iter().any(is_neighbour)
}

/// What a plan knows of the whole request, and a run finds out as it goes.
pub(crate) trait Outlook {
    type Halt;

    fn dependents(&mut self, version: VersionId) -> Vec<VersionId>;

    /// Whether the request removes or replaces the version anyway.
    fn goes(&mut self, version: VersionId) -> Result<bool, Self::Halt>;

    /// The version goes first, so what refers to it will get another.
    fn expect_successor(&mut self, _version: VersionId) {}
}

/// The targets, and those of their stored dependents that go anyway, however indirect. These go before them.
#[derive(Default)]
pub(crate) struct Closure {
    found: BTreeSet<VersionId>,
    unvisited: Vec<VersionId>,
    /// The dependents of the version that is being visited.
    unjudged: VecDeque<VersionId>,
}

impl Closure {
    pub fn new(outlook: &mut impl Outlook, targets: Vec<VersionId>) -> Self {
        targets.iter().for_each(|target| outlook.expect_successor(*target));
        Self { found: targets.iter().copied().collect(), unvisited: targets, unjudged: VecDeque::new() }
    }

    /// After a halt it goes on where it was.
    pub fn complete<O: Outlook>(&mut self, outlook: &mut O) -> Result<&BTreeSet<VersionId>, O::Halt> {
        loop {
            while let Some(&dependent) = self.unjudged.front() {
                if !self.found.contains(&dependent) && outlook.goes(dependent)? {
                    outlook.expect_successor(dependent);
                    self.found.insert(dependent);
                    self.unvisited.push(dependent);
                }
                self.unjudged.pop_front();
            }
            let Some(version) = self.unvisited.pop() else { return Ok(&self.found) };
            self.unjudged = outlook.dependents(version).into();
        }
    }
}

pub(crate) fn closure<O: Outlook>(
    outlook: &mut O,
    targets: Vec<VersionId>,
) -> Result<BTreeSet<VersionId>, O::Halt> {
    Closure::new(outlook, targets).complete(outlook).cloned()
}
