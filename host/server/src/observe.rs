//! Logs and counts each request.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sinter_model::tenant::Tenant;
use sinter_runtime::api::ProblemKind;
use sinter_runtime::service::Service;

use super::access::Access;
use super::{Api, Failure};

/// Every label comes from a fixed set, so that no client can make the metrics grow.
#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Route {
    method: &'static str,
    route: String,
    status: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct Stack {
    pub stack: String,
}

pub struct Metrics {
    pub registry: Registry,
    requests: Family<Vec<(&'static str, String)>, Counter>,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
    durations: Family<Route, Histogram, fn() -> Histogram>,
    pub watchers: Gauge,
    pub drifted: Family<Stack, Gauge>,
}

impl Metrics {
    pub fn new(service: &Service) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let (requests, durations) = (Family::default(), Family::new_with_constructor(histogram));
        let (watchers, drifted) = (Gauge::default(), Family::default());
        let reloads = Family::<_, Counter>::default();
        // Prometheus sees no increase in a series that begins at 1, so an alert would miss the first refusal.
        for is_done in [true, false] {
            drop(reloads.get_or_create(&reload_outcome(is_done)));
        }
        let mut registry = Registry::with_prefix("sinter");
        registry.register("http_requests", "Requests that were answered", requests.clone());
        registry.register("http_request_seconds", "Time until the answer began", durations.clone());
        registry.register("reloads", "Reloads of the config, the tokens and the TLS files", reloads.clone());
        registry.register("watchers", "Open watches", watchers.clone());
        registry.register("drifted_resources", "As of the last scheduled check", drifted.clone());
        service.runtime().register_metrics(&mut registry);
        Self { registry, requests, reloads, durations, watchers, drifted }
    }

    pub fn count_reload(&self, is_done: bool) {
        self.reloads.get_or_create(&reload_outcome(is_done)).inc();
    }
}

fn reload_outcome(is_done: bool) -> [(&'static str, &'static str); 1] {
    [("outcome", if is_done { "done" } else { "refused" })]
}

pub async fn observe(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let known = ["GET", "HEAD", "PUT", "POST", "DELETE"];
    let method = known.into_iter().find(|&known| request.method() == known).unwrap_or("other");
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let uri = request.uri().clone();

    let mut response = AssertUnwindSafe(next.run(request)).catch_unwind().await.unwrap_or_else(|_| {
        Failure(ProblemKind::Internal.because("the request's handler panicked")).into_response()
    });
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));

    let (status, seconds) = (response.status().as_u16(), start.elapsed().as_secs_f64());
    let token = response.extensions().get::<Access>().map(|access| &*access.name);
    let tenant = response.extensions().get::<Arc<Tenant>>().map(|tenant| &*tenant.name);
    if matches!(method, "GET" | "HEAD") && status < 400 {
        tracing::debug!(method, path = uri.path(), status, seconds, token, tenant, "request");
    } else {
        tracing::info!(method, path = uri.path(), status, seconds, token, tenant, "request");
    }
    let mut labels =
        vec![("method", method.into()), ("route", route.clone()), ("status", status.to_string())];
    labels.extend(tenant.map(|tenant| ("tenant", tenant.into())));
    api.metrics.requests.get_or_create(&labels).inc();
    api.metrics.durations.get_or_create(&Route { method, route, status }).observe(seconds);
    response
}
