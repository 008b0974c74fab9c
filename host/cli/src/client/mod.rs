//! The client of the HTTP API. It sends a request again until some host has answered it.

mod remote;
mod request;
mod routes;
mod watch;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::Response;
use serde::de::DeserializeOwned;
use sinter_runtime::api::Problem;

use crate::error::Error;
use crate::hosting::{Local, Purpose};
use crate::options::Global;
use crate::terminal;
pub use remote::Remote;
pub use request::Request;
pub use routes::LONG_POLL;

/// How long a server that has answered before may be away, as for a restart.
const SERVER_ABSENCE: Duration = Duration::from_secs(120);
const LONGEST_REFUSAL: usize = 16 << 20;

pub struct Client {
    link: Link,
    show_secrets: bool,
    was_answered: AtomicBool,
}

enum Link {
    Local(Box<Local>),
    Remote(Remote),
}

/// Why a request got no answer.
pub enum Undelivered {
    NotSent(String),
    /// It may have taken effect.
    Broken(String),
    /// Sending it again cannot help.
    Fatal(Error),
}

impl Client {
    pub fn new(global: &Global, purpose: Purpose) -> Result<Self, Error> {
        let link = match &global.server {
            Some(url) => Link::Remote(Remote::new(url)?),
            None => Link::Local(Box::new(Local::new(global, purpose)?)),
        };
        Ok(Self { link, show_secrets: global.show_secrets, was_answered: AtomicBool::new(false) })
    }

    /// Must be called before the process exits, since it may be the host.
    pub async fn close(&self) {
        if let Link::Local(local) = &self.link {
            local.close().await;
        }
    }

    /// No other process can be at work on the state.
    pub async fn is_alone(&self) -> bool {
        matches!(&self.link, Link::Local(local) if local.is_alone().await)
    }

    async fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        let response = self.exchange(request).await?;
        if !response.status().is_success() {
            return Err(refusal(response.map(Body::from)).await);
        }
        serde_json::from_slice(response.body()).map_err(|why| {
            Error::failed(format!("the server's answer is not that of this sinter's API: {why}"))
        })
    }

    /// The whole of an answer, whatever its status.
    pub async fn exchange(&self, request: Request) -> Result<Response<Bytes>, Error> {
        self.deliver(request, |response| async {
            let (head, body) = response.into_parts();
            Ok(Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await?))
        })
        .await
    }

    /// The body of a successful answer, as it comes.
    async fn stream(&self, request: Request) -> Result<Body, Error> {
        let response = self.deliver(request, |response| async { Ok(response) }).await?;
        if response.status().is_success() { Ok(response.into_body()) } else { Err(refusal(response).await) }
    }

    async fn deliver<T, F>(&self, request: Request, receive: impl Fn(Response) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, axum::Error>>,
    {
        let mut backoff = Backoff::new();
        let mut in_doubt = false;
        loop {
            let sent = match &self.link {
                Link::Local(local) => local.send(request.clone()).await,
                Link::Remote(remote) => remote.send(request.clone()).await,
            };
            self.was_answered.fetch_or(sent.is_ok(), Ordering::Relaxed);
            let undelivered = match sent {
                Ok(response) if is_temporary(response.status()) => {
                    Undelivered::Broken(refusal(response).await.reason)
                }
                Ok(response) => match receive(response).await {
                    Ok(answer) => return Ok(answer),
                    Err(why) => Undelivered::Broken(format!("the answer broke off: {why}")),
                },
                Err(undelivered) => undelivered,
            };
            in_doubt |= matches!(undelivered, Undelivered::Broken(_)) && request.is_change();
            let why = match undelivered {
                Undelivered::Fatal(error) => return Err(error),
                Undelivered::NotSent(why) | Undelivered::Broken(why) => why,
            };
            if let Link::Remote(_) = self.link {
                let expected_back = in_doubt || self.was_answered.load(Ordering::Relaxed);
                if !expected_back || backoff.waited() > SERVER_ABSENCE {
                    return Err(match in_doubt {
                        true => Error::failed(format!("{why}; the request may have been accepted")),
                        false => Error::rejected(why),
                    });
                }
            }
            backoff.wait(&why).await;
        }
    }
}

fn is_temporary(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 502..=504)
}

/// The error that an unsuccessful answer stands for.
pub async fn refusal(response: Response) -> Error {
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), LONGEST_REFUSAL).await.unwrap_or_default();
    match serde_json::from_slice::<Problem>(&body) {
        Ok(problem) if status == StatusCode::UNAUTHORIZED => {
            Error::rejected(format!("the server wants a valid token in SINTER_TOKEN: {}", problem.detail))
        }
        Ok(problem) => problem.into(),
        Err(_) if status.is_server_error() => Error::failed(format!("the server answered {status}")),
        Err(_) => Error::rejected(format!("the server answered {status}; is it a `sinter serve`?")),
    }
}

/// Pauses between attempts: brief ones first, as a hand-over takes milliseconds.
pub struct Backoff {
    first_failure: Option<Instant>,
    explained: bool,
}

impl Backoff {
    pub fn new() -> Self {
        Self { first_failure: None, explained: false }
    }

    fn waited(&self) -> Duration {
        self.first_failure.map(|when| when.elapsed()).unwrap_or_default()
    }

    /// Pauses, and says why once the wait has become noticeable.
    pub async fn wait(&mut self, why: &str) {
        if self.waited() > Duration::from_secs(3) && !std::mem::replace(&mut self.explained, true) {
            terminal::note(&format!("Waiting: {}.", terminal::plain(why)));
        }
        self.pause().await;
    }

    async fn pause(&mut self) {
        let waited = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        tokio::time::sleep((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(500))).await;
    }
}
