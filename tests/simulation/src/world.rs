//! A host, a cloud, and the calls and answers on their way between them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use sinter_engine::event::{Event, EventKind};
use sinter_engine::record;
use sinter_engine::report::Report;
use sinter_engine::request::{Command, Idempotency, Message, Receipt, Refusal, Request};
use sinter_engine::{Effect, Expansion, Input, Tree};
use sinter_model::id::{CallId, ResourceId};
use sinter_model::provider::{Answer, Call, Progress};

use crate::catalog::Providers;
use crate::cloud::Cloud;
use crate::history;
use crate::host::Host;
use crate::ledger::{self, Intent, Ledger, path_of};
use crate::planning::{self, Promise};
use crate::provider::Order;
use crate::script::Script;
use crate::swarm::Weather;
use crate::watch::Watch;

/// More steps than any run here needs, once faults have stopped.
const PATIENCE: u32 = 20_000;

enum Errand {
    Resume,
    Expand(Box<Expansion>),
    /// Has its answer once it has reached the cloud.
    Call {
        id: CallId,
        call: Box<Call>,
        lock: Option<ResourceId>,
        answer: Option<Answer>,
    },
    /// An answer to a host that has died since.
    Stray(CallId, Answer),
}

/// What became of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Dispatched,
    /// It was durable, and the host died before it dispatched or replied.
    Stranded,
    Lost,
}

pub struct World {
    pub host: Host,
    pub cloud: Cloud,
    pub(crate) ledger: Ledger,
    pub(crate) rng: Rng,
    pub(crate) weather: Weather,
    /// How often each thing has happened, to show that the seeds reach it.
    pub(crate) counts: BTreeMap<&'static str, u64>,
    pub(crate) history: Option<Vec<String>>,
    pub(crate) script: Script,
    /// What the plan of the current request has said, for as long as nothing goes wrong.
    promise: Option<Promise>,
    watch: Watch,
    errands: Vec<Errand>,
    /// The keys whose success is in the batch that has yet to be committed.
    successes: Vec<Arc<str>>,
    draining: bool,
    requests: u32,
}

/// A world for a story: nothing goes wrong unless it is told to, and a failure prints the history.
impl Default for World {
    fn default() -> Self {
        let mut world = Self::new(Rng::with_seed(0), 64);
        world.history = Some(Vec::new());
        world
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some(history) = self.history.as_ref().filter(|_| std::thread::panicking()) {
            eprintln!("{}", history.join("\n"));
        }
    }
}

impl World {
    pub(crate) fn new(rng: Rng, parallel: usize) -> Self {
        Self {
            host: Host::new(parallel),
            cloud: Cloud::default(),
            ledger: Ledger::default(),
            rng,
            weather: Weather::default(),
            counts: BTreeMap::new(),
            history: None,
            promise: None,
            watch: Watch::default(),
            errands: Vec::new(),
            successes: Vec::new(),
            draining: false,
            requests: 0,
            script: Script::default(),
        }
    }

    pub(crate) fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(history) = &mut self.history {
            history.push(line());
        }
    }

    pub(crate) fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub(crate) fn chance(&mut self, percent: u8) -> bool {
        percent > 0 && self.rng.u8(..100) < percent
    }

    /// Sends a request as a client does: again and again under one key, until it has a reply.
    pub(crate) fn submit(&mut self, command: Command, intent: &Intent) -> Result<Receipt, Refusal> {
        self.note(|| {
            format!(
                "> {} {}",
                history::command(&command),
                intent.goal.as_ref().map(Rc::to_string).unwrap_or_default()
            )
        });
        self.requests += 1;
        let idempotency = Some(Idempotency { key: self.requests.to_string().into(), fingerprint: [0; 32] });
        let mut request = Request { idempotency, expect: intent.basis, ..command.into() };
        let mut intent = intent.clone();
        // A plan cannot know what the calls of a request that still runs will do.
        let promise = planning::plan(&mut self.host, &self.cloud, &mut request, &mut intent);
        // Any other that its plan rejects is sent all the same, as the engine must cope with those in a rollback.
        if let Command::Up { desired, .. } = &request.command
            && let Some(faults) = promise.as_ref().and_then(Promise::rejection)
            && (!desired.selection.is_whole()
                || intent.goal.as_ref().is_some_and(|it| !it.imports.is_empty()))
        {
            self.note(|| format!("rejected: {faults}"));
            return Err(Refusal::Invalid(faults.into()));
        }
        (0..intent.heirs.len()).for_each(|_| self.count("moved by identity"));
        let promise = promise.filter(|_| !self.host.tree.is_running());
        if let Some(limit) = promise.as_ref().and_then(Promise::limit)
            && let Command::Up { options, .. } | Command::Delete { options } | Command::Open { options } =
                &mut request.command
            && self.weather.approvals
            && options.limit.is_none()
        {
            (options.limit, intent.options.limit) = (Some(limit.clone()), Some(limit));
        }
        promise.iter().for_each(|promise| self.note(|| promise.to_string()));
        let (intent, mut promise) = (&intent, promise);
        let mut durable = None;
        loop {
            let reply = self.host.submit(request.clone());
            assert!(
                durable.is_none_or(|first| reply == Ok(first)),
                "a repeated request got {reply:?}, not {durable:?}"
            );
            match &reply {
                Err(refusal) => promise.iter().for_each(|promise| promise.refused(refusal)),
                Ok(receipt) if receipt.idle || matches!(request.command, Command::Program { .. }) => {}
                Ok(_) => {
                    self.promise = promise.take();
                    if self.promise.as_ref().is_some_and(Promise::has_closed_gate) {
                        self.count("gate left to the run");
                    }
                    self.promise.iter().for_each(|_| *self.counts.entry("planned").or_default() += 1);
                }
            }
            let finishes = reply.is_ok()
                && matches!(
                    request.command,
                    Command::Program { message: Message::Finish { error: None }, .. }
                );
            match (self.commit(Some(intent), finishes), &request.command) {
                (Fate::Dispatched, _) | (Fate::Stranded, Command::Program { .. }) => {
                    match &reply {
                        Ok(receipt) => {
                            self.ledger.acknowledged = self.ledger.acknowledged.max(receipt.request)
                        }
                        Err(refusal) => self.note(|| format!("refused: {refusal}")),
                    }
                    return reply;
                }
                (Fate::Stranded, _) => durable = reply.ok(),
                (Fate::Lost, _) => {}
            }
        }
    }

    /// Applies one input, in a commit of its own.
    pub fn input(&mut self, input: Input) {
        self.draining |= matches!(input, Input::Drain);
        self.host.apply(input);
        self.commit(None, false);
    }

    /// Lets one thing happen, or one batch. False if nothing can without the clock.
    pub fn step(&mut self) -> bool {
        let mut applied = false;
        while let Some(index) = self.pick() {
            let input = match self.errands.swap_remove(index) {
                Errand::Resume => Input::Resume,
                Errand::Expand(expansion) => {
                    let input = expansion.run();
                    if matches!(&input, Input::Expanded(expanded) if expanded.is_reused()) {
                        self.count("blueprint reused");
                    }
                    input
                }
                Errand::Stray(id, answer) => Input::Answer(id, answer),
                Errand::Call { id, call, lock, answer } => {
                    let answer = answer.unwrap_or_else(|| self.serve(&call));
                    if self.chance(self.weather.late_answers) {
                        self.errands.push(Errand::Call { id, call, lock, answer: Some(answer) });
                        continue;
                    }
                    self.note(|| format!("answer to {} {}", call.method.name(), path_of(&call)));
                    if let (Answer::Progress(Progress::Done(_)), Some(order)) =
                        (&answer, Order::of(&call.method))
                    {
                        self.successes.push(order.attempt.key.clone());
                    }
                    Input::Answer(id, answer)
                }
            };
            self.host.apply(input);
            applied = true;
            if !self.chance(self.weather.batching) {
                break;
            }
        }
        if applied {
            self.commit(None, false);
        }
        applied
    }

    fn pick(&mut self) -> Option<usize> {
        let count = self.errands.len();
        let start = self.rng.usize(..count.max(1));
        (start..count).chain(0..start).find(|index| match &self.errands[*index] {
            Errand::Call { call, .. } => !self.script.holds(call),
            _ => true,
        })
    }

    fn serve(&mut self, call: &Call) -> Answer {
        self.ledger.arrived(call, &self.cloud);
        let mishap = self.script.take_mishap(call).or_else(|| self.weather.mishap(&mut self.rng));
        self.promise.take_if(|_| mishap.is_some());
        let pace = self.script.pace(call).unwrap_or_else(|| self.weather.pace(&mut self.rng));
        let answer = self.cloud.serve(call, self.host.providers.release, pace, mishap);
        self.count(call.method.name());
        self.note(|| format!("cloud: {}: {}", history::call(call), history::answer(&answer, mishap)));
        answer
    }

    /// Moves the clock to the next timer. False if there is none.
    pub fn tick(&mut self) -> bool {
        let Some(wake) = self.host.tree.next_wake() else { return false };
        let passed = wake.since(self.host.now);
        self.note(|| format!("{passed:?} pass"));
        self.host.now = self.host.now.max(wake);
        self.input(Input::Tick);
        true
    }

    /// Takes a step, or else lets time pass. False if the stack is idle.
    pub(crate) fn advance(&mut self) -> bool {
        if self.step() {
            return true;
        }
        if self.draining {
            self.restart();
            return true;
        }
        let running = self.host.tree.is_running();
        assert!(!running || self.tick(), "the traversal hangs: it has no call under way and no timer");
        running
    }

    fn commit(&mut self, intent: Option<&Intent>, finishes_program: bool) -> Fate {
        let (commit, effects) = self.host.tree.flush();
        let fate = match (self.chance(self.weather.crashes), self.rng.bool()) {
            (false, _) => Fate::Dispatched,
            (true, true) => Fate::Stranded,
            (true, false) => Fate::Lost,
        };
        if fate == Fate::Lost {
            self.note(|| "the commit is lost".into());
            self.count("lost commit");
            self.successes.clear();
            self.die();
            return fate;
        }
        self.ledger.intent.open &= !finishes_program;
        self.ledger.turned_from = None;
        for key in std::mem::take(&mut self.successes) {
            self.ledger.finished(&key);
        }
        if let Some(commit) = commit {
            let events = self.watch.read(&commit);
            self.host.store(commit);
            events.iter().for_each(|event| self.observe(event, intent));
        }
        effects.into_iter().for_each(|effect| self.dispatch(effect, fate));
        if fate == Fate::Stranded {
            self.count("stranded commit");
            self.restart();
        }
        ledger::all_is_recorded(&self.host.tree, &self.cloud);
        fate
    }

    fn observe(&mut self, event: &Event, intent: Option<&Intent>) {
        if !matches!(
            event.kind,
            EventKind::Life { .. } | EventKind::Planned(_) | EventKind::Kept(_) | EventKind::Started { .. }
        ) {
            self.note(|| format!("  event: {} {:?}", event.path, event.kind));
        }
        if matches!(&event.kind, EventKind::Noted(note) if note == "imported")
            && let Some((_, id)) = self.ledger.goal.imports.iter().find(|(path, _)| **path == *event.path)
            && ledger::versions(&self.host.tree)
                .any(|(_, it)| ledger::id_of(it).is_some_and(|own| **own == **id))
            && let Some(object) = self.cloud.objects.get_mut(id.as_str())
        {
            object.outlives = false;
            self.count("imported by a run");
        }
        self.ledger.happened(event, intent, &self.host, &self.cloud);
        self.promise.take_if(|promise| !promise.outlasts(event));
        if let Some(name) = crate::seed::landmark(&event.kind) {
            self.count(name);
        }
        if matches!(event.kind, EventKind::Ended { .. }) {
            self.watch.agrees_with(&self.host.tree);
        }
    }

    fn dispatch(&mut self, effect: Effect, fate: Fate) {
        let errand = match effect {
            Effect::Expand(expansion) => Errand::Expand(expansion),
            Effect::Call(id, call) => {
                self.note(|| format!("  call: {}", history::call(&call)));
                self.ledger.decided(&call, &self.host.tree, &self.cloud);
                self.promise
                    .iter_mut()
                    .for_each(|promise| promise.judge(&call, &self.host.tree, &self.ledger));
                let mut versions =
                    ledger::versions(&self.host.tree).filter(|_| Order::of(&call.method).is_some());
                let lock = versions
                    .find(|(_, version)| version.unique_name == call.unique_name)
                    .map(|(row, _)| row.id);
                self.check_admission(&call, lock);
                Errand::Call { id, call: Box::new(call), lock, answer: None }
            }
        };
        if fate == Fate::Dispatched {
            self.errands.push(errand);
        }
    }

    fn check_admission(&self, call: &Call, lock: Option<ResourceId>) {
        assert!(!self.draining, "a host that is draining made a call");
        let (mut all, mut same_provider) = (1, 1);
        for errand in &self.errands {
            if let Errand::Call { call: other, lock: held, .. } = errand {
                assert!(lock.is_none() || lock != *held, "{} has two calls under way", path_of(call));
                all += 1;
                same_provider += usize::from(other.resource_type.provider == call.resource_type.provider);
            }
        }
        assert!(
            self.ledger.intent.options.parallel.is_none_or(|limit| all <= limit),
            "--parallel was passed"
        );
        assert!(same_provider <= self.host.providers.parallel, "a provider's limit was passed");
    }

    /// Kills the host between two commits, and starts it again.
    pub fn restart(&mut self) {
        let encoded = |tree: &Tree| tree.inventory().resources().map(record::encode).collect::<Vec<_>>();
        let before = self.die();
        assert!(
            encoded(&before) == encoded(&self.host.tree),
            "the records in memory were not those in the store"
        );
    }

    /// Restarts the host with a new release of every provider.
    pub fn upgrade(&mut self) {
        self.restart();
        self.note(|| "the providers are upgraded".into());
        self.host.providers = Providers::new(self.host.providers.release + 1, self.host.providers.parallel);
        self.host.providers.loaded = self.host.tree.providers();
    }

    /// Each call that was on its way may still reach the cloud. Gives the tree that the host had.
    fn die(&mut self) -> Tree {
        self.note(|| "the host dies".into());
        for errand in std::mem::replace(&mut self.errands, vec![Errand::Resume]) {
            if let Errand::Call { id, call, answer, .. } = errand {
                let arrives = !self.chance(self.weather.dropped_calls);
                let answer = answer.or_else(|| arrives.then(|| self.serve(&call)));
                self.errands.extend(answer.map(|answer| Errand::Stray(id, answer)));
            }
        }
        (self.draining, self.promise) = (false, None);
        let before = self.host.reload();
        assert!(self.host.tree.head().latest >= self.ledger.acknowledged, "an acknowledged request was lost");
        ledger::all_is_recorded(&self.host.tree, &self.cloud);
        before
    }

    /// Runs until the stack is idle, and gives the latest request's report.
    pub fn settle(&mut self) -> Report {
        assert!((0..PATIENCE).any(|_| !self.advance()), "the traversal never ends");
        let tree = &self.host.tree;
        let locked = tree.inventory().resources().find(|resource| tree.operation_on(resource.id).is_some());
        assert!(locked.is_none(), "an idle stack holds a lock on {locked:?}");
        self.host.report(tree.head().latest)
    }
}
