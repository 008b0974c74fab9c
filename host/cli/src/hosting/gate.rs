//! Decides which requests of other processes a host takes.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sinter_runtime::api::ProblemKind;
use sinter_terraform::Router as Providers;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::host::Rank;

/// The fingerprint of the client's config, on a request that may lead to a provider's call.
pub const CONFIG: HeaderName = HeaderName::from_static("sinter-config");
/// The client is a server that wants the state for itself.
pub const CLAIM: HeaderName = HeaderName::from_static("sinter-claim");

#[derive(Clone)]
pub struct Gate {
    pub rank: Rank,
    pub providers: watch::Receiver<Providers>,
    pub leave: CancellationToken,
}

pub async fn admit(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let (config, claims) = (request.headers().get(CONFIG), request.headers().contains_key(CLAIM));
    // A reader has no providers, and must carry on no work.
    if gate.rank == Rank::Reader && (claims || config.is_some()) {
        gate.leave.cancel();
    }
    let differs =
        config.is_some_and(|config| *config != gate.providers.borrow().sandbox().config().fingerprint());
    let comes_too_late = config.is_some() && gate.leave.is_cancelled();
    if !(claims || differs || comes_too_late) {
        return next.run(request).await;
    }
    let process = std::process::id();
    let problem = if gate.leave.is_cancelled() || claims && gate.rank != Rank::Server {
        ProblemKind::Unavailable.because(format!("process {process} has yet to hand the state over"))
    } else if claims {
        ProblemKind::Conflict.because(format!("process {process} already serves this state"))
    } else {
        ProblemKind::Conflict.because(format!(
            "this command's config differs from that of process {process}, which hosts the state; \
             use the same sinter.toml, or try again when that process has ended"
        ))
    };
    (StatusCode::from_u16(problem.status).unwrap_or(StatusCode::CONFLICT), Json(problem)).into_response()
}
