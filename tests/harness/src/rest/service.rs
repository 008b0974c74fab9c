//! The HTTP side of the service: authentication, the log of calls, faults and holds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::{LOCATION, RETRY_AFTER};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::cloud::{Cloud, error};
use super::rule::{Fault, Reply, Rules};
use super::{Call, Settings};

pub(super) struct Service(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    pub settings: Settings,
    pub cloud: Cloud,
    pub rules: Rules,
    pub calls: Vec<Call>,
    pub peak: usize,
    unanswered: usize,
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self(Mutex::new(State { settings, ..State::default() }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn serve(self: Arc<Self>, listener: std::net::TcpListener) {
        let listener = tokio::net::TcpListener::from_std(listener).expect("a non-blocking socket");
        let router = axum::Router::new().fallback(move |request: Parts, body: Bytes| {
            // A task of its own, so that a client that dies does not undo the bookkeeping.
            let answer = tokio::spawn(self.clone().answer(request, body));
            async { answer.await.expect("the handler does not panic") }
        });
        axum::serve(listener, router).await.expect("serving never ends");
    }

    async fn answer(self: Arc<Self>, request: Parts, body: Bytes) -> Response {
        let call = Call {
            method: request.method.to_string(),
            path: request.uri.path().into(),
            query: request.uri.query().map(Into::into),
            headers: request.headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            status: None,
        };
        let (index, latency, mut gates, response) = {
            let mut state = self.state();
            state.unanswered += 1;
            state.peak = state.peak.max(state.unanswered);
            let response = state.respond(&call);
            let gates = state.rules.gates(&call);
            let latency = (call.method != "GET").then_some(state.settings.latency);
            state.calls.push(call);
            (state.calls.len() - 1, latency, gates, response)
        };
        for gate in &mut gates {
            let _closed = gate.changed().await;
        }
        if let Some(latency) = latency.filter(|latency| !latency.is_zero()) {
            tokio::time::sleep(latency).await;
        }
        let mut state = self.state();
        state.unanswered -= 1;
        state.calls[index].status = Some(response.status().as_u16());
        response
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let response = Response::builder().status(self.status);
        let response = self.headers.into_iter().fold(response, |it, (name, value)| it.header(name, value));
        response.body(self.body.into()).expect("a valid reply")
    }
}

impl State {
    fn respond(&mut self, call: &Call) -> Response {
        if let Some(token) = &self.settings.token
            && call.header("authorization") != Some(&format!("Bearer {token}"))
        {
            return error(401, "a valid bearer token is needed");
        }
        match self.rules.take_fault(call) {
            None => self.cloud.handle(call, &self.settings),
            Some(Fault::Refuse(status, message)) => error(status, &message),
            Some(Fault::Throttle(seconds)) => {
                ([(RETRY_AFTER, seconds.to_string())], error(429, "slow down")).into_response()
            }
            Some(Fault::Redirect(to)) => (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, to)]).into_response(),
            Some(Fault::FailAfter(status)) => {
                self.cloud.handle(call, &self.settings);
                error(status, "something went wrong")
            }
            Some(Fault::Answer(reply)) => reply.into_response(),
            Some(Fault::AnswerAfter(reply)) => {
                self.cloud.handle(call, &self.settings);
                reply.into_response()
            }
            Some(Fault::LoseAnswer) => {
                self.cloud.handle(call, &self.settings);
                let broken = async { Err::<Bytes, _>(std::io::Error::other("the answer is lost")) };
                Body::from_stream(futures::stream::once(broken)).into_response()
            }
        }
    }
}
