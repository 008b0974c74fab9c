//! The clean-up node: deletes one version that is no longer wanted.

use sinter_model::id::VersionId;

use crate::exec::disposal;
use crate::exec::turn::{Flow, Turn};
use crate::record::node::NodeRef;
use crate::record::traversal::Work;

pub fn clean_up(turn: &mut Turn, node: &NodeRef, id: VersionId) -> Flow<()> {
    if turn.inventory.version(id).is_none() {
        return Ok(());
    }
    // A member may have its turn before the version that holds it, and goes only if that one may.
    let inventory = &*turn.inventory;
    let top = inventory.stack(node.stack).and_then(|stack| stack.owner);
    let is_outgoing = |id: &VersionId| inventory.resource(id.resource).is_some_and(|row| !row.keeps(*id));
    let outgoing: Vec<_> =
        inventory.with_owners(id).take_while(|id| Some(*id) != top).filter(is_outgoing).collect();
    for each in &outgoing {
        // A stack that is deleted cannot leave a record behind.
        if matches!(turn.traversals.work(node.stack), Some(Work::Delete)) {
            disposal::check_unspared(turn, node, *each)?;
        }
        if disposal::is_spared(turn, node, *each)? {
            return Ok(());
        }
        if *each != id {
            disposal::check(turn, *each, false)?;
        }
    }
    match outgoing.first() {
        None => return Ok(()),
        Some(owner) if *owner != id => turn.inventory.set_wanted(turn.journal, id.resource, false),
        Some(_) => {}
    }
    disposal::dispose(turn, node, id, true)
}
