//! Gives resources new paths, with no provider call: as `moved` says, and as a plan has found by their identities.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId};
use sinter_model::provider::Verb;
use sinter_template::Blueprint;

use crate::record::event::EventKind;
use crate::record::identity::Identity;
use crate::record::resource::{Resource, Version};
use crate::record::run::{FoundMove, Move};
use crate::state::inventory::Inventory;
use crate::state::journal::Journal;
use crate::state::rewiring::Departures;

pub(crate) struct Made {
    pub resource: ResourceId,
    pub record: Move,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// An entry of `moved` names it.
    Named,
    /// It goes with its loop or group.
    Member,
    Identity,
    /// Another takes its place.
    Displaced,
}

/// False if [`apply`] is sure to change nothing.
pub(crate) fn may_apply(
    inventory: &Inventory,
    stack: StackId,
    blueprint: &Blueprint,
    found: &[FoundMove],
) -> bool {
    !(blueprint.moved.is_empty() && found.is_empty())
        || blueprint.loops().any(|name| inventory.named(stack, name).is_some())
        || blueprint.parents().any(|name| !members(inventory, stack, name).is_empty())
}

/// Makes the moves that a stack's blueprint asks for, then those `found` that are this stack's to make. Gives those that were made.
pub(crate) fn apply(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    blueprint: &Blueprint,
    found: &[FoundMove],
) -> Vec<Made> {
    let due = due_in(inventory, stack, found);
    let mut mover = Mover::new(inventory, journal, stack);
    // One that has a child stack keeps its path for now, as entries may start there.
    mover.clear_ways(&due, blueprint.moved.iter().map(|(_, to)| &**to), |row| row.child().is_none());
    mover.follow_entries(blueprint);
    mover.regroup(blueprint);
    if !due.is_empty() {
        mover.follow_identities(&due);
        // The way to a loop's new member may have led through a stack that still has the loop's name.
        mover.regroup(blueprint);
    }
    blueprint.loops().for_each(|name| mover.take_in_members(name));
    mover.conclude()
}

/// What has been made at an old path since gives way to the object that comes back.
pub(crate) fn undo(inventory: &mut Inventory, journal: &mut Journal, moves: &[Move]) {
    let mut mover = Mover::new(inventory, journal, StackId::ROOT);
    for Move { from, to, name } in moves.iter().rev() {
        let Some(id) = mover.occupant(to).map(|row| row.id) else { continue };
        mover.displace(from, id);
        if mover.move_row(id, (to, from), name.as_deref().unwrap_or(last_name(from)), Reason::Named) {
            mover.announce(to, id);
        }
    }
    mover.conclude();
}

/// A move that a plan has found, the resource that has its identity, and that one's path before any move.
type Due<'a> = (&'a FoundMove, ResourceId, Arc<str>);

fn due_in<'a>(inventory: &Inventory, stack: StackId, found: &'a [FoundMove]) -> Vec<Due<'a>> {
    let own_path = inventory.stack_path(stack);
    let holder = |found: &FoundMove| {
        let is_here = |id: ResourceId| inventory.lineage(id).any(|row| row.stack == stack);
        holder_of(inventory, found.identity).map(|version| version.id.resource).filter(|id| is_here(*id))
    };
    let own = found[found.partition_point(|it| it.within < own_path)..]
        .iter()
        .take_while(|it| it.within == own_path);
    own.filter_map(|found| holder(found).map(|id| (found, id, inventory.path(id)))).collect()
}

/// The moves of one stack, in which their paths start.
struct Mover<'a> {
    inventory: &'a mut Inventory,
    journal: &'a mut Journal,
    stack: StackId,
    made: Vec<Made>,
    departures: Departures,
    has_moved: bool,
}

impl<'a> Mover<'a> {
    fn new(inventory: &'a mut Inventory, journal: &'a mut Journal, stack: StackId) -> Self {
        let (made, departures, has_moved) = Default::default();
        Self { inventory, journal, stack, made, departures, has_moved }
    }

    fn conclude(self) -> Vec<Made> {
        if self.has_moved {
            self.departures.conclude(self.inventory);
        }
        self.made
    }

    fn occupant(&self, path: &str) -> Option<&Resource> {
        self.inventory.find(self.stack, path).filter(|row| !row.versions.is_empty())
    }

    fn is_at(&self, path: &str, id: ResourceId) -> bool {
        self.inventory.find(self.stack, path).is_some_and(|row| row.id == id)
    }

    fn follow_entries(&mut self, blueprint: &Blueprint) {
        let mut arrived = BTreeSet::new();
        for (from, to) in &blueprint.moved {
            let mut paths = vec![(from.clone(), to.clone(), Reason::Named)];
            let members = members_to_move(self.inventory, self.stack, from, to);
            // Other entries may have sent single members ahead, under new keys.
            if !members.is_empty()
                && occupants(self.inventory, self.stack, to).all(|row| arrived.contains(&row.id))
            {
                let keys = members.iter().map(|row| last_name(&row.name));
                paths.extend(keys.map(|key| {
                    (format!("{from}/{key}").into(), format!("{to}/{key}").into(), Reason::Member)
                }));
            }
            for (from, to, reason) in paths {
                let name = if blueprint.resources.contains_key(&to) { &to } else { last_name(&to) };
                if let Some(id) = self.move_path(&from, &to, name, reason) {
                    self.announce(&self.inventory.path_in(self.stack, &from), id);
                    arrived.insert(id);
                }
            }
        }
    }

    fn regroup(&mut self, blueprint: &Blueprint) {
        for (path, name) in regrouped(self.inventory, self.stack, blueprint) {
            self.move_path(&path, &path, &name, Reason::Member);
        }
    }

    /// An object that is in its place already stays, so this can be done again.
    fn follow_identities(&mut self, due: &[Due]) {
        self.clear_ways(due, due.iter().map(|(found, ..)| &*found.to), |_| true);
        for (FoundMove { to, name, .. }, id, origin) in due {
            if self.is_at(to, *id) {
                continue;
            }
            self.displace(to, *id);
            if self.move_row(*id, (&self.inventory.path_from(self.stack, *id), to), name, Reason::Identity) {
                self.announce(origin, *id);
            }
        }
    }

    /// A resource that is `due` to leave must not take along what is moved to `targets` below its old path.
    fn clear_ways<'t>(
        &mut self,
        due: &[Due],
        targets: impl Iterator<Item = &'t str>,
        may_yield: fn(&Resource) -> bool,
    ) {
        let leaving: BTreeSet<_> =
            due.iter().filter(|(it, id, _)| !self.is_at(&it.to, *id)).map(|it| it.1).collect();
        for way in targets.flat_map(|to| to.match_indices('/').map(|(end, _)| &to[..end])) {
            if let Some(row) = self.occupant(way).filter(|row| leaving.contains(&row.id) && may_yield(row)) {
                self.set_aside(row.id);
            }
        }
    }

    /// Frees a path for the resource `heir`.
    fn displace(&mut self, path: &str, heir: ResourceId) {
        let is_apart = |row: &&Resource| self.inventory.lineage(heir).all(|above| above.id != row.id);
        if let Some(row) = self.occupant(path).filter(is_apart) {
            self.set_aside(row.id);
        }
    }

    /// Gives the resource a name that no template wants.
    fn set_aside(&mut self, resource: ResourceId) {
        let Some(row) = self.inventory.resource(resource) else { return };
        let (home, name, from) = (row.stack, row.name.clone(), self.inventory.path(resource));
        let mut aside = aside(&name);
        while self.inventory.named(home, &aside).is_some() {
            aside += "er";
        }
        self.relocate(resource, home, &aside, &aside);
        let record = Move { from, to: self.inventory.path(resource), name: Some(name) };
        self.made.push(Made { resource, record, reason: Reason::Displaced });
    }

    /// What was moved to `NAME/KEY` before that was known for a member of a loop waits in a placeholder at `NAME`.
    /// It takes its place at the same path.
    fn take_in_members(&mut self, name: &str) {
        let (inventory, stack) = (&*self.inventory, self.stack);
        let versions = inventory.named(stack, name).into_iter().flat_map(|row| &row.versions);
        let children =
            versions.filter(|version| version.is_placeholder()).filter_map(|version| version.child);
        let waiting = children.flat_map(|child| inventory.resources_of(child));
        let mut members: Vec<_> = waiting.map(|row| (row.id, format!("{name}/{}", row.name))).collect();
        members.retain(|(_, member)| inventory.named(stack, member).is_none());
        for (id, member) in members {
            self.relocate(id, stack, &member, &member);
        }
    }

    /// Does nothing if `from` is empty or `to` is taken, so a `moved` entry can stay in its template.
    fn move_path(
        &mut self,
        from: &Arc<str>,
        to: &Arc<str>,
        name: &str,
        reason: Reason,
    ) -> Option<ResourceId> {
        self.occupant(from).map(|row| row.id).filter(|id| self.move_row(*id, (from, to), name, reason))
    }

    /// False if it stays where it is.
    fn move_row(
        &mut self,
        id: ResourceId,
        (from, to): (&Arc<str>, &Arc<str>),
        name: &str,
        reason: Reason,
    ) -> bool {
        let old_name = self.inventory.resource(id).map(|row| row.name.clone());
        let Some(old_name) = old_name.filter(|old| from != to || **old != *name) else { return false };
        // A loop's member hides that of a stack with the same path.
        let parent =
            to.strip_suffix(name).and_then(|way| self.inventory.find(self.stack, way.strip_suffix('/')?));
        let hidden = parent.and_then(|parent| self.inventory.named(parent.child()?, name));
        if let Some(occupant) =
            self.inventory.find(self.stack, to).into_iter().chain(hidden).find(|it| it.id != id)
        {
            let (occupant, home, is_empty) = (occupant.id, occupant.stack, occupant.versions.is_empty());
            if self.inventory.lineage(id).skip(1).any(|ancestor| ancestor.id == occupant) {
                // The resource takes the name of the stack that it leaves, which then has to go.
                let aside = format!("~{occupant}");
                self.relocate(occupant, home, &aside, &aside);
            } else if is_empty {
                self.inventory.remove_resource(self.journal, occupant);
            } else {
                return false;
            }
        }
        if from.strip_suffix(&*old_name) != to.strip_suffix(name) {
            self.departures.note(self.inventory, id);
        }
        self.relocate(id, self.stack, to, name);
        let [from, to] = [from, to].map(|path| self.inventory.path_in(self.stack, path));
        self.made.push(Made { resource: id, record: Move { from, to, name: Some(old_name) }, reason });
        true
    }

    fn relocate(&mut self, id: ResourceId, stack: StackId, path: &str, name: &str) {
        self.inventory.relocate(self.journal, id, stack, path, name);
        self.has_moved = true;
    }

    fn announce(&mut self, from: &str, id: ResourceId) {
        let to = self.inventory.path(id);
        if *from != *to {
            self.journal.emit(to, EventKind::Noted(format!("moved from {from}")));
        }
    }
}

/// How the name starts that a resource gets when another takes its place.
pub(crate) fn aside(name: &str) -> String {
    [name, "~old"].concat()
}

/// The current version that is known to have the identity. One that is half deleted may have lost it to another.
pub(crate) fn holder_of(inventory: &Inventory, identity: Identity) -> Option<&Version> {
    let holders = inventory.with_identity(identity).filter(|version| {
        version.identity == Some(identity)
            && version.state.is_some()
            && inventory.resource(version.id.resource).is_some_and(|row| row.current == Some(version.id))
    });
    holders.min_by_key(|version| version.unfinished == Some(Verb::Delete))
}

/// The members of the loop at `path` that have an object.
fn members<'a>(inventory: &'a Inventory, stack: StackId, path: &str) -> Vec<&'a Resource> {
    let home = match path.rsplit_once('/') {
        Some((parent, _)) => inventory.find(stack, parent).and_then(Resource::child),
        None => Some(stack),
    };
    let prefix = format!("{}/", last_name(path));
    let rows = home.into_iter().flat_map(|home| inventory.named_from(home, &prefix));
    rows.filter(|row| !row.versions.is_empty()).filter_map(|row| inventory.resource(row.id)).collect()
}

/// An entry that names a loop moves its members, unless it is the one that made the loop of a resource.
pub(crate) fn members_to_move<'a>(
    inventory: &'a Inventory,
    stack: StackId,
    from: &str,
    to: &str,
) -> Vec<&'a Resource> {
    let leads_inside = to.strip_prefix(from).is_some_and(|rest| rest.starts_with('/'));
    if leads_inside { Vec::new() } else { members(inventory, stack, from) }
}

/// What has an object at `path`: a resource, or the members of a loop.
pub(crate) fn occupants<'a>(
    inventory: &'a Inventory,
    stack: StackId,
    path: &str,
) -> impl Iterator<Item = &'a Resource> + use<'a> {
    let own = inventory.find(stack, path).filter(|row| !row.versions.is_empty());
    own.into_iter().chain(members(inventory, stack, path))
}

/// A member keeps its path when its stack becomes a loop, or its loop a stack, and so it keeps its object. Gives
/// the path of each, and the name that it takes.
fn regrouped(inventory: &Inventory, stack: StackId, blueprint: &Blueprint) -> Vec<(Arc<str>, Arc<str>)> {
    let mut found = Vec::new();
    for name in blueprint.loops() {
        let version = inventory.named(stack, name).and_then(Resource::current_version);
        let child = version.filter(|version| !version.is_placeholder()).and_then(|version| version.child);
        let rows = child.into_iter().flat_map(|child| inventory.resources_of(child));
        let paths = rows.map(|row| Arc::<str>::from(format!("{name}/{}", row.name)));
        found.extend(paths.filter(|path| blueprint.wants(path)).map(|path| (path.clone(), path)));
    }
    for name in blueprint.parents() {
        let rows = members(inventory, stack, name).into_iter();
        found.extend(rows.map(|row| (row.name.clone(), last_name(&row.name).into())));
    }
    found
}

fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
