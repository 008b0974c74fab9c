//! The ways in which a node ends.

use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};

use crate::exec::life;
use crate::exec::turn::{Cause, Halt, Turn};
use crate::record::node::{Node, NodeRef};
use crate::record::report::{Change, Detail, Fault};
use crate::record::resource::Version;
use crate::record::traversal::Arrival;
use crate::state::inventory::Inventory;

/// How many dependents a failure names.
const NAMED: usize = 10;

fn resource(inventory: &Inventory, node: &NodeRef) -> Option<ResourceId> {
    match &node.node {
        Node::Converge(name) => inventory.named(node.stack, name).map(|resource| resource.id),
        Node::CleanUp(version) | Node::Act(version) => Some(version.resource),
        Node::Barrier(_) | Node::Gate(_) => None,
    }
}

/// The path of a node's resource.
pub fn path(inventory: &Inventory, node: &NodeRef) -> Arc<str> {
    match &node.node {
        Node::Converge(name) | Node::Gate(name) => inventory.path_in(node.stack, name),
        _ => resource(inventory, node).map(|id| inventory.path(id)).unwrap_or_default(),
    }
}

/// Records that a node has ended. The first record stands.
pub fn arrive(turn: &mut Turn, node: &NodeRef, arrival: Arrival) {
    if turn.traversals.arrival(node).is_some() {
        return;
    }
    answer_registration(turn, node, &arrival);
    turn.traversals.arrive(node, arrival);
    if turn.operations.has_waiters()
        && let Some(resource) = resource(turn.inventory, node)
    {
        life::wake_waiters(turn, resource);
    }
}

/// Ends a converge node, with `version` as what its dependents get.
pub fn converged(
    turn: &mut Turn,
    node: &NodeRef,
    version: VersionId,
    change: Change,
    detail: Option<Detail>,
) {
    let current = turn.inventory.resource(version.resource).and_then(|row| row.current);
    let replaced = current.is_some_and(|old| old != version && turn.inventory.has_object(old));
    turn.inventory.switch_to(version);
    if let Some(Version { state: Some(state), properties, .. }) = turn.inventory.version(version) {
        turn.notebook.ledger.hold_answer(node, state.weight(), properties);
    }
    if let Some(root) = turn.traversals.get(StackId::ROOT) {
        turn.dependencies.ranks.converged(version, root.id.0);
    }
    if replaced {
        life::note_switch(turn, version.resource, change, detail);
    } else {
        life::note_change(turn, version.resource, change, detail);
    }
    arrive(turn, node, Arrival::Done);
}

pub fn fail(turn: &mut Turn, node: &NodeRef, cause: &Cause) {
    if turn.traversals.arrival(node).is_some() {
        return;
    }
    let (resource, path) = match &node.node {
        Node::Converge(name) => {
            (Some(turn.inventory.ensure_resource(turn.journal, node.stack, name)), name.clone())
        }
        Node::Gate(name) => (None, name.clone()),
        _ => {
            let resource = resource(turn.inventory, node);
            (resource, resource.map(|id| turn.inventory.path_from(node.stack, id)).unwrap_or_default())
        }
    };
    if let Some(resource) = resource {
        turn.inventory.set_failure(resource, Some(cause.text()));
    }
    arrive(turn, node, Arrival::Failed(cause.faults(&path)));
}

/// A converge node's failure to delete something must say what that was, and what still uses it.
pub fn name_target(turn: &mut Turn, node: &NodeRef, target: VersionId, cause: Cause) -> Cause {
    let (inventory, dependencies) = (&*turn.inventory, &mut *turn.dependencies);
    let target_path = inventory.path(target.resource);
    let own = path(inventory, node) == target_path;
    if !matches!(node.node, Node::Converge(_)) || (own && matches!(cause, Cause::Undecided(_))) {
        return cause;
    }
    let still_uses = |user: &Version| user.requires.contains(&target) || user.unfinished.is_some();
    let mut users = dependencies.dependents(inventory, target);
    users.retain(|id| inventory.version(*id).is_some_and(still_uses));
    if users.is_empty() {
        // What depends on a stack may use anything in it.
        users.extend(
            inventory.with_owners(target).skip(1).flat_map(|owner| dependencies.dependents(inventory, owner)),
        );
    }
    let users: Vec<_> = users.iter().take(NAMED).map(|id| inventory.path(id.resource)).collect();
    let what = if own { "its old object" } else { &target_path };
    let mut reason = format!("{what} must be deleted first, and was not: {}", cause.text());
    if !users.is_empty() {
        reason += &format!(" (these still depend on it: {})", users.join(", "));
    }
    Cause::Reason(reason)
}

/// The node is woken when the resource's lock is released, its fate is decided, or its child stack ends.
pub fn wait_on(turn: &mut Turn, resource: ResourceId, node: &NodeRef) -> Halt {
    turn.operations.wait(resource, node);
    Halt::Wait
}

/// Gives a program's registration its result, and after a failure those that will now never start.
fn answer_registration(turn: &mut Turn, node: &NodeRef, arrival: &Arrival) {
    let (Node::Converge(name), StackId::ROOT, 1..) = (&node.node, node.stack, turn.registrations.count())
    else {
        return;
    };
    match arrival {
        Arrival::Done => {
            let state =
                turn.inventory.named(node.stack, name).and_then(|row| row.current_version()?.state.as_ref());
            let result = state.map(|state| (state.reference_value(), state.attributes.clone()));
            turn.registrations.answer(name, Ok(result.unwrap_or_default()));
        }
        Arrival::Failed(faults) => {
            turn.registrations.answer(name, Err(Fault::join(faults)));
            for other in turn.traversals.downstream(node) {
                if let Node::Converge(other) = other {
                    turn.registrations.skip(&other, name);
                }
            }
        }
    }
}
