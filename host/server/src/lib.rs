//! The HTTP API and the live page, over a [`Service`].
//!
//! It decides who may ask and how much, and nothing about stacks: each route is one call of the service.

mod access;
mod admission;
mod connection;
mod extract;
mod failure;
mod listener;
mod observe;
mod openapi;
mod page;
mod reload;
mod routes;
mod schedule;
mod sidecar;
mod tokens;
mod unparsed;
mod user;
mod warnings;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, Uri};
use axum::middleware::from_fn_with_state;
use sinter_runtime::api::ProblemKind;
use sinter_runtime::service::Service;

use admission::Admission;
use failure::{Failure, PROBLEM_JSON};
use observe::Metrics;

pub use connection::accept;
pub use listener::{Address, Listener, Tls};
pub use reload::Reload;
pub use schedule::Schedule;
pub use sidecar::Sidecar;
pub use tokens::{Keyring, Tokens};

/// What the handlers share.
pub(crate) struct Api {
    service: Service,
    /// With none, whoever can reach the socket may do everything.
    tokens: Keyring,
    files: Option<Box<dyn Reload>>,
    admission: Admission,
    metrics: Metrics,
}

/// The API for the owner of the state, who needs no token.
pub fn router(service: Service) -> Router {
    let metrics = Metrics::new(&service);
    mount(Arc::new(Api {
        service,
        tokens: Keyring::default(),
        files: None,
        admission: Admission::owner(),
        metrics,
    }))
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
