//! Doing a tree's effects off the writer, and sending it their results.

use std::any::Any;
use std::borrow::Borrow;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sinter_engine::record::RecordError;
use sinter_engine::{Effect, Input};
use sinter_model::catalog::Catalog;
use sinter_model::id::CallId;
use sinter_model::provider::{Answer, Call, Method, Progress, ResourceType};
use sinter_sandbox::Reply;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::handle::Shared;
use crate::load_tree;
use crate::writer::Message;

/// How often a call that may not start looks again.
const HELD_BACK: Duration = Duration::from_millis(50);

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
            tokio::task::spawn_blocking(move || {
                let tree = catch_unwind(AssertUnwindSafe(|| load_tree(&origin.shared.store, &origin.root)));
                let tree = tree.unwrap_or_else(|panic| Err(RecordError::Damaged(fault(&*panic)).into()));
                let resources = tree.iter().flat_map(|tree| tree.inventory().resources());
                let versions = resources.flat_map(|resource| &resource.versions);
                origin.load_providers(versions.map(|version| &version.resource_type));
                origin.shared.send(Message::Loaded(origin.clone(), tree.map(Box::new)));
            });
        });
    }

    /// Sends [`Message::Ended`] once, unless the dispatcher is dropped first.
    pub fn dispatch(&self, effect: Effect) {
        let (origin, tasks) = (self.origin.clone(), &self.origin.shared.tasks);
        match effect {
            Effect::Expand(expansion) => {
                tasks.spawn_blocking(move || {
                    let input = catch_unwind(AssertUnwindSafe(|| expansion.run()));
                    if let Ok(Input::Expanded(expanded)) = &input {
                        origin.load_providers(expanded.types());
                    }
                    origin.finish(vec![input.unwrap_or_else(|panic| Input::Fault(fault(&*panic)))]);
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

    /// Blocks while a provider is compiled, so that the writer will not.
    fn load_providers(&self, types: impl Iterator<Item = impl Borrow<ResourceType>>) {
        let mut seen = HashSet::new();
        for resource_type in types {
            let resource_type = resource_type.borrow();
            if !seen.contains(&resource_type.provider) {
                seen.insert(resource_type.provider.clone());
                // One that does not load fails the resources that need it.
                let _ = self.shared.sandbox.describe(resource_type);
            }
        }
    }

    async fn call(self, id: CallId, call: Call) {
        let (provider, method) = (call.resource_type.provider.to_string(), call.method.name());
        let began = Instant::now();
        let Reply { answer, audit, .. } = match self.supply_build(&call).await {
            Ok(()) => self.shared.sandbox.call_when(call, self.may_call()).await,
            Err(error) => Answer::NotRun(error.to_string()).into(),
        };

        let (outcome, metrics) = (outcome_name(&answer), &self.shared.metrics);
        tracing::debug!(outcome, elapsed = ?began.elapsed(), "the call has ended");
        let labels = [("provider", provider), ("method", method.into()), ("outcome", outcome.into())];
        metrics.calls.get_or_create(&labels).inc();
        metrics.call_seconds.observe(began.elapsed().as_secs_f64());

        let audit =
            (!audit.is_empty()).then(|| Input::Audit(id, audit.iter().map(ToString::to_string).collect()));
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
        while !self.shared.sandbox.has_build(&call.resource_type.provider, build).await {
            let store = self.shared.store.clone();
            match tokio::task::spawn_blocking(move || store.component(build)).await {
                Ok(Err(sinter_store::Error::Unavailable { .. })) => sleep(HELD_BACK).await,
                Ok(stored) => {
                    // The sandbox explains a build that is missing.
                    stored?.map(|bytes| self.shared.sandbox.supply(bytes.into()));
                    break;
                }
                Err(_) => break,
            }
        }
        Ok(())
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
        Method::Plan { .. } | Method::Read { .. } | Method::Upgrade { .. } => None,
    }
}

fn outcome_name(answer: &Answer) -> &'static str {
    match answer {
        Answer::Progress(Progress::Pending { .. } | Progress::Child { .. }) => "pending",
        Answer::Progress(Progress::Done(_)) | Answer::Proposal(_) | Answer::Read(_) | Answer::Upgraded(_) => {
            "done"
        }
        Answer::Failure(_) => "failed",
        Answer::Lost(_) => "lost",
        Answer::NotRun(_) => "not-run",
    }
}
