//! The coming and going of versions, as reports see it.

use sinter_model::catalog::TypeInfo;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::ResourceType;

use crate::exec::turn::Turn;
use crate::record::report::{Change, Detail, Direction, Entry};

pub fn note_change(turn: &mut Turn, id: ResourceId, change: Change, detail: Option<Detail>) {
    let direction = if turn.run.is_rolling_back() { Direction::Back } else { Direction::Forward };
    turn.journal.note_change(Entry { path: turn.inventory.path(id), change, direction, detail });
}

/// Notes that another version has become the current one, and what that version needed.
pub fn note_switch(turn: &mut Turn, id: ResourceId, needed: Change, detail: Option<Detail>) {
    if turn.run.is_rolling_back() && needed != Change::Created {
        let path = turn.inventory.path(id);
        turn.journal.note_change(Entry { path, change: needed, direction: Direction::Restored, detail });
    } else {
        note_change(turn, id, Change::Replaced, detail);
    }
}

/// Notes the end of a version's object, if the resource ends with it.
pub fn note_deleted(turn: &mut Turn, id: VersionId, detail: Option<Detail>) {
    let is_last =
        turn.inventory.resource(id.resource).is_some_and(|row| row.current.is_none_or(|it| it == id));
    if is_last && turn.inventory.version(id).is_some_and(|it| it.state.is_some() && !it.looked_up) {
        note_change(turn, id.resource, Change::Deleted, detail);
    }
}

/// Adds a version with no state yet, or turns a placeholder into one.
pub fn new_version(
    turn: &mut Turn,
    resource: ResourceId,
    placeholder: Option<VersionId>,
    resource_type: &ResourceType,
    info: &TypeInfo,
) -> Option<VersionId> {
    let unique_name = turn.tokens.unique_name(&turn.inventory.resource(resource)?.name);
    let id = placeholder.or_else(|| turn.inventory.add_version(resource))?;
    turn.inventory.assign(id, resource_type, info, unique_name);
    Some(id)
}

/// Has a version that is about to converge its child stack take over what waits for it in a placeholder, which
/// would otherwise be deleted and made again.
pub fn take_over_placeholder(turn: &mut Turn, id: VersionId) {
    let child_of = |id| turn.inventory.version(id).and_then(|version| version.child);
    let is_being_deleted = |it| child_of(it).is_some_and(|child| turn.traversals.get(child).is_some());
    let Some(placeholder) = turn.inventory.placeholder_for(id).filter(|it| !is_being_deleted(*it)) else {
        return;
    };
    if let Some(empty) = child_of(id) {
        remove_stack(turn, empty);
    }
    turn.inventory.hand_over_child(placeholder, id);
    turn.dependencies.refresh_all();
    forget_version(turn, placeholder, None);
    if turn.inventory.has_object(id) {
        turn.inventory.make_current_if_none(id);
    }
}

/// Drops the record of a version, with all that its child stack holds. None of it may be locked. `detail`
/// says why an object that it has is not deleted.
pub fn forget_version(turn: &mut Turn, id: VersionId, detail: Option<Detail>) {
    let child = turn.inventory.version(id).and_then(|version| version.child);
    for stack in child.map(|child| turn.inventory.subtree(child)).unwrap_or_default().into_iter().rev() {
        for resource in turn.inventory.resources_of(stack).map(|row| row.id).collect::<Vec<_>>() {
            while let Some(version) = turn.inventory.resource(resource).and_then(|row| row.versions.first()) {
                remove_version(turn, version.id, detail);
            }
            turn.inventory.remove_resource(turn.journal, resource);
        }
        remove_stack(turn, stack);
    }
    remove_version(turn, id, detail);
    turn.inventory.remove_if_empty(turn.journal, id.resource);
    wake_waiters(turn, id.resource);
}

/// Drops a version that has no object, can have none, and holds no stack. False if it is no such version.
pub fn forget_if_empty(turn: &mut Turn, id: VersionId) -> bool {
    let is_empty = turn
        .inventory
        .version(id)
        .is_some_and(|it| it.state.is_none() && it.parked.is_none() && it.child.is_none());
    if is_empty {
        forget_version(turn, id, None);
    }
    is_empty
}

fn remove_version(turn: &mut Turn, id: VersionId, detail: Option<Detail>) {
    note_deleted(turn, id, detail);
    turn.inventory.remove_version(id);
    turn.dependencies.ranks.forget(id);
}

/// It must have no resources left.
pub fn remove_stack(turn: &mut Turn, stack: StackId) {
    drop_traversal(turn, stack);
    turn.inventory.remove_stack(stack);
}

pub fn drop_traversal(turn: &mut Turn, stack: StackId) {
    turn.traversals.drop(stack);
    forget_walk(turn, stack);
}

/// Drops what was found out in a walk that is over.
pub fn forget_walk(turn: &mut Turn, stack: StackId) {
    turn.notebook.close_stack(stack);
    turn.dependencies.refresh(stack);
}

pub fn wake_waiters(turn: &mut Turn, resource: ResourceId) {
    for node in turn.operations.take_waiters(resource) {
        turn.traversals.wake(node);
    }
}
