//! The handle to the writer.

use std::any::Any;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, mpsc};
use std::time::{Duration, SystemTime};

use prometheus_client::registry::Registry;
use sinter_engine::request::{Receipt, Refusal, Request};
use sinter_engine::{Tree, limits};
use sinter_model::{Providers, Time};
use sinter_store::Store;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::metrics::Metrics;
use crate::quota::Counters;
use crate::status::{self, Activity, Health, Status};
use crate::watchers::{Topic, Watch, Watchers};
use crate::writer::{Client, Message, Writer};
use crate::{ReadError, Setup, View, load_tree};

/// The most requests that may wait for their commit.
const WAITING_REQUESTS: usize = 4096;

/// Which roots' unfinished work a host carries on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CarryOn {
    /// Those that it is asked to change or to wait for.
    Asked,
    All,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The host is stopping or overloaded, or its store fails.
    #[error("{0}")]
    Unavailable(String),
}

/// What the handles, the writer and its tasks all use.
pub(crate) struct Shared {
    pub store: Store,
    setup: RwLock<Arc<Setup>>,
    counters: Counters,
    pub carry_on: CarryOn,
    pub tasks: Handle,
    pub status: watch::Sender<Status>,
    pub activity: watch::Sender<Activity>,
    pub watchers: Watchers,
    pub metrics: Metrics,
    pub kept_events: AtomicU64,
    inbox: mpsc::Sender<Message>,
}

impl Shared {
    /// A writer that has stopped drops the message, and with it any reply.
    pub fn send(&self, message: Message) {
        let _ = self.inbox.send(message);
    }
}

/// When the last clone is dropped without [`Runtime::drain`], the work stops as in a crash.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    waiting: Arc<Semaphore>,
    _last: Arc<Last>,
}

struct Last(Arc<Shared>);

impl Drop for Last {
    fn drop(&mut self) {
        self.0.status.send_modify(|status| status.draining = true);
        self.0.send(Message::Halt);
    }
}

impl Runtime {
    /// Must be called within a tokio runtime, which runs the providers' calls.
    pub fn start(store: Store, providers: impl Providers + 'static, carry_on: CarryOn) -> Self {
        let (inbox, messages) = mpsc::channel();
        let setup = Arc::new(Setup::new(Arc::new(providers), &store));
        let shared = Arc::new(Shared {
            store,
            setup: setup.clone().into(),
            counters: Counters::default(),
            carry_on,
            tasks: Handle::current(),
            status: watch::Sender::default(),
            activity: watch::Sender::new(Activity { busy: carry_on == CarryOn::All, calling: false }),
            watchers: Watchers::default(),
            metrics: Metrics::new(),
            kept_events: limits::KEPT_EVENTS.into(),
            inbox,
        });
        Writer::spawn(shared.clone(), setup, messages);
        Self { waiting: Semaphore::new(WAITING_REQUESTS).into(), _last: Last(shared.clone()).into(), shared }
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// The config that is in force.
    pub fn setup(&self) -> Arc<Setup> {
        self.shared.setup.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The providers that a stack of this name has.
    pub fn view(&self, stack: &str) -> View {
        self.setup().view(stack).clone()
    }

    /// Puts another config in force, whose providers must have tried to load whatever the last had loaded. Calls
    /// and plans that are under way end as they began.
    pub fn reconfigure(&self, setup: Setup) {
        let (setup, mut in_force) =
            (Arc::new(setup), self.shared.setup.write().unwrap_or_else(PoisonError::into_inner));
        // The writer has it before any request that was planned with it.
        self.shared.send(Message::Reconfigure(setup.clone()));
        *in_force = setup;
    }

    /// Lets the hosts of a shared state find out whether their configs differ. Gives what they compare, which tells
    /// nothing of the config to anybody without the state's key.
    pub fn publish_config(&self, fingerprint: &str) -> String {
        let keyed = hex::encode(&self.store().derive_key(&format!("config {fingerprint}"))[..8]);
        self.store().cluster().into_iter().for_each(|cluster| cluster.set_config(keyed.clone()));
        keyed
    }

    /// Whether this host carries all stacks on.
    pub(crate) fn serves(&self) -> bool {
        self.shared.carry_on == CarryOn::All
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    pub fn now(&self) -> Time {
        now()
    }

    /// Sets how many of each root's latest events are kept.
    pub fn keep_events(&self, count: u64) {
        self.shared.kept_events.store(count, Ordering::Relaxed);
    }

    /// Answers once the request is durable, and carries the root on from then. If the future is dropped,
    /// the request is accepted whole or not at all.
    pub async fn submit(&self, root: &str, request: Request) -> Result<Receipt, SubmitError> {
        self.submit_as(&self.view(root), root, request).await
    }

    /// For a caller who has this view of the stack.
    pub(crate) async fn submit_as(
        &self,
        view: &View,
        root: &str,
        mut request: Request,
    ) -> Result<Receipt, SubmitError> {
        let unavailable = SubmitError::Unavailable;
        let place = self.waiting.clone().try_acquire_owned();
        let place = place.map_err(|_| unavailable("too many requests are waiting to be stored".into()))?;

        // A database may be restarting. A disk that has failed twice will not be back so soon.
        let grace = if self.store().is_shared() { Duration::from_secs(20) } else { Duration::from_secs(1) };
        let mut trouble = std::pin::pin!(status::troubled_for(self.shared.status.subscribe(), grace));
        if let std::task::Poll::Ready(reason) = futures::poll!(&mut trouble) {
            return Err(unavailable(reason));
        }

        let counting = self.admit(view, root, &mut request).await?;
        let (reply, answer) = oneshot::channel();
        let client = Client { reply, _place: place, _counting: counting };
        self.shared.send(Message::Submit(root.into(), Box::new(request), client));
        let reason = tokio::select! {
            biased;
            answer = answer => match answer {
                Ok(answer) => return answer,
                Err(_) => status::stopped(&mut self.shared.status.subscribe()).await.0,
            },
            reason = trouble => reason,
        };
        Err(unavailable(format!("{reason}. The request may or may not have been stored")))
    }

    /// Resumes the root's unfinished work, unless it is going on already, here or on another host.
    pub fn carry_on(&self, root: &str) {
        self.shared.send(Message::CarryOn(root.into()));
    }

    /// Runs `read` where it may block.
    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce(&Store) -> T + Send + 'static) -> T {
        let store = self.store().clone();
        aside(&self.shared.tasks, move || read(&store)).await.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// A copy of the root's tree, to look at.
    pub async fn tree(&self, root: &str) -> Result<Tree, ReadError> {
        let root = root.to_owned();
        self.read(move |store| load_tree(store, &root)).await
    }

    /// As [`Self::tree`], for a request that is to follow. The writer needs the tree for that, and so lends a copy of
    /// its own if it can.
    pub(crate) async fn tree_to_change(&self, root: &str) -> Result<Tree, ReadError> {
        let (borrower, copy) = oneshot::channel();
        self.shared.send(Message::Lend(root.into(), borrower));
        tokio::select! {
            copy = copy => if let Ok(tree) = copy {
                return Ok(tree);
            },
            // The writer waits for a store that fails.
            _ = status::troubled_for(self.shared.status.subscribe(), Duration::ZERO) => {}
        }
        self.tree(root).await
    }

    pub fn watch(&self, root: &str) -> Watch {
        self.shared.watchers.watch(Topic::Root(root.into()), self.shared.status.subscribe())
    }

    pub fn watch_announcements(&self) -> Watch {
        self.shared.watchers.watch(Topic::Announcements, self.shared.status.subscribe())
    }

    pub fn health(&self) -> Health {
        self.shared.status.borrow().health()
    }

    /// Whether some root is being carried on here.
    pub fn is_busy(&self) -> bool {
        self.shared.activity.borrow().busy
    }

    /// Waits until no root is being carried on here.
    pub async fn idle(&self) {
        let _ = self.shared.activity.subscribe().wait_for(|activity| !activity.busy).await;
    }

    /// Waits for a moment when no provider call is under way here. Operations may be pending.
    pub async fn quiet(&self) {
        let _ = self.shared.activity.subscribe().wait_for(|activity| !activity.calling).await;
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.shared.metrics.register(registry);
    }

    /// Takes no more requests and begins no more calls, commits those under way as they end, gives up the
    /// leases, and stops the writer. The store can still be read.
    pub async fn drain(&self) {
        self.shared.status.send_modify(|status| status.draining = true);
        self.shared.send(Message::Drain);
        status::stopped(&mut self.shared.status.subscribe()).await;
    }
}

/// Runs `work` where it may block. The error is its panic.
pub(crate) async fn aside<T: Send + 'static>(
    tasks: &Handle,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::thread::Result<T> {
    match tasks.spawn_blocking(work).await {
        Ok(value) => Ok(value),
        Err(error) if error.is_panic() => Err(error.into_panic()),
        // Only the end of the process cancels it.
        Err(_) => std::future::pending().await,
    }
}

/// The reason that a stack fails with after a panic. The panic's own text is left out unless it is a
/// constant, since it might hold a secret.
pub(crate) fn fault(panic: &(dyn Any + Send)) -> String {
    let detail = panic.downcast_ref::<&str>().map(|text| format!(" ({text})")).unwrap_or_default();
    format!("a fault in sinter itself stopped this stack{detail}; please report it, with the host's log")
}

pub(crate) fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
