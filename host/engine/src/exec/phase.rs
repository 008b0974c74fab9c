//! What follows when a walk has nothing left to do.

use sinter_model::budget::Overrun;
use sinter_model::id::StackId;
use sinter_model::{Diagnostic, Value};
use sinter_template::Blueprint;

use crate::exec::turn::Turn;
use crate::exec::{child, expansion, life, operation, run, traversal, wanted};
use crate::plan::{selection, weight};
use crate::record::report::{Fault, Outputs};
use crate::record::traversal::{Milestone, Phase, Program, Work};

pub fn end(turn: &mut Turn, stack: StackId, blueprint: Option<Blueprint>, mut faults: Vec<Fault>) {
    let doubtful = turn.notebook.doubtful.get(&stack).copied().filter(|_| !faults.is_empty());
    life::forget_walk(turn, stack);
    // A delete whose place in the order was only estimated is tried again, for as long as others succeed.
    if let Some(deletes) =
        doubtful.and_then(|before| Some(traversal::order_deletes(turn, stack)).filter(|it| it.count < before))
    {
        return traversal::start_deletes(turn, stack, deletes);
    }
    if turn.traversals.get(stack).is_some_and(|traversal| traversal.phase == Phase::CleaningUp) {
        if faults.is_empty() {
            finish_cleanup(turn);
        }
        return run::root_ended(turn, faults);
    }
    if let Some(Work::Program(Program::Failed(reason))) = turn.traversals.work(stack) {
        faults.push(Fault::new("", reason));
    }
    if let Some(blueprint) = blueprint.filter(|_| faults.is_empty()) {
        if let Err(reason) = expansion::check_moves(turn, stack, &blueprint) {
            faults.push(Fault::new("", reason));
        } else if record_outputs(turn, stack, &blueprint).is_err() {
            // The whole run ends, before its next step.
            return turn.notebook.ledger.blame(|| turn.inventory.stack_path(stack));
        }
    }
    turn.traversals.end_work(stack, faults.clone());
    match turn.inventory.stack(stack).and_then(|row| row.owner) {
        Some(owner) => child::ended(turn, owner, stack, faults),
        None if turn.traversals.has_reached(stack, Milestone::Converged) => start_cleanup(turn),
        None => run::root_ended(turn, faults),
    }
}

fn record_outputs(turn: &mut Turn, stack: StackId, blueprint: &Blueprint) -> Result<(), Overrun> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    let mut outputs = blueprint.outputs(&wanted::scope(turn, stack));
    if let Some((selection, row)) = turn.run.selection().zip(turn.inventory.stack(stack)) {
        let path = turn.inventory.stack_path(stack);
        outputs = selection::outputs(selection, &path, blueprint, outputs, &row.outputs.values);
        outputs.retain(|(_, result)| !result.as_ref().is_ok_and(Value::has_unknown));
    }
    if let Err(overrun) = turn.notebook.ledger.hold(stack, weight::of_outputs(&outputs)) {
        let is_excess =
            |output: &Result<Value, Diagnostic>| output.as_ref().is_err_and(Diagnostic::is_about_size);
        if let Some((name, _)) = outputs.iter().find(|(_, output)| is_excess(output)) {
            turn.notebook.ledger.blame_output(name);
        }
        return Err(overrun);
    }
    for (name, result) in outputs {
        match result {
            Ok(value) => values.push((name, value)),
            Err(error) => errors.push((name, error.to_string())),
        }
    }
    turn.inventory.record_outputs(
        stack,
        Outputs { values: Value::map(values), errors },
        blueprint.immutable(),
    );
    Ok(())
}

fn start_cleanup(turn: &mut Turn) {
    for resource in turn.operations.locked() {
        operation::abandon_unless_deleting(turn, resource);
    }
    // An import may have come to use something else since a delete-first asked.
    turn.notebook.spared = None;
    turn.traversals.start_cleanup();
    traversal::enter_phase(turn, StackId::ROOT);
}

fn finish_cleanup(turn: &mut Turn) {
    // What is left out may still use an object through a former dependency.
    if turn.run.selection().is_none() && turn.notebook.spared.as_ref().is_none_or(|spared| spared.is_empty())
    {
        for stack in traversal::cleaned_stacks(turn, StackId::ROOT) {
            turn.inventory.finish_cleanup(stack, !turn.run.spares_imports());
        }
    }
}
