//! Requests to a server that issues credentials. They are the operator's own, and need no grant.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use http_body_util::{BodyExt, Limited};
use serde_json::Value as Json;
use sinter_model::{Secrets, Value};

use super::Failure;
use crate::grants::client::{Endpoint, Pool, explain};
use crate::grants::exchange::Outgoing;
use crate::grants::scrub;
use crate::text::{causes, presentable_line, size};

/// The most that a server or a program may answer.
pub const MAX_ANSWER: usize = 1 << 20;
pub const TIMEOUT: Duration = Duration::from_secs(20);
/// The most bytes of a server's complaint that a message repeats.
const QUOTED: usize = 500;

#[derive(Clone, PartialEq)]
pub struct Issuer {
    pub endpoint: Endpoint,
    /// What the server is sent, and might repeat in a complaint.
    pub secrets: Vec<String>,
}

impl Issuer {
    /// Any status is a response.
    pub async fn send(&self, request: Outgoing, timeout: Duration) -> Result<Response<Vec<u8>>, String> {
        let (client, mut request) = Pool::default().prepare(self.endpoint.clone(), request)?;
        *request.timeout_mut() = Some(timeout);
        let (head, body) = Response::from(client.execute(request).await.map_err(explain)?).into_parts();
        let body: Bytes = match Limited::new(body, MAX_ANSWER).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) => {
                return Err(format!("no whole answer of at most {}: {}", size(MAX_ANSWER), causes(&*error)));
            }
        };
        Ok(Response::from_parts(head, body.into()))
    }

    /// The body of a 2xx response.
    pub async fn ask(mut self, mut request: Outgoing) -> Result<Vec<u8>, Failure> {
        request.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let target = request.target();
        let authorization = request.headers.get(header::AUTHORIZATION);
        self.secrets
            .extend(authorization.and_then(|value| Some(value.to_str().ok()?.split_once(' ')?.1.into())));
        let response = self.send(request, TIMEOUT).await.map_err(|cause| format!("{target}: {cause}"))?;
        let body = response.body().strip_prefix("\u{feff}".as_bytes()).unwrap_or(response.body());
        if response.status().is_success() {
            return Ok(body.into());
        }
        let status = response.status().as_u16();
        Err(Failure {
            cause: format!("{target}: status {status}{}", self.complaint(body)),
            refused: matches!(status, 400 | 401 | 403),
        })
    }

    /// Only the fields in which APIs explain an error are repeated.
    fn complaint(&self, body: &[u8]) -> String {
        let answer: Json = serde_json::from_slice(body).unwrap_or_default();
        let fields = ["/error", "/error_description", "/message", "/errors/0"];
        let mut parts: Vec<&str> =
            fields.iter().filter_map(|field| answer.pointer(field)?.as_str()).collect();
        parts.dedup();
        let text = self.redact(&parts.iter().flat_map(|part| [": ", part]).collect::<String>());
        text[..text.floor_char_boundary(QUOTED)].into()
    }

    pub fn redact(&self, text: &str) -> String {
        let mut secrets = Secrets::default();
        for secret in &self.secrets {
            let in_a_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            for spelling in [secret, &in_a_form] {
                secrets.extend(&Value::from(spelling.as_str()).into_secret());
            }
        }
        scrub::text(&presentable_line(text, &secrets), &self.secrets)
    }
}
