//! Routes that describe the providers which the token's templates can use.

use axum::Json;
use sinter_runtime::api::{PageQuery, Provider, ProviderPage, TypeQuery};

use super::Answer;
use crate::access::Limited;
use crate::extract::{Item, Query, Strays};

/// List the providers and their types
#[utoipa::path(get, path = "/v1/providers", params(PageQuery),
    responses((status = 200, description = "One page.", body = ProviderPage)))]
pub async fn list_providers(
    Limited(service): Limited,
    Query(query): Query<PageQuery>,
    strays: Strays,
) -> Answer<ProviderPage> {
    let warnings = strays.besides::<PageQuery>().warnings();
    Ok(Json(ProviderPage { warnings, ..service.list_providers(query).await? }))
}

/// Get a provider's types, with their schemas
#[utoipa::path(get, path = "/v1/providers/{provider}",
    params(("provider" = String, Path, example = "random"), TypeQuery),
    responses((status = 200, description = "What it says of itself.", body = Provider)))]
pub async fn get_provider(
    Limited(service): Limited,
    Item(provider): Item,
    Query(query): Query<TypeQuery>,
) -> Answer<Provider> {
    Ok(Json(service.inspect_provider(&provider, query.only.as_deref()).await?))
}

/// Get a JSON Schema of templates, for editors
#[utoipa::path(get, path = "/v1/schema", responses((status = 200, description = "Draft 7.", body = Object)))]
pub async fn template_schema(Limited(service): Limited) -> Answer<serde_json::Value> {
    Ok(Json(service.template_schema().await?))
}
