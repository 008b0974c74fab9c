//! Takes a request apart. Whatever is wrong with it becomes problem details.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use sinter_runtime::api::{Fault, FilterQuery, Problem, ProblemKind};
use sinter_runtime::service::{Conditions, Expected};
use utoipa::IntoParams;

use super::Failure;
use super::access::Access;

const MAX_KEY_BYTES: usize = 255;
const MAX_WARNINGS: usize = 10;

fn malformed(detail: impl ToString) -> Problem {
    ProblemKind::Malformed.because(detail)
}

/// The part of the path that the route calls `{key}`.
pub async fn segment(parts: &mut Parts, key: &str) -> Result<String, Problem> {
    let segments = RawPathParams::from_request_parts(parts, &()).await.map_err(malformed)?;
    let found = segments.iter().find(|(name, _)| *name == key).map(|(_, text)| text.to_owned());
    found.ok_or_else(|| ProblemKind::Internal.because(format!("the route has no `{key}`")))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Problem> {
    let text = headers.get(name).map(|value| value.to_str()).transpose();
    text.map_err(|_| malformed(format!("the header {name} is not ASCII text")))
}

/// The last part of the path.
pub struct Item(pub String);

impl<S: Sync> FromRequestParts<S> for Item {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let segments = RawPathParams::from_request_parts(parts, &()).await.map_err(malformed)?;
        Ok(Self(segments.iter().last().map(|(_, text)| text.to_owned()).unwrap_or_default()))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = axum::extract::Query::try_from_uri(&parts.uri).map_err(malformed)?;
        Ok(Self(query.0))
    }
}

/// The filters of a list. One that is given twice counts as both, with a comma between.
pub struct Filters(pub FilterQuery);

impl<S: Sync> FromRequestParts<S> for Filters {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let Query::<Vec<(String, String)>>(given) = Query::from_request_parts(parts, state).await?;
        let all = |wanted: &str| {
            let values = given.iter().filter(|(name, _)| name == wanted).map(|(_, value)| value.clone());
            values.reduce(|all, value| all + "," + &value)
        };
        Ok(Self(FilterQuery { prefix: all("prefix"), label: all("label"), outcome: all("outcome") }))
    }
}

/// The query parameters that a route does not know. A misspelt filter would otherwise pass for a wide one.
pub struct Strays {
    given: BTreeSet<String>,
    known: Vec<String>,
}

impl<S: Sync> FromRequestParts<S> for Strays {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let Query::<Vec<(String, String)>>(given) = Query::from_request_parts(parts, state).await?;
        Ok(Self { given: given.into_iter().map(|(name, _)| name).collect(), known: Vec::new() })
    }
}

impl Strays {
    pub fn besides<Known: IntoParams>(mut self) -> Self {
        self.known.extend(Known::into_params(|| None).into_iter().map(|parameter| parameter.name));
        self
    }

    pub fn warnings(self) -> Vec<Fault> {
        let strays = self.given.iter().filter(|name| !self.known.contains(name)).take(MAX_WARNINGS);
        let warning = |name: &String| Fault {
            message: format!("the query parameter {name:?} is not known, and has no effect"),
            hint: Some(format!("this route takes {}", self.known.join(", "))),
            ..Fault::default()
        };
        strays.map(warning).collect()
    }
}

/// A JSON object, whatever the `Content-Type` says. No body counts as an empty object.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        // Admission has bounded the body, and read it whole.
        let bytes = axum::body::to_bytes(request.into_body(), usize::MAX).await.map_err(malformed)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json = match json.trim_ascii_start().first() {
            None => b"{}",
            Some(b'{') => json,
            Some(_) => return Err(malformed("the body must be a JSON object").into()),
        };
        Ok(Self(serde_json::from_slice(json).map_err(|why| malformed(format!("in the body: {why}")))?))
    }
}

/// The headers that every change takes.
#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub struct ChangeHeaders {
    /// A request that repeats a key gets the first one's answer, and starts nothing.
    #[param(rename = "Idempotency-Key", nullable = false, max_length = 255)]
    idempotency_key: Option<String>,
    /// Go ahead only if this is the stack's latest traversal, as in its `ETag`. `*` matches any.
    #[param(rename = "If-Match", nullable = false)]
    if_match: Option<String>,
    #[param(ignore)]
    actor: Option<Arc<str>>,
}

impl<S: Sync> FromRequestParts<S> for ChangeHeaders {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let key = header(&parts.headers, "Idempotency-Key")?.filter(|key| !key.is_empty());
        if key.is_some_and(|key| key.len() > MAX_KEY_BYTES) {
            return Err(malformed(format!("an Idempotency-Key has at most {MAX_KEY_BYTES} bytes")).into());
        }
        let if_match = header(&parts.headers, "If-Match")?;
        let actor = parts.extensions.get::<Access>().map(|access| access.name.clone());
        Ok(Self { idempotency_key: key.map(str::to_owned), if_match: if_match.map(str::to_owned), actor })
    }
}

impl From<ChangeHeaders> for Conditions {
    fn from(headers: ChangeHeaders) -> Self {
        let expected = headers.if_match.map(|tags| match tags.trim() {
            "*" => Expected::Any,
            tags => Expected::OneOf(tags.split(',').map(|tag| tag.trim().trim_matches('"').into()).collect()),
        });
        Self { idempotency_key: headers.idempotency_key, expected, actor: headers.actor }
    }
}
