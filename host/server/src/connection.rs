//! Accepts connections and speaks HTTP on them, until the server stops.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::header::CONNECTION;
use futures::TryFutureExt;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use sinter_runtime::api::ProblemKind;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::Failure;
use super::admission::PATIENCE;
use super::listener::{Listener, Stream, Tls};
use super::unparsed::{self, Answers, Withholding};

const MAX_CONNECTIONS: u64 = 8192;
/// Bounds a request's head, and what is held for a client that does not read.
const BUFFER_BYTES: usize = 64 * 1024;
const LINGER: Duration = Duration::from_secs(5);

/// Returns once `stop` is cancelled and the requests under way have been answered.
pub async fn accept(listener: Listener, tls: Option<Tls>, router: Router, stop: CancellationToken) {
    let limit = connection_limit();
    // Those over the limit are told so, unless there are too many even for that.
    let (served, told) = (Arc::new(Semaphore::new(limit)), Arc::new(Semaphore::new(limit / 4)));
    let full = Router::new().fallback(move || async move {
        let problem = ProblemKind::Unavailable.because(format!("{limit} connections are open"));
        ([(CONNECTION, "close")], Failure(problem))
    });
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok(stream) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let (place, router) = match served.clone().try_acquire_owned() {
            Ok(place) => (Ok(place), router.clone()),
            Err(_) => (told.clone().try_acquire_owned(), full.clone()),
        };
        let (Ok(place), tls, stop) = (place, tls.as_ref().map(Tls::acceptor), stop.clone()) else { continue };
        connections.spawn(async move {
            if let Some(stream) = secure(stream, tls).await {
                converse(stream, router, stop).await;
            }
            drop(place);
        });
    }
    drop(listener);
    connections.close();
    if timeout(PATIENCE, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "closing connections that are still in use");
    }
}

/// Leaves half of the process's files to the store and the providers.
fn connection_limit() -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files / 2).min(MAX_CONNECTIONS) as usize
}

async fn secure(stream: Box<dyn Stream>, tls: Option<TlsAcceptor>) -> Option<Box<dyn Stream>> {
    let Some(tls) = tls else { return Some(stream) };
    let handshake = timeout(PATIENCE, tls.accept(stream)).await.ok()?;
    Some(Box::new(handshake.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok()?))
}

async fn converse(stream: Box<dyn Stream>, router: Router, stop: CancellationToken) {
    let answers = Answers::default();
    let stream = TokioIo::new(Withholding::new(stream, answers.clone()));
    let service = service_fn(move |request| {
        let due = answers.begin();
        // The body holds `due`, until hyper has taken the last of it.
        let holding = move |error: axum::Error| {
            let _ = &due;
            error
        };
        router
            .clone()
            .oneshot(request)
            .map_ok(|response| response.map(|body| Body::new(body.map_err(holding))))
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(BUFFER_BYTES)
        .max_header_size(BUFFER_BYTES)
        .serve_connection(stream, service);
    let ended = stop.run_until_cancelled(poll_fn(|context| connection.poll_without_shutdown(context))).await;
    let Some(ended) = ended else {
        Pin::new(&mut connection).graceful_shutdown();
        let _ = connection.await;
        return;
    };
    let parts = connection.into_parts();
    let Withholding { mut stream, withheld, .. } = parts.io.into_inner();
    let refusal = match ended {
        Err(error) if withheld => Some(unparsed::unreadable(&error)),
        Err(error) if error.is_timeout() && !parts.read_buf.is_empty() => Some(unparsed::too_slow()),
        _ => None,
    };
    let farewell = async {
        if let Some(refusal) = refusal {
            stream.write_all(refusal.as_bytes()).await?;
        }
        stream.shutdown().await?;
        // Closing with input unread resets the connection, and a client that is still sending a
        // refused body would never see the answer.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    stop.run_until_cancelled(timeout(LINGER, farewell)).await;
}
