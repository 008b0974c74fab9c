//! The current request's traversals, the walks over their graphs, and which nodes are due.
//!
//! To supersede a traversal is to remove its row: what it had asked for then belongs to nobody, and its late
//! answers match nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use sinter_model::commit::Write;
use sinter_model::id::{StackId, TraversalId};
use sinter_template::{Blueprint, Decision, Decisions};

use crate::limits;
use crate::record::RecordError;
use crate::record::key::Kind;
use crate::record::node::{Node, NodeRef};
use crate::record::operation::Operation;
use crate::record::report::Fault;
use crate::record::scope::ProviderScope;
use crate::record::traversal::{Arrival, Milestone, Phase, Program, Traversal, Work};
use crate::state::arrivals::Arrivals;
use crate::state::graph::Graph;
use crate::state::sync_point::SyncPoints;
use crate::state::table::Table;

pub(crate) struct Traversals {
    rows: Table<StackId, Traversal>,
    arrivals: Arrivals,
    /// It is made again from the rows when the tree resumes.
    live: Live,
}

#[derive(Default)]
struct Live {
    walks: BTreeMap<StackId, Walk>,
    woken: VecDeque<NodeRef>,
    /// Nodes that wait for another resource's fate, until nothing else can move.
    stalled: BTreeSet<NodeRef>,
    /// Stacks whose walk may have nothing left to do.
    spent: VecDeque<StackId>,
    /// Stacks that wait for their blueprint.
    expanding: BTreeSet<StackId>,
    /// Stacks whose gates have made decisions that no expansion has been asked for.
    outgrown: BTreeSet<StackId>,
    /// Resources in the blueprints that this request has expanded, by stack and in all.
    sizes: BTreeMap<StackId, usize>,
    total_size: usize,
}

struct Walk {
    blueprint: Option<Blueprint>,
    sync: SyncPoints,
    faults: Vec<Fault>,
    /// Those that its blueprint does not have yet.
    decisions: BTreeMap<Arc<str>, Decision>,
}

impl Traversals {
    pub fn new() -> Self {
        Self { rows: Table::new(Kind::Traversal), arrivals: Arrivals::default(), live: Live::default() }
    }

    pub fn load_traversal(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.rows.load(key, value)
    }

    pub fn load_arrival(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.arrivals.load(key, value)
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        self.rows.flush(writes);
        self.arrivals.flush(writes);
    }

    pub fn get(&self, stack: StackId) -> Option<&Traversal> {
        self.rows.get(&stack)
    }

    pub fn stacks(&self) -> Vec<StackId> {
        self.rows.keys()
    }

    pub fn work(&self, stack: StackId) -> Option<&Work> {
        self.get(stack).map(|traversal| &traversal.work)
    }

    pub fn program(&self) -> Option<&Program> {
        if let Work::Program(program) = self.work(StackId::ROOT)? { Some(program) } else { None }
    }

    pub fn scope(&self, stack: StackId) -> &ProviderScope {
        if let Some(Work::Converge { scope, .. }) = self.work(stack) { scope } else { &ProviderScope::All }
    }

    /// Whether a rolling update leaves the resource as it is for now, even if that is not yet made.
    pub fn holds_back(&self, stack: StackId, name: &str) -> bool {
        matches!(self.work(stack), Some(Work::Converge { keep, .. }) if keep.contains(name))
    }

    pub fn has_reached(&self, stack: StackId, milestone: Milestone) -> bool {
        self.get(stack).is_some_and(|traversal| traversal.reached >= milestone)
    }

    pub fn is_current(&self, stack: StackId, traversal: TraversalId) -> bool {
        self.get(stack).is_some_and(|current| current.id == traversal)
    }

    /// Whether the operation works for a node of a current traversal.
    pub fn claims(&self, operation: &Operation) -> bool {
        operation.claim.as_ref().is_some_and(|claim| self.is_current(claim.node.stack, claim.traversal))
    }

    pub fn arrival(&self, node: &NodeRef) -> Option<&Arrival> {
        self.arrivals.get(node)
    }

    pub fn blueprint(&self, stack: StackId) -> Option<&Blueprint> {
        self.live.walks.get(&stack)?.blueprint.as_ref()
    }

    /// A program's, which grows.
    pub fn open_blueprint(&mut self) -> Option<&mut Blueprint> {
        self.live.walks.get_mut(&StackId::ROOT)?.blueprint.as_mut()
    }

    /// The node and all that wait for it, however indirectly.
    pub fn downstream(&self, node: &NodeRef) -> BTreeSet<Node> {
        self.live
            .walks
            .get(&node.stack)
            .map(|walk| walk.sync.graph().downstream(&node.node))
            .unwrap_or_default()
    }

    pub fn is_expanding(&self, stack: StackId) -> bool {
        self.live.expanding.contains(&stack)
    }

    pub fn is_any_expanding(&self) -> bool {
        !self.live.expanding.is_empty()
    }

    /// Takes the place of the stack's traversal. An action leaves what a stack has converged to as it is.
    pub fn start(&mut self, stack: StackId, id: TraversalId, work: Work) {
        let stands = self.has_reached(stack, Milestone::Converged) && matches!(work, Work::Act { .. });
        let reached = if stands { Milestone::Converged } else { Milestone::Started };
        self.drop_walk(stack);
        self.rows.insert(stack, Traversal { id, work, phase: Phase::Working, reached, batches: Vec::new() });
    }

    /// Before the stack has its blueprint.
    pub fn set_batches(&mut self, stack: StackId, batches: Vec<Vec<Arc<str>>>) {
        if let Some(traversal) = self.rows.edit(&stack) {
            traversal.batches = batches;
        }
    }

    pub fn drop(&mut self, stack: StackId) {
        self.rows.remove(&stack);
        self.drop_walk(stack);
    }

    pub fn drop_all(&mut self) {
        self.rows.clear();
        self.arrivals.drop_all();
        self.live = Live::default();
    }

    pub fn await_blueprint(&mut self, stack: StackId) {
        self.live.expanding.insert(stack);
    }

    /// Records a stack's size, and says whether the tree is still within its limit.
    pub fn fits(&mut self, stack: StackId, size: usize) -> bool {
        let Live { sizes, total_size, .. } = &mut self.live;
        *total_size = *total_size + size - sizes.insert(stack, size).unwrap_or(0);
        *total_size <= limits::MAX_RESOURCES
    }

    /// Of the whole tree, as far as it has been expanded.
    pub fn size(&self) -> usize {
        self.live.total_size
    }

    pub fn mark(&mut self, stack: StackId) {
        if let Some(traversal) = self.rows.edit(&stack) {
            traversal.reached = traversal.reached.max(Milestone::Marked);
        }
    }

    pub fn set_program(&mut self, program: Program) {
        if let Some(traversal) = self.rows.edit(&StackId::ROOT) {
            traversal.work = Work::Program(program);
        }
        self.live.spent.push_back(StackId::ROOT);
    }

    pub fn open_gate(&mut self, stack: StackId, gate: &Arc<str>, decision: Decision) {
        if let Some(walk) = self.live.walks.get_mut(&stack) {
            walk.decisions.insert(gate.clone(), decision);
            self.live.outgrown.insert(stack);
        }
    }

    /// A stack that is to be expanded again, with all that has been decided of it.
    pub fn take_outgrown(&mut self) -> Option<(StackId, Decisions)> {
        let stack = self.live.outgrown.pop_first()?;
        let walk = self.live.walks.get(&stack)?;
        let mut decisions = walk.blueprint.as_ref()?.decisions().clone();
        decisions.extend(walk.decisions.clone());
        Some((stack, decisions))
    }

    /// The stack could not be expanded again, and its walk goes on as it is. Gives the gates that had asked for
    /// that, and wakes those that have waited meanwhile.
    pub fn withdraw_decisions(&mut self, stack: StackId) -> Vec<NodeRef> {
        self.live.expanding.remove(&stack);
        let node = |gate: &Arc<str>| NodeRef { stack, node: Node::Gate(gate.clone()) };
        let gates: Vec<_> = self.blueprint(stack).into_iter().flat_map(Blueprint::gates).map(node).collect();
        gates.into_iter().for_each(|gate| self.wake(gate));
        let decisions = self.live.walks.get_mut(&stack).map(|walk| std::mem::take(&mut walk.decisions));
        decisions.iter().flat_map(BTreeMap::keys).map(node).collect()
    }

    /// Triggers the leaves of the phase's graph. If that takes the place of another, nodes that have arrived
    /// pass that on again, as after a restart.
    pub fn start_walk(&mut self, stack: StackId, blueprint: Option<Blueprint>, mut graph: Graph) {
        if self.get(stack).is_some_and(|it| !it.batches.is_empty() && !graph.hold_back(&it.batches)) {
            return self.refuse_walk(stack, Fault::new("", "a resource depends on one of a later batch"));
        }
        let (sync, leaves) = SyncPoints::new(graph);
        self.live.expanding.remove(&stack);
        self.live
            .walks
            .insert(stack, Walk { blueprint, sync, faults: Vec::new(), decisions: BTreeMap::new() });
        self.live.woken.extend(leaves.into_iter().map(|node| NodeRef { stack, node }));
        self.live.spent.push_back(stack);
    }

    /// The phase fails before any node has started.
    pub fn refuse_walk(&mut self, stack: StackId, fault: Fault) {
        self.live.expanding.remove(&stack);
        self.live.walks.insert(
            stack,
            Walk {
                blueprint: None,
                sync: SyncPoints::default(),
                faults: vec![fault],
                decisions: BTreeMap::new(),
            },
        );
        self.live.spent.push_back(stack);
    }

    /// Adds a node to a graph that is being walked.
    pub fn extend(&mut self, stack: StackId, node: Node, predecessors: impl Iterator<Item = Node>) {
        let triggered = self.live.walks.get_mut(&stack).and_then(|walk| walk.sync.extend(node, predecessors));
        self.live.woken.extend(triggered.map(|node| NodeRef { stack, node }));
    }

    pub fn wake(&mut self, node: NodeRef) {
        if self.set_woken(&node, true) {
            self.live.woken.push_back(node);
        }
    }

    /// Lets a node work at once, as when a permit has come free for it. False if it has nothing to do.
    pub fn start_out_of_turn(&mut self, node: &NodeRef) -> bool {
        self.set_woken(node, true);
        self.live.stalled.remove(node);
        self.set_woken(node, false)
    }

    pub fn next_woken(&mut self) -> Option<NodeRef> {
        while let Some(node) = self.live.woken.pop_front() {
            if self.set_woken(&node, false) {
                self.live.stalled.remove(&node);
                return Some(node);
            }
        }
        None
    }

    pub fn stall(&mut self, node: &NodeRef) {
        self.live.stalled.insert(node.clone());
    }

    pub fn has_stalled(&self) -> bool {
        !self.live.stalled.is_empty()
    }

    pub fn next_stalled(&mut self) -> Option<NodeRef> {
        self.live.stalled.pop_first()
    }

    /// Records that a node has ended, and wakes it to pass that on.
    pub fn arrive(&mut self, node: &NodeRef, arrival: Arrival) {
        self.arrivals.insert(node, arrival);
        self.wake(node.clone());
    }

    /// Reports a node's end to its successors. One that has no arrival has succeeded.
    pub fn pass_on(&mut self, node: &NodeRef) {
        let Live { walks, woken, spent, .. } = &mut self.live;
        let Some(walk) = walks.get_mut(&node.stack) else { return };
        let faults =
            if let Some(Arrival::Failed(faults)) = self.arrivals.get(node) { Some(faults) } else { None };
        let triggered = walk.sync.arrive(&node.node, faults.is_none());
        let room = limits::MAX_FAULTS.saturating_sub(walk.faults.len());
        walk.faults.extend(faults.into_iter().flatten().take(room).cloned());
        woken.extend(triggered.into_iter().map(|successor| NodeRef { stack: node.stack, node: successor }));
        spent.extend(walk.sync.is_spent().then_some(node.stack));
    }

    /// Ends a walk in which no node is working, and gives its stack, blueprint and faults.
    pub fn take_spent_walk(&mut self) -> Option<(StackId, Option<Blueprint>, Vec<Fault>)> {
        while let Some(stack) = self.live.spent.pop_front() {
            let may_grow = matches!(self.work(stack), Some(Work::Program(Program::Open { .. })));
            let is_over = |walk: &Walk| walk.sync.is_spent() && !(may_grow && walk.blueprint.is_some());
            if self.live.walks.get(&stack).is_some_and(is_over) {
                return self.drop_walk(stack).map(|walk| (stack, walk.blueprint, walk.faults));
            }
        }
        None
    }

    pub fn end_work(&mut self, stack: StackId, faults: Vec<Fault>) {
        if let Some(traversal) = self.rows.edit(&stack) {
            if faults.is_empty() && matches!(traversal.work, Work::Converge { .. } | Work::Program(_)) {
                traversal.reached = Milestone::Converged;
            }
            traversal.phase = Phase::Worked(faults);
        }
    }

    pub fn start_cleanup(&mut self) {
        if let Some(traversal) = self.rows.edit(&StackId::ROOT) {
            traversal.phase = Phase::CleaningUp;
        }
    }

    fn drop_walk(&mut self, stack: StackId) -> Option<Walk> {
        self.arrivals.drop_stack(stack);
        self.live.expanding.remove(&stack);
        self.live.outgrown.remove(&stack);
        self.live.walks.remove(&stack)
    }

    fn set_woken(&mut self, node: &NodeRef, woken: bool) -> bool {
        self.live.walks.get_mut(&node.stack).is_some_and(|walk| walk.sync.set_woken(&node.node, woken))
    }
}
