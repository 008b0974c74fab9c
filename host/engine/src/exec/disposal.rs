//! Gets rid of one version, and guards every way in which an object can be lost.

use sinter_model::Value;
use sinter_model::id::VersionId;
use sinter_model::provider::Verb;

use crate::exec::fate::{Fate, fate};
use crate::exec::turn::{Cause, Flow, Halt, Turn, emit_for};
use crate::exec::{cascade, life, node, operation, query, traversal};
use crate::plan::decide;
use crate::plan::guard::{self, Blocked, Loss};
use crate::record::event::EventKind;
use crate::record::node::NodeRef;
use crate::record::operation::Purpose;
use crate::record::report::Detail;
use crate::record::resource::{Resource, Version};
use crate::record::selection::Extent;
use crate::record::traversal::{Milestone, Phase, Traversal, Work};
use crate::state::inventory::Inventory;
use crate::state::operations::Pace;

/// Goes on once the version is gone. A `patient` node begins no delete until it has a permit.
pub fn dispose(turn: &mut Turn, node: &NodeRef, id: VersionId, patient: bool) -> Flow<()> {
    let Some((row, version)) = turn.inventory.resource(id.resource).zip(turn.inventory.version(id)) else {
        return Ok(());
    };
    if let Some(holder) = turn.operations.holder(id.resource) {
        if holder.version == id && holder.verb == Verb::Delete && operation::is_adoptable(turn, holder) {
            operation::adopt(turn, id.resource, node, Purpose::Remove, holder.policy, None);
        }
        return Err(operation::wait_for_lock(turn, id.resource, node));
    }
    check(turn, id, false)?;
    if version.outlives_its_record() {
        return release(turn, node, id);
    }
    if let Some(undecided) = version.is_undecided().then_some(id).or_else(|| decide::upsert_in_doubt(row, id))
    {
        return Err(query::settle_create(turn, node, undecided));
    }
    if version.state.is_some() && !is_held_elsewhere(turn.inventory, version) {
        let (resource_type, policy) = (version.resource_type.clone(), version.policy);
        let info = turn.catalog.describe(&resource_type)?;
        check_contents(turn, node, id, !patient)?;
        if let Some(busy) = cascade::contents(turn, id).into_iter().rfind(|it| cascade::is_busy(turn, *it)) {
            return Err(operation::wait_for_lock(turn, busy.resource, node));
        }
        if patient {
            operation::permit(turn, &resource_type, node)?;
        }
        query::upgrade(turn, node, id, &info)?;
        let delete = operation::new(turn, id, &info, Verb::Delete, Value::Null, policy);
        return Err(operation::begin(turn, node, Purpose::Remove, delete, Pace::default()));
    }
    let Some(child) = version.child else {
        life::forget_version(turn, id, None);
        return Ok(());
    };
    // The provider has left a child stack behind.
    match turn.traversals.get(child) {
        Some(Traversal { work: Work::Delete, phase: Phase::Worked(faults), .. }) => {
            return Err(Halt::Fail(Cause::Child(faults.clone())));
        }
        Some(Traversal { work: Work::Delete, .. }) => {}
        _ => traversal::start(turn, child, Work::Delete),
    }
    Err(node::wait_on(turn, id.resource, node))
}

/// Drops the record of an object that is to outlive it.
fn release(turn: &mut Turn, node: &NodeRef, id: VersionId) -> Flow<()> {
    let members = turn.inventory.version(id).into_iter().flat_map(|version| turn.inventory.members(version));
    let locked = members.map(|row| row.id).find(|id| turn.operations.holder(*id).is_some());
    if let Some(locked) = locked {
        return Err(operation::wait_for_lock(turn, locked, node));
    }
    if turn.inventory.version(id).is_some_and(|version| !version.looked_up) {
        emit_for(
            turn,
            id.resource,
            EventKind::Noted("dropped the record, and left the object as it is".into()),
        );
    }
    life::forget_version(turn, id, Some(Detail::Retained));
    Ok(())
}

/// Of several versions that stand for one object, only the last to go deletes it.
fn is_held_elsewhere(inventory: &Inventory, version: &Version) -> bool {
    let stays = |other: &Version| inventory.lineage(other.id.resource).all(|row| row.wanted);
    inventory.same_object(version).any(|other| other.external.is_none() || stays(other))
}

/// Refuses to delete a version, perhaps `first`, if it is protected or that goes beyond the approval.
pub fn check(turn: &Turn, id: VersionId, first: bool) -> Result<(), Blocked> {
    let inventory = &*turn.inventory;
    guard::check_destruction(inventory, turn.run, id)?;
    // What a replacement has left behind was checked when it was replaced.
    let is_left_behind = |row: &Resource| row.current.map_or(row.wanted, |current| current != id);
    let Some(row) = inventory.resource(id.resource).filter(|row| !is_left_behind(row)) else { return Ok(()) };
    // The child stack of a version that is being replaced is never marked, so its members still seem wanted. So
    // does what a delete-first expects a gate to leave out.
    let is_gated = |row: &Resource| {
        let blueprint = turn.traversals.blueprint(row.stack);
        blueprint.is_some_and(|it| it.resources.get(&row.name).is_none_or(|it| it.tentative))
    };
    let leaves = |row: &Resource| {
        !row.wanted || !turn.traversals.has_reached(row.stack, Milestone::Marked) || is_gated(row)
    };
    if let Some(blocked) = turn.notebook.unmoved.get(&id.resource)
        && inventory.lineage(id.resource).any(leaves)
    {
        return Err(blocked.clone());
    }
    let limit = turn.run.limit();
    guard::check_loss(inventory, limit, id, if row.wanted { Loss::Replaced } else { Loss::Deleted })?;
    if first { guard::check_loss(inventory, limit, id, Loss::DeletedFirst) } else { Ok(()) }
}

/// Refuses to delete a version, perhaps `first`, if that would take an object with it that may not go.
pub fn check_contents(turn: &mut Turn, node: &NodeRef, id: VersionId, first: bool) -> Flow<()> {
    let is_deleted = |it: &Version| !it.outlives_its_record() && !is_held_elsewhere(turn.inventory, it);
    if !turn.inventory.version(id).is_some_and(is_deleted) {
        return Ok(());
    }
    for content in cascade::contents(turn, id) {
        let objection = match check(turn, content, first) {
            Err(blocked) => blocked.to_string(),
            Ok(()) if is_spared(turn, node, content)? => why_spared(turn).to_string(),
            Ok(()) if fate(turn, content) == Fate::Stays => "this run would not make it again".into(),
            Ok(()) => continue,
        };
        let path = turn.inventory.path(content.resource);
        return Err(format!("deleting it would take {path} with it: {objection}").into());
    }
    Ok(())
}

/// Whether the request leaves the version alone for the sake of an import, or of a resource that it leaves out.
pub fn is_spared(turn: &mut Turn, node: &NodeRef, id: VersionId) -> Flow<bool> {
    let spares_imports = turn.run.spares_imports();
    if !spares_imports && turn.run.selection().is_none() {
        return Ok(false);
    }
    if turn.notebook.spared.is_none() {
        let needed = turn.inventory.needed_by(|row| {
            spares_imports && row.imported || turn.run.extent(|| turn.inventory.path(row.id)) != Extent::Whole
        });
        // An earlier request's delete may yet take an import away, and with it the reason to spare the rest.
        let is_leaving = |version: &&VersionId| {
            let holder = turn.operations.holder(version.resource);
            holder.is_some_and(|holder| holder.verb == Verb::Delete && !turn.traversals.claims(holder))
        };
        if let Some(leaving) = needed.iter().find(is_leaving) {
            return Err(operation::wait_for_lock(turn, leaving.resource, node));
        }
        turn.notebook.spared = Some(needed);
    }
    Ok(turn.notebook.spared.as_ref().is_some_and(|spared| spared.contains(&id)))
}

/// For a version that cannot be left where it is.
pub fn check_unspared(turn: &mut Turn, node: &NodeRef, id: VersionId) -> Flow<()> {
    if is_spared(turn, node, id)? { Err(why_spared(turn).into()) } else { Ok(()) }
}

fn why_spared(turn: &Turn) -> Blocked {
    if turn.run.selection().is_some() { Blocked::Unselected } else { Blocked::Imported }
}
