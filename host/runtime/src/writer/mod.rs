//! The one thread that changes trees: receive, apply, commit, dispatch.

mod commit;
mod leases;
mod roots;
mod slot;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use sinter_engine::request::Request;
use sinter_engine::{Input, Tree};
use sinter_model::provider::Build;
use sinter_store::Signal;
use tokio::sync::oneshot;

use self::leases::Leases;
use self::roots::Roots;
use self::slot::{Asker, Job, Leaving, cannot_carry};
use crate::dispatch::{Dispatcher, Needs, Origin};
use crate::handle::{Shared, now};
use crate::status::{Activity, GONE, Stopped};
use crate::{CarryOn, ReadError, Setup};

pub(crate) use self::slot::Client;

/// Timers follow the wall clock, which may jump, so the writer looks at it this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const LOAD_AGAIN: Duration = Duration::from_millis(500);
/// How long a stack that this host cannot carry on is left alone. A provider that failed to load may load by then.
const SHUN: Duration = Duration::from_secs(60);
/// How long a tree that is no longer running stays in memory, in case another request comes.
const KEEP_IDLE: Duration = Duration::from_secs(30);
/// As much as the main thread has, since the engine walks values as deep as a template may nest them.
const STACK: usize = 8 << 20;

const STOPPING: &str = "the host is stopping, and has not accepted the request";

pub(crate) enum Message {
    Submit(Arc<str>, Box<Request>, Client),
    CarryOn(Arc<str>),
    /// Loads the root, and gives a copy of it unless it is running or may be another host's.
    Lend(Arc<str>, oneshot::Sender<Tree>),
    /// With the tree come those of its providers that did not load.
    Loaded(Origin, Result<(Box<Tree>, Needs), ReadError>),
    Provided(Origin, Needs),
    Ended(Origin, Vec<Input>),
    Heard(Signal),
    Reconfigure(Arc<Setup>),
    Drain,
    Halt,
}

pub(crate) struct Writer {
    shared: Arc<Shared>,
    setup: Arc<Setup>,
    roots: Roots,
    /// Only with a store that several hosts share.
    leases: Option<Leases>,
    /// When the store was last asked to keep each build.
    kept_builds: HashMap<Build, Instant>,
    /// When a host with no leases looks again at the stacks that it has left.
    look_again: Option<Instant>,
    draining: bool,
}

impl Writer {
    pub fn spawn(shared: Arc<Shared>, setup: Arc<Setup>, messages: mpsc::Receiver<Message>) {
        let run = move || {
            let mut writer = Self {
                leases: Leases::start(&shared),
                shared: shared.clone(),
                setup,
                roots: Roots::default(),
                kept_builds: HashMap::new(),
                look_again: None,
                draining: false,
            };
            let stopped = match catch_unwind(AssertUnwindSafe(|| writer.run(&messages))) {
                Ok(Ok(())) => Stopped(GONE.into()),
                Ok(Err(stopped)) => stopped,
                Err(_) => Stopped("a fault in sinter itself has stopped the host; please report it".into()),
            };
            writer.stop(stopped);
        };
        thread::Builder::new()
            .name("writer".into())
            .stack_size(STACK)
            .spawn(run)
            .expect("a thread can start");
    }

    fn run(&mut self, messages: &mpsc::Receiver<Message>) -> Result<(), Stopped> {
        self.resume_all()?;
        loop {
            self.publish_activity();
            if self.draining && self.roots.is_empty() {
                return Ok(());
            }
            let first = messages.recv_timeout(self.time_to_sleep()).ok();
            for message in first.into_iter().chain(messages.try_iter()) {
                self.receive(message)?;
            }
            if self.look_again.take_if(|time| *time <= Instant::now()).is_some() {
                self.resume_all()?;
            }
            self.roots.wake(now());
            self.tend_leases()?;
            self.commit_batch()?;
            self.review()?;
        }
    }

    /// A server that has its store to itself carries on all that runs in it.
    fn resume_all(&mut self) -> Result<(), Stopped> {
        if self.shared.carry_on == CarryOn::All && self.leases.is_none() && !self.draining {
            for root in self.persist(|| self.shared.store.running())? {
                self.queue(root.name.into(), Job::Input(Input::Resume));
            }
        }
        Ok(())
    }

    /// The stacks that were left for lack of a provider get another look.
    fn reconfigure(&mut self, setup: Arc<Setup>) -> Result<(), Stopped> {
        let may_cede = self.leases.is_some() && self.shared.store.cluster().is_some_and(|it| it.has_peers());
        for root in self.roots.names() {
            self.roots.change(&root, |slot| slot.reconfigure(setup.view(&root).clone(), may_cede));
        }
        self.setup = setup;
        self.leases.iter_mut().for_each(Leases::shun_none);
        self.resume_all()
    }

    fn time_to_sleep(&self) -> Duration {
        if self.roots.has_ready() || self.leases.as_ref().is_some_and(Leases::has_work) {
            return Duration::ZERO;
        }
        let longest = self.look_again.map_or(Duration::MAX, |_| LONGEST_SLEEP);
        self.roots.next_timer().map_or(longest, |time| time.since(now()).min(LONGEST_SLEEP))
    }

    fn receive(&mut self, message: Message) -> Result<(), Stopped> {
        match message {
            Message::Submit(_, _, client) if self.draining => client.turn_away(STOPPING),
            Message::CarryOn(_) | Message::Lend(..) if self.draining => {}
            // A tree of a shared store is of no use without its lease.
            Message::Lend(..) if self.leases.is_some() => {}
            Message::Lend(root, borrower) => {
                self.open(&root);
                self.roots.change(&root, |slot| slot.borrowers.push(borrower));
            }
            Message::Submit(root, request, client) => {
                self.route(root, Job::Request(request, Asker::Here(client)))
            }
            Message::CarryOn(root) => self.route(root, Job::Input(Input::Resume)),
            Message::Loaded(origin, _) | Message::Provided(origin, _) | Message::Ended(origin, _)
                if origin.is_stale() => {}
            Message::Loaded(origin, tree) => self.loaded(&origin.root, tree),
            Message::Provided(origin, failed) => {
                self.roots.change(&origin.root, |slot| slot.provided(failed))
            }
            Message::Ended(origin, inputs) => self.roots.change(&origin.root, |slot| slot.ended(inputs)),
            Message::Heard(signal) => self.leases.iter_mut().for_each(|leases| leases.hear(&signal)),
            Message::Reconfigure(setup) => self.reconfigure(setup)?,
            Message::Drain => {
                self.draining = true;
                self.roots.drain();
                self.leases.iter_mut().for_each(Leases::drain);
            }
            Message::Halt => return Err(Stopped(GONE.into())),
        }
        Ok(())
    }

    /// Queues a job here, unless the root's lease must be got first.
    fn route(&mut self, root: Arc<str>, job: Job) {
        match &mut self.leases {
            Some(leases) if !self.roots.contains(&root) => leases.await_claim(root, job),
            _ => self.queue(root, job),
        }
    }

    fn queue(&mut self, root: Arc<str>, job: Job) {
        self.open(&root);
        self.roots.change(&root, |slot| slot.push(job));
    }

    fn open(&mut self, root: &Arc<str>) {
        if !self.roots.contains(root) {
            let view = self.setup.view(root).clone();
            self.roots.open(root.clone(), Dispatcher::new(self.shared.clone(), root.clone(), view));
        }
    }

    fn loaded(&mut self, root: &Arc<str>, tree: Result<(Box<Tree>, Needs), ReadError>) {
        let patient = self.shared.carry_on == CarryOn::All && !self.draining;
        // A command that has the state to itself is told what it lacks by the failure of the stack.
        let may_wait = self.shared.carry_on == CarryOn::All || self.leases.is_some();
        self.roots.change(root, |slot| match tree {
            Ok((tree, failed)) => {
                slot.loaded(tree, failed);
                if may_wait {
                    slot.strand_if_lacking();
                }
                if self.draining {
                    slot.drain();
                }
            }
            Err(ReadError::Store(error @ sinter_store::Error::Unavailable { .. }))
                if patient && slot.carried =>
            {
                tracing::warn!(stack = &**root, "cannot load the stack yet: {error}");
                turn_away(slot.take_requests(), &error.to_string());
                slot.borrowers.clear();
                slot.load_later(LOAD_AGAIN);
            }
            Err(error) => slot.break_down(format!("cannot load the stack {root}: {error}")),
        });
    }

    /// Sets the timers of the roots that have changed, and lets go of those that have no more to do here.
    fn review(&mut self) -> Result<(), Stopped> {
        // An idle tree in a shared store would keep its lease, and every request for it would have to come here.
        let keep_idle = (self.leases.is_none() && !self.draining).then_some(KEEP_IDLE);
        let mut done = Vec::new();
        for (root, mut slot) in self.roots.review(now(), keep_idle, self.draining) {
            if let Some(reason) = slot.breakdown().map(str::to_owned) {
                tracing::error!(stack = &*root, "{reason}");
                turn_away(slot.take_requests(), &reason);
                self.shared.watchers.fail(&root, &reason);
                self.leases.iter_mut().for_each(|leases| leases.shun(&root));
            }
            if let Some(leaving @ (Leaving::Stranded(reason) | Leaving::Ceded(reason))) = &slot.leaving {
                tracing::warn!(stack = &*root, reason, "leaving the stack to a host that has its providers");
                self.shared.metrics.stacks_declined.inc();
                match (leaving, &mut self.leases) {
                    (Leaving::Stranded(_), Some(leases)) => {
                        leases.shun(&root);
                        leases.turn_away(&root, &cannot_carry(reason));
                    }
                    (Leaving::Stranded(_), None) => {
                        self.look_again.get_or_insert_with(|| Instant::now() + SHUN);
                    }
                    (Leaving::Ceded(_), _) => {}
                }
            }
            self.discard(slot);
            done.push(root);
        }
        self.release(&done)
    }

    /// A large tree takes a while to drop, and a process that is ending need not wait for that.
    fn discard(&self, slot: slot::Slot) {
        if let Some(tree) = slot.into_tree() {
            self.shared.tasks.spawn_blocking(move || drop(tree));
        }
    }

    fn publish_activity(&self) {
        let Shared { metrics, activity, .. } = &*self.shared;
        let (running, outstanding) = (self.roots.running(), self.roots.outstanding());
        metrics.stacks_loaded.set(self.roots.len() as i64);
        metrics.stacks_running.set(running as i64);
        metrics.effects_under_way.set(outstanding as i64);
        let present = Activity { busy: running > 0, calling: outstanding > 0 || self.roots.has_ready() };
        activity.send_if_modified(|published| std::mem::replace(published, present) != present);
    }

    fn stop(mut self, stopped: Stopped) {
        // The calls must be cut off before the leases go.
        for root in self.roots.names() {
            self.roots.remove(&root).into_iter().for_each(|slot| self.discard(slot));
        }
        if let Some(Err(error)) = self.shared.store.cluster().map(sinter_store::Cluster::leave) {
            tracing::warn!("other hosts must wait for this one's leases to run out: {error}");
        }
        let shared = self.shared.clone();
        drop(self);
        shared.activity.send_replace(Activity::default());
        shared.status.send_modify(|status| status.stopped = Some(stopped));
    }
}

/// Requests from other hosts stay in the inbox, for the next holder or until they expire.
fn turn_away(requests: Vec<(Box<Request>, Asker)>, reason: &str) {
    for (_, asker) in requests {
        if let Asker::Here(client) = asker {
            client.turn_away(reason);
        }
    }
}
