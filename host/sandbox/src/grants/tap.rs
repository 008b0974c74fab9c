//! Listens to the HTTP of a call, or answers it in the place of the servers. The provider kit does both.
//!
//! A tap sits on the provider's side of the grants. It hears a request before the host adds a credential, and a
//! response after the host has cleared it of one.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use sinter_model::{Secrets, Value};

pub use super::exchange::Fault;
use super::exchange::{self, Body, Outgoing};
use super::route::Route;
use crate::audit::Capability;
use crate::guest::Visit;
pub use crate::text::escapes::{redact, replace};

/// The most bytes of one call's requests and responses that a tap keeps.
pub const MAX_BYTES: usize = 32 << 20;
/// What an exchange counts for, beside its bodies.
const OVERHEAD: usize = 1024;

tokio::task_local! {
    static CURRENT: Tap;
}

/// A request, and what came of it.
#[derive(Clone)]
pub struct Exchange {
    pub method: Method,
    pub url: String,
    pub body: Bytes,
    /// Those that the provider itself gave.
    pub headers: HeaderMap,
    pub outcome: Outcome,
}

#[derive(Clone)]
pub enum Outcome {
    /// With as much of the body as the provider read.
    Response {
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
    },
    Fault(Fault),
}

impl Exchange {
    pub fn writes(&self) -> bool {
        !matches!(self.method, Method::GET | Method::HEAD | Method::OPTIONS)
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Response { status, .. } if status.is_success())
    }
}

/// What a tap knows once its call has ended.
#[derive(Default)]
pub struct Heard {
    /// In the order of the requests.
    pub exchanges: Vec<Exchange>,
    /// For each of those, the exchange of the script that answered it, if one did.
    pub cues: Vec<Option<Exchange>>,
    /// What is left of the script.
    pub unused: Vec<Exchange>,
    /// The secrets of the provider's table.
    pub credentials: Secrets,
    /// The secrets in what the provider answered, even in a part that the host does not pass on.
    pub marked: Secrets,
    bytes: usize,
}

impl Heard {
    /// Whether all of it was within [`MAX_BYTES`].
    pub fn is_whole(&self) -> bool {
        self.bytes <= MAX_BYTES
    }

    fn admit(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.is_whole()
    }

    /// Takes the first exchange of the script that has this request's method and URL.
    fn cue(&mut self, request: &Outgoing) -> Option<Exchange> {
        let (url, masked) = (request.url.as_str(), redact(request.url.as_str(), &self.credentials));
        let matches = |cue: &Exchange| cue.method == request.method && (cue.url == url || cue.url == masked);
        Some(self.unused.remove(self.unused.iter().position(matches)?))
    }
}

#[derive(Clone)]
enum Mode {
    Listen,
    Record,
    Answer { otherwise: Outcome },
}

#[derive(Clone)]
pub struct Tap {
    mode: Mode,
    heard: Arc<Mutex<Heard>>,
}

impl Tap {
    /// Changes nothing.
    pub fn listening() -> Self {
        Self { mode: Mode::Listen, heard: Arc::default() }
    }

    /// Asks servers not to compress, since a secret could not be found in what they sent.
    pub fn recording() -> Self {
        Self { mode: Mode::Record, heard: Arc::default() }
    }

    /// Sends nothing, and needs no credential of a grant. Each exchange of the script answers once, and
    /// `otherwise` answers all else that the grants allow.
    pub fn answering(script: Vec<Exchange>, otherwise: Outcome) -> Self {
        let heard = Heard { unused: script, ..Heard::default() };
        Self { mode: Mode::Answer { otherwise }, heard: Arc::new(Mutex::new(heard)) }
    }

    /// Taps the call of a sandbox that `call` makes.
    pub async fn around<T>(self, call: impl Future<Output = T>) -> (T, Heard) {
        let result = CURRENT.scope(self.clone(), call).await;
        (result, std::mem::take(&mut *self.heard()))
    }

    pub(crate) fn current() -> Option<Self> {
        CURRENT.try_with(Clone::clone).ok()
    }

    pub(crate) fn answers(&self) -> bool {
        matches!(self.mode, Mode::Answer { .. })
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn learn(&self, credentials: &Secrets) {
        self.heard().credentials = credentials.clone();
    }

    pub(crate) fn learn_marks(&self, answered: &Value) {
        self.heard().marked.extend(answered);
    }

    pub(crate) async fn send(
        &self,
        visit: &Visit,
        routes: &[Route],
        mut request: Outgoing,
    ) -> Result<Response<Body>, Fault> {
        match &self.mode {
            Mode::Answer { otherwise } => return self.answer(visit, &request, otherwise),
            Mode::Record => {
                request.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            }
            Mode::Listen => {}
        }
        let index = self.note(&request, Outcome::Fault(Fault::Broken), None);
        let sent = exchange::send(visit, routes, request).await;
        let outcome = match &sent {
            Ok(it) => {
                Outcome::Response { status: it.status(), headers: it.headers().clone(), body: Vec::new() }
            }
            Err(fault) => Outcome::Fault(*fault),
        };
        if let Some(exchange) = self.heard().exchanges.get_mut(index) {
            exchange.outcome = outcome;
        }
        let tap = self.clone();
        let copy = move |frame: hyper::body::Frame<Bytes>| {
            frame.data_ref().into_iter().for_each(|data| tap.append(index, data));
            frame
        };
        Ok(sent?.map(|body| body.map_frame(copy).boxed_unsync()))
    }

    fn answer(
        &self,
        visit: &Visit,
        request: &Outgoing,
        otherwise: &Outcome,
    ) -> Result<Response<Body>, Fault> {
        exchange::admit(visit, request)?;
        visit.audit.reached(Capability::Http, request.target());
        let cue = self.heard().cue(request);
        let outcome = cue.as_ref().map_or(otherwise, |cue| &cue.outcome).clone();
        self.note(request, outcome.clone(), cue);
        match outcome {
            Outcome::Fault(fault) => Err(fault),
            Outcome::Response { status, mut headers, body } => {
                if request.method != Method::HEAD {
                    headers.insert(header::CONTENT_LENGTH, body.len().into());
                }
                let body = Full::new(Bytes::from(body)).map_err(|never| match never {});
                let mut response = Response::new(body.boxed_unsync());
                (*response.status_mut(), *response.headers_mut()) = (status, headers);
                Ok(response)
            }
        }
    }

    /// Gives the place of the exchange, which stays empty beyond the limit.
    fn note(&self, request: &Outgoing, outcome: Outcome, cue: Option<Exchange>) -> usize {
        let mut heard = self.heard();
        let index = heard.exchanges.len();
        let headers: usize = request.headers.iter().map(|(name, it)| name.as_str().len() + it.len()).sum();
        if heard.admit(OVERHEAD + request.url.as_str().len() + headers + request.body.len()) {
            heard.cues.push(cue);
            heard.exchanges.push(Exchange {
                method: request.method.clone(),
                url: request.url.to_string(),
                body: request.body.clone(),
                headers: request.headers.clone(),
                outcome,
            });
        }
        index
    }

    fn append(&self, index: usize, data: &[u8]) {
        let mut heard = self.heard();
        if heard.admit(data.len())
            && let Some(Exchange { outcome: Outcome::Response { body, .. }, .. }) =
                heard.exchanges.get_mut(index)
        {
            body.extend_from_slice(data);
        }
    }
}
