//! The one way out of an operation.

use std::time::Duration;

use sinter_model::id::ResourceId;
use sinter_model::provider::Verb;

use crate::exec::turn::{Cause, Turn};
use crate::exec::{cascade, life, node};
use crate::limits;
use crate::record::event::{EventKind, OperationResult};
use crate::record::node::Node;
use crate::record::operation::{Abandonment, Claim, Impact, Next, Operation, Parked, Policy, Purpose};
use crate::record::report::Change;
use crate::record::resource::Version;
use crate::record::traversal::Arrival;
use crate::state::inventory::Inventory;
use crate::state::operations::Pace;
use crate::state::run::RunState;
use crate::state::timer::Timer;

pub enum Ending {
    Done,
    /// The update cannot be made in place, for this reason.
    NeedsReplacement(String),
    Abandoned,
    Failed(Cause, Finality),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finality {
    /// The provider has said that the operation is over, and what exists.
    Final,
    /// The host has stopped trying. A later traversal may try again.
    GivenUp,
    /// No call can find out what happened.
    InDoubt,
}

impl Ending {
    pub fn failed(reason: String, finality: Finality) -> Self {
        Self::Failed(Cause::Reason(reason), finality)
    }
}

pub fn time_allowed(run: &RunState, policy: Policy) -> Duration {
    let of_request = run.current().and_then(|run| run.options.timeout).unwrap_or_default();
    policy.timeout.unwrap_or(limits::OPERATION_TIMEOUT.max(of_request))
}

/// What the operation would amount to, if it succeeded and left the resource at the same version.
pub fn change_made(inventory: &Inventory, operation: &Operation) -> Change {
    match (&operation.verb, inventory.version(operation.version)) {
        (Verb::Create, _) | (_, Some(Version { unfinished: Some(Verb::Create), .. })) => Change::Created,
        (Verb::Update, Some(Version { child: Some(_), unfinished: None, properties, .. }))
            if properties.same_data(&operation.properties) =>
        {
            Change::Kept
        }
        _ => Change::Updated,
    }
}

/// Every operation ends here. In one commit it records the result, releases the lock, and wakes the current
/// traversal's nodes for the resource, whichever traversal began the operation.
pub fn end_operation(turn: &mut Turn, resource: ResourceId, ending: Ending) {
    let Some((operation, pace)) = turn.operations.end(resource) else { return };
    turn.timers.cancel(&Timer::Call(resource));
    turn.timers.cancel(&Timer::Deadline(resource));
    let (id, path) = (operation.version, turn.inventory.path(resource));
    let ending = explain(turn.run, &operation, &pace, ending);
    let change = change_made(turn.inventory, &operation);
    let undecided = match &ending {
        Ending::Done => {
            record_success(turn, &operation);
            false
        }
        unfinished => record_unfinished(turn.inventory, &operation, &pace, unfinished),
    };
    if turn.inventory.has_object(id) {
        turn.inventory.make_current_if_none(id);
    }
    let cause = match &ending {
        Ending::Failed(cause, _) if undecided => Some(Cause::Undecided(cause.text())),
        Ending::Failed(cause, _) => Some(cause.clone()),
        _ => None,
    };
    if operation.deadline.is_some() {
        let result = match (&ending, &cause) {
            (_, Some(cause @ Cause::Undecided(_))) => OperationResult::Undecided(cause.text()),
            (_, Some(cause)) => OperationResult::Failed(cause.text()),
            (Ending::Done, _) => OperationResult::Done,
            (Ending::NeedsReplacement(_), _) => OperationResult::NeedsReplacement,
            _ => OperationResult::Abandoned,
        };
        let (verb, visit) = (operation.verb.clone(), change == Change::Kept);
        turn.journal.emit(path, EventKind::Finished { verb, result, visit });
    }
    let leaves_nothing = life::forget_if_empty(turn, id);
    let is_claimed = turn.traversals.claims(&operation);
    if let Some(Claim { node, purpose, .. }) = operation.claim.filter(|_| is_claimed) {
        match (purpose, ending, cause) {
            (Purpose::Finish, _, Some(cause)) => {
                node::fail(turn, &node, &cause);
                if leaves_nothing {
                    turn.inventory.set_refused(resource, operation.properties);
                }
            }
            (Purpose::Settle, _, Some(_)) if !undecided => {}
            (Purpose::Settle | Purpose::Remove, _, Some(cause)) => {
                let cause = node::name_target(turn, &node, id, cause);
                node::fail(turn, &node, &cause);
            }
            (Purpose::Finish, Ending::Done, _) => match node.node {
                Node::Converge(_) => node::converged(turn, &node, id, change, None),
                _ => node::arrive(turn, &node, Arrival::Done),
            },
            (Purpose::Finish, Ending::NeedsReplacement(reason), _) => {
                turn.notebook.of(&node).refused.insert(id, reason);
            }
            _ => {}
        }
        turn.traversals.wake(node);
    }
    life::wake_waiters(turn, resource);
}

/// Turns the end of an operation that ran out of time into a failure that says so, and what it waited for.
fn explain(run: &RunState, operation: &Operation, pace: &Pace, ending: Ending) -> Ending {
    let finality = match (&ending, operation.abandoned) {
        (Ending::Abandoned, Some(Abandonment::TimedOut)) => Finality::GivenUp,
        (Ending::Failed(_, finality), Some(Abandonment::TimedOut)) if pace.call.is_last() => *finality,
        _ => return ending,
    };
    let allowed = humantime::format_duration(time_allowed(run, operation.policy));
    let remark = pace.remark.as_ref().map(|remark| format!(": {remark}")).unwrap_or_default();
    Ending::failed(format!("the {} timed out after {allowed}{remark}", operation.verb), finality)
}

fn record_success(turn: &mut Turn, operation: &Operation) {
    match operation.verb {
        Verb::Create | Verb::Update => turn.inventory.finish_change(operation, turn.catalog),
        Verb::Delete => {
            cascade::record(turn, operation.version);
            life::note_deleted(turn, operation.version, None);
            turn.inventory.lose_object(operation.version);
        }
        Verb::Act(_) => {}
    }
}

/// Records what may be left of an operation that did not succeed. True if that leaves it undecided.
fn record_unfinished(inventory: &mut Inventory, operation: &Operation, pace: &Pace, ending: &Ending) -> bool {
    let finality = match ending {
        Ending::Failed(_, finality) => *finality,
        Ending::Abandoned => Finality::GivenUp,
        Ending::Done | Ending::NeedsReplacement(_) => Finality::Final,
    };
    let Some(version) = inventory.version(operation.version) else { return false };
    // A refused delete changed nothing, so a rollback may keep the object. A refused update may have.
    let refused_update =
        operation.verb == Verb::Update && matches!(ending, Ending::Failed(_, Finality::Final));
    if operation.impact == Impact::Nothing && !refused_update && finality != Finality::InDoubt {
        inventory.leave_untouched(operation.version, pace.prior_dependencies.as_deref());
        return false;
    }
    if matches!(operation.verb, Verb::Act(_)) {
        return false;
    }
    let (pending, given_up) =
        (matches!(operation.next, Next::Check { child: None, .. }), finality == Finality::GivenUp);
    let undecided = version.state.is_none()
        && (finality == Finality::InDoubt
            || (given_up && (pending || operation.impact == Impact::Uncertain)));
    let resumable = pending && given_up && version.child.is_none() && operation.verb != Verb::Delete;
    let parked = (undecided || resumable).then(|| {
        let old =
            operation.old.clone().or_else(|| version.existing().filter(|_| operation.verb == Verb::Update));
        let operation = Operation { old, sent: false, claim: None, ..operation.clone() };
        Parked { operation, needs_person: finality == Finality::InDoubt }
    });
    inventory.leave_unfinished(operation.version, operation.verb.clone(), parked);
    undecided
}
