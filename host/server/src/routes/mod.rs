//! Each route's handler. What a route does is the service's business.

pub mod changes;
pub mod host;
pub mod providers;
pub mod reads;
pub mod revisions;
pub mod runs;
pub mod upkeep;
pub mod watches;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use sinter_runtime::api::Report;
use utoipa::IntoParams;

use super::{Api, Failure};

type Shared = State<Arc<Api>>;
type Answer<T> = Result<Json<T>, Failure>;

/// The routes that need a token.
pub fn guarded() -> Router<Arc<Api>> {
    Router::new()
        .route("/v1/stacks", get(reads::list_stacks))
        .route("/v1/stacks/{name}", get(reads::get_stack).put(changes::up).delete(changes::delete))
        .route("/v1/stacks/{name}/traversals/{id}", get(reads::get_traversal))
        .route("/v1/stacks/{name}/revisions", get(revisions::list_revisions))
        .route("/v1/stacks/{name}/templates/{revision}", get(revisions::get_template))
        .route("/v1/stacks/{name}/resources", get(reads::list_resources))
        .route("/v1/stacks/{name}/events", get(reads::list_events))
        .route("/v1/stacks/{name}/watch", get(watches::watch_resources))
        .route("/v1/stacks/{name}/preview", post(changes::preview))
        .route("/v1/stacks/{name}/preview/delete", post(changes::preview_delete))
        .route("/v1/stacks/{name}/cancel", post(changes::cancel))
        .route("/v1/stacks/{name}/retry", post(upkeep::retry))
        .route("/v1/stacks/{name}/labels", post(upkeep::label))
        .route("/v1/stacks/{name}/actions/{action}", post(changes::act))
        .route("/v1/stacks/{name}/resolve", post(changes::resolve))
        .route("/v1/stacks/{name}/import", post(changes::import))
        .route("/v1/stacks/{name}/import/terraform", post(changes::import_state))
        .route("/v1/stacks/{name}/drift", post(changes::drift))
        .route("/v1/stacks/{name}/runs", post(runs::open_run))
        .route("/v1/runs/{id}", get(runs::get_run))
        .route("/v1/runs/{id}/resources", post(runs::register))
        .route("/v1/runs/{id}/reads", post(runs::read))
        .route("/v1/runs/{id}/outputs", post(runs::set_outputs))
        .route("/v1/runs/{id}/heartbeat", post(runs::heartbeat))
        .route("/v1/runs/{id}/finish", post(runs::finish))
        .route("/v1/validate", post(changes::validate))
        .route("/v1/watch", get(watches::watch_stacks))
        .route("/v1/feed", get(reads::feed))
        .route("/v1/providers", get(providers::list_providers))
        .route("/v1/providers/{provider}", get(providers::get_provider))
        .route("/v1/schema", get(providers::template_schema))
        .route("/v1/backup", get(host::backup))
        .route("/v1/reload", post(crate::reload::reload))
        .route("/metrics", get(host::metrics))
        .route("/openapi.json", get(host::openapi))
}

pub fn health() -> Router<Arc<Api>> {
    Router::new().route("/healthz", get(host::health)).route("/readyz", get(host::readiness))
}

#[derive(IntoParams)]
#[into_params(names("name"), parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
struct StackPath(
    /// The stack's name.
    #[param(pattern = "^[A-Za-z0-9_-]+$", max_length = 128, example = "web")]
    String,
);

/// A report, with its traversal as the `ETag` that `If-Match` takes.
fn tagged(status: StatusCode, report: Report) -> Response {
    let tag = report.traversal.as_ref().map(|traversal| (header::ETAG, format!("\"{traversal}\"")));
    (status, AppendHeaders(tag), Json(report)).into_response()
}
