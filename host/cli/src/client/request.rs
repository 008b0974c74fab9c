//! A request that can be sent any number of times.

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_TYPE, IF_MATCH};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde::Serialize;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// The path and query, percent-encoded.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// It may lead to a provider's call, so a local host must have the same config.
    pub needs_providers: bool,
}

impl Request {
    pub fn new(method: Method, target: String) -> Self {
        let needs_providers = method != Method::GET;
        Self { method, target, headers: HeaderMap::new(), body: Bytes::new(), needs_providers }
    }

    /// A request that takes effect once, however often it is sent.
    pub fn change(method: Method, target: String) -> Self {
        let mut key = [0; 16];
        getrandom::fill(&mut key).expect("the system has random numbers");
        Self::new(method, target).header(IDEMPOTENCY_KEY, Some(&hex::encode(key)))
    }

    pub fn is_change(&self) -> bool {
        self.headers.contains_key(IDEMPOTENCY_KEY)
    }

    pub fn json(mut self, body: &impl Serialize) -> Self {
        self.body = serde_json::to_vec(body).expect("requests have only string keys").into();
        self.header(CONTENT_TYPE, Some("application/json"))
    }

    pub fn query(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            let separator = if self.target.contains('?') { '&' } else { '?' };
            let value: String = url::form_urlencoded::byte_serialize(value.to_string().as_bytes()).collect();
            self.target += &format!("{separator}{name}={value}");
        }
        self
    }

    pub fn header(mut self, name: HeaderName, value: Option<&str>) -> Self {
        self.headers
            .extend(value.and_then(|value| HeaderValue::from_str(value).ok()).map(|value| (name, value)));
        self
    }

    /// Only if this is still the stack's latest traversal.
    pub fn if_latest(self, traversal: Option<&str>) -> Self {
        self.header(IF_MATCH, traversal.map(|traversal| format!("\"{traversal}\"")).as_deref())
    }
}

impl From<Request> for axum::extract::Request {
    fn from(request: Request) -> Self {
        let mut converted = Self::new(Body::from(request.body));
        *converted.method_mut() = request.method;
        // A target that is too long to be a URI is no route either.
        *converted.uri_mut() = request.target.parse().unwrap_or_default();
        *converted.headers_mut() = request.headers;
        converted
    }
}
