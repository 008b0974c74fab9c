//! What a provider's answer does to its operation.

use std::time::Duration;

use sinter_model::id::{ResourceId, VersionId};
use sinter_model::provider::{Answer, Failure, FailureKind, Opaque, Progress, State, Verb};

use crate::exec::ending::{Ending, Finality, end_operation};
use crate::exec::turn::{Cause, Turn, emit_for};
use crate::exec::{child, operation, query};
use crate::limits;
use crate::record::event::EventKind;
use crate::record::operation::{ChildEnd, Next};
use crate::record::report::Fault;

pub fn answered(turn: &mut Turn, resource: ResourceId, answer: Answer) {
    let Some(operation) = turn.operations.holder(resource) else { return };
    let (version, creating) = (operation.version, operation.verb == Verb::Create);
    turn.operations.answer(resource);
    match answer {
        Answer::Progress(Progress::Done(None)) if creating && !turn.inventory.has_object(version) => {
            lost(turn, resource, "the provider finished a create and gave no state".into());
        }
        Answer::Progress(Progress::Done(state)) => {
            record_state(turn, version, state);
            end_operation(turn, resource, Ending::Done);
        }
        Answer::Progress(Progress::Pending { state, checkpoint, retry_after, note }) => {
            record_state(turn, version, state);
            pending(turn, resource, checkpoint, retry_after, note);
        }
        Answer::Progress(Progress::Child { work, state, checkpoint }) => {
            record_state(turn, version, Some(state));
            turn.operations.advance(resource, Next::Child { checkpoint, since: turn.now });
            child::delegate(turn, version, work);
        }
        Answer::Failure(failure) => failed(turn, version, failure),
        Answer::NotRun(reason) => end_operation(turn, resource, Ending::failed(reason, Finality::GivenUp)),
        Answer::Lost(reason) => lost(turn, resource, reason),
        Answer::Proposal(_) | Answer::Read(_) | Answer::Upgraded(_) | Answer::Found(_) => {
            lost(turn, resource, query::WRONG_ANSWER.into())
        }
    }
}

fn record_state(turn: &mut Turn, id: VersionId, state: Option<State>) {
    if let Some((state, version)) = state.zip(turn.inventory.version(id))
        && version.state.as_ref() != Some(&state)
    {
        turn.operations.affect(id.resource, version.existing());
        turn.inventory.record_state(id, state);
    }
}

fn pending(
    turn: &mut Turn,
    resource: ResourceId,
    checkpoint: Opaque,
    retry_after: Option<Duration>,
    note: Option<String>,
) {
    turn.operations.advance(resource, Next::Check { checkpoint, child: None });
    if turn.operations.call_state(resource).is_last() {
        return end_operation(turn, resource, Ending::Abandoned);
    }
    if let Some(note) = note.clone().filter(|note| turn.operations.remark(resource) != Some(note)) {
        emit_for(turn, resource, EventKind::Pending { note });
    }
    let polls = turn.operations.poll(resource, note);
    operation::proceed(turn, resource, limits::poll_pause(polls, retry_after));
}

fn failed(turn: &mut Turn, id: VersionId, failure: Failure) {
    let (resource, reason) = (id.resource, failure.describe());
    record_state(turn, id, failure.state);
    let Some(operation) = turn.operations.holder(resource) else { return };
    let ending = match (failure.kind, &operation.next) {
        (FailureKind::Transient | FailureKind::Interrupted, _) => {
            let uncertain = failure.kind == FailureKind::Interrupted;
            let outage =
                turn.inventory.version(id).and_then(|it| turn.catalog.outage(&it.resource_type.provider));
            return retry(
                turn,
                resource,
                reason,
                uncertain,
                limits::failed_calls(outage),
                failure.retry_after,
            );
        }
        (FailureKind::Undecidable, _) => Ending::failed(reason, Finality::InDoubt),
        (FailureKind::NeedsReplacement, _) if operation.verb == Verb::Update => {
            Ending::NeedsReplacement(reason)
        }
        // The report has the faults where they began. What the provider makes of them is left to the events.
        (_, Next::Check { child: Some(ChildEnd::Failed(faults)), .. }) => {
            let faults = faults.clone();
            if reason != Fault::join(&faults) {
                emit_for(turn, resource, EventKind::Noted(reason));
            }
            Ending::Failed(Cause::Child(faults), Finality::Final)
        }
        (FailureKind::Permanent | FailureKind::NeedsReplacement, _) => {
            Ending::failed(reason, Finality::Final)
        }
    };
    end_operation(turn, resource, ending);
}

fn lost(turn: &mut Turn, resource: ResourceId, reason: String) {
    retry(turn, resource, reason, true, limits::MAX_LOST_CALLS, None);
}

fn retry(
    turn: &mut Turn,
    resource: ResourceId,
    reason: String,
    uncertain: bool,
    tries: u32,
    retry_after: Option<Duration>,
) {
    // A provider that says when to come back is being throttled, and only the deadline limits that.
    let asked = limits::asked_pause(retry_after);
    let failures = turn.operations.fail_call(resource, &reason, uncertain, asked.is_none());
    if uncertain && turn.operations.holder(resource).is_some_and(|operation| operation.is_beyond_repeating())
    {
        end_operation(turn, resource, Ending::failed(reason, Finality::InDoubt));
    } else if turn.operations.call_state(resource).is_last() || (asked.is_some() && !turn.run.is_active()) {
        // A request that is over does not wait out a throttle. A create in doubt is parked, with its key.
        end_operation(turn, resource, Ending::Abandoned);
    } else if failures >= tries {
        end_operation(
            turn,
            resource,
            Ending::failed(format!("{reason} (tried {failures} times)"), Finality::GivenUp),
        );
    } else {
        emit_for(turn, resource, EventKind::Retrying { reason });
        operation::proceed(turn, resource, asked.unwrap_or(limits::retry_pause(failures)));
    }
}
