//! Routes that read a stack's history.

use axum::Json;
use sinter_runtime::api::{Revisions, RevisionsQuery, SecretsQuery, Up};

use super::{Answer, StackPath};
use crate::access::{Limited, Readable, Secrets, Writable};
use crate::extract::{Item, Query, Strays};

/// List a stack's last revisions
#[utoipa::path(get, path = "/v1/stacks/{name}/revisions", params(StackPath, RevisionsQuery),
    responses((status = 200, description = "The revisions.", body = Revisions)))]
pub async fn list_revisions(
    Limited(service): Limited,
    Readable(stack): Readable,
    Query(query): Query<RevisionsQuery>,
    strays: Strays,
) -> Answer<Revisions> {
    let warnings = strays.besides::<RevisionsQuery>().warnings();
    Ok(Json(Revisions { warnings, ..service.revisions(&stack, query).await? }))
}

/// Get the template, files and parameters of a revision
///
/// The revision `current` is the stack's latest desired state. It needs a read-write token: a text may hold a
/// secret that nothing marks as one.
#[utoipa::path(get, path = "/v1/stacks/{name}/templates/{revision}",
    params(StackPath, ("revision" = String, Path, example = "1"), SecretsQuery),
    responses((status = 200, description = "The sources.", body = Up)))]
pub async fn get_template(
    Limited(service): Limited,
    Writable(stack): Writable,
    Item(revision): Item,
    Secrets(secrecy): Secrets,
) -> Answer<Up> {
    Ok(Json(service.template(&stack, &revision, secrecy).await?))
}
