//! Keeps a run within its budget: counts what comes in from outside, and ends the run that has overrun it.

use sinter_model::id::StackId;
use sinter_model::provider::{Answer, State};

use crate::exec::turn::Turn;
use crate::exec::{node, run};
use crate::record::node::{Node, NodeRef};
use crate::record::traversal::{Milestone, Phase};
use crate::record::upkeep::NextTry;
use crate::state::calls::Caller;

/// Only what converges counts, so that a stack of any size can be deleted.
pub fn count_answer(turn: &mut Turn, caller: &Caller, answer: &Answer) {
    let asker = match caller {
        Caller::Operation(resource) => {
            let operation = turn.operations.holder(*resource).filter(|it| turn.traversals.claims(it));
            operation.and_then(|it| Some((&it.claim.as_ref()?.node, it.properties.clone())))
        }
        Caller::Query { node, .. } => {
            let wanted = turn.notebook.get(node).and_then(|notes| notes.wanted.as_ref());
            wanted.map(|wanted| (node, wanted.resource.properties.clone()))
        }
    };
    if let Some((node @ NodeRef { node: Node::Converge(_), .. }, properties)) = asker {
        turn.notebook.ledger.hold_answer(node, answer.weight(), &properties);
        turn.notebook.ledger.blame(|| node::path(turn.inventory, node));
    }
}

/// Counts what had converged before a restart, so that no restart gives a run room for more.
pub fn recount(turn: &mut Turn) {
    let root = turn.traversals.get(StackId::ROOT).filter(|root| root.phase == Phase::Working);
    let Some(epoch) = root.map(|root| root.id.0) else { return };
    let ledger = &mut turn.notebook.ledger;
    for stack in turn.traversals.stacks() {
        let is_done = turn.traversals.has_reached(stack, Milestone::Converged);
        if let Some(row) = turn.inventory.stack(stack).filter(|_| is_done) {
            _ = ledger.hold(stack, row.outputs.values.weight());
        }
        for row in turn.inventory.resources_of(stack) {
            let node = NodeRef::converge(stack, &row.name);
            let has_converged = |id| turn.dependencies.ranks.get(id).is_some_and(|rank| rank.epoch == epoch);
            let has_arrived = is_done || turn.traversals.arrival(&node).is_some();
            if let Some(version) = row.current_version().filter(|it| has_arrived && has_converged(it.id)) {
                _ = ledger.hold(stack, version.properties.weight());
                ledger.hold_answer(
                    &node,
                    version.state.as_ref().map_or(0, State::weight),
                    &version.properties,
                );
            }
        }
    }
}

/// True if the run has overrun its budget, and is now over or rolling back.
pub fn end_run(turn: &mut Turn) -> bool {
    let Some(fault) = turn.notebook.ledger.overrun() else { return false };
    turn.notebook.ledger = Default::default();
    if turn.run.is_active() {
        run::root_ended(turn, vec![fault]);
    }
    if !turn.run.is_active() {
        // Another try would cost as much and end the same, so only a person may ask for one.
        turn.journal.set_next_try(NextTry::Stopped);
    }
    true
}
