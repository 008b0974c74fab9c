//! The root stack's current request: from its acceptance, through a rollback, to its report.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{DesiredId, RequestId, StackId};
use sinter_template::Instance;

use crate::exec::notebook::Query;
use crate::exec::traversal::{RESUME, SUSPEND};
use crate::exec::turn::Turn;
use crate::exec::{node, operation, traversal};
use crate::plan::resolve;
use crate::record::event::{EventKind, Life};
use crate::record::key::Occasion;
use crate::record::report::{Fault, Outcome, Outputs, Report, RequestKind};
use crate::record::revision::Held;
use crate::record::run::{DesiredState, Options, Receipt, Stage};
use crate::record::scope::ProviderScope;
use crate::record::traversal::{Phase, Program, Traversal, Work};
use crate::record::upkeep::NextTry;
use crate::state::moves;
use crate::state::run::RunState;
use crate::state::timer::Timer;

/// Makes a new request the current one. That which was running starts nothing new from here on.
pub fn start(turn: &mut Turn, kind: RequestKind, options: Options) -> Receipt {
    let request = RequestId(turn.journal.head().latest.0 + 1);
    turn.timers.cancel(&Timer::Silence);
    traversal::drop_all(turn);
    if let Some(report) = turn.run.displace() {
        let (outcome, word) = match kind {
            RequestKind::Cancel | RequestKind::Rollback => (Outcome::Cancelled, "cancelled"),
            _ => (Outcome::Superseded, "superseded"),
        };
        publish_end(
            turn,
            Report { reason: Some(format!("{word} by traversal {request}")), ..report },
            outcome,
        );
    }
    let (ended, outcome, reason, faults) = Default::default();
    let report = Report {
        request,
        kind: kind.clone(),
        accepted: turn.now,
        ended,
        outcome,
        reason,
        faults,
        outputs: outputs(turn),
    };
    turn.journal.publish(&report);
    turn.journal.emit(Arc::default(), EventKind::Accepted(kind));
    turn.run.start(report, options, turn.now);
    turn.inventory.refresh_identities(turn.catalog);
    set_clock(turn);
    Receipt { request, idle: false }
}

pub fn set_clock(turn: &mut Turn) {
    match turn.run.current().and_then(|run| run.deadline) {
        Some(deadline) => turn.timers.set(Timer::Run, deadline),
        None => turn.timers.cancel(&Timer::Run),
    }
}

/// Makes the stack if there is none. One that was being deleted lives on under a new id.
pub fn bring_to_life(turn: &mut Turn) {
    match turn.journal.head().life {
        Life::Alive => return,
        Life::Dying => turn.journal.set_life(Life::Dead),
        Life::Dead => {
            turn.run.name_root(turn.tokens.uuid());
            turn.inventory.reset_root();
        }
    }
    turn.journal.begin_life(turn.tokens.uuid());
}

pub fn aim_at(turn: &mut Turn, desired: DesiredState) {
    let id = DesiredId(turn.journal.next_id());
    shift(turn, Occasion::Aimed, |run| run.aim_at(Some((id, desired))));
}

pub fn aim_at_nothing(turn: &mut Turn) {
    shift(turn, Occasion::Unaimed, |run| run.aim_at(None));
}

/// Whatever changes the desired states goes through here, so that the history leads back to each.
fn shift<T>(turn: &mut Turn, occasion: Occasion, change: impl FnOnce(&mut RunState) -> T) -> T {
    let earlier = Held::new(turn.run.held());
    let result = change(turn.run);
    if let Some(shift) = earlier.shift_to(&Held::new(turn.run.held())) {
        turn.journal.note_shift(occasion, &shift);
    }
    turn.journal.set_partial(turn.run.is_partial());
    result
}

pub fn converge_to_latest(turn: &mut Turn) {
    let work = turn.run.latest_desired().map_or(Work::Empty, |desired| {
        let id = Value::String(turn.run.stack_id(StackId::ROOT));
        let instance = Instance::root(&turn.journal.head().name, id, desired.parameters.clone());
        Work::Converge { instance: Box::new(instance), scope: ProviderScope::All, keep: BTreeSet::new() }
    });
    traversal::start(turn, StackId::ROOT, work);
}

pub fn start_delete(turn: &mut Turn, options: Options) -> Receipt {
    let receipt = start(turn, RequestKind::Delete, options);
    if turn.journal.head().life == Life::Alive {
        turn.journal.set_life(Life::Dying);
    }
    aim_at_nothing(turn);
    traversal::start(turn, StackId::ROOT, Work::Delete);
    receipt
}

/// Turns the current request toward the last complete desired state.
pub fn roll_back(turn: &mut Turn, reason: String) {
    traversal::drop_all(turn);
    let now = turn.now;
    let made = shift(turn, Occasion::RolledBack, |run| run.roll_back(now));
    set_clock(turn);
    turn.journal.turn_back();
    turn.journal.emit(Arc::default(), EventKind::RollingBack { reason });
    moves::undo(turn.inventory, turn.journal, &made);
    converge_to_latest(turn);
}

/// The root's traversal has done all that it can.
pub fn root_ended(turn: &mut Turn, faults: Vec<Fault>) {
    let Some(Traversal { work, phase, .. }) = turn.traversals.get(StackId::ROOT) else { return };
    if faults.is_empty() {
        record_achievement(turn, &work.clone());
        return conclude(
            turn,
            if turn.run.is_rolling_back() { Outcome::RolledBack } else { Outcome::Complete },
        );
    }
    let is_reversible = *phase != Phase::CleaningUp
        && matches!(work, Work::Converge { .. } | Work::Program(Program::Finished { .. }));
    let is_asked = turn.run.current().is_some_and(|run| run.options.rollback && run.stage == Stage::Forward);
    let reason = Fault::join(&faults);
    turn.run.add_faults(faults);
    if is_reversible && is_asked { roll_back(turn, reason) } else { conclude(turn, Outcome::Failed) }
}

fn record_achievement(turn: &mut Turn, work: &Work) {
    match work {
        Work::Act { action, target: None } if [SUSPEND, RESUME].contains(&&*action.name) => {
            turn.journal.set_suspended(&*action.name == SUSPEND);
        }
        Work::Act { .. } => {}
        Work::Converge { .. } | Work::Program(_) => shift(turn, Occasion::Reached, RunState::reach_latest),
        Work::Empty => {
            shift(turn, Occasion::Reached, RunState::reach_latest);
            turn.inventory.reset_root();
        }
        Work::Delete => {
            shift(turn, Occasion::Reached, RunState::reach_latest);
            turn.inventory.remove_stack(StackId::ROOT);
            turn.journal.set_suspended(false);
            turn.journal.set_life(Life::Dead);
        }
    }
    if !matches!(work, Work::Act { .. }) {
        turn.journal.footprint_mut().reach(turn.inventory.count());
    }
}

/// Fails the traversal, and says what it was waiting for and how that last failed.
pub fn time_out(turn: &mut Turn) {
    let Some(timeout) =
        turn.run.current().filter(|_| turn.run.is_active()).and_then(|run| run.options.timeout)
    else {
        return;
    };
    let asking = turn.notebook.queries().filter_map(|(node, query)| match query {
        Query::Pausing { reason, .. } => Some(format!("{} ({reason})", node::path(turn.inventory, node))),
        _ => None,
    });
    let operations = operation::awaited(turn, turn.operations.locked().into_iter());
    let awaited: Vec<_> = operations.into_iter().chain(asking.take(10)).collect();
    let waiting =
        if awaited.is_empty() { String::new() } else { format!(", waiting for {}", awaited.join(", ")) };
    root_ended(
        turn,
        vec![Fault::new("", format!("timed out after {}{waiting}", humantime::format_duration(timeout)))],
    );
}

/// The host has met something that a person must look at first, so no host tries the stack again by itself.
pub fn halt(turn: &mut Turn, reason: String) {
    let head = turn.journal.head();
    if turn.run.current().is_some() {
        give_up(turn, reason);
    } else if head.outcome == Some(Outcome::Failed) && head.upkeep.next_try != Some(NextTry::Stopped) {
        turn.journal.emit(Arc::default(), EventKind::Noted(format!("it is not tried again: {reason}")));
    } else {
        return;
    }
    turn.journal.set_next_try(NextTry::Stopped);
}

pub fn give_up(turn: &mut Turn, reason: String) {
    if turn.run.is_active() {
        turn.run.add_faults(vec![Fault::new("", reason)]);
        conclude(turn, Outcome::Failed);
    }
}

/// Settles the outcome, and calls off whatever is still under way.
pub fn conclude(turn: &mut Turn, outcome: Outcome) {
    turn.timers.cancel(&Timer::Run);
    turn.timers.cancel(&Timer::Silence);
    turn.run.conclude(outcome);
    traversal::drop_all(turn);
    for resource in turn.operations.locked() {
        operation::call_off(turn, resource);
    }
}

/// A request is reported only when no operation is left, so an idle stack holds no lock.
pub fn report_if_quiet(turn: &mut Turn) {
    let Some((report, outcome)) = turn.operations.is_empty().then(|| turn.run.finish()).flatten() else {
        return;
    };
    turn.timers.clear();
    // A create that was dropped before its first call has left a resource with nothing in it.
    let blank = turn.inventory.resources().filter(|row| row.versions.is_empty() && row.failure.is_none());
    for resource in blank.map(|row| row.id).collect::<Vec<_>>() {
        turn.inventory.remove_resource(turn.journal, resource);
    }
    let parked = turn.inventory.versions().filter_map(|version| version.parked.as_ref());
    turn.journal.need_only(parked.map(|parked| parked.operation.build).collect::<BTreeSet<_>>());
    let reads = turn.inventory.versions().filter_map(|version| resolve::stack_read_by(turn.catalog, version));
    turn.journal.set_reads(reads.collect::<BTreeSet<_>>());
    publish_end(turn, Report { outputs: outputs(turn), ..report }, outcome);
}

fn outputs(turn: &Turn) -> Outputs {
    turn.inventory.stack(StackId::ROOT).map(|root| root.outputs.clone()).unwrap_or_default()
}

fn publish_end(turn: &mut Turn, report: Report, outcome: Outcome) {
    let report = Report { outcome: Some(outcome), ended: Some(turn.now), ..report };
    turn.journal.publish(&report);
    turn.journal.emit(Arc::default(), EventKind::Ended { outcome, reason: report.reason });
}
