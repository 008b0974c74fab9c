//! Takes an input, and then does all that can be done without waiting. Nothing here recurses, however deep
//! the graph or the tree.

use sinter_model::Value;
use sinter_model::id::CallId;
use sinter_model::provider::Answer;

use crate::exec::effect::Input;
use crate::exec::ending::{Ending, end_operation};
use crate::exec::turn::{Cause, Halt, Turn, broken};
use crate::exec::{
    action, cleanup, converge, delete_first, expansion, gate, node, operation, overrun, phase, program,
    progress, query, run, traversal,
};
use crate::limits;
use crate::record::event::EventKind;
use crate::record::node::{Node, NodeRef};
use crate::state::calls::{Caller, Outstanding, Waiter};
use crate::state::timer::Timer;

/// Carries on what the rows of a tree that was just loaded show to be under way.
pub fn resume(turn: &mut Turn) {
    run::set_clock(turn);
    overrun::recount(turn);
    for stack in turn.traversals.stacks() {
        traversal::enter_phase(turn, stack);
    }
    operation::resume_all(turn);
}

pub fn apply(turn: &mut Turn, input: Input) {
    match input {
        Input::Resume => {}
        Input::Expanded(expanded) => expansion::expanded(turn, expanded),
        Input::Answer(call, answer) => answered(turn, call, answer),
        Input::Failure(call, answer, log) => failed(turn, call, answer, log),
        Input::Warnings(call, warnings) => warned(turn, call, warnings),
        Input::Audit(call, entries) => {
            if let Some(Outstanding { subject, method, .. }) = turn.calls.get(call) {
                turn.journal
                    .emit(subject.path.clone(), EventKind::Audit { method: (*method).into(), entries });
            }
        }
        Input::Tick => tick(turn),
        Input::Drain => turn.calls.drain(),
        Input::Fault(reason) => run::halt(turn, reason),
    }
}

fn answered(turn: &mut Turn, call: CallId, answer: Answer) {
    let Some(Outstanding { caller, subject, .. }) = turn.calls.answer(call) else { return };
    overrun::count_answer(turn, &caller, &answer);
    match caller {
        Caller::Operation(resource) => progress::answered(turn, resource, answer),
        Caller::Query { traversal, node, question } if turn.traversals.is_current(node.stack, traversal) => {
            query::answered(turn, node, subject, *question, answer);
        }
        Caller::Query { .. } => {}
    }
}

/// The log goes with the event that tells of the failure. A failure that is like the last, and passes, goes without.
fn failed(turn: &mut Turn, call: CallId, answer: Answer, log: Vec<String>) {
    let Some(Outstanding { caller, subject, .. }) = turn.calls.get(call) else { return };
    let (path, before) = (subject.path.clone(), turn.journal.head().last_event);
    let remark =
        if let Caller::Operation(resource) = caller { turn.operations.remark(*resource) } else { None };
    let last_reason = remark.map(str::to_owned);
    answered(turn, call, answer);
    settle(turn);
    turn.journal.attach_log(before, &path, last_reason.as_deref(), log);
}

/// What a question's answer warns of was shown with the plan.
fn warned(turn: &mut Turn, call: CallId, warnings: Vec<String>) {
    if let Some(Outstanding { caller: Caller::Operation(_), subject, .. }) = turn.calls.get(call) {
        let warnings = warnings.into_iter().take(limits::WARNINGS_PER_CALL);
        warnings.for_each(|warning| turn.journal.emit(subject.path.clone(), EventKind::Warned(warning)));
    }
}

fn tick(turn: &mut Turn) {
    while let Some(timer) = turn.timers.pop_due(turn.now) {
        match timer {
            Timer::Call(resource) => operation::queue_call(turn, resource),
            Timer::Deadline(resource) => operation::time_out(turn, resource),
            Timer::Query(node) => query::end_pause(turn, node),
            Timer::Continue => {}
            Timer::Run => run::time_out(turn),
            Timer::Silence => program::went_silent(turn),
        }
    }
}

pub fn settle(turn: &mut Turn) {
    while overrun::end_run(turn) || (!turn.notebook.is_tired() && step(turn)) {}
    if turn.notebook.is_tired() {
        return turn.timers.set(Timer::Continue, turn.now);
    }
    run::report_if_quiet(turn);
    if is_stuck(turn) {
        run::give_up(turn, broken("the traversal waits for something that cannot happen"));
        for resource in turn.operations.locked() {
            end_operation(turn, resource, Ending::Abandoned);
        }
        run::report_if_quiet(turn);
    }
}

/// False if there is nothing to do.
fn step(turn: &mut Turn) -> bool {
    if let Some((stack, blueprint, faults)) = turn.traversals.take_spent_walk() {
        phase::end(turn, stack, blueprint, faults);
    } else if let Some(waiter) = turn.calls.admit(turn.run.parallel()) {
        match waiter {
            Waiter::Call(resource) => operation::make_call(turn, resource),
            Waiter::Node(node) if turn.traversals.start_out_of_turn(&node) => advance(turn, &node),
            Waiter::Node(_) => {}
        }
    } else if let Some(node) = turn.traversals.next_woken() {
        advance(turn, &node);
    } else if let Some((stack, decisions)) = turn.traversals.take_outgrown() {
        traversal::expand(turn, stack, decisions);
    } else {
        return delete_first::release_stalled(turn);
    }
    true
}

/// A request runs, and nothing is out or due that could bring it further.
fn is_stuck(turn: &Turn) -> bool {
    turn.calls.under_way() == 0
        && turn.run.current().is_some()
        && !(turn.calls.is_draining() || turn.traversals.is_any_expanding() || turn.timers.awaits_work())
}

/// Lets a woken node do the next thing.
fn advance(turn: &mut Turn, node: &NodeRef) {
    if turn.traversals.arrival(node).is_none() {
        let flow = match &node.node {
            Node::Converge(name) => converge::converge(turn, node, name),
            Node::CleanUp(version) => cleanup::clean_up(turn, node, *version),
            Node::Act(version) => action::act(turn, node, *version),
            Node::Gate(name) => gate::decide(turn, node.stack, name),
            Node::Barrier(_) => Ok(()),
        };
        if let (Node::Converge(_), Err(Halt::Fail(Cause::Reason(reason)))) = (&node.node, &flow) {
            turn.notebook.ledger.hold_answer(node, reason.len(), &Value::Null);
        }
        turn.notebook.ledger.blame(|| node::path(turn.inventory, node));
        match flow {
            // A clean-up needs no arrival: a version that is gone is its own record.
            Ok(()) => {}
            Err(Halt::Wait) => return,
            Err(Halt::Fail(cause)) => {
                if !matches!(cause, Cause::Child(_)) {
                    turn.journal
                        .emit(node::path(turn.inventory, node), EventKind::Failed { reason: cause.text() });
                }
                node::fail(turn, node, &cause);
            }
        }
    }
    turn.notebook.close(node);
    if turn.cache.has_answers() {
        turn.cache.forget_answers(&node::path(turn.inventory, node));
    }
    turn.traversals.pass_on(node);
}
