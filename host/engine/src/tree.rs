//! One root stack with all its descendants, in memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use sinter_model::Time;
use sinter_model::catalog::Catalog;
use sinter_model::commit::Commit;
use sinter_model::id::{CallId, DesiredId, ResourceId, StackId};
use sinter_model::provider::{Answer, Call, Verb};
use sinter_template::Instance;

use crate::dispatch::Dispatcher;
use crate::event::EventKind;
use crate::eviction::Dependents;
use crate::graph::NodeRef;
use crate::inventory::Inventory;
use crate::journal::Journal;
use crate::lock::Locks;
use crate::record::{self, Kind, RecordError};
use crate::request::{Desired, Receipt, Refusal, Request};
use crate::run::Control;
use crate::sync_point::Arrival;
use crate::table::Table;
use crate::timer::{Timer, Timers};
use crate::traversal::{Traversal, Walks, Work};
use crate::{Expanded, Expansion, Head, Registration};

pub enum Input {
    /// Carries on what the rows show to be under way. Any other input or request implies it.
    Resume,
    Expanded(Expanded),
    Answer(CallId, Answer),
    /// What a call reached and was denied. It must come before the call's answer.
    Audit(CallId, Vec<String>),
    /// The time of [`Tree::next_wake`] has come.
    Tick,
    /// The host is about to stop: make no more calls.
    Drain,
    /// The host cannot go on with this stack. Fails its traversal, with this reason.
    Fault(String),
}

/// To be dispatched once the commit that came with it is durable.
pub enum Effect {
    Expand(Expansion),
    Call(CallId, Call),
}

pub struct Tree {
    pub(crate) journal: Journal,
    pub(crate) control: Table<(), Control>,
    pub(crate) desired: Table<DesiredId, Desired>,
    pub(crate) inventory: Inventory,
    pub(crate) locks: Locks,
    pub(crate) traversals: Table<StackId, Traversal>,
    pub(crate) arrivals: Table<NodeRef, Arrival>,
    pub(crate) registrations: Table<Arc<str>, Registration>,

    // What follows is not stored. It is made again from the rows above when the tree resumes.
    pub(crate) walks: Walks,
    pub(crate) woken: VecDeque<NodeRef>,
    /// Nodes that wait for another resource's fate, until nothing else can move.
    pub(crate) stalled: BTreeSet<NodeRef>,
    pub(crate) dependents: BTreeMap<StackId, Dependents>,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) timers: Timers,
    pub(crate) effects: Vec<Effect>,
    entropy: [u8; 32],
    tokens: u64,
    resumed: bool,
}

impl Tree {
    /// `rows` are those in [`record::WORKING`], and none for a new stack. `entropy` must be new for each
    /// load: keys and unique names come from it, and must differ even if an old backup is restored.
    pub fn load(
        name: &str,
        rows: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
        entropy: [u8; 32],
    ) -> Result<Self, RecordError> {
        let mut tree = Self {
            journal: Journal::new(name.into()),
            control: Table::new(Kind::Control),
            desired: Table::new(Kind::Desired),
            inventory: Inventory::new(),
            locks: Locks::new(),
            traversals: Table::new(Kind::Traversal),
            arrivals: Table::new(Kind::Arrival),
            registrations: Table::new(Kind::Registration),
            walks: Walks::default(),
            woken: VecDeque::new(),
            stalled: BTreeSet::new(),
            dependents: BTreeMap::new(),
            dispatcher: Dispatcher::new(entropy),
            timers: Timers::default(),
            effects: Vec::new(),
            entropy,
            tokens: 0,
            resumed: false,
        };
        for (key, value) in rows {
            tree.load_row(&key, &value)?;
        }
        tree.inventory.index();
        Ok(tree)
    }

    fn load_row(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        let (kind, key) = key.split_first().map_or((None, key), |(kind, key)| (Kind::working(*kind), key));
        match kind {
            Some(Kind::Head) => record::decode(value).map(|head| self.journal = Journal::resume(head)),
            Some(Kind::Control) => self.control.load(key, value),
            Some(Kind::Desired) => self.desired.load(key, value),
            Some(Kind::Stack) => self.inventory.stacks.load(key, value),
            Some(Kind::Resource) => self.inventory.resources.load(key, value),
            Some(Kind::Operation) => self.locks.operations.load(key, value),
            Some(Kind::Traversal) => self.traversals.load(key, value),
            Some(Kind::Arrival) => self.arrivals.load(key, value),
            Some(Kind::Registration) => self.registrations.load(key, value),
            _ => record::decode::<()>(value).and(Err(RecordError::Damaged("it belongs to no table".into()))),
        }
    }

    /// The receipt must not be given out before the next flush is durable.
    pub fn submit(&mut self, catalog: &dyn Catalog, now: Time, request: Request) -> Result<Receipt, Refusal> {
        let mut engine = Engine::enter(self, catalog, now);
        let reply = engine.accept(request);
        engine.settle();
        reply
    }

    pub fn apply(&mut self, catalog: &dyn Catalog, now: Time, input: Input) {
        let mut engine = Engine::enter(self, catalog, now);
        match input {
            Input::Resume => {}
            Input::Expanded(expanded) => engine.expanded(expanded),
            Input::Answer(call, answer) => engine.answered(call, answer),
            Input::Audit(call, entries) => engine.audited(call, entries),
            Input::Tick => engine.tick(),
            Input::Drain => engine.dispatcher.drain(),
            Input::Fault(reason) => engine.give_up(reason),
        }
        engine.settle();
    }

    /// All that has happened since the last flush. If the commit fails, the tree must be dropped and
    /// loaded again, and the effects forgotten.
    pub fn flush(&mut self) -> (Option<Commit>, Vec<Effect>) {
        let mut writes = Vec::new();
        self.journal.head.resources = self.inventory.resources.len() as u64;
        self.journal.flush(&mut writes);
        self.control.flush(&mut writes);
        self.desired.flush(&mut writes);
        self.inventory.stacks.flush(&mut writes);
        self.inventory.resources.flush(&mut writes);
        self.locks.operations.flush(&mut writes);
        self.traversals.flush(&mut writes);
        self.arrivals.flush(&mut writes);
        self.registrations.flush(&mut writes);
        let commit = (!writes.is_empty()).then(|| Commit {
            root: self.head().name.clone(),
            writes,
            running: self.is_running(),
            builds: self.head().builds.clone(),
            announcements: std::mem::take(&mut self.journal.announcements),
        });
        (commit, std::mem::take(&mut self.effects))
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.timers.next()
    }

    pub fn is_running(&self) -> bool {
        self.run().is_some()
    }

    pub fn calls_under_way(&self) -> usize {
        self.dispatcher.under_way()
    }

    /// Sets how many of the latest events are kept.
    pub fn keep_events(&mut self, count: u64) {
        self.journal.kept_events = count.max(1);
    }

    /// A stack that does not exist is dead.
    pub fn head(&self) -> &Head {
        &self.journal.head
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// The verb of the operation that holds the resource's lock.
    pub fn operation_on(&self, resource: ResourceId) -> Option<&Verb> {
        self.locks.holder(resource).map(|operation| &operation.verb)
    }

    /// The desired state that was last asked for, or rolled back to.
    pub fn latest_desired(&self) -> Option<&Desired> {
        self.desired.get(&self.control.get(&())?.latest?)
    }

    /// What a stack is converging to, or has converged to in the request under way.
    pub fn instance(&self, stack: StackId) -> Option<&Instance> {
        match &self.traversals.get(&stack)?.work {
            Work::Converge { instance, .. } => Some(instance),
            _ => None,
        }
    }

    /// The value of a stack's `OS::stack_id`.
    pub fn stack_id(&self, stack: StackId) -> Arc<str> {
        let root = self.control.get(&()).map_or_else(Arc::default, |control| control.stack_id.clone());
        match stack {
            StackId::ROOT => root,
            child => format!("{root}-{child}").into(),
        }
    }

    /// The value of `OS::stack_name` for the stack held by the resource at `path`.
    pub fn stack_name(root: &str, path: &str) -> Arc<str> {
        if path.is_empty() { root.into() } else { format!("{root}-{}", path.replace('/', "-")).into() }
    }

    /// Bits that no other call of this function gives, on any host.
    pub(crate) fn token(&mut self) -> u128 {
        self.tokens += 1;
        let digest =
            Sha256::new().chain_update(self.entropy).chain_update(self.tokens.to_be_bytes()).finalize();
        digest.first_chunk().copied().map_or(0, u128::from_be_bytes)
    }

    /// A token as a version 4 UUID, which is what many APIs require of an idempotency key.
    pub(crate) fn uuid(&mut self) -> Arc<str> {
        let hex = format!("{:032x}", self.token());
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]).into()
    }

    /// A DNS label that begins with as much of the resource's name as fits.
    pub(crate) fn unique_name(&mut self, name: &str) -> Arc<str> {
        let label =
            |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '-' };
        let stem: String = name.chars().take(40).map(label).collect();
        let stem = stem.trim_matches('-');
        let lead = if stem.starts_with(|letter: char| letter.is_ascii_lowercase()) { "" } else { "r" };
        format!("{lead}{stem}-{:016x}", self.token() >> 64).into()
    }
}

/// A tree while it handles one input. Each module adds the methods for its part of the work.
pub(crate) struct Engine<'a> {
    tree: &'a mut Tree,
    pub catalog: &'a dyn Catalog,
    pub now: Time,
}

impl<'a> Engine<'a> {
    pub fn new(tree: &'a mut Tree, catalog: &'a dyn Catalog, now: Time) -> Self {
        Self { tree, catalog, now }
    }

    fn enter(tree: &'a mut Tree, catalog: &'a dyn Catalog, now: Time) -> Self {
        let resumed = std::mem::replace(&mut tree.resumed, true);
        let mut engine = Self::new(tree, catalog, now);
        if !resumed {
            engine.resume_run();
            engine.resume_traversals();
            engine.resume_operations();
        }
        engine
    }

    /// Does all that can be done without waiting. Nothing here recurses, however deep the graph.
    fn settle(&mut self) {
        loop {
            if self.admit_next() {
                continue;
            }
            if let Some(node) = self.woken.pop_front() {
                self.advance(&node);
            } else if !self.release_stalled() {
                break;
            }
        }
        self.report_if_quiet();
    }

    fn tick(&mut self) {
        let now = self.now;
        while let Some(timer) = self.timers.pop_due(now) {
            match timer {
                Timer::Call(resource) => self.queue_call(resource),
                Timer::Deadline(resource) => self.time_out(resource),
                Timer::Query(node) => self.retry_query(node),
                Timer::Run => self.run_timed_out(),
                Timer::Silence => self.program_went_silent(),
            }
        }
    }

    pub fn emit(&mut self, path: Arc<str>, kind: EventKind) {
        self.tree.journal.emit(self.now, path, kind);
    }

    pub fn emit_for(&mut self, resource: ResourceId, kind: EventKind) {
        self.emit(self.inventory.path(resource), kind);
    }
}

impl Deref for Engine<'_> {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        self.tree
    }
}

impl DerefMut for Engine<'_> {
    fn deref_mut(&mut self) -> &mut Tree {
        self.tree
    }
}
