//! Loads the config, the tokens and the TLS files again, on a signal or a request.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use sinter_model::Eventually;
use sinter_runtime::api::{Fault, Problem, ProblemKind};
use tokio::signal::unix::Signal;
use utoipa::ToSchema;

use crate::access::Access;
use crate::{Api, Failure, warnings};

/// Whoever knows where a server's files are.
pub trait Reload: Send + Sync {
    /// Puts all of them in force, and gives the config's fingerprint. Or else it changes nothing, and says why.
    fn reload(&self) -> Eventually<'_, Result<String, String>>;
}

#[derive(Serialize, ToSchema)]
pub struct Reloaded {
    /// A fingerprint, which is the same on hosts of one state whose configs mean the same.
    config: String,
    /// What has taken effect, and is probably not meant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<Fault>,
}

/// Load the config, the tokens and the TLS files again
///
/// Only the host that gets the request does. If any file is refused, all the old ones stay in force.
#[utoipa::path(post, path = "/v1/reload",
    responses((status = 200, description = "The new files are in force.", body = Reloaded)))]
pub async fn reload(State(api): State<Arc<Api>>, access: Access) -> Result<Json<Reloaded>, Failure> {
    access.require_writes("reload the server")?;
    access.require_all_stacks()?;
    // A task, so that it ends and is logged even if the client hangs up.
    let reloaded = tokio::spawn(perform(api)).await.map_err(|why| ProblemKind::Internal.because(why))?;
    Ok(Json(reloaded?))
}

pub async fn on_signal(api: Arc<Api>, mut hangups: Signal) {
    while hangups.recv().await.is_some() {
        // The log has the reason.
        let _ = perform(api.clone()).await;
    }
}

async fn perform(api: Arc<Api>) -> Result<Reloaded, Problem> {
    let files = api.files.as_ref();
    let files = files
        .ok_or_else(|| ProblemKind::Conflict.because("only `sinter serve` reloads, where it listens"))?;
    let reloaded = files.reload().await;
    api.metrics.count_reload(reloaded.is_ok());
    let config = reloaded.map_err(|reason| {
        tracing::error!(reason, "cannot reload, so the old files stay in force");
        ProblemKind::Rejected.because(reason)
    })?;
    tracing::info!(config, "reloaded");
    let mut warnings = warnings::of_files(&api);
    warnings.extend(warnings::of_stacks(&api).await);
    Ok(Reloaded { config, warnings })
}
