//! A problem as a response.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use sinter_runtime::api::{Problem, ProblemKind};

pub struct Failure(pub Problem);

pub const PROBLEM_JSON: &str = "application/problem+json";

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
