//! Doing a tree's effects off the writer, and sending it their results.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use sinter_engine::record::RecordError;
use sinter_engine::{Effect, Input};
use sinter_model::Answered;
use sinter_model::id::CallId;
use sinter_model::provider::{Answer, Call, Method, Progress};
use tokio::task::JoinError;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::handle::Shared;
use crate::load_tree;
use crate::service::OutputsQuery;
use crate::writer::Message;

/// How often a call that may not start looks again.
const HELD_BACK: Duration = Duration::from_millis(50);

/// The providers that the engine may ask the catalog about, and that are loaded before it does.
pub(crate) type Needs = BTreeSet<Arc<str>>;

/// The tasks of one root for as long as it is loaded. Dropping it cuts off their calls, and marks what they
/// have sent as stale.
pub(crate) struct Dispatcher {
    origin: Origin,
}

/// Says for which root, and which stay of it in memory, a task works.
#[derive(Clone)]
pub(crate) struct Origin {
    pub root: Arc<str>,
    shared: Arc<Shared>,
    ended: CancellationToken,
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.origin.ended.cancel();
    }
}

impl Dispatcher {
    pub fn new(shared: Arc<Shared>, root: Arc<str>) -> Self {
        Self { origin: Origin { root, shared, ended: CancellationToken::new() } }
    }

    /// Sends [`Message::Loaded`], with the tree's providers loaded too, so that the writer need not wait.
    pub fn load(&self, delay: Duration) {
        let origin = self.origin.clone();
        self.origin.shared.tasks.spawn(async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            let (store, root) = (origin.shared.store.clone(), origin.root.clone());
            let loaded = aside(move || load_tree(&store, &root).map(|tree| (tree.providers(), tree))).await;
            let loaded = match loaded.unwrap_or_else(|reason| Err(RecordError::Damaged(reason).into())) {
                Ok((needs, tree)) => Ok((Box::new(tree), origin.load_providers(needs).await)),
                Err(error) => Err(error),
            };
            origin.shared.send(Message::Loaded(origin.clone(), loaded));
        });
    }

    /// Sends [`Message::Provided`] once each of the providers has loaded or failed to.
    pub fn provide(&self, needs: Needs) {
        let origin = self.origin.clone();
        self.origin.shared.tasks.spawn(async move {
            let failed = origin.load_providers(needs).await;
            origin.shared.send(Message::Provided(origin.clone(), failed));
        });
    }

    /// Sends [`Message::Ended`] once, unless the dispatcher is dropped first. `readable` is that of the tree's
    /// desired state.
    pub fn dispatch(&self, effect: Effect, readable: &[Arc<str>]) {
        let (origin, tasks) = (self.origin.clone(), &self.origin.shared.tasks);
        match effect {
            Effect::Expand(expansion) => {
                tasks.spawn(async move {
                    let input = aside(move || expansion.run()).await.unwrap_or_else(Input::Fault);
                    if let Input::Expanded(expanded) = &input {
                        origin.load_providers(expanded.providers().clone()).await;
                    }
                    origin.finish(vec![input]);
                });
            }
            Effect::Call(id, call)
                if let Some(query) = OutputsQuery::of(&*origin.shared.providers, &call) =>
            {
                let (store, readable) = (origin.shared.store.clone(), readable.to_vec());
                tasks.spawn(async move {
                    let answer = aside(move || query.answer(&store, &readable)).await;
                    origin.finish(vec![Input::Answer(id, answer.unwrap_or_else(Answer::Lost))]);
                });
            }
            Effect::Call(id, call) => {
                let span = tracing::info_span!(
                    "call",
                    stack = &*call.stack,
                    resource = &*call.resource_name,
                    r#type = %call.resource_type,
                    method = call.method.name(),
                    operation = operation_key(&call.method),
                );
                let ended = origin.ended.clone();
                tasks.spawn(ended.run_until_cancelled_owned(origin.call(id, call).instrument(span)));
            }
        }
    }
}

impl Origin {
    pub fn is_stale(&self) -> bool {
        self.ended.is_cancelled()
    }

    fn finish(&self, inputs: Vec<Input>) {
        self.shared.send(Message::Ended(self.clone(), inputs));
    }

    /// Returns those that did not load. The catalog says why to the resources that need them.
    async fn load_providers(&self, mut needs: Needs) -> Needs {
        let providers = &self.shared.providers;
        join_all(needs.iter().map(|provider| providers.load(provider))).await;
        needs.retain(|provider| !providers.is_loaded(provider));
        needs
    }

    async fn call(self, id: CallId, call: Call) {
        let (provider, method) = (call.resource_type.provider.to_string(), call.method.name());
        let began = Instant::now();
        let Answered { answer, audit, .. } = match self.supply_build(&call).await {
            Ok(()) => self.shared.providers.call(call, Box::pin(self.may_call())).await,
            Err(error) => Answer::NotRun(error.to_string()).into(),
        };

        let (outcome, metrics) = (outcome_name(&answer), &self.shared.metrics);
        tracing::debug!(outcome, elapsed = ?began.elapsed(), "the call has ended");
        let labels = [("provider", provider), ("method", method.into()), ("outcome", outcome.into())];
        metrics.calls.get_or_create(&labels).inc();
        metrics.call_seconds.observe(began.elapsed().as_secs_f64());

        let audit = (!audit.is_empty()).then(|| Input::Audit(id, audit));
        self.finish(audit.into_iter().chain([Input::Answer(id, answer)]).collect());
    }

    /// Waits while the result of a call could not be stored, or another host might be making the same call.
    async fn may_call(&self) {
        let Shared { status, store, .. } = &*self.shared;
        while status.borrow().trouble.is_some() || store.cluster().is_some_and(|it| !it.may_call(&self.root))
        {
            sleep(HELD_BACK).await;
        }
    }

    /// Fetches the build that began the operation, if it is no longer the configured one.
    async fn supply_build(&self, call: &Call) -> Result<(), sinter_store::Error> {
        let Some(build) = call.build else { return Ok(()) };
        while !self.shared.providers.has_build(&call.resource_type.provider, build).await {
            let store = self.shared.store.clone();
            match tokio::task::spawn_blocking(move || store.component(build)).await {
                Ok(Err(sinter_store::Error::Unavailable { .. })) => sleep(HELD_BACK).await,
                Ok(stored) => {
                    // The call explains a build that is missing.
                    stored?.into_iter().for_each(|code| self.shared.providers.supply(code));
                    break;
                }
                Err(_) => break,
            }
        }
        Ok(())
    }
}

/// Runs `work` where it may block. A panic gives its [`fault`].
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => Ok(value),
        Err(Ok(panic)) => Err(fault(&*panic)),
        // Only the end of the process cancels it.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The reason that a stack fails with after a panic. The panic's own text is left out unless it is a
/// constant, since it might hold a secret.
pub(crate) fn fault(panic: &(dyn Any + Send)) -> String {
    let detail = panic.downcast_ref::<&str>().map(|text| format!(" ({text})")).unwrap_or_default();
    format!("a fault in sinter itself stopped this stack{detail}; please report it, with the host's log")
}

/// The same for all calls of one operation, on whichever host.
fn operation_key(method: &Method) -> Option<&str> {
    match method {
        Method::Create { attempt, .. }
        | Method::Update { attempt, .. }
        | Method::Delete { attempt, .. }
        | Method::Act { attempt, .. }
        | Method::CheckComplete { attempt, .. } => Some(&attempt.key),
        Method::Plan { .. } | Method::Read { .. } | Method::LookUp { .. } | Method::Upgrade { .. } => None,
    }
}

fn outcome_name(answer: &Answer) -> &'static str {
    match answer {
        Answer::Progress(Progress::Pending { .. } | Progress::Child { .. }) => "pending",
        Answer::Progress(Progress::Done(_))
        | Answer::Proposal(_)
        | Answer::Read(_)
        | Answer::Found(_)
        | Answer::Upgraded(_) => "done",
        Answer::Failure(_) => "failed",
        Answer::Lost(_) => "lost",
        Answer::NotRun(_) => "not-run",
    }
}
