//! One root while the writer has it: its tree, and what waits to be applied to that.

mod fitness;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use sinter_engine::request::{Receipt, Refusal, Request};
use sinter_engine::{Effect, Input, Tree};
use sinter_model::Time;
use sinter_model::commit::Commit;
use sinter_store::MessageId;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

pub(super) use self::fitness::{Leaving, cannot_carry};
use crate::dispatch::{Dispatcher, Needs};
use crate::handle::fault;
use crate::load::entropy;
use crate::quota::Counting;
use crate::service::StackFilter;
use crate::{SubmitError, View};

/// After this many panics, failing the traversal has evidently not helped.
const MAX_FAULTS: u32 = 3;

/// Somebody in this process who waits for a receipt.
pub(crate) struct Client {
    pub reply: oneshot::Sender<Result<Receipt, SubmitError>>,
    pub _place: OwnedSemaphorePermit,
    pub _counting: Option<Counting>,
}

impl Client {
    pub fn answer(self, answer: Result<Receipt, SubmitError>) {
        let _ = self.reply.send(answer);
    }

    pub fn turn_away(self, reason: impl Into<String>) {
        self.answer(Err(SubmitError::Unavailable(reason.into())));
    }
}

pub(super) enum Asker {
    Here(Client),
    /// Through the inbox: a client of another host, or of this one before it had the lease.
    Elsewhere {
        message: MessageId,
        is_own: bool,
    },
}

pub(super) enum Job {
    Input(Input),
    Request(Box<Request>, Asker),
}

/// A request that the tree has seen. Its answer is due once the tree's next commit is durable.
pub(super) struct Taken {
    pub request: Box<Request>,
    pub asker: Asker,
    pub answer: Result<Receipt, Refusal>,
}

enum Phase {
    Loading,
    Loaded(Box<Tree>),
    /// The tree panicked and is gone. It is loaded again once its calls have ended, since the new one
    /// would repeat them.
    Faulted,
    /// It cannot go on, for this reason.
    Broken(String),
}

/// Whether the next request can be applied without waiting for a provider.
enum Provision {
    /// These providers of the tree's failed to load, and are tried again for each request.
    Unchecked(Needs),
    /// Providers are loading. Requests wait, in their order, and other jobs pass them.
    Loading,
    /// All were tried for it, and these failed.
    Tried(Needs),
}

pub(super) struct Slot {
    phase: Phase,
    dispatcher: Dispatcher,
    /// What the config gives a stack of this name.
    configured: View,
    pub leaving: Option<Leaving>,
    provision: Provision,
    jobs: VecDeque<Job>,
    taken: Vec<Taken>,
    /// Effects that have been dispatched and have not ended.
    outstanding: usize,
    faults: u32,
    /// Until somebody asks for that, or a request is accepted, nothing that the tree does is kept.
    pub carried: bool,
    /// It is waiting for its turn.
    pub queued: bool,
    /// They wait for a copy of the tree.
    pub borrowers: Vec<oneshot::Sender<Tree>>,
    /// Its entry among the writer's timers.
    pub timer: Option<Time>,
}

/// What a slot has done since it was last flushed.
#[derive(Default)]
pub(super) struct Flushed {
    pub commit: Option<Commit>,
    pub effects: Vec<Effect>,
    pub taken: Vec<Taken>,
}

impl Slot {
    pub fn open(dispatcher: Dispatcher) -> Self {
        dispatcher.load(Duration::ZERO);
        Self {
            phase: Phase::Loading,
            configured: dispatcher.view().clone(),
            dispatcher,
            leaving: None,
            provision: Provision::Unchecked(Needs::new()),
            jobs: VecDeque::new(),
            taken: Vec::new(),
            outstanding: 0,
            faults: 0,
            carried: false,
            queued: false,
            borrowers: Vec::new(),
            timer: None,
        }
    }

    pub fn push(&mut self, job: Job) {
        if matches!(job, Job::Input(Input::Resume)) {
            if self.leaving.is_some() {
                return;
            }
            self.carried = true;
        }
        self.jobs.push_back(job);
    }

    /// No job that is waiting will lead to a call.
    pub fn drain(&mut self) {
        self.jobs.push_front(Job::Input(Input::Drain));
    }

    pub fn loaded(&mut self, tree: Box<Tree>, failed: Needs) {
        self.phase = Phase::Loaded(tree);
        self.refresh_view();
        if !matches!(self.provision, Provision::Loading) {
            self.provision = Provision::Unchecked(failed);
        }
    }

    pub fn provided(&mut self, failed: Needs) {
        self.provision = Provision::Tried(failed);
    }

    pub fn load_later(&self, delay: Duration) {
        self.dispatcher.load(delay);
    }

    pub fn break_down(&mut self, reason: String) {
        self.phase = Phase::Broken(reason);
    }

    /// Takes the result of an effect.
    pub fn ended(&mut self, inputs: Vec<Input>) {
        self.outstanding -= 1;
        match self.phase {
            Phase::Loaded(_) => self.jobs.extend(inputs.into_iter().map(Job::Input)),
            _ => self.reload_if_quiet(),
        }
    }

    /// Applies up to `most` jobs, and returns how many.
    pub fn take_turn(&mut self, now: Time, most: usize) -> usize {
        for count in 0..most {
            let job = match self.next_job() {
                None => return count,
                Some(Job::Request(request, asker)) => match self.screen(request, asker) {
                    Some((request, asker)) => Job::Request(request, asker),
                    None => continue,
                },
                Some(input) => input,
            };
            let providers = &**self.dispatcher.view();
            let Phase::Loaded(tree) = &mut self.phase else { unreachable!("only a tree has a next job") };
            match job {
                Job::Input(input) => {
                    if let Err(reason) = guard(|| tree.apply(providers, now, input)) {
                        self.fault(reason);
                    }
                }
                // Its client has been told of a failure, and may have acted on that.
                Job::Request(_, Asker::Here(client)) if client.reply.is_closed() => {}
                Job::Request(mut request, asker) => {
                    // The copy that is kept for a second try does without the plan's cache.
                    let cache = request.cache.take();
                    match guard(|| tree.submit(providers, now, Request { cache, ..(*request).clone() })) {
                        Ok(answer) => {
                            if answer.is_ok() {
                                self.carried = true;
                                self.leaving.take_if(|leaving| matches!(leaving, Leaving::Stranded(_)));
                            }
                            self.taken.push(Taken { request, asker, answer });
                        }
                        Err(reason) => {
                            self.fault(reason.clone());
                            self.taken.push(Taken { request, asker, answer: Err(Refusal::Invalid(reason)) });
                        }
                    }
                }
            }
        }
        most
    }

    fn next_job(&mut self) -> Option<Job> {
        let next = self.next_ready()?;
        let Job::Request(request, _) = &self.jobs[next] else { return self.jobs.remove(next) };
        match std::mem::replace(&mut self.provision, Provision::Loading) {
            Provision::Unchecked(mut lacking) => {
                lacking.extend(request.providers());
                lacking.extend(request.footprint.iter().flat_map(|footprint| footprint.providers()));
                lacking.retain(|provider| !self.dispatcher.view().is_loaded(provider));
                if !lacking.is_empty() {
                    self.dispatcher.provide(lacking);
                    return self.next_job();
                }
                self.provision = Provision::Unchecked(lacking);
            }
            Provision::Tried(failed) => self.provision = Provision::Unchecked(failed),
            Provision::Loading => unreachable!("no request is ready while providers load"),
        }
        self.jobs.remove(next)
    }

    fn next_ready(&self) -> Option<usize> {
        self.tree()?;
        let takes_requests = !matches!(self.provision, Provision::Loading);
        self.jobs.iter().position(|job| takes_requests || matches!(job, Job::Input(_)))
    }

    pub fn flush(&mut self, kept_events: u64) -> Flushed {
        let mut flushed = Flushed::default();
        if let (Phase::Loaded(tree), true) = (&mut self.phase, self.carried) {
            tree.keep_events(kept_events);
            match guard(|| tree.flush()) {
                Ok((commit, effects)) => (flushed.commit, flushed.effects) = (commit, effects),
                Err(reason) => self.fault(reason),
            }
        }
        flushed.taken = std::mem::take(&mut self.taken);
        flushed
    }

    pub fn dispatch(&mut self, effects: Vec<Effect>) {
        self.outstanding += effects.len();
        let readable =
            self.tree().and_then(Tree::latest_desired).map_or(&[][..], |desired| &desired.readable);
        let readable = StackFilter::of_prefixes(readable);
        effects.into_iter().for_each(|effect| self.dispatcher.dispatch(effect, &readable));
    }

    /// Drops the tree with all that it has not flushed. The next one fails the traversal, and then takes the
    /// requests again. Answers were meant for the old tree, so their calls count as cut off by a crash.
    fn fault(&mut self, reason: String) {
        self.faults += 1;
        let requests = self.jobs.drain(..).filter(|job| matches!(job, Job::Request(..)));
        let taken = self.taken.drain(..).map(|taken| Job::Request(taken.request, taken.asker));
        self.jobs =
            [Job::Input(Input::Fault(reason.clone()))].into_iter().chain(taken).chain(requests).collect();
        self.phase = if self.faults < MAX_FAULTS { Phase::Faulted } else { Phase::Broken(reason) };
        self.reload_if_quiet();
    }

    fn reload_if_quiet(&mut self) {
        if matches!(self.phase, Phase::Faulted) && self.outstanding == 0 {
            self.phase = Phase::Loading;
            self.dispatcher.load(Duration::ZERO);
        }
    }

    /// Removes the requests that have not been answered.
    pub fn take_requests(&mut self) -> Vec<(Box<Request>, Asker)> {
        let mut requests: Vec<_> = self.taken.drain(..).map(|taken| (taken.request, taken.asker)).collect();
        for job in std::mem::take(&mut self.jobs) {
            match job {
                Job::Request(request, asker) => requests.push((request, asker)),
                input => self.jobs.push_back(input),
            }
        }
        requests
    }

    /// For after a commit, when the tree is as its rows are. Whoever gets no copy reads those.
    pub fn lend(&mut self) {
        if !matches!(self.phase, Phase::Loading) {
            for borrower in std::mem::take(&mut self.borrowers) {
                if let Some(copy) = self.tree().and_then(|tree| tree.copy(entropy())) {
                    _ = borrower.send(copy);
                }
            }
        }
    }

    pub fn has_message(&self, id: MessageId) -> bool {
        self.jobs
            .iter()
            .any(|job| matches!(job, Job::Request(_, Asker::Elsewhere { message, .. }) if *message == id))
    }

    pub fn tree(&self) -> Option<&Tree> {
        if let Phase::Loaded(tree) = &self.phase { Some(tree) } else { None }
    }

    pub fn breakdown(&self) -> Option<&str> {
        if let Phase::Broken(reason) = &self.phase { Some(reason) } else { None }
    }

    pub fn is_ready(&self) -> bool {
        self.next_ready().is_some()
    }

    /// All that it knows is in the store, so it can be dropped with nothing lost.
    pub fn is_at_rest(&self) -> bool {
        self.tree().is_some() && self.jobs.is_empty() && self.outstanding == 0
    }

    pub fn is_idle(&self) -> bool {
        self.is_at_rest() && !self.tree().is_some_and(Tree::is_running)
    }

    pub fn outstanding(&self) -> usize {
        self.outstanding
    }

    pub fn faults(&self) -> u32 {
        self.faults
    }

    /// Cuts off its calls.
    pub fn into_tree(self) -> Option<Box<Tree>> {
        if let Phase::Loaded(tree) = self.phase { Some(tree) } else { None }
    }
}

fn guard<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| fault(&*panic))
}
