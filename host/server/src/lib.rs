//! The HTTP API and the live page, over a [`Service`].
//!
//! It decides who may ask and how much, and nothing about stacks: each route is one call of the service.

mod access;
mod admission;
mod connection;
mod extract;
mod listener;
mod observe;
mod openapi;
mod page;
mod routes;
mod schedule;
mod sidecar;
mod tokens;
mod unparsed;

use std::sync::Arc;

use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use sinter_runtime::api::{Problem, ProblemKind};
use sinter_runtime::service::Service;

use admission::Admission;
use observe::Metrics;

pub use connection::accept;
pub use listener::{Address, Listener, acceptor};
pub use schedule::Schedule;
pub use sidecar::Sidecar;
pub use tokens::Tokens;

/// What the handlers share.
pub(crate) struct Api {
    service: Service,
    /// With none, whoever can reach the socket may do everything.
    tokens: Tokens,
    admission: Admission,
    metrics: Metrics,
}

/// The API for the owner of the state, who needs no token.
pub fn router(service: Service) -> Router {
    let metrics = Metrics::new(&service);
    mount(Arc::new(Api { service, tokens: Tokens::default(), admission: Admission::owner(), metrics }))
}

fn mount(api: Arc<Api>) -> Router {
    routes::guarded()
        .fallback(|uri: Uri| async move {
            Failure(ProblemKind::NotFound.because(format!("there is no route {}", uri.path())))
        })
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(api.clone(), admission::admit))
        .layer(from_fn_with_state(api.clone(), access::authenticate))
        .merge(routes::health().merge(page::routes()).method_not_allowed_fallback(wrong_method))
        .layer(from_fn_with_state(api.clone(), observe::observe))
        .with_state(api)
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    Failure(ProblemKind::WrongMethod.because(format!("{} does not take {method}", uri.path())))
}

/// A problem as a response.
pub(crate) struct Failure(Problem);

const PROBLEM_JSON: &str = "application/problem+json";

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(problem) = self;
        let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let advice = match problem.kind {
            ProblemKind::Unauthorized => Some((header::WWW_AUTHENTICATE, "Bearer")),
            ProblemKind::Overloaded | ProblemKind::Unavailable => Some((header::RETRY_AFTER, "1")),
            ProblemKind::TooSlow | ProblemKind::TooLarge => Some((header::CONNECTION, "close")),
            ProblemKind::Internal => {
                tracing::error!(detail = problem.detail, "a request failed");
                None
            }
            _ => None,
        };
        let mut response = (status, [(header::CONTENT_TYPE, PROBLEM_JSON)], Json(problem)).into_response();
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
