//! Gives resources new paths, with no provider call: as `moved` says, and as a plan has found by their identities.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_template::Blueprint;

use crate::record::event::EventKind;
use crate::record::identity::Identity;
use crate::record::resource::{Resource, Version};
use crate::record::run::{FoundMove, Move};
use crate::state::inventory::Inventory;
use crate::state::journal::Journal;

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
        || blueprint.groups().any(|name| !members(inventory, stack, name).is_empty())
}

/// Makes the moves that a stack's blueprint asks for, then those `found` that are this stack's to make. Gives those that were made.
pub(crate) fn apply(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    blueprint: &Blueprint,
    found: &[FoundMove],
) -> Vec<Made> {
    let mut made = Vec::new();
    let mut arrived = BTreeSet::new();
    for (from, to) in &blueprint.moved {
        let mut paths = vec![(from.clone(), to.clone(), Reason::Named)];
        let members = members_to_move(inventory, stack, from, to);
        // Other entries may have sent single members ahead, under new keys.
        if !members.is_empty() && occupants(inventory, stack, to).all(|row| arrived.contains(&row.id)) {
            let keys = members.iter().map(|row| last_name(&row.name));
            paths.extend(
                keys.map(|key| {
                    (format!("{from}/{key}").into(), format!("{to}/{key}").into(), Reason::Member)
                }),
            );
        }
        for (from, to, reason) in paths {
            let name = if blueprint.resources.contains_key(&to) { &to } else { last_name(&to) };
            if let Some(done) = move_resource(inventory, journal, stack, &from, &to, name, reason) {
                announce(journal, &done.record.from, &done.record.to);
                arrived.insert(done.resource);
                made.push(done);
            }
        }
    }
    for (path, name) in regrouped(inventory, stack, blueprint) {
        made.extend(move_resource(inventory, journal, stack, &path, &path, &name, Reason::Member));
    }
    if !found.is_empty() {
        follow_identities(inventory, journal, stack, found, &mut made);
    }
    let mut has_moved = !made.is_empty();
    for name in blueprint.loops() {
        has_moved |= take_in_members(inventory, journal, stack, name);
    }
    if has_moved {
        lift_dependencies(inventory);
    }
    made
}

/// An object that is in its place already stays, so this can be done again.
fn follow_identities(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    found: &[FoundMove],
    made: &mut Vec<Made>,
) {
    let own_path = inventory.stack_path(stack);
    let holder = |found: &FoundMove| {
        let is_here = |id: ResourceId| inventory.lineage(id).any(|row| row.stack == stack);
        holder_of(inventory, found.identity).map(|version| version.id.resource).filter(|id| is_here(*id))
    };
    let due = found[found.partition_point(|it| it.within < own_path)..]
        .iter()
        .take_while(|it| it.within == own_path);
    let due: Vec<_> =
        due.filter_map(|found| holder(found).map(|id| (found, id, inventory.path(id)))).collect();
    let is_placed =
        |inventory: &Inventory, to: &str, id| inventory.find(stack, to).is_some_and(|row| row.id == id);
    // A resource that is about to leave must not take along what is moved below its old path.
    let leaving: BTreeSet<_> =
        due.iter().filter(|(it, id, _)| !is_placed(inventory, &it.to, *id)).map(|it| it.1).collect();
    for (FoundMove { to, .. }, ..) in &due {
        for (end, _) in to.match_indices('/') {
            let way = inventory.find(stack, &to[..end]).map(|row| row.id).filter(|id| leaving.contains(id));
            made.extend(way.and_then(|id| set_aside(inventory, journal, id)));
        }
    }
    for (FoundMove { to, name, .. }, id, origin) in due {
        if is_placed(inventory, to, id) {
            continue;
        }
        made.extend(displace(inventory, journal, stack, to, id));
        let from = inventory.path_from(stack, id);
        if let Some(done) = move_row(inventory, journal, stack, id, (&from, to), name, Reason::Identity) {
            announce(journal, &origin, &done.record.to);
            made.push(done);
        }
    }
}

/// The current version that is known to have the identity.
pub(crate) fn holder_of(inventory: &Inventory, identity: Identity) -> Option<&Version> {
    inventory.with_identity(identity).find(|version| {
        version.identity == Some(identity)
            && version.state.is_some()
            && inventory.resource(version.id.resource).is_some_and(|row| row.current == Some(version.id))
    })
}

/// Frees a path for the resource `heir`.
fn displace(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    path: &str,
    heir: ResourceId,
) -> Option<Made> {
    let is_apart = |row: &&Resource| inventory.lineage(heir).all(|above| above.id != row.id);
    let row = inventory.find(stack, path).filter(|row| !row.versions.is_empty()).filter(is_apart)?;
    set_aside(inventory, journal, row.id)
}

/// Gives the resource a name that no template wants.
fn set_aside(inventory: &mut Inventory, journal: &mut Journal, resource: ResourceId) -> Option<Made> {
    let row = inventory.resource(resource)?;
    let (home, name, from) = (row.stack, row.name.clone(), inventory.path(resource));
    let mut aside = format!("{name}~old");
    while inventory.named(home, &aside).is_some() {
        aside += "er";
    }
    inventory.relocate(journal, resource, home, &aside, &aside);
    let record = Move { from, to: inventory.path(resource), name: Some(name) };
    Some(Made { resource, record, reason: Reason::Displaced })
}

fn announce(journal: &mut Journal, from: &str, to: &Arc<str>) {
    if *from != **to {
        journal.emit(to.clone(), EventKind::Noted(format!("moved from {from}")));
    }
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

/// A member keeps its path when its group becomes a loop, or its loop a group, and so it keeps its object. Gives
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
    for name in blueprint.groups() {
        let rows = members(inventory, stack, name).into_iter();
        found.extend(rows.map(|row| (row.name.clone(), last_name(&row.name).into())));
    }
    found
}

/// What was moved to `NAME/KEY` before that was known for a member of a loop waits in a placeholder at `NAME`.
/// It takes its place at the same path. False if nothing waits.
fn take_in_members(inventory: &mut Inventory, journal: &mut Journal, stack: StackId, name: &str) -> bool {
    let versions = inventory.named(stack, name).into_iter().flat_map(|row| &row.versions);
    let children = versions.filter(|version| version.is_placeholder()).filter_map(|version| version.child);
    let waiting = children.flat_map(|child| inventory.resources_of(child));
    let mut members: Vec<_> = waiting.map(|row| (row.id, format!("{name}/{}", row.name))).collect();
    members.retain(|(_, member)| inventory.named(stack, member).is_none());
    for (id, member) in &members {
        inventory.relocate(journal, *id, stack, member, member);
    }
    !members.is_empty()
}

/// What has been made at an old path since gives way to the object that comes back.
pub(crate) fn undo(inventory: &mut Inventory, journal: &mut Journal, moves: &[Move]) {
    let mut has_moved = false;
    for Move { from, to, name } in moves.iter().rev() {
        let Some(id) =
            inventory.find(StackId::ROOT, to).filter(|row| !row.versions.is_empty()).map(|row| row.id)
        else {
            continue;
        };
        displace(inventory, journal, StackId::ROOT, from, id);
        let name = name.as_deref().unwrap_or(last_name(from));
        if move_row(inventory, journal, StackId::ROOT, id, (to, from), name, Reason::Named).is_some() {
            announce(journal, to, from);
            has_moved = true;
        }
    }
    if has_moved {
        lift_dependencies(inventory);
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Does nothing if `from` is empty or `to` is taken, so a `moved` entry can stay in its template.
fn move_resource(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    from: &Arc<str>,
    to: &Arc<str>,
    name: &str,
    reason: Reason,
) -> Option<Made> {
    let id = inventory.find(stack, from).filter(|row| !row.versions.is_empty())?.id;
    move_row(inventory, journal, stack, id, (from, to), name, reason)
}

fn move_row(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    id: ResourceId,
    (from, to): (&Arc<str>, &Arc<str>),
    name: &str,
    reason: Reason,
) -> Option<Made> {
    let old_name = inventory.resource(id)?.name.clone();
    if from == to && *old_name == *name {
        return None;
    }
    if let Some(occupant) = inventory.find(stack, to).filter(|occupant| occupant.id != id) {
        let (occupant, home, is_empty) = (occupant.id, occupant.stack, occupant.versions.is_empty());
        if inventory.lineage(id).skip(1).any(|ancestor| ancestor.id == occupant) {
            // The resource takes the name of the stack that it leaves, which then has to go.
            let aside = format!("~{occupant}");
            inventory.relocate(journal, occupant, home, &aside, &aside);
        } else if is_empty {
            inventory.remove_resource(journal, occupant);
        } else {
            return None;
        }
    }
    if from.strip_suffix(&*old_name) != to.strip_suffix(name) {
        inherit_dependencies(inventory, id);
    }
    inventory.relocate(journal, id, stack, to, name);
    let (from, to) = (inventory.path_in(stack, from), inventory.path_in(stack, to));
    Some(Made { resource: id, record: Move { from, to, name: Some(old_name) }, reason })
}

/// A resource that leaves a stack may use what went into its parameters, and be used through its outputs.
fn inherit_dependencies(inventory: &mut Inventory, id: ResourceId) {
    let mut edges = Vec::new();
    for leaver in inventory.resource(id).into_iter().flat_map(|row| &row.versions) {
        let owners = inventory.with_owners(leaver.id).skip(1);
        for (owner, row) in owners.filter_map(|id| inventory.version(id).zip(inventory.resource(id.resource)))
        {
            edges.extend(owner.dependencies().map(|used| (leaver.id, *used)));
            let siblings = inventory.resources_of(row.stack).flat_map(|sibling| &sibling.versions);
            let uses_owner = |user: &&Version| user.dependencies().any(|used| *used == owner.id);
            edges.extend(siblings.filter(uses_owner).map(|user| (user.id, leaver.id)));
        }
    }
    add_former_dependencies(inventory, edges);
}

fn add_former_dependencies(inventory: &mut Inventory, edges: Vec<(VersionId, VersionId)>) {
    for (user, used) in edges {
        inventory.add_former_dependency(user, used);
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
    add_former_dependencies(inventory, lifted);
}
