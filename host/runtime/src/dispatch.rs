//! Doing a tree's effects off the writer, and sending it their results.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use sinter_engine::record::RecordError;
use sinter_engine::{Effect, Input, Tree};
use sinter_model::id::CallId;
use sinter_model::provider::{Answer, Build, Call, Method, Progress};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::handle::{Shared, aside, fault};
use crate::service::StackFilter;
use crate::writer::Message;
use crate::{View, load_tree};

/// How often a call that may not start looks again.
const HELD_BACK: Duration = Duration::from_millis(50);

/// The providers that the engine may ask the catalog about, and that are loaded before it does.
pub(crate) type Needs = BTreeSet<Arc<str>>;

/// The tasks of one root for as long as it is loaded. Dropping it cuts off their calls, and marks what they
/// have sent as stale.
pub(crate) struct Dispatcher {
    origin: Origin,
    /// For each build that a reload has taken from the request under way, the last view that had it.
    former: HashMap<(Arc<str>, Build), View>,
}

/// Says for which root, and which stay of it in memory, a task works.
#[derive(Clone)]
pub(crate) struct Origin {
    pub root: Arc<str>,
    shared: Arc<Shared>,
    view: View,
    ended: CancellationToken,
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.origin.ended.cancel();
    }
}

impl Dispatcher {
    pub fn new(shared: Arc<Shared>, root: Arc<str>, view: View) -> Self {
        Self {
            origin: Origin { root, shared, view, ended: CancellationToken::new() },
            former: HashMap::new(),
        }
    }

    pub fn view(&self) -> &View {
        &self.origin.view
    }

    /// Sends later effects to this view, but lets the operations of the tree end on their builds.
    pub fn use_view(&mut self, view: View, tree: Option<&Tree>) {
        let old = std::mem::replace(&mut self.origin.view, view);
        let Some(tree) = tree.filter(|tree| tree.is_running()) else { return self.former.clear() };
        for provider in tree.providers() {
            if let Some(build) =
                old.build(&provider).filter(|it| self.origin.view.build(&provider) != Some(*it))
            {
                self.former.insert((provider, build), old.clone());
            }
        }
    }

    /// A build that a reload has replaced or removed keeps the settings and grants that were written for it.
    fn former_view(&self, call: &Call) -> Option<&View> {
        let provider = &call.resource_type.provider;
        self.former
            .get(&(provider.clone(), call.build?))
            .filter(|_| self.view().build(provider) != call.build)
    }

    /// Sends [`Message::Loaded`], with the tree's providers loaded too, so that the writer need not wait.
    pub fn load(&self, delay: Duration) {
        let origin = self.origin.clone();
        self.origin.shared.tasks.spawn(async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            let (store, root) = (origin.shared.store.clone(), origin.root.clone());
            let loaded = origin.aside(move || load_tree(&store, &root).map(|it| (it.providers(), it))).await;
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
    pub fn dispatch(&self, effect: Effect, readable: &StackFilter) {
        let (mut origin, tasks) = (self.origin.clone(), &self.origin.shared.tasks);
        match effect {
            Effect::Expand(expansion) => {
                tasks.spawn(async move {
                    let input = origin.aside(move || expansion.run()).await.unwrap_or_else(Input::Fault);
                    if let Input::Expanded(expanded) = &input {
                        origin.load_providers(expanded.providers().clone()).await;
                    }
                    origin.finish(vec![input]);
                });
            }
            Effect::Call(id, call) => {
                let span = tracing::info_span!(
                    "call",
                    tenant = origin.view.tenant().map(|tenant| &*tenant.name),
                    stack = &*call.stack,
                    resource = &*call.resource_name,
                    r#type = %call.resource_type,
                    method = call.method.name(),
                    operation = operation_key(&call.method),
                );
                if let Some(former) = self.former_view(&call) {
                    origin.view = former.clone();
                }
                let (ended, readable) = (origin.ended.clone(), readable.clone());
                tasks
                    .spawn(ended.run_until_cancelled_owned(origin.call(id, call, readable).instrument(span)));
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

    /// A panic gives its [`fault`].
    async fn aside<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
        aside(&self.shared.tasks, work).await.map_err(|panic| fault(&*panic))
    }

    /// Returns those that did not load. The catalog says why to the resources that need them.
    async fn load_providers(&self, mut needs: Needs) -> Needs {
        let providers = &self.view;
        join_all(needs.iter().map(|provider| providers.load(provider))).await;
        needs.retain(|provider| !providers.is_loaded(provider));
        needs
    }

    async fn call(self, id: CallId, call: Call, readable: StackFilter) {
        let (provider, method) = (call.resource_type.provider.to_string(), call.method.name());
        let (tenant, metrics, began) = (self.view.tenant(), &self.shared.metrics, Instant::now());
        let gate = async {
            tenant.iter().for_each(|tenant| metrics.count_wait(&tenant.name, began.elapsed()));
            self.may_call().await;
        };
        let answered = match self.supply_build(&call).await {
            Ok(()) => self.view.answer(call, readable, Box::pin(gate)).await,
            Err(error) => Answer::NotRun(error.to_string()).into(),
        };

        let outcome = outcome_name(&answered.answer);
        tracing::debug!(outcome, elapsed = ?began.elapsed(), "the call has ended");
        let mut labels = vec![("provider", provider), ("method", method.into()), ("outcome", outcome.into())];
        labels.extend(tenant.map(|tenant| ("tenant", tenant.name.to_string())));
        metrics.calls.get_or_create(&labels).inc();
        metrics.call_seconds.observe(began.elapsed().as_secs_f64());
        self.finish(Input::of_call(id, answered));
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
        while !self.view.has_build(&call.resource_type.provider, build).await {
            let store = self.shared.store.clone();
            match tokio::task::spawn_blocking(move || store.component(build)).await {
                Ok(Err(sinter_store::Error::Unavailable { .. })) => sleep(HELD_BACK).await,
                Ok(stored) => {
                    // The call explains a build that is missing.
                    stored?.into_iter().for_each(|code| self.view.supply(code));
                    break;
                }
                Err(_) => break,
            }
        }
        Ok(())
    }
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
