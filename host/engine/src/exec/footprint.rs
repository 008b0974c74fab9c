//! Keeps a stack's footprint, holds its runs to it, and tells whether a host can carry the stack on.

use sinter_model::catalog::Catalog;

use crate::exec::turn::Turn;
use crate::plan::guard;
use crate::record::event::Life;
use crate::record::head::Head;
use crate::request::{Command, Receipt, Refusal, Request};
use crate::state::inventory::Inventory;

/// Runs `accept`. The request's footprint becomes the stack's, unless the request changes nothing.
pub fn around(
    turn: &mut Turn,
    mut request: Request,
    accept: fn(&mut Turn, Request) -> Result<Receipt, Refusal>,
) -> Result<Receipt, Refusal> {
    let Some(mut footprint) = request.footprint.take() else { return accept(turn, request) };
    let (latest, before) = (turn.journal.head().latest, turn.journal.head().footprint.clone());
    if turn.journal.head().life != Life::Dead {
        footprint.tenant = footprint.tenant.or_else(|| before.tenant.clone());
    }
    footprint.reached = before.reached;
    let goes_on = matches!(request.command, Command::Program { .. });
    if !matches!(request.command, Command::Up { .. } | Command::Open { .. } | Command::Delete { .. }) {
        footprint.types.extend(before.types.iter().cloned());
        footprint.resources = footprint.resources.max(before.resources);
    }
    *turn.journal.footprint_mut() = footprint;
    let reply = accept(turn, request);
    if reply.is_err() || !goes_on && turn.journal.head().latest == latest {
        *turn.journal.footprint_mut() = before;
    }
    reply
}

/// Claims room for the size that the tree has come to. A rollback needs none.
pub fn claim(turn: &mut Turn, size: usize) -> Result<(), String> {
    if turn.journal.head().footprint.room.is_none() || turn.run.is_rolling_back() {
        return Ok(());
    }
    let footprint = turn.journal.footprint_mut();
    footprint.allows(size as u64, turn.inventory.count() as u64)?;
    footprint.resources = footprint.resources.max(size as u64);
    Ok(())
}

/// Why a host with this catalog could not do what the stack was last asked, or manage what it holds.
pub fn lack(head: &Head, inventory: &Inventory, catalog: &dyn Catalog) -> Option<String> {
    let unmanageable =
        || guard::unmanageable(inventory, catalog).into_keys().next().map(|why| why.to_string());
    head.footprint.lack(catalog).or_else(unmanageable)
}
