//! Lifecycle watches, as server-sent events.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::gauge::Gauge;
use sinter_runtime::service::Watcher;
use utoipa::IntoParams;

use super::{Shared, StackPath};
use crate::Failure;
use crate::access::{Limited, Readable};
use crate::extract::header;

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub struct Resume {
    /// The `id` of the last event that was seen. The answer is 410 if it has expired.
    #[param(rename = "Last-Event-ID", nullable = false)]
    cursor: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for Resume {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let cursor = header(&parts.headers, "Last-Event-ID")?.filter(|cursor| !cursor.is_empty());
        Ok(Self { cursor: cursor.map(str::to_owned) })
    }
}

/// Watch the lives of the stacks that the token reaches
#[utoipa::path(get, path = "/v1/watch", params(Resume), responses((status = 200,
    description = "Each event's `data` is a `WatchEvent`.", content_type = "text/event-stream")))]
pub async fn watch_stacks(
    api: Shared,
    Limited(service): Limited,
    resume: Resume,
) -> Result<Response, Failure> {
    let watcher = service.watch_stacks(resume.cursor.as_deref()).await?;
    Ok(stream(watcher, &api.metrics.watchers))
}

/// Watch the lives of a stack's resources
#[utoipa::path(get, path = "/v1/stacks/{name}/watch", params(StackPath, Resume), responses((status = 200,
    description = "Each event's `data` is a `WatchEvent`.", content_type = "text/event-stream")))]
pub async fn watch_resources(
    api: Shared,
    Readable(stack): Readable,
    resume: Resume,
) -> Result<Response, Failure> {
    let watcher = api.service.watch_resources(&stack, resume.cursor.as_deref()).await?;
    Ok(stream(watcher, &api.metrics.watchers))
}

/// The watcher is asked only when the connection can take more, so changes coalesce for a slow client.
fn stream(watcher: Watcher, open: &Gauge) -> Response {
    open.inc();
    let events = futures::stream::unfold((watcher, Open(open.clone())), |(mut watcher, open)| async {
        // The client learns why the stream ended when it tries to resume.
        let (cursor, changes) = watcher.next().await.ok()?;
        Some((Event::default().id(cursor).json_data(changes), (watcher, open)))
    });
    Sse::new(events).keep_alive(KeepAlive::new()).into_response()
}

struct Open(Gauge);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}
