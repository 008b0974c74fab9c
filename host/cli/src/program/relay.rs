//! A loopback port that passes a program's requests on to whichever process is the host.
//!
//! So a program needs nothing but plain HTTP, and never notices a hand-over or a server's restart.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use sinter_runtime::api::{OpenedRun, Problem, ProblemKind};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::client::{self, Client};
use crate::error::Error;

const LARGEST_BODY: usize = 64 << 20;
const HEARTBEAT: Duration = Duration::from_secs(15);

/// Passes nothing on once it is dropped.
pub struct Relay {
    pub url: String,
    _open: DropGuard,
}

impl Relay {
    pub async fn start(client: Arc<Client>, run: OpenedRun) -> Result<Self, Error> {
        let failed = |why| Error::failed(format!("cannot listen on a loopback port for the program: {why}"));
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let url = format!("http://{}", listener.local_addr().map_err(failed)?);
        let closed = CancellationToken::new();
        let (open, stop) = (closed.clone().drop_guard(), closed.clone().cancelled_owned());
        let router = axum::Router::new().fallback(move |request: Request| async move {
            let answer = closed.run_until_cancelled(pass_on(&client, &run, request)).await;
            let answer = answer.unwrap_or_else(|| Err(ProblemKind::Conflict.because("the run is over")));
            answer.unwrap_or_else(|problem| {
                let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::BAD_GATEWAY);
                (status, [(CONTENT_TYPE, "application/problem+json")], Json(problem)).into_response()
            })
        });
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(stop).into_future());
        Ok(Self { url, _open: open })
    }
}

async fn pass_on(client: &Client, run: &OpenedRun, request: Request) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    // Every user of the machine can reach the port, and the client behind it may do everything.
    let authorization = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = authorization.and_then(|value| value.split_once(' ')).map_or("", |(_, token)| token.trim());
    if !bool::from(token.as_bytes().ct_eq(run.token.as_bytes())) {
        return Err(ProblemKind::Unauthorized.because("send `Authorization: Bearer` with SINTER_TOKEN"));
    }
    let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let route = path.strip_prefix("/v1/runs/").and_then(|rest| rest.strip_prefix(&run.id));
    if !matches!(route, Some("" | "/resources" | "/reads" | "/outputs" | "/heartbeat" | "/finish")) {
        return Err(ProblemKind::Forbidden.because("a run's token is good only for the routes of that run"));
    }
    let body = axum::body::to_bytes(body, LARGEST_BODY).await;
    let body = body.map_err(|why| ProblemKind::TooLarge.because(format!("cannot read the body: {why}")))?;
    let target = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
    let request = client::Request { body, ..client::Request::new(head.method, target) }
        .header(AUTHORIZATION, authorization)
        .header(CONTENT_TYPE, Some("application/json"));
    // A program that waits for a slow resource is not silent.
    let heartbeats = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            let _ = client.heartbeat(&run.id).await;
        }
    };
    let answer = tokio::select! {
        answer = client.exchange(request) => answer.map_err(|why| ProblemKind::Internal.because(why))?,
        never = heartbeats => never,
    };
    let (head, body) = answer.into_parts();
    let content_type = head.headers.get(CONTENT_TYPE).map(|value| [(CONTENT_TYPE, value.clone())]);
    Ok((head.status, content_type, Body::from(body)).into_response())
}
