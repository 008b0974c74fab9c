//! `moved`: gives resources new paths, with no provider call.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_template::Blueprint;

use crate::record::event::EventKind;
use crate::record::resource::{Resource, Version};
use crate::record::run::Move;
use crate::state::inventory::Inventory;
use crate::state::journal::Journal;

pub(crate) struct Made {
    pub resource: ResourceId,
    pub record: Move,
}

/// Makes the moves that a stack's blueprint asks for, and gives those that were made.
pub(crate) fn apply(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    blueprint: &Blueprint,
) -> Vec<Made> {
    let mut made = Vec::new();
    let mut make = |inventory: &mut Inventory, from: &Arc<str>, to: &Arc<str>, name: &str| {
        let (resource, name) = move_resource(inventory, journal, stack, from, to, name)?;
        let (from, to) = (inventory.path_in(stack, from), inventory.path_in(stack, to));
        made.push(Made { resource, record: Move { from, to, name: Some(name) } });
        Some(resource)
    };
    let mut arrived = BTreeSet::new();
    for (from, to) in &blueprint.moved {
        let mut paths = vec![(from.clone(), to.clone())];
        let members = members_to_move(inventory, stack, from, to);
        // Other entries may have sent single members ahead, under new keys.
        if !members.is_empty() && occupants(inventory, stack, to).all(|row| arrived.contains(&row.id)) {
            let keys = members.iter().map(|row| last_name(&row.name));
            paths.extend(keys.map(|key| (format!("{from}/{key}").into(), format!("{to}/{key}").into())));
        }
        for (from, to) in paths {
            let name = if blueprint.resources.contains_key(&to) { &to } else { last_name(&to) };
            arrived.extend(make(inventory, &from, &to, name));
        }
    }
    for (path, name) in regrouped(inventory, stack, blueprint) {
        make(inventory, &path, &path, &name);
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

pub(crate) fn undo(inventory: &mut Inventory, journal: &mut Journal, moves: &[Move]) {
    let undone = moves.iter().rev().filter_map(|Move { from, to, name }| {
        move_resource(inventory, journal, StackId::ROOT, to, from, name.as_deref().unwrap_or(last_name(from)))
    });
    if undone.count() > 0 {
        lift_dependencies(inventory);
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Gives the resource, and the name that it had. Does nothing if `from` is empty or `to` is taken, so a `moved`
/// entry can stay in its template.
fn move_resource(
    inventory: &mut Inventory,
    journal: &mut Journal,
    stack: StackId,
    from: &str,
    to: &str,
    name: &str,
) -> Option<(ResourceId, Arc<str>)> {
    let source = inventory.find(stack, from).filter(|row| !row.versions.is_empty())?;
    let (id, old_name) = (source.id, source.name.clone());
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
    let old_path = inventory.path(id);
    if from.strip_suffix(&*old_name) != to.strip_suffix(name) {
        inherit_dependencies(inventory, id);
    }
    inventory.relocate(journal, id, stack, to, name);
    if from != to {
        journal.emit(inventory.path(id), EventKind::Noted(format!("moved from {old_path}")));
    }
    Some((id, old_name))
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
