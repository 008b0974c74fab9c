//! A loopback REST service that behaves like a small cloud, and can be made to misbehave.
//!
//! `POST /KIND` makes an object from a JSON body and adds `id` and `status`. `GET`, `PUT`, `PATCH` and
//! `DELETE` work on `/KIND/ID`, and `GET /KIND?field=value` lists the objects that match. A repeated
//! `Idempotency-Key` gets the first object again. These fields of a body have a meaning:
//!
//! | field | meaning |
//! |---|---|
//! | `name` | No two objects of a kind share one: 409. |
//! | `uses` | An id, or a list of them. Each must be ready (422), and cannot be deleted while used (409). |
//! | `id` | An id that the client chose. So is the one in a `PUT` of a new object, with [`Settings::upsert`]. |
//! | `doomed` | If `true`, the status ends as `failed`, not `ready`. |

mod cloud;
mod rule;
mod service;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Runtime;

pub use rule::{Fault, Hold, Match, Reply};
use service::Service;

/// How the service behaves. The default is prompt, synchronous and open to all.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// How long the answer to a change takes. The change itself is made at once.
    pub latency: Duration,
    /// How long an object is `creating`, `updating` or `deleting`.
    pub settle: Duration,
    /// A create answers 202 with a `Location`, not 201.
    pub accepted: bool,
    /// A `PUT` of an object that is not there makes it.
    pub upsert: bool,
    /// `Idempotency-Key` means nothing.
    pub ignore_keys: bool,
    /// The bearer token that every request needs.
    pub token: Option<String>,
}

/// A request that the service received.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: Option<String>,
    pub headers: axum::http::HeaderMap,
    /// Null if there was none.
    pub body: Value,
    /// `None` until it has been answered.
    pub status: Option<u16>,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// The running service. It stops when dropped.
pub struct Rest {
    address: SocketAddr,
    service: Arc<Service>,
    runtime: Option<Runtime>,
}

impl Rest {
    pub fn start() -> Self {
        Self::with(Settings::default())
    }

    pub fn with(settings: Settings) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").expect("a free port"), settings)
    }

    pub fn on(listener: TcpListener, settings: Settings) -> Self {
        let address = listener.local_addr().expect("a bound socket");
        listener.set_nonblocking(true).expect("a bound socket");
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().expect("a runtime");
        let service = Arc::new(Service::new(settings));
        runtime.spawn(service.clone().serve(listener));
        Self { address, service, runtime: Some(runtime) }
    }

    /// Such as `http://127.0.0.1:12345`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A table for `sinter.toml` that makes `NAME::Resource` use this service, with idempotency keys.
    /// It ends with a line break, so more keys can follow.
    pub fn provider_table(&self, name: &str) -> String {
        let url = self.url();
        format!(
            "[providers.{name}]\nsource = \"builtin:rest\"\n\
             config = {{ base_url = \"{url}\", idempotency_header = \"Idempotency-Key\" }}\n\
             allow.http = [{{ origin = \"{url}\" }}]\n"
        )
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.service.state().settings);
    }

    /// The objects under a path such as `/databases`, oldest first. The empty path gives all.
    pub fn objects(&self, path: &str) -> Vec<Value> {
        self.service.state().cloud.list(path)
    }

    /// The `name`s of [`Self::objects`], sorted.
    pub fn names(&self, path: &str) -> Vec<String> {
        let objects = self.objects(path);
        let mut names: Vec<_> = objects.iter().filter_map(|it| Some(it["name"].as_str()?.into())).collect();
        names.sort();
        names
    }

    /// Ends at once all that is `creating`, `updating` or `deleting`.
    pub fn settle(&self) {
        self.service.state().cloud.settle();
    }

    /// How many objects were ever made.
    pub fn made(&self) -> usize {
        self.service.state().cloud.made
    }

    /// Makes an object as another client would, and gives its id.
    pub fn insert(&self, path: &str, body: Value) -> String {
        self.service.state().cloud.insert(path, body, Duration::ZERO)
    }

    /// Changes an object, such as `/databases/id-1`, as another client would.
    #[track_caller]
    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        change(self.service.state().cloud.body_mut(path).expect("the object exists"));
    }

    /// Removes an object as another client would.
    #[track_caller]
    pub fn remove(&self, path: &str) {
        assert!(self.service.state().cloud.remove(path), "there is no {path}");
    }

    /// The requests so far, in the order of their arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.service.state().calls.clone()
    }

    pub fn count(&self, which: &Match) -> usize {
        self.service.state().calls.iter().filter(|call| which.accepts(call)).count()
    }

    /// Each request that broke a rule of `name` or `uses`, described.
    pub fn refusals(&self) -> Vec<String> {
        self.service.state().cloud.refusals.clone()
    }

    /// The most requests that were unanswered at one moment.
    pub fn peak_concurrency(&self) -> usize {
        self.service.state().peak
    }

    /// Makes the next `times` requests that match go wrong.
    pub fn inject(&self, which: Match, fault: Fault, times: usize) {
        self.service.state().rules.inject(which, fault, times);
    }

    /// Forgets the faults that were injected.
    pub fn heal(&self) {
        self.service.state().rules.heal();
    }

    /// Requests that match take effect, but get no answer until the hold is dropped.
    pub fn hold(&self, which: Match) -> Hold {
        self.service.state().rules.hold(which)
    }
}

impl Drop for Rest {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
