//! Routes that change a stack, or tell what a change would do.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use sinter_runtime::api::{
    Act, Cancel, CheckDrift, DeleteQuery, Drift, Import, ImportState, Preview, Report, Resolve, SecretsQuery,
    StateImported, Up, Validation,
};
use utoipa::IntoResponses;

use super::{Answer, StackPath, tagged};
use crate::Failure;
use crate::access::{Access, Limited, Readable, Secrets, Writable};
use crate::extract::{Body, ChangeHeaders, Item, Query};

/// The request is durable. Its outcome will be at `Location`.
#[derive(IntoResponses)]
#[response(status = 202, headers(("Location" = String), ("ETag" = String)))]
pub struct Accepted(pub Report);

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        let Self(report) = self;
        let path = |traversal| format!("/v1/stacks/{}/traversals/{traversal}", report.stack);
        let location = report.traversal.as_ref().map(|traversal| (header::LOCATION, path(traversal)));
        (AppendHeaders(location), tagged(StatusCode::ACCEPTED, report)).into_response()
    }
}

/// Converge a stack to a desired state
///
/// It makes the stack if there is none, and supersedes whatever runs on it.
#[utoipa::path(put, path = "/v1/stacks/{name}", params(StackPath, ChangeHeaders), request_body = Up,
    responses(Accepted))]
pub async fn up(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(up): Body<Up>,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.up(&stack, up, headers.into()).await?))
}

/// Delete a stack and its resources
#[utoipa::path(
    delete,
    path = "/v1/stacks/{name}",
    params(StackPath, DeleteQuery, ChangeHeaders),
    responses(Accepted)
)]
pub async fn delete(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Query(query): Query<DeleteQuery>,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.delete(&stack, query, headers.into()).await?))
}

/// Check a template, with no stack
#[utoipa::path(post, path = "/v1/validate", request_body = Up,
    responses((status = 200, description = "It is valid.", body = Validation)))]
pub async fn validate(Limited(service): Limited, Body(up): Body<Up>) -> Answer<Validation> {
    Ok(Json(service.validate(up).await?))
}

/// Tell what converging to a desired state would do
///
/// It needs a read-write token: what a template would change can give the stack's secrets away.
#[utoipa::path(post, path = "/v1/stacks/{name}/preview", params(StackPath, SecretsQuery), request_body = Up,
    responses((status = 200, description = "The changes.", body = Preview)))]
pub async fn preview(
    Limited(service): Limited,
    Writable(stack): Writable,
    Secrets(secrecy): Secrets,
    Body(up): Body<Up>,
) -> Answer<Preview> {
    Ok(Json(service.preview(&stack, up, secrecy).await?))
}

/// Tell what deleting a stack would do
#[utoipa::path(post, path = "/v1/stacks/{name}/preview/delete", params(StackPath),
    responses((status = 200, description = "The changes.", body = Preview)))]
pub async fn preview_delete(Limited(service): Limited, Readable(stack): Readable) -> Answer<Preview> {
    Ok(Json(service.preview_delete(&stack).await?))
}

/// Stop what runs on a stack
#[utoipa::path(post, path = "/v1/stacks/{name}/cancel", params(StackPath, ChangeHeaders),
    request_body = Option<Cancel>, responses(Accepted))]
pub async fn cancel(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(cancel): Body<Cancel>,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.cancel(&stack, cancel, headers.into()).await?))
}

/// Run an action on a stack or on one of its resources
#[utoipa::path(post, path = "/v1/stacks/{name}/actions/{action}",
    params(StackPath, ("action" = String, Path, example = "suspend"), ChangeHeaders),
    request_body = Option<Act>, responses(Accepted))]
pub async fn act(
    Limited(service): Limited,
    Writable(stack): Writable,
    Item(action): Item,
    headers: ChangeHeaders,
    Body(act): Body<Act>,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.act(&stack, &action, act, headers.into()).await?))
}

/// Settle an undecided resource, or forget one that cannot be deleted
#[utoipa::path(post, path = "/v1/stacks/{name}/resolve", params(StackPath, ChangeHeaders),
    request_body = Resolve, responses(Accepted))]
pub async fn resolve(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(resolve): Body<Resolve>,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.resolve(&stack, resolve, headers.into()).await?))
}

/// Take an existing object over
#[utoipa::path(post, path = "/v1/stacks/{name}/import", params(StackPath, ChangeHeaders),
    request_body = Import, responses(Accepted))]
pub async fn import(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(import): Body<Import>,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.import(&stack, import, headers.into()).await?))
}

/// Take over what a state of Terraform's manages, and get a template for it
#[utoipa::path(post, path = "/v1/stacks/{name}/import/terraform", params(StackPath, ChangeHeaders),
    request_body = ImportState,
    responses((status = 200, description = "The objects are adopted.", body = StateImported)))]
pub async fn import_state(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(import): Body<ImportState>,
) -> Answer<StateImported> {
    Ok(Json(service.import_state(&stack, import, headers.into()).await?))
}

/// Read every object, and tell what changed outside
#[utoipa::path(post, path = "/v1/stacks/{name}/drift", params(StackPath, SecretsQuery, ChangeHeaders),
    request_body = Option<CheckDrift>,
    responses((status = 200, description = "What was found.", body = Drift)))]
pub async fn drift(
    Limited(service): Limited,
    Readable(stack): Readable,
    access: Access,
    Secrets(secrecy): Secrets,
    headers: ChangeHeaders,
    Body(check): Body<CheckDrift>,
) -> Answer<Drift> {
    if check.repair {
        access.require_writes("repair drift")?;
    }
    Ok(Json(service.drift(&stack, check, headers.into(), secrecy).await?))
}
