//! HTTP, as far as `allow.http` grants it. The host adds credentials and speaks TLS. Redirects are not followed.

mod link;
mod response;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};

use crate::effects::WROTE;
use crate::failure::Source;
use crate::marks::to_text;
use crate::{Failure, FailureKind, Result, stream};
pub use response::Response;

/// The largest response body that is read.
pub const MAX_BODY: usize = 32 << 20;

const NOT_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const NOT_IN_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'}');

/// Makes any text one segment of a path, or one value in a query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, NOT_IN_SEGMENT).to_string()
}

/// The reverse of [`escape`].
pub fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

pub fn put(url: impl Into<String>) -> Request {
    Request::new("PUT", url)
}

pub fn patch(url: impl Into<String>) -> Request {
    Request::new("PATCH", url)
}

pub fn delete(url: impl Into<String>) -> Request {
    Request::new("DELETE", url)
}

#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Option<Vec<u8>>,
    is_harmless: bool,
    follows_write: bool,
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        let (method, url) = (method.to_owned(), url.into());
        Self { method, url, headers: Vec::new(), body: None, is_harmless: false, follows_write: false }
    }

    /// Says that the request changes nothing, whatever its method: a search, a log-in or a dry run. It then
    /// fails as a read does, and leaves no later failure in doubt.
    pub fn harmless(mut self) -> Self {
        self.is_harmless = true;
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url = format!("{}{separator}{}={}", self.url, escape(name), escape(value));
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        self.body("application/json", to_text(body).into_bytes())
    }

    pub fn body(mut self, content_type: &str, body: Vec<u8>) -> Self {
        self = self.header("content-type", content_type).header("content-length", &body.len().to_string());
        self.body = Some(body);
        self
    }

    /// Any status is a response. A failure's kind says whether the request may have arrived.
    pub fn send(mut self) -> Result<Response> {
        self.follows_write = WROTE.get();
        // Without this header a server may choose any coding, and nothing here decodes one.
        if !self.headers.iter().any(|(name, _)| name == "accept-encoding") {
            self = self.header("accept-encoding", "identity");
        }
        #[cfg(not(target_family = "wasm"))]
        if let Some((status, body)) = crate::testing::answer(&self.method, &self.url, self.body.as_deref()) {
            self.note(status);
            return Ok(Response { status, body, headers: Vec::new(), request: self });
        }
        if cfg!(not(target_family = "wasm")) {
            return Err(self.failure(FailureKind::Permanent, "outside a host, only `testing::serve` answers"));
        }
        let outgoing =
            self.head().ok_or_else(|| self.failure(FailureKind::Permanent, "not a valid request"))?;
        let body = outgoing.body().expect("a new request has its body");
        let answer = outgoing_handler::handle(outgoing, None).map_err(|code| self.explain(code))?;
        // If writing fails the answer says why, and may even be a response.
        let stream = body.write().expect("a new body has its stream");
        let written = stream::write_all(&stream, self.body.as_deref().unwrap_or_default());
        drop(stream);
        match written {
            Ok(()) => drop(OutgoingBody::finish(body, None)),
            Err(_) => drop(body),
        }
        answer.subscribe().block();
        let incoming = answer.get().and_then(Result::ok).expect("the answer is ready, and taken once");
        let incoming = incoming.map_err(|code| self.explain(code))?;
        let (status, headers) = (incoming.status(), incoming.headers().entries());
        self.note(status);
        let body = self.receive(&incoming)?;
        Ok(Response { status, body, headers, request: self })
    }

    fn note(&self, status: u16) {
        let is_refusal = status >= 300 && self.kind_of(status) != FailureKind::Interrupted;
        WROTE.set(WROTE.get() || (self.writes() && !is_refusal));
    }

    /// What a status other than 2xx says of the request.
    fn kind_of(&self, status: u16) -> FailureKind {
        match status {
            408 | 425 | 429 => FailureKind::Transient,
            500 | 502..=504 | 506.. => self.in_doubt(),
            302 | 303 if self.writes() => FailureKind::Interrupted,
            _ => FailureKind::Permanent,
        }
    }

    fn head(&self) -> Option<OutgoingRequest> {
        let (scheme, authority, path) = split(&self.url)?;
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => return None,
        };
        let method = match self.method.as_str() {
            "GET" => Method::Get,
            "HEAD" => Method::Head,
            "POST" => Method::Post,
            "PUT" => Method::Put,
            "PATCH" => Method::Patch,
            "DELETE" => Method::Delete,
            other => Method::Other(other.to_owned()),
        };
        let root = if path.starts_with('/') { "" } else { "/" };
        let request = OutgoingRequest::new(Fields::from_list(&self.headers).ok()?);
        request.set_method(&method).ok()?;
        request.set_scheme(Some(&scheme)).ok()?;
        request.set_authority(Some(authority)).ok()?;
        request
            .set_path_with_query(Some(&format!("{root}{}", utf8_percent_encode(path, NOT_IN_URL))))
            .ok()?;
        Some(request)
    }

    fn receive(&self, incoming: &IncomingResponse) -> Result<Vec<u8>> {
        let body = incoming.consume().expect("a new response has its body");
        let stream = body.stream().expect("a new body has its stream");
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_BODY {
            match stream::read(&stream, 1 << 16) {
                Ok(chunk) if chunk.is_empty() => return Ok(bytes),
                Ok(chunk) => bytes.extend(chunk),
                Err(error) => {
                    return Err(self.failure(self.in_doubt(), &format!("the response broke off: {error}")));
                }
            }
        }
        Err(self.failure(self.in_doubt(), "the response is larger than 32 MiB"))
    }

    fn writes(&self) -> bool {
        !self.is_harmless && !matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }

    /// The kind of a failure after which the request may have been carried out.
    fn in_doubt(&self) -> FailureKind {
        if self.writes() { FailureKind::Interrupted } else { FailureKind::Transient }
    }

    fn explain(&self, code: ErrorCode) -> Failure {
        use {ErrorCode as E, FailureKind::*};
        let (kind, cause) = match &code {
            E::HttpRequestDenied | E::DestinationIpProhibited => (Permanent, "denied by `allow.http`"),
            E::TlsCertificateError => (Permanent, "the server's certificate is not trusted"),
            E::ConfigurationError => (Permanent, "its entry in `allow.http` cannot be used"),
            E::HttpRequestUriInvalid | E::HttpRequestUriTooLong | E::HttpRequestMethodInvalid => {
                (Permanent, "not a valid request")
            }
            E::TlsProtocolError | E::TlsAlertReceived(_) => (Transient, "the TLS handshake failed"),
            E::DnsTimeout | E::DnsError(_) | E::DestinationNotFound => (Transient, "the host was not found"),
            E::ConnectionRefused => (Transient, "connection refused"),
            E::ConnectionTimeout
            | E::ConnectionLimitReached
            | E::DestinationUnavailable
            | E::DestinationIpUnroutable => (Transient, "the server cannot be reached"),
            E::ConnectionReadTimeout | E::ConnectionWriteTimeout | E::HttpResponseTimeout => {
                (self.in_doubt(), "the server did not answer in time")
            }
            E::InternalError(Some(cause)) => (self.in_doubt(), cause.as_str()),
            _ => (self.in_doubt(), "the connection ended without a whole response"),
        };
        WROTE.set(WROTE.get() || kind == Interrupted);
        self.failure(kind, cause)
    }

    fn failure(&self, kind: FailureKind, cause: &str) -> Failure {
        let source = if self.writes() { Source::Write } else { Source::Read };
        Failure::new(kind, format!("{} {}: {cause}", self.method, shown(&self.url)))
            .of(source, self.follows_write)
    }
}

/// A URL for a message. A query may hold a signature, and sinter 0.1.0 does not mask a secret that is escaped.
fn shown(url: &str) -> String {
    unescape(url.split('?').next().unwrap_or_default())
}

/// A URL's scheme, its authority, and the rest.
fn split(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) =
        url.split_once("://").filter(|(scheme, _)| scheme.bytes().all(|b| b.is_ascii_alphabetic()))?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    Some((scheme, authority, path))
}
