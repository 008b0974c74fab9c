//! Starts traversals, and builds the graph of each of their phases.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Diagnostics;
use sinter_model::id::{StackId, TraversalId, VersionId};
use sinter_model::provider::Action;
use sinter_template::{Blueprint, Bundle, Decisions, File, Library};

use crate::exec::effect::{Effect, Expansion};
use crate::exec::notebook::Notebook;
use crate::exec::turn::Turn;
use crate::exec::{life, operation, server};
use crate::limits;
use crate::plan::contents::Contents;
use crate::plan::deletes::{self, Deletes};
use crate::record::event::EventKind;
use crate::record::node::Node;
use crate::record::report::Fault;
use crate::record::resource::Resource;
use crate::record::traversal::{Milestone, Phase, Program, Traversal, Work};
use crate::state::answers::Cache;
use crate::state::graph::{Edge, Graph};
use crate::state::inventory::Inventory;
use crate::state::timer::Timer;

/// The one action that runs against the order of dependency.
pub const SUSPEND: &str = "suspend";
pub const RESUME: &str = "resume";

pub fn start(turn: &mut Turn, stack: StackId, work: Work) {
    if stack == StackId::ROOT {
        server::record_missing(turn);
    }
    life::forget_walk(turn, stack);
    turn.notebook.ledger.release(stack);
    turn.traversals.start(stack, TraversalId(turn.journal.next_id()), work);
    enter_phase(turn, stack);
}

/// Ends every traversal where it stands. Operations that have had an effect go on, unclaimed.
pub fn drop_all(turn: &mut Turn) {
    turn.traversals.drop_all();
    turn.registrations.clear();
    turn.dependencies.refresh_all();
    turn.operations.forget_waiters();
    turn.inventory.cancel_forced_replacements();
    (*turn.notebook, *turn.cache) = (Notebook::default(), Cache::default());
    for resource in turn.operations.locked() {
        operation::end_if_pointless(turn, resource);
    }
}

/// Builds the graph of the traversal's phase, or asks for it. Serves both a start and a restart.
pub fn enter_phase(turn: &mut Turn, stack: StackId) {
    let Some(Traversal { work, phase, .. }) = turn.traversals.get(stack).cloned() else { return };
    match (phase, work) {
        (Phase::Working, Work::Converge { .. }) => expand(turn, stack, Decisions::new()),
        (Phase::Working, Work::Program(program)) => match replay(turn, &program) {
            Ok(blueprint) => {
                if matches!(program, Program::Open { .. }) {
                    turn.timers.set(Timer::Silence, turn.now + limits::PROGRAM_SILENCE);
                }
                let graph = Graph::of_blueprint(&blueprint);
                turn.traversals.start_walk(stack, Some(blueprint), graph);
            }
            Err(faults) => turn.traversals.refuse_walk(stack, Fault::new("", faults)),
        },
        (Phase::Working, Work::Act { action, target }) => {
            turn.traversals.start_walk(stack, None, action_graph(turn.inventory, stack, &action, target));
        }
        (Phase::Working, Work::Empty | Work::Delete) => {
            mark_wanted(turn, stack, |_| false);
            start_deletes(turn, stack, order_deletes(turn, stack));
        }
        (Phase::CleaningUp, _) if stack == StackId::ROOT => {
            turn.notebook.contents = Contents::default();
            start_deletes(turn, stack, order_deletes(turn, stack))
        }
        (Phase::CleaningUp | Phase::Worked(_), _) => {}
    }
}

/// Asks for the stack's blueprint, with these of its gates decided.
pub fn expand(turn: &mut Turn, stack: StackId, decisions: Decisions) {
    let Some(Traversal { id, work: Work::Converge { instance, scope, .. }, .. }) =
        turn.traversals.get(stack).cloned()
    else {
        return;
    };
    let library = turn.run.latest_desired().map(|desired| desired.library.clone());
    // A program's child stacks have no files.
    let library = library.unwrap_or_else(|| Arc::new(Library::new(program_bundle("{}"))));
    let planned =
        turn.cache.take_blueprint(&turn.inventory.stack_path(stack)).filter(|_| decisions.is_empty());
    let (instance, budget) = (*instance, turn.notebook.ledger.budget.clone());
    let expansion = Expansion { stack, traversal: id, library, instance, scope, decisions, planned, budget };
    turn.effects.push(Effect::Expand(Box::new(expansion)));
    turn.traversals.await_blueprint(stack);
}

/// Records which of the stack's resources stay, and calls off what is being done for the others.
pub fn mark_wanted(turn: &mut Turn, stack: StackId, is_desired: impl Fn(&str) -> bool) {
    turn.traversals.mark(stack);
    let spares_imports =
        turn.run.spares_imports() && !matches!(turn.traversals.work(stack), Some(Work::Delete));
    let mark = |row: &Resource| (row.id, is_desired(&row.name) || (spares_imports && row.imported));
    for (resource, wanted) in turn.inventory.resources_of(stack).map(mark).collect::<Vec<_>>() {
        turn.inventory.set_wanted(turn.journal, resource, wanted);
        if !wanted {
            operation::abandon_within(turn, resource);
        }
    }
}

pub fn cleaned_stacks(turn: &Turn, stack: StackId) -> Vec<StackId> {
    deletes::cleaned_stacks(turn.inventory, stack, |child| {
        turn.traversals.has_reached(child, Milestone::Converged)
    })
}

pub fn order_deletes(turn: &Turn, stack: StackId) -> Deletes {
    deletes::order(turn.inventory, turn.dependencies, &cleaned_stacks(turn, stack))
}

pub fn start_deletes(turn: &mut Turn, stack: StackId, Deletes { graph, count, is_doubtful }: Deletes) {
    if count > 0 {
        turn.journal.emit(turn.inventory.stack_path(stack), EventKind::Planned(count as u64));
    }
    turn.notebook.doubtful.extend(is_doubtful.then_some((stack, count)));
    turn.traversals.start_walk(stack, None, graph);
}

fn action_graph(inventory: &Inventory, stack: StackId, action: &Action, target: Option<VersionId>) -> Graph {
    let mut graph = Graph::default();
    if let Some(target) = target {
        graph.add(Node::Act(target));
        return graph;
    }
    let versions = inventory.resources_of(stack).filter_map(Resource::current_version);
    let nodes: Vec<_> = versions.map(|version| (version, graph.add(Node::Act(version.id)))).collect();
    for (version, user) in nodes {
        for dependency in &version.requires {
            match graph.index(&Node::Act(*dependency)) {
                Some(used) if &*action.name == SUSPEND => graph.link(user, used, Edge::Success),
                Some(used) => graph.link(used, user, Edge::Success),
                None => {}
            }
        }
    }
    graph
}

/// The blueprint of what a program has registered so far.
fn replay(turn: &Turn, program: &Program) -> Result<Blueprint, Diagnostics> {
    let mut blueprint = Blueprint::open().within(&turn.notebook.ledger.budget);
    turn.registrations
        .in_order()
        .into_iter()
        .try_for_each(|(name, json)| blueprint.register(&name, &json))?;
    if let Program::Open { outputs: Some(json) } | Program::Finished { outputs: Some(json) } = program {
        blueprint.set_outputs(json)?;
    }
    Ok(blueprint)
}

pub fn program_bundle(text: &str) -> Bundle {
    let template = File { name: "program.json".into(), text: text.into() };
    Bundle { template, files: BTreeMap::new(), environments: Vec::new() }
}
