//! Routes that read stacks.

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use sinter_runtime::api::{
    EventPage, EventsQuery, FeedPage, FeedQuery, FilterQuery, PageQuery, Report, ReportQuery, ResourcePage,
    SecretsQuery, StackPage,
};

use super::{Answer, Shared, StackPath, tagged};
use crate::Failure;
use crate::access::{Limited, Readable, Secrets};
use crate::extract::{Filters, Item, Query, Strays};

/// List the stacks that the token reaches
#[utoipa::path(get, path = "/v1/stacks", params(PageQuery, FilterQuery),
    responses((status = 200, description = "One page.", body = StackPage)))]
pub async fn list_stacks(
    Limited(service): Limited,
    Query(query): Query<PageQuery>,
    Filters(filter): Filters,
    strays: Strays,
) -> Answer<StackPage> {
    let warnings = strays.besides::<PageQuery>().besides::<FilterQuery>().warnings();
    Ok(Json(StackPage { warnings, ..service.stacks_where(query, &filter).await? }))
}

/// List or follow the outcomes and the drift of the stacks that the token reaches
///
/// The answer is 410 if the cursor has expired.
#[utoipa::path(get, path = "/v1/feed", params(FeedQuery, FilterQuery),
    responses((status = 200, description = "One page.", body = FeedPage)))]
pub async fn feed(
    Limited(service): Limited,
    Query(query): Query<FeedQuery>,
    Filters(filter): Filters,
    strays: Strays,
) -> Answer<FeedPage> {
    let warnings = strays.besides::<FeedQuery>().besides::<FilterQuery>().warnings();
    Ok(Json(FeedPage { warnings, ..service.feed(query, &filter).await? }))
}

/// Get a stack's latest outcome and its outputs
#[utoipa::path(get, path = "/v1/stacks/{name}", params(StackPath, ReportQuery),
    responses((status = 200, description = "The stack.", body = Report, headers(("ETag" = String)))))]
pub async fn get_stack(
    api: Shared,
    Readable(stack): Readable,
    Secrets(secrecy): Secrets,
    Query(query): Query<ReportQuery>,
) -> Result<Response, Failure> {
    Ok(tagged(StatusCode::OK, api.service.stack(&stack, query.wait.as_deref(), secrecy).await?))
}

/// Get one request's outcome
///
/// It is kept after the request was superseded, and after its stack was deleted.
#[utoipa::path(get, path = "/v1/stacks/{name}/traversals/{id}",
    params(StackPath, ("id" = String, Path, example = "1"), ReportQuery),
    responses((status = 200, description = "The traversal.", body = Report)))]
pub async fn get_traversal(
    api: Shared,
    Readable(stack): Readable,
    Item(id): Item,
    Secrets(secrecy): Secrets,
    Query(query): Query<ReportQuery>,
) -> Answer<Report> {
    Ok(Json(api.service.traversal(&stack, &id, query.wait.as_deref(), secrecy).await?))
}

/// List the resources of a stack and of its child stacks
#[utoipa::path(get, path = "/v1/stacks/{name}/resources", params(StackPath, PageQuery, SecretsQuery),
    responses((status = 200, description = "One page.", body = ResourcePage)))]
pub async fn list_resources(
    Limited(service): Limited,
    Readable(stack): Readable,
    Secrets(secrecy): Secrets,
    Query(query): Query<PageQuery>,
    strays: Strays,
) -> Answer<ResourcePage> {
    let warnings = strays.besides::<PageQuery>().besides::<SecretsQuery>().warnings();
    Ok(Json(ResourcePage { warnings, ..service.resources(&stack, query, secrecy).await? }))
}

/// List or follow a stack's events
#[utoipa::path(get, path = "/v1/stacks/{name}/events", params(StackPath, EventsQuery),
    responses((status = 200, description = "One page.", body = EventPage)))]
pub async fn list_events(
    api: Shared,
    Readable(stack): Readable,
    Query(query): Query<EventsQuery>,
    strays: Strays,
) -> Answer<EventPage> {
    let warnings = strays.besides::<EventsQuery>().warnings();
    Ok(Json(EventPage { warnings, ..api.service.events(&stack, query).await? }))
}
