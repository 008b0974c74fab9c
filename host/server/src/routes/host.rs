//! Routes about the host itself.

use axum::Json;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use sinter_runtime::api::ProblemKind;
use utoipa::OpenApi;

use super::Shared;
use crate::Failure;
use crate::access::Access;
use crate::openapi::Document;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Download a backup of the whole state
#[utoipa::path(get, path = "/v1/backup", responses((status = 200,
    description = "What `sinter restore` reads.", content_type = "application/octet-stream")))]
pub async fn backup(api: Shared, access: Access) -> Result<impl IntoResponse, Failure> {
    access.require_writes("take a backup")?;
    access.require_all_stacks()?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], Body::from_stream(api.service.backup())))
}

/// Tell that the process answers
#[utoipa::path(get, path = "/healthz", security(()),
    responses((status = 200, description = "It does.", body = String)))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Tell whether changes are taken
#[utoipa::path(get, path = "/readyz", security(()),
    responses((status = 200, description = "They are.", body = String)))]
pub async fn readiness(api: Shared) -> Result<&'static str, Failure> {
    api.service.readiness()?;
    Ok("ready\n")
}

/// Get the metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200,
    description = "In the OpenMetrics text format.", content_type = "application/openmetrics-text")))]
pub async fn metrics(api: Shared, access: Access) -> Result<impl IntoResponse, Failure> {
    access.require_all_stacks()?;
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &api.metrics.registry)
        .map_err(|why| ProblemKind::Internal.because(why))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

/// Get this document
#[utoipa::path(get, path = "/openapi.json",
    responses((status = 200, description = "OpenAPI 3.1.", body = Object)))]
pub async fn openapi() -> impl IntoResponse {
    Json(Document::openapi())
}
