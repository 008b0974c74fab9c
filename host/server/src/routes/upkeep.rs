//! Routes that tend a stack and give it no new desired state.

use axum::Json;
use sinter_runtime::api::{Labels, Relabel};

use super::changes::Accepted;
use super::{Answer, StackPath};
use crate::Failure;
use crate::access::{Limited, Writable};
use crate::extract::{Body, ChangeHeaders};

/// Try the request that failed once more
///
/// It is held to that request's approval and options.
#[utoipa::path(post, path = "/v1/stacks/{name}/retry", params(StackPath, ChangeHeaders), responses(Accepted))]
pub async fn retry(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
) -> Result<Accepted, Failure> {
    Ok(Accepted(service.retry(&stack, headers.into()).await?))
}

/// Set or remove some of a stack's labels
#[utoipa::path(post, path = "/v1/stacks/{name}/labels", params(StackPath, ChangeHeaders), request_body = Relabel,
    responses((status = 200, description = "All that it has now.", body = Labels)))]
pub async fn label(
    Limited(service): Limited,
    Writable(stack): Writable,
    headers: ChangeHeaders,
    Body(relabel): Body<Relabel>,
) -> Answer<Labels> {
    Ok(Json(service.label(&stack, relabel, headers.into()).await?))
}
