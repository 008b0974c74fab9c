//! A program as the source of desired state: the root's graph grows as it registers resources.
//!
//! Until the program says that it has finished, no resource is known to be unwanted, so none is removed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::Value;
use sinter_model::id::{RequestId, StackId};
use sinter_template::{Blueprint, Bundle, File, Library};

use crate::event::EventKind;
use crate::graph::{Graph, Node, NodeRef};
use crate::report::{Fault, RequestKind};
use crate::request::{Desired, Message, Options, Receipt, Refusal};
use crate::sync_point::Arrival;
use crate::timer::Timer;
use crate::traversal::{Traversal, Work};
use crate::tree::Engine;
use crate::{Tree, limits};

const ROOT: StackId = StackId::ROOT;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Program {
    Open { outputs: Option<Arc<str>> },
    Finished { outputs: Option<Arc<str>> },
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub order: u64,
    pub json: Arc<str>,
    /// The resource's reference and attributes, or why it has none. `None` while it converges.
    pub result: Option<Result<(Value, Value), String>>,
}

fn bundle(text: &str) -> Bundle {
    Bundle {
        template: File { name: "program.json".into(), text: text.into() },
        files: BTreeMap::new(),
        environments: Vec::new(),
    }
}

/// What a program's child stacks have in place of a bundle.
pub(crate) fn empty_library() -> Arc<Library> {
    Arc::new(Library::new(bundle("{}")))
}

impl Tree {
    /// The program's run that still takes registrations.
    pub fn open_run(&self) -> Option<RequestId> {
        matches!(self.program(), Some(Program::Open { .. })).then_some(self.head().latest)
    }

    /// The text of each resource that the program has registered.
    pub fn registrations(&self) -> impl Iterator<Item = &str> {
        self.registrations.iter().map(|(_, row)| &*row.json)
    }

    fn program(&self) -> Option<&Program> {
        match self.traversals.get(&ROOT)? {
            Traversal { work: Work::Program(program), .. } => Some(program),
            _ => None,
        }
    }
}

impl Engine<'_> {
    pub fn open_program(&mut self, options: Options) -> Receipt {
        let receipt = self.start_run(RequestKind::Program, options);
        self.bring_to_life();
        self.set_latest(None);
        self.start_traversal(ROOT, Work::Program(Program::Open { outputs: None }));
        receipt
    }

    /// Builds the graph of what has been registered so far.
    pub fn replay_program(&mut self, program: &Program) {
        let mut blueprint = Blueprint::open();
        let mut replayed =
            self.registered().into_iter().try_for_each(|(name, json)| blueprint.register(&name, &json));
        if let Program::Open { outputs: Some(json) } | Program::Finished { outputs: Some(json) } = program {
            replayed = replayed.and_then(|()| blueprint.set_outputs(json));
        }
        if let Err(errors) = replayed {
            return self.end_phase(ROOT, vec![Fault::new("", errors)]);
        }
        if matches!(program, Program::Open { .. }) {
            self.expect_heartbeat();
        }
        let graph = Graph::of_blueprint(&blueprint);
        self.start_walk(ROOT, Some(Arc::new(blueprint)), graph);
    }

    fn registered(&self) -> Vec<(Arc<str>, Arc<str>)> {
        let mut rows: Vec<_> = self.registrations.iter().collect();
        rows.sort_by_key(|(_, row)| row.order);
        rows.into_iter().map(|(name, row)| (name.clone(), row.json.clone())).collect()
    }

    fn expect_heartbeat(&mut self) {
        let deadline = self.now + limits::PROGRAM_SILENCE;
        self.timers.set(Timer::Silence, deadline);
    }

    fn set_program(&mut self, program: Program) {
        if let Some(traversal) = self.traversals.edit(&ROOT) {
            traversal.work = Work::Program(program);
        }
    }

    fn open_blueprint(&mut self) -> Result<&mut Blueprint, Refusal> {
        let run = self.head().latest;
        self.walks
            .get_mut(ROOT)
            .and_then(|walk| Arc::get_mut(walk.blueprint.as_mut()?))
            .ok_or(Refusal::RunOver(run))
    }

    pub fn program_said(&mut self, run: RequestId, message: Message) -> Result<Receipt, Refusal> {
        let receipt = Receipt { request: run, idle: false };
        let outputs = match (self.program().filter(|_| run == self.head().latest), &message) {
            (Some(Program::Open { outputs }), _) => outputs.clone(),
            (Some(Program::Finished { .. }), Message::Finish { error: None } | Message::Heartbeat) => {
                return Ok(receipt);
            }
            _ => return Err(Refusal::RunOver(run)),
        };
        self.expect_heartbeat();
        match message {
            Message::Heartbeat => {}
            Message::Register { name, json } => self.register(name, json)?,
            Message::Outputs { json } => {
                self.open_blueprint()?
                    .set_outputs(&json)
                    .map_err(|errors| Refusal::Invalid(errors.to_string()))?;
                self.set_program(Program::Open { outputs: Some(json) });
            }
            Message::Finish { error: Some(error) } => {
                self.close_program(Program::Failed(format!("the program failed: {error}")))
            }
            Message::Finish { error: None } => self.finish_program(outputs),
        }
        Ok(receipt)
    }

    fn register(&mut self, name: Arc<str>, json: Arc<str>) -> Result<(), Refusal> {
        match self.registrations.get(&name) {
            Some(earlier) if earlier.json == json => return Ok(()),
            Some(_) => {
                return Err(Refusal::Invalid(format!(
                    "{name} is already registered, with another definition"
                )));
            }
            None => {}
        }
        let order = self.registrations.len();
        self.walks.count(ROOT, order + 1).map_err(Refusal::Invalid)?;
        let blueprint = self.open_blueprint()?;
        blueprint.register(&name, &json).map_err(|errors| Refusal::Invalid(errors.to_string()))?;
        let dependencies = blueprint
            .resources
            .get(&name)
            .map(|definition| definition.dependencies.clone())
            .unwrap_or_default();
        let failed = |name: &&Arc<str>| {
            self.registrations.get(name).is_some_and(|row| matches!(row.result, Some(Err(_))))
        };
        let result = dependencies.iter().find(failed).map(|failed| Err(skipped(failed)));
        self.registrations.insert(name.clone(), Registration { order: order as u64, json, result });
        if let Some(resource) = self.inventory.named(ROOT, &name) {
            self.set_wanted(resource.id, true);
        }
        self.emit(Arc::default(), EventKind::Planned(1));
        let predecessors = dependencies.into_iter().map(Node::Converge);
        let triggered =
            self.walks.get_mut(ROOT).and_then(|walk| walk.sync.extend(Node::Converge(name), predecessors));
        self.woken.extend(triggered.map(|node| NodeRef { stack: ROOT, node }));
        Ok(())
    }

    /// Gives a registration its result, and after a failure those that will now never start.
    pub fn answer_registration(&mut self, node: &NodeRef, arrival: &Arrival) {
        let (Node::Converge(name), true) = (&node.node, node.stack == ROOT && !self.registrations.is_empty())
        else {
            return;
        };
        let state = self.inventory.named(ROOT, name).and_then(|row| row.current_version()?.state.as_ref());
        let mut results = match arrival {
            Arrival::Done => vec![(
                name.clone(),
                Ok(state
                    .map(|state| (state.reference_value(), state.attributes.clone()))
                    .unwrap_or_default()),
            )],
            Arrival::Failed(faults) => vec![(name.clone(), Err(Fault::join(faults)))],
        };
        if let (Arrival::Failed(_), Some(walk)) = (arrival, self.walks.get(ROOT)) {
            results.extend(walk.sync.graph().downstream(&node.node).into_iter().filter_map(
                |other| match other {
                    Node::Converge(other) => Some((other, Err(skipped(name)))),
                    _ => None,
                },
            ));
        }
        for (name, result) in results {
            if let Some(row) = self.registrations.edit(&name) {
                row.result.get_or_insert(result);
            }
        }
    }

    /// Stores the run as a template, which a later rollback or repair can converge to.
    fn finish_program(&mut self, outputs: Option<Arc<str>>) {
        let registered: BTreeMap<_, _> = self.registered().into_iter().collect();
        let resources: Vec<_> = registered
            .iter()
            .map(|(name, json)| format!("{}: {json}", Value::String(name.clone()).revealed()))
            .collect();
        let text = format!(
            "{{\"resources\": {{\n{}\n}}, \"outputs\": {}}}",
            resources.join(",\n"),
            outputs.as_deref().unwrap_or("{}")
        );
        self.set_latest(Some(Desired::new(bundle(&text), Value::empty_map())));
        self.mark_wanted(ROOT, |name| registered.contains_key(name));
        self.close_program(Program::Finished { outputs });
    }

    pub fn program_went_silent(&mut self) {
        if self.open_run().is_some() {
            let silence = humantime::format_duration(limits::PROGRAM_SILENCE);
            self.close_program(Program::Failed(format!(
                "the program failed: it sent no heartbeat for {silence}"
            )));
        }
    }

    fn close_program(&mut self, program: Program) {
        self.timers.cancel(&Timer::Silence);
        self.set_program(program);
        self.end_phase_if_spent(ROOT);
    }
}

fn skipped(dependency: &str) -> String {
    format!("not started, as it depends on {dependency}, which failed")
}
