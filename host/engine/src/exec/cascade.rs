//! The objects that a delete takes with it.

use std::collections::BTreeSet;

use sinter_model::id::VersionId;

use crate::exec::life;
use crate::exec::turn::{Turn, emit_for};
use crate::record::event::EventKind;

pub fn contents(turn: &mut Turn, id: VersionId) -> BTreeSet<VersionId> {
    turn.notebook.contents.of(turn.inventory, turn.catalog, id)
}

pub fn is_busy(turn: &Turn, id: VersionId) -> bool {
    turn.operations.holder(id.resource).is_some_and(|holder| holder.version == id)
}

/// The version's delete has succeeded. Drops the records of what was in its object, so that what is wanted of that
/// is made again. What an operation has begun on meanwhile is left to that.
pub fn record(turn: &mut Turn, id: VersionId) {
    for content in contents(turn, id) {
        if is_busy(turn, content) {
            continue;
        }
        let note = format!("its object went with that of {}", turn.inventory.path(id.resource));
        emit_for(turn, content.resource, EventKind::Noted(note));
        turn.dependencies.hand_down(turn.inventory, content);
        life::note_deleted(turn, content, None);
        turn.inventory.lose_object(content);
        life::forget_version(turn, content, None);
    }
}
