//! What is asked of a stack between its requests: another try, labels, and turns at looking for drift.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::ResourceId;

use crate::exec::run;
use crate::exec::turn::Turn;
use crate::limits;
use crate::record::event::{EventKind, Life};
use crate::record::report::{Outcome, RequestKind};
use crate::record::upkeep::{NextTry, Upkeep};
use crate::request::chore::Chore;
use crate::request::{Options, Receipt, Refusal};

/// The stack must exist.
pub fn accept(turn: &mut Turn, chore: Chore) -> Result<Receipt, Refusal> {
    match chore {
        Chore::Retry => return retry(turn),
        Chore::PlannedRetry => match turn.journal.head().upkeep.next_try {
            Some(NextTry::At(time)) if time <= turn.now => return retry(turn),
            _ => return Err(Refusal::Invalid("no try is due".into())),
        },
        Chore::PlanRetry => plan_retry(turn),
        Chore::Label(changes) => label(turn, changes)?,
        Chore::BeginCheck { interval, repairs } => {
            if !turn.journal.head().upkeep.is_check_due(turn.now, interval, repairs) {
                return Err(Refusal::Invalid("another host has looked for drift lately".into()));
            }
            turn.journal.begin_check(repairs);
        }
        Chore::TellOfDrift(findings) => turn.journal.tell_of_drift(findings),
    }
    Ok(Receipt { request: turn.journal.head().latest, idle: true })
}

fn label(turn: &mut Turn, changes: BTreeMap<Arc<str>, Option<Arc<str>>>) -> Result<(), Refusal> {
    let mut labels = turn.journal.head().upkeep.labels.clone();
    for (key, value) in changes {
        match value {
            Some(value) => labels.insert(key, value),
            None => labels.remove(&key),
        };
    }
    if labels.len() > limits::MAX_LABELS {
        return Err(Refusal::Invalid(format!("a stack has at most {} labels", limits::MAX_LABELS)));
    }
    turn.journal.set_labels(labels);
    Ok(())
}

/// Has the current request replace these, and any retry of it those that it has not got to.
pub fn force_replacements(turn: &mut Turn, resources: Vec<ResourceId>) {
    let current = resources.iter().filter_map(|id| turn.inventory.resource(*id)?.current);
    turn.journal.set_replacing(current.collect());
    resources.into_iter().for_each(|resource| turn.inventory.force_replacement(resource));
}

/// The kind and the options of a retry, if what failed can be tried again. It is held to all that the failed request
/// was. It starts no rollback, since a failed clean-up may have deleted what one would go back to.
fn failed_request(turn: &Turn) -> Option<(RequestKind, Options)> {
    let (options, head) = (turn.run.failed_with()?, turn.journal.head());
    let kind = match turn.run.latest() {
        _ if head.life == Life::Dying => RequestKind::Delete,
        _ if head.upkeep.goes_back => RequestKind::Rollback,
        None => return None,
        latest if latest == turn.run.complete() => RequestKind::Repair,
        Some(_) => RequestKind::Retry,
    };
    Some((kind, Options { rollback: false, ..options.clone() }))
}

fn retry(turn: &mut Turn) -> Result<Receipt, Refusal> {
    let head = turn.journal.head();
    if turn.run.current().is_some() {
        return Err(Refusal::Busy(head.latest));
    }
    let Some((kind, options)) = failed_request(turn) else {
        return match head.outcome {
            Some(Outcome::Complete) => Ok(Receipt { request: head.latest, idle: true }),
            _ => Err(Refusal::Invalid(format!(
                "traversal {} left no desired state to try again: run its command again",
                head.latest
            ))),
        };
    };
    let Upkeep { retries, replacing, .. } = head.upkeep.clone();
    let receipt = match kind {
        RequestKind::Delete => run::start_delete(turn, options),
        RequestKind::Rollback => {
            let receipt = run::start(turn, kind, options);
            run::roll_back(turn, "the rollback is tried again".into());
            receipt
        }
        kind => {
            let receipt = run::start(turn, kind, options);
            let unreplaced = replacing.into_iter().filter(|version| {
                turn.inventory.resource(version.resource).is_some_and(|row| row.current == Some(*version))
            });
            let unreplaced = unreplaced.map(|version| version.resource).collect();
            force_replacements(turn, unreplaced);
            run::converge_to_latest(turn);
            receipt
        }
    };
    turn.journal.set_retries(retries.saturating_add(1));
    Ok(receipt)
}

fn awaits_plan(turn: &Turn) -> bool {
    let head = turn.journal.head();
    head.outcome == Some(Outcome::Failed) && head.upkeep.next_try.is_none()
}

fn plan_retry(turn: &mut Turn) {
    if !awaits_plan(turn) {
        return;
    }
    if failed_request(turn).is_none() {
        return turn.journal.set_next_try(NextTry::Pointless);
    }
    let pause = limits::pause_before_retry(turn.journal.head().upkeep.retries, turn.tokens.bits() as u16);
    turn.journal.set_next_try(NextTry::At(turn.now + pause));
    let note = format!("it will be tried again in {:.1}s", pause.as_secs_f64());
    turn.journal.emit(Arc::default(), EventKind::Noted(note));
}

/// A cancel has come. True if a try was planned, so that there is something to cancel even if nothing runs.
pub fn stop_retries(turn: &mut Turn) -> bool {
    if awaits_plan(turn) && failed_request(turn).is_some() {
        turn.journal.set_next_try(NextTry::Stopped);
    }
    matches!(turn.journal.head().upkeep.next_try, Some(NextTry::At(_)))
}
