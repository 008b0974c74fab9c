//! A program's routes.

use axum::Json;
use axum::http::StatusCode;
use sinter_runtime::api::{
    FinishRun, Lookup, OpenRun, OpenedRun, Registered, Registration, Run, RunOutputs, SecretsQuery,
};
use utoipa::IntoParams;

use super::{Answer, Shared, StackPath};
use crate::Failure;
use crate::access::{Limited, OwnRun, Secrets, Writable};
use crate::extract::{Body, ChangeHeaders};

#[derive(IntoParams)]
#[into_params(names("id"), parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
struct RunPath(
    /// The run's id, which a program has in `SINTER_RUN`.
    #[param(example = "web.1")]
    String,
);

/// Begin a program's run
#[utoipa::path(post, path = "/v1/stacks/{name}/runs", params(StackPath, ChangeHeaders),
    request_body = Option<OpenRun>,
    responses((status = 201, description = "The run is open.", body = OpenedRun)))]
pub async fn open_run(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(open): Body<OpenRun>,
) -> Result<(StatusCode, Json<OpenedRun>), Failure> {
    Ok((StatusCode::CREATED, Json(service.open_run(&stack, open, headers.into()).await?)))
}

/// Get a run
#[utoipa::path(get, path = "/v1/runs/{id}", params(RunPath, SecretsQuery),
    responses((status = 200, description = "The run.", body = Run)))]
pub async fn get_run(api: Shared, OwnRun(run): OwnRun, Secrets(secrecy): Secrets) -> Answer<Run> {
    Ok(Json(api.service.run(&run, secrecy).await?))
}

/// Register a resource, and wait until it has converged
///
/// It is safe to repeat. The answer is 424 if the resource failed, and 409 if the run is over.
#[utoipa::path(post, path = "/v1/runs/{id}/resources", params(RunPath, SecretsQuery),
    request_body = Registration,
    responses((status = 200, description = "The resource.", body = Registered)))]
pub async fn register(
    api: Shared,
    OwnRun(run): OwnRun,
    Secrets(secrecy): Secrets,
    Body(registration): Body<Registration>,
) -> Answer<Registered> {
    Ok(Json(api.service.register(&run, registration, secrecy).await?))
}

/// Look up an object that the stack does not manage
#[utoipa::path(post, path = "/v1/runs/{id}/reads", params(RunPath, SecretsQuery), request_body = Lookup,
    responses((status = 200, description = "The object.", body = Registered)))]
pub async fn read(
    api: Shared,
    OwnRun(run): OwnRun,
    Secrets(secrecy): Secrets,
    Body(lookup): Body<Lookup>,
) -> Answer<Registered> {
    Ok(Json(api.service.register(&run, lookup.into(), secrecy).await?))
}

/// Set the stack's outputs
#[utoipa::path(post, path = "/v1/runs/{id}/outputs", params(RunPath), request_body = RunOutputs,
    responses((status = 200, description = "The run.", body = Run)))]
pub async fn set_outputs(api: Shared, OwnRun(run): OwnRun, Body(outputs): Body<RunOutputs>) -> Answer<Run> {
    Ok(Json(api.service.set_outputs(&run, outputs).await?))
}

/// Say that the program is alive
///
/// A run that is silent for 60 seconds fails.
#[utoipa::path(post, path = "/v1/runs/{id}/heartbeat", params(RunPath),
    responses((status = 200, description = "The run.", body = Run)))]
pub async fn heartbeat(api: Shared, OwnRun(run): OwnRun) -> Answer<Run> {
    Ok(Json(api.service.heartbeat(&run).await?))
}

/// End a run
///
/// Unless the body gives an error, what was not registered is now deleted.
#[utoipa::path(post, path = "/v1/runs/{id}/finish", params(RunPath), request_body = Option<FinishRun>,
    responses((status = 200, description = "The run.", body = Run)))]
pub async fn finish(api: Shared, OwnRun(run): OwnRun, Body(finish): Body<FinishRun>) -> Answer<Run> {
    Ok(Json(api.service.finish(&run, finish).await?))
}
