//! A program as the source of desired state: the root's graph grows as it registers resources.
//!
//! Until the program says that it has finished, no resource is known to be unwanted, so none is removed.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{RequestId, StackId};

use crate::exec::turn::Turn;
use crate::exec::{expansion, run, traversal, wanted};
use crate::limits;
use crate::record::event::EventKind;
use crate::record::node::Node;
use crate::record::report::RequestKind;
use crate::record::traversal::{Program, Work};
use crate::request::{DesiredState, Message, Options, Receipt, Refusal};
use crate::state::timer::Timer;

const ROOT: StackId = StackId::ROOT;

pub fn open(turn: &mut Turn, options: Options) -> Receipt {
    let receipt = run::start(turn, RequestKind::Program, options);
    run::bring_to_life(turn);
    run::aim_at_nothing(turn);
    traversal::start(turn, ROOT, Work::Program(Program::Open { outputs: None }));
    receipt
}

pub fn said(turn: &mut Turn, run: RequestId, message: Message) -> Result<Receipt, Refusal> {
    let receipt = Receipt { request: run, idle: false };
    let outputs = match (turn.traversals.program().filter(|_| run == turn.journal.head().latest), &message) {
        (Some(Program::Open { outputs }), _) => outputs.clone(),
        (Some(Program::Finished { .. }), Message::Finish { error: None } | Message::Heartbeat) => {
            return Ok(receipt);
        }
        _ => return Err(Refusal::RunOver(run)),
    };
    turn.timers.set(Timer::Silence, turn.now + limits::PROGRAM_SILENCE);
    match message {
        Message::Heartbeat => {}
        Message::Register { name, json } => register(turn, run, name, json)?,
        Message::Outputs { json } => {
            let blueprint = turn.traversals.open_blueprint().ok_or(Refusal::RunOver(run))?;
            blueprint.set_outputs(&json).map_err(invalid)?;
            if let Err(faults) = wanted::check_attributes(turn.catalog, blueprint, None) {
                blueprint.set_outputs(outputs.as_deref().unwrap_or("{}")).map_err(invalid)?;
                return Err(invalid(faults));
            }
            turn.traversals.set_program(Program::Open { outputs: Some(json) });
        }
        Message::Finish { error: Some(error) } => fail(turn, &error),
        Message::Finish { error: None } => finish(turn, outputs),
    }
    Ok(receipt)
}

fn invalid(reason: impl ToString) -> Refusal {
    Refusal::Invalid(reason.to_string())
}

fn register(turn: &mut Turn, run: RequestId, name: Arc<str>, json: Arc<str>) -> Result<(), Refusal> {
    match turn.registrations.get(&name) {
        Some(earlier) if earlier.json == json => return Ok(()),
        Some(_) => return Err(invalid(format!("{name} is already registered, with another definition"))),
        None => {}
    }
    expansion::check_size(turn, ROOT, turn.registrations.count() + 1).map_err(invalid)?;
    let blueprint = turn.traversals.open_blueprint().ok_or(Refusal::RunOver(run))?;
    blueprint.register(&name, &json).map_err(invalid)?;
    let dependencies = blueprint.resources.get(&name).map(|it| it.dependencies.clone()).unwrap_or_default();
    turn.registrations.add(name.clone(), json);
    let has_failed =
        |name: &&Arc<str>| turn.registrations.get(name).is_some_and(|row| matches!(row.result, Some(Err(_))));
    if let Some(failed) = dependencies.iter().find(has_failed) {
        turn.registrations.skip(&name, failed);
    }
    if let Some(resource) = turn.inventory.named(ROOT, &name) {
        turn.inventory.set_wanted(turn.journal, resource.id, true);
    }
    turn.journal.emit(Arc::default(), EventKind::Planned(1));
    turn.traversals.extend(ROOT, Node::Converge(name), dependencies.into_iter().map(Node::Converge));
    Ok(())
}

/// Stores the run as a template, which a later rollback or repair can converge to.
fn finish(turn: &mut Turn, outputs: Option<Arc<str>>) {
    let registered: BTreeMap<_, _> = turn.registrations.in_order().into_iter().collect();
    let entry = |(name, json): (&Arc<str>, _)| format!("{}: {json}", Value::String(name.clone()).revealed());
    let resources = registered.iter().map(entry).collect::<Vec<_>>().join(",\n");
    let text = format!(
        "{{\"resources\": {{\n{resources}\n}}, \"outputs\": {}}}",
        outputs.as_deref().unwrap_or("{}")
    );
    run::aim_at(turn, DesiredState::new(traversal::program_bundle(&text), Value::empty_map()));
    turn.inventory.ascribe_findings(turn.run.latest());
    traversal::mark_wanted(turn, ROOT, |name| registered.contains_key(name));
    close(turn, Program::Finished { outputs });
}

pub fn went_silent(turn: &mut Turn) {
    if matches!(turn.traversals.program(), Some(Program::Open { .. })) {
        fail(
            turn,
            &format!("it sent no heartbeat for {}", humantime::format_duration(limits::PROGRAM_SILENCE)),
        );
    }
}

fn fail(turn: &mut Turn, reason: &str) {
    close(turn, Program::Failed(format!("the program failed: {reason}")));
}

fn close(turn: &mut Turn, program: Program) {
    turn.timers.cancel(&Timer::Silence);
    turn.traversals.set_program(program);
}
