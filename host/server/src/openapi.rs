//! The OpenAPI document, made from the handlers' annotations and the API's types.

use sinter_runtime::api::{Problem, WatchEvent};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{Modify, OpenApi};

use super::PROBLEM_JSON;
use super::routes::{changes, host, providers, reads, revisions, runs, upkeep, watches};

#[derive(OpenApi)]
#[openapi(
    info(title = "sinter", description = "Hand over a desired state, and watch it converge."),
    paths(
        reads::list_stacks, reads::get_stack, reads::get_traversal, reads::list_resources, reads::list_events,
        changes::up, changes::delete, changes::validate, changes::preview, changes::preview_delete,
        changes::cancel, changes::act, changes::resolve, changes::import, changes::import_state,
        revisions::list_revisions, revisions::get_template,
        changes::drift,
        upkeep::retry, upkeep::label,
        providers::list_providers, providers::get_provider, providers::template_schema,
        reads::feed, watches::watch_stacks, watches::watch_resources,
        runs::open_run, runs::get_run, runs::register, runs::read, runs::set_outputs, runs::heartbeat,
        runs::finish,
        crate::reload::reload, host::backup, host::health, host::readiness, host::metrics, host::openapi,
    ),
    components(schemas(Problem, WatchEvent)),
    security(("token" = [])),
    modifiers(&Shared),
)]
pub struct Document;

/// Adds what all operations have in common.
struct Shared;

impl Modify for Shared {
    fn modify(&self, document: &mut utoipa::openapi::OpenApi) {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("token", bearer);
        let problems = [
            ("4XX", "The request was refused, and changed nothing."),
            ("500", "The server failed."),
            ("503", "Try again after `Retry-After`."),
        ];
        let paths = document.paths.paths.values_mut();
        let operations =
            paths.flat_map(|path| [&mut path.get, &mut path.put, &mut path.post, &mut path.delete]);
        for operation in operations.flatten() {
            for (status, description) in problems {
                let problem = Content::new(Some(Ref::from_schema_name("Problem")));
                let response = ResponseBuilder::new().description(description).content(PROBLEM_JSON, problem);
                operation.responses.responses.insert(status.into(), response.build().into());
            }
        }
    }
}
