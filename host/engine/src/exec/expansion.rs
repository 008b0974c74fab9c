//! Takes a blueprint that was expanded off the writer, makes the records ready for it, and starts its walk.

use sinter_model::id::StackId;
use sinter_template::Blueprint;

use crate::exec::effect::Expanded;
use crate::exec::traversal;
use crate::exec::turn::Turn;
use crate::limits;
use crate::plan::guard;
use crate::record::event::EventKind;
use crate::record::report::Fault;
use crate::record::resource::Resource;
use crate::record::traversal::Milestone;
use crate::state::moves;

pub fn expanded(turn: &mut Turn, Expanded { stack, traversal, result, .. }: Expanded) {
    if !turn.traversals.is_current(stack, traversal) || !turn.traversals.is_expanding(stack) {
        return;
    }
    let result = result.map_err(|faults| faults.to_string());
    match result.and_then(|expanded| take_on(turn, stack, &expanded.0).map(|()| *expanded)) {
        Ok((blueprint, graph)) => turn.traversals.start_walk(stack, Some(blueprint), graph),
        Err(reason) => turn.traversals.refuse_walk(stack, Fault::new("", reason)),
    }
}

pub fn check_size(turn: &mut Turn, stack: StackId, size: usize) -> Result<(), String> {
    match turn.traversals.fits(stack, size) {
        true => Ok(()),
        false => {
            Err(format!("the stack and its children have more than {} resources", limits::MAX_RESOURCES))
        }
    }
}

/// Does nothing but count if the rest was done before a restart.
fn take_on(turn: &mut Turn, stack: StackId, blueprint: &Blueprint) -> Result<(), String> {
    check_size(turn, stack, blueprint.resources.len())?;
    if turn.traversals.has_reached(stack, Milestone::Marked) {
        return Ok(());
    }
    let is_forward = !turn.run.is_rolling_back();
    if is_forward
        && let Some(name) = guard::changed_immutables(turn.inventory, stack, &blueprint.immutable()).first()
    {
        return Err(format!("the parameter {name} is immutable, and cannot be changed"));
    }
    let made = moves::apply(turn.inventory, turn.journal, stack, blueprint);
    if !made.is_empty() {
        turn.dependencies.refresh_all();
        if is_forward {
            turn.run.record_moves(made.into_iter().map(|made| made.record).collect());
        }
    }
    traversal::mark_wanted(turn, stack, |name| blueprint.resources.contains_key(name));
    turn.journal.emit(turn.inventory.stack_path(stack), EventKind::Planned(blueprint.resources.len() as u64));
    check_moves(turn, stack, blueprint)
}

/// Refuses to go on if a resource that could not be moved would be deleted instead. For one in a child stack,
/// that is known only once the child has its template.
pub fn check_moves(turn: &Turn, stack: StackId, blueprint: &Blueprint) -> Result<(), String> {
    let goes = |row: &Resource| !row.wanted && turn.traversals.has_reached(row.stack, Milestone::Marked);
    for (from, to) in blueprint.moved.iter().filter(|_| !turn.run.is_rolling_back()) {
        if guard::unmoved(turn.inventory, stack, from, to)
            .is_some_and(|source| turn.inventory.lineage(source.id).any(goes))
        {
            return Err(format!(
                "cannot move `{from}` to `{to}`, which has an object already. Remove `{to}` in a run of its own, or \
                 drop the entry of `moved` to delete `{from}`"
            ));
        }
    }
    Ok(())
}
