//! Takes a blueprint that was expanded off the writer, makes the records ready for it, and starts its walk.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Diagnostic;
use sinter_model::budget::Overrun;
use sinter_model::id::StackId;
use sinter_template::Blueprint;

use crate::exec::effect::Expanded;
use crate::exec::turn::{Cause, Turn};
use crate::exec::{footprint, life, node, traversal, wanted};
use crate::plan::guard::{self, Blocked};
use crate::record::event::EventKind;
use crate::record::report::Fault;
use crate::record::resource::Resource;
use crate::record::selection::Extent;
use crate::record::traversal::Milestone;
use crate::record::upkeep::NextTry;
use crate::state::moves;

pub fn expanded(turn: &mut Turn, Expanded { stack, traversal, result, .. }: Expanded) {
    if !turn.traversals.is_current(stack, traversal) || !turn.traversals.is_expanding(stack) {
        return;
    }
    let is_first = turn.traversals.blueprint(stack).is_none();
    let prepare = if is_first { take_on } else { take_on_again };
    if result.as_ref().is_err_and(|faults| faults.iter().any(Diagnostic::is_about_size)) {
        turn.notebook.ledger.blame(|| turn.inventory.stack_path(stack));
        turn.journal.set_next_try(NextTry::Stopped);
    }
    let result = result.map_err(|faults| faults.to_string());
    match result.and_then(|expanded| prepare(turn, stack, &expanded.0).map(|()| *expanded)) {
        Ok((blueprint, graph)) => turn.traversals.start_walk(stack, Some(blueprint), graph),
        Err(reason) if is_first => turn.traversals.refuse_walk(stack, Fault::new("", reason)),
        // Branches that do not wait for these gates finish.
        Err(reason) => {
            for gate in turn.traversals.withdraw_decisions(stack) {
                turn.journal
                    .emit(node::path(turn.inventory, &gate), EventKind::Failed { reason: reason.clone() });
                node::fail(turn, &gate, &Cause::Reason(reason.clone()));
            }
        }
    }
}

pub fn check_size(turn: &mut Turn, stack: StackId, size: usize) -> Result<(), String> {
    match turn.traversals.fits(stack, size) {
        true => footprint::claim(turn, turn.traversals.size()),
        false => Err(turn.notebook.ledger.budget.stop(Overrun::Resources).to_string()),
    }
}

/// Does nothing but check if the rest was done before a restart.
fn take_on(turn: &mut Turn, stack: StackId, blueprint: &Blueprint) -> Result<(), String> {
    check_size(turn, stack, blueprint.resources.len())?;
    if turn.traversals.has_reached(stack, Milestone::Marked) {
        return check_moves(turn, stack, blueprint);
    }
    let is_forward = !turn.run.is_rolling_back();
    if is_forward
        && let Some(name) = guard::changed_immutables(turn.inventory, stack, &blueprint.immutable()).first()
    {
        return Err(format!("the parameter {name} is immutable, and cannot be changed"));
    }
    let found = turn.run.unreached().map_or(&[][..], |desired| &desired.moves);
    let made = moves::apply(turn.inventory, turn.journal, stack, blueprint, found);
    if !made.is_empty() {
        turn.dependencies.refresh_all();
        if is_forward {
            turn.run.record_moves(made.into_iter().map(|made| made.record).collect());
        }
    }
    let left_out = left_out(turn, stack);
    traversal::mark_wanted(turn, stack, |name| match left_out.get(name) {
        Some((Extent::Nothing, was_wanted)) => *was_wanted,
        Some((_, true)) => true,
        _ => blueprint.wants(name),
    });
    turn.journal.emit(turn.inventory.stack_path(stack), EventKind::Planned(certain(blueprint)));
    check_moves(turn, stack, blueprint)
}

/// Gates have been decided. What they have left out is unwanted from here on, and nothing becomes wanted.
fn take_on_again(turn: &mut Turn, stack: StackId, blueprint: &Blueprint) -> Result<(), String> {
    check_size(turn, stack, blueprint.resources.len())?;
    let left_out = left_out(turn, stack);
    let was_wanted = turn.inventory.resources_of(stack).filter(|row| row.wanted);
    let (stay, go): (BTreeMap<_, _>, _) = was_wanted
        .map(|row| (row.name.clone(), row.id))
        .partition(|(name, _)| blueprint.wants(name) || left_out.contains_key(name));
    if !go.is_empty() {
        traversal::mark_wanted(turn, stack, |name| stay.contains_key(name));
        go.into_values().for_each(|resource| life::wake_waiters(turn, resource));
    }
    turn.notebook.forget_graphs();
    let more = certain(blueprint).saturating_sub(turn.traversals.blueprint(stack).map_or(0, certain));
    turn.journal.emit(turn.inventory.stack_path(stack), EventKind::Planned(more));
    Ok(())
}

/// The resources that a limited request may not remove, with how much of each it has, and whether that is wanted.
fn left_out(turn: &Turn, stack: StackId) -> BTreeMap<Arc<str>, (Extent, bool)> {
    let mark = |row: &Resource| match wanted::extent(turn, stack, &row.name) {
        Extent::Whole => None,
        extent => Some((row.name.clone(), (extent, row.wanted))),
    };
    turn.run.selection().iter().flat_map(|_| turn.inventory.resources_of(stack)).filter_map(mark).collect()
}

/// How many resources are sure to be visited.
fn certain(blueprint: &Blueprint) -> u64 {
    blueprint.resources.values().filter(|definition| !definition.tentative).count() as u64
}

/// Refuses to go on if a resource that could not be moved would be deleted instead. For one in a child stack,
/// that is known only once the child has its template.
pub fn check_moves(turn: &mut Turn, stack: StackId, blueprint: &Blueprint) -> Result<(), String> {
    let goes = |row: &Resource| !row.wanted && turn.traversals.has_reached(row.stack, Milestone::Marked);
    for (from, to) in blueprint.moved.iter().filter(|_| !turn.run.is_rolling_back()) {
        // The keys of a loop may be known only now.
        let is_astray = turn.inventory.named(stack, to).is_some_and(goes) && !blueprint.is_left_out(to);
        if is_astray && !blueprint.wants(to) && turn.run.has_moved_to(&turn.inventory.path_in(stack, to)) {
            return Err(Blocked::Mismoved { from: from.clone(), to: to.clone() }.to_string());
        }
        for source in guard::unmoved(turn.inventory, stack, from, to) {
            let blocked = Blocked::Unmoved { from: from.clone(), to: to.clone() };
            if turn.inventory.lineage(source.id).any(goes) {
                return Err(blocked.to_string());
            }
            turn.notebook.unmoved.insert(source.id, blocked);
        }
    }
    Ok(())
}
