//! One attempt to bring one stack to one state, and the walk over its graph.
//!
//! Only the current request has traversals. To supersede one is to remove its row: what it had asked
//! for then belongs to nobody, and its late answers match nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::id::{ResourceId, StackId, TraversalId, VersionId};
use sinter_model::provider::Action;
use sinter_template::{Blueprint, Instance};

use crate::converge::Wish;
use crate::event::EventKind;
use crate::eviction::Foresight;
use crate::graph::{Graph, Node, NodeRef};
use crate::limits;
use crate::program::Program;
use crate::query::Queries;
use crate::reach::Reach;
use crate::report::Fault;
use crate::sync_point::{Arrival, SyncPoints};
use crate::tree::Engine;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Traversal {
    pub id: TraversalId,
    pub work: Work,
    pub phase: Phase,
    /// The `wanted` marks of the stack's resources are this traversal's.
    pub marked: bool,
    /// The stack has converged, and is cleaned up once the whole tree has.
    pub converged: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    Converge {
        instance: Box<Instance>,
        reach: Reach,
        keep: BTreeSet<Arc<str>>,
    },
    Program(Program),
    /// Deletes every resource and keeps the stack: a rollback with nothing to go back to.
    Empty,
    Delete,
    Act {
        action: Action,
        target: Option<VersionId>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    Working,
    /// No faults is success.
    Worked(Vec<Fault>),
    CleaningUp,
    CleanedUp(Vec<Fault>),
}

/// The part of a phase that is not stored.
#[derive(Default)]
pub(crate) struct Walk {
    pub blueprint: Option<Arc<Blueprint>>,
    pub sync: SyncPoints,
    /// Nothing depends on its order.
    notes: HashMap<Node, Box<Notes>>,
    faults: Vec<Fault>,
}

#[derive(Default)]
pub(crate) struct Walks {
    by_stack: BTreeMap<StackId, Walk>,
    /// Resources in the blueprints that this request has expanded, by stack and in all.
    sizes: BTreeMap<StackId, usize>,
    total: usize,
    /// What this request's clean-ups leave alone for the sake of imports, once one has asked.
    pub spared: Option<BTreeSet<VersionId>>,
    /// The child stacks whose place in the order of clean-ups is not sure.
    pub knotted: BTreeSet<StackId>,
}

impl Walks {
    pub fn get(&self, stack: StackId) -> Option<&Walk> {
        self.by_stack.get(&stack)
    }

    pub fn get_mut(&mut self, stack: StackId) -> Option<&mut Walk> {
        self.by_stack.get_mut(&stack)
    }

    pub fn notes(&self, node: &NodeRef) -> Option<&Notes> {
        self.get(node.stack)?.notes.get(&node.node).map(Box::as_ref)
    }

    pub fn any_query(&self) -> bool {
        self.by_stack.values().flat_map(|walk| walk.notes.values()).any(|notes| notes.queries.is_asking())
    }

    /// Records a stack's size, and fails if the tree is then too large.
    pub fn count(&mut self, stack: StackId, size: usize) -> Result<(), String> {
        self.total = self.total + size - self.sizes.insert(stack, size).unwrap_or(0);
        if self.total > limits::MAX_RESOURCES {
            return Err(format!(
                "the stack and its children have more than {} resources",
                limits::MAX_RESOURCES
            ));
        }
        Ok(())
    }
}

/// What a working node has found out. Losing it in a restart costs only the finding out.
#[derive(Default)]
pub(crate) struct Notes {
    pub wish: Option<Arc<Wish>>,
    pub queries: Queries,
    /// Versions that are known to be of no use, as when their update answered that they need replacement.
    pub refused: BTreeSet<VersionId>,
    /// The resource's old versions that must go before its child stack can get any further.
    pub in_the_way: Vec<VersionId>,
    /// No version that exists will do.
    pub replacing: bool,
    pub foresight: Foresight,
}

/// Why a node goes no further for now.
#[derive(Debug)]
pub(crate) enum Halt {
    /// It has arranged to be woken.
    Wait,
    Fail(Cause),
}

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Reason(String),
    Undecided(String),
    Child(Vec<Fault>),
}

pub(crate) type Flow<T> = Result<T, Halt>;

impl<T: Into<String>> From<T> for Halt {
    fn from(reason: T) -> Self {
        Self::Fail(Cause::Reason(reason.into()))
    }
}

impl Cause {
    pub fn faults(&self, path: &str) -> Vec<Fault> {
        match self {
            Self::Reason(reason) => vec![Fault::new(path, reason)],
            Self::Undecided(reason) => vec![Fault { undecided: true, ..Fault::new(path, reason) }],
            Self::Child(faults) => faults.iter().map(|fault| fault.within(path)).collect(),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Reason(reason) | Self::Undecided(reason) => reason.clone(),
            Self::Child(faults) => Fault::join(faults),
        }
    }
}

impl Engine<'_> {
    pub fn is_current(&self, stack: StackId, traversal: TraversalId) -> bool {
        self.traversals.get(&stack).is_some_and(|current| current.id == traversal)
    }

    pub fn start_traversal(&mut self, stack: StackId, work: Work) {
        let earlier = self.traversals.get(&stack).is_some_and(|earlier| earlier.converged);
        let converged = earlier && matches!(work, Work::Act { .. });
        self.drop_traversal(stack);
        let id = TraversalId(self.journal.next_id());
        self.traversals
            .insert(stack, Traversal { id, work, phase: Phase::Working, marked: false, converged });
        self.enter_phase(stack);
    }

    pub fn drop_traversal(&mut self, stack: StackId) {
        self.traversals.remove(&stack);
        self.drop_walk(stack);
    }

    /// Ends every traversal where it stands. Operations that have had an effect go on, unclaimed.
    pub fn drop_all_traversals(&mut self) {
        self.traversals.remove_range(..);
        self.arrivals.remove_range(..);
        self.registrations.remove_range(..);
        self.walks = Walks::default();
        self.woken.clear();
        self.stalled.clear();
        self.dependents.clear();
        self.locks.forget_waiters();
        self.inventory.reprieve();
        for resource in self.locks.operations.keys() {
            self.end_if_pointless(resource);
        }
    }

    fn drop_walk(&mut self, stack: StackId) {
        self.arrivals.remove_range(NodeRef::all_of(stack));
        self.walks.by_stack.remove(&stack);
        self.dependents.remove(&stack);
    }

    pub fn resume_traversals(&mut self) {
        for stack in self.traversals.keys() {
            if self.walks.get(stack).is_none() {
                self.enter_phase(stack);
            }
        }
    }

    pub fn start_cleanup(&mut self, stack: StackId) {
        self.set_phase(stack, Phase::CleaningUp);
        self.enter_phase(stack);
    }

    /// Builds the graph of the traversal's phase, or asks for it. Serves both a start and a restart.
    fn enter_phase(&mut self, stack: StackId) {
        let Some(Traversal { id, work, phase, .. }) = self.traversals.get(&stack).cloned() else { return };
        match (phase, work) {
            (Phase::Working, Work::Converge { instance, .. }) => self.expand(stack, id, *instance),
            (Phase::Working, Work::Program(program)) => self.replay_program(&program),
            (Phase::Working, Work::Act { action, target }) => {
                self.start_walk(stack, None, self.action_graph(stack, &action, target));
            }
            (Phase::Working, Work::Empty | Work::Delete) => {
                self.mark_wanted(stack, |_| false);
                self.walk_cleanup(stack);
            }
            (Phase::CleaningUp, _) => self.walk_cleanup(stack),
            (Phase::Worked(_) | Phase::CleanedUp(_), _) => {}
        }
    }

    pub fn start_walk(&mut self, stack: StackId, blueprint: Option<Arc<Blueprint>>, graph: Graph) {
        let (sync, leaves) = SyncPoints::new(graph);
        self.walks.by_stack.insert(stack, Walk { blueprint, sync, ..Walk::default() });
        self.woken.extend(leaves.into_iter().map(|node| NodeRef { stack, node }));
        self.end_phase_if_spent(stack);
    }

    pub fn notes(&mut self, node: &NodeRef) -> Flow<&mut Notes> {
        Ok(self.walks.get_mut(node.stack).ok_or(Halt::Wait)?.notes.entry(node.node.clone()).or_default())
    }

    pub fn existing_notes(&mut self, node: &NodeRef) -> Option<&mut Notes> {
        self.walks.get_mut(node.stack)?.notes.get_mut(&node.node).map(Box::as_mut)
    }

    fn set_woken(&mut self, node: &NodeRef, woken: bool) -> bool {
        self.walks.get_mut(node.stack).is_some_and(|walk| walk.sync.set_woken(&node.node, woken))
    }

    pub fn wake(&mut self, node: NodeRef) {
        if self.set_woken(&node, true) {
            self.woken.push_back(node);
        }
    }

    /// Lets the node work at once, as when a permit has come free for it.
    pub fn wake_first(&mut self, node: NodeRef) {
        self.set_woken(&node, true);
        self.advance(&node);
    }

    /// Lets a woken node do the next thing.
    pub fn advance(&mut self, node: &NodeRef) {
        if !self.set_woken(node, false) {
            return;
        }
        self.stalled.remove(node);
        if self.arrivals.get(node).is_none() {
            let flow = match &node.node {
                Node::Converge(name) => self.converge(node, name),
                Node::CleanUp(version) => self.clean_up(node, *version),
                Node::Act(version) => self.act(node, *version),
                Node::Barrier(_) => Ok(()),
            };
            match flow {
                // Such a node needs no row: a version that is gone is its own record.
                Ok(()) => {}
                Err(Halt::Wait) => return,
                Err(Halt::Fail(cause)) => {
                    if let (Some(path), Cause::Reason(reason) | Cause::Undecided(reason)) =
                        (self.node_path(StackId::ROOT, node), &cause)
                    {
                        self.emit(path, EventKind::Failed { reason: reason.clone() });
                    }
                    self.fail_node(node, &cause);
                }
            }
        }
        self.pass_on(node);
    }

    /// Records that a node has ended, and wakes it to pass that on. The first record stands.
    pub fn record_arrival(&mut self, node: &NodeRef, arrival: Arrival) {
        if self.arrivals.get(node).is_some() {
            return;
        }
        self.answer_registration(node, &arrival);
        self.arrivals.insert(node.clone(), arrival);
        self.wake(node.clone());
        if let Some(resource) = self.node_resource(node) {
            self.wake_waiters(resource);
        }
    }

    pub fn fail_node(&mut self, node: &NodeRef, cause: &Cause) {
        if self.arrivals.get(node).is_some() {
            return;
        }
        let resource = match &node.node {
            Node::Converge(name) => Some(self.resource_row(node.stack, name)),
            _ => self.node_resource(node),
        };
        if let Some(row) = resource.and_then(|id| self.inventory.resources.edit(&id)) {
            row.failure = Some(cause.text());
        }
        let path = self.node_path(node.stack, node).unwrap_or_default();
        self.record_arrival(node, Arrival::Failed(cause.faults(&path)));
    }

    fn node_resource(&self, node: &NodeRef) -> Option<ResourceId> {
        match &node.node {
            Node::Converge(name) => self.inventory.named(node.stack, name).map(|resource| resource.id),
            Node::CleanUp(version) | Node::Act(version) => Some(version.resource),
            Node::Barrier(_) => None,
        }
    }

    /// The path of a node's resource, from the root or from the node's own stack.
    pub fn node_path(&self, from: StackId, node: &NodeRef) -> Option<Arc<str>> {
        match &node.node {
            Node::Converge(name) if from == node.stack => Some(name.clone()),
            Node::Converge(name) => Some(format!("{}/{name}", self.inventory.stack_path(node.stack)).into()),
            _ => Some(self.inventory.path_from(from, self.node_resource(node)?)),
        }
    }

    fn pass_on(&mut self, node: &NodeRef) {
        let faults = match self.arrivals.get(node) {
            Some(Arrival::Failed(faults)) => Some(faults.clone()),
            _ => None,
        };
        let Some(walk) = self.walks.get_mut(node.stack) else { return };
        walk.notes.remove(&node.node);
        let triggered = walk.sync.arrive(&node.node, faults.is_none());
        let room = limits::MAX_FAULTS.saturating_sub(walk.faults.len());
        walk.faults.extend(faults.into_iter().flatten().take(room));
        self.woken
            .extend(triggered.into_iter().map(|successor| NodeRef { stack: node.stack, node: successor }));
        self.end_phase_if_spent(node.stack);
    }

    pub fn end_phase_if_spent(&mut self, stack: StackId) {
        let Some(walk) = self.walks.get(stack).filter(|walk| walk.sync.is_spent()) else { return };
        let (mut faults, blueprint) = (walk.faults.clone(), walk.blueprint.clone());
        match self.traversals.get(&stack) {
            Some(Traversal { work: Work::Program(Program::Open { .. }), .. }) => return,
            Some(Traversal { work: Work::Program(Program::Failed(reason)), .. }) => {
                faults.push(Fault::new("", reason))
            }
            _ => {}
        }
        if let Some(blueprint) = blueprint.filter(|_| faults.is_empty()) {
            match self.check_moves(stack, &blueprint.moved) {
                Ok(()) => self.record_outputs(stack, &blueprint),
                Err(reason) => faults.push(Fault::new("", reason)),
            }
        }
        self.end_phase(stack, faults);
    }

    pub fn end_phase(&mut self, stack: StackId, faults: Vec<Fault>) {
        self.drop_walk(stack);
        let Some(traversal) = self.traversals.edit(&stack) else { return };
        let cleaning = traversal.phase == Phase::CleaningUp;
        let deleted = faults.is_empty() && matches!(traversal.work, Work::Delete);
        if faults.is_empty() && matches!(traversal.work, Work::Converge { .. } | Work::Program(_)) {
            traversal.converged = !cleaning;
        }
        let converged = traversal.converged;
        traversal.phase =
            if cleaning { Phase::CleanedUp(faults.clone()) } else { Phase::Worked(faults.clone()) };
        if cleaning && faults.is_empty() {
            self.drop_former_dependencies(stack);
        }
        match self.inventory.stack(stack).and_then(|row| row.owner) {
            Some(owner) => self.child_ended(owner, faults, deleted),
            None if converged && faults.is_empty() => {
                self.abandon_all_but_deletes();
                // An import may have come to use something else since a delete-first asked.
                self.walks.spared = None;
                self.start_cleanup(stack);
            }
            None => self.root_ended(faults),
        }
    }

    fn set_phase(&mut self, stack: StackId, phase: Phase) {
        if let Some(traversal) = self.traversals.edit(&stack) {
            traversal.phase = phase;
        }
    }
}
