//! Creating exactly one object, whichever answers are lost.

use std::time::Duration;

use sinter_sdk::FailureKind;
use sinter_sdk::http::Response;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;

use crate::api::{Api, document};
use crate::job;
use crate::resource::{CreateMethod, Rest};
use crate::watch::{self, Step};

/// What lets a create tell its own object from others.
#[derive(Serialize, Deserialize)]
pub struct Lookups {
    /// The ids that matched before anything was sent.
    strangers: Vec<String>,
    /// A request was sent, and its answer lost.
    sent: bool,
}

pub fn begin(api: &Api, call: &Call<Rest>) -> Outcome<Rest> {
    let (rest, has_key) = (api.rest, call.config.idempotency_header.is_some());
    if rest.chosen_id().is_none() && (has_key || rest.find_by.is_none()) {
        if call.uncertain && !has_key {
            return Err(undecidable(&format!("POST {}: the answer was lost", rest.path)));
        }
        return send(api, call, None);
    }
    // What is there now is recorded before anything is sent, so that it is never mistaken for the new object.
    let strangers = api.look_up()?;
    if let Some(id) = rest.chosen_id().filter(|_| !strangers.is_empty()) {
        let message =
            format!("{} already exists: delete it, or take it over with `sinter import`", api.url(&id)?);
        return Err(Failure::permanent(message));
    }
    Ok(Pending::new(None)
        .checkpoint(&Step::Send(Lookups { strangers, sent: false }))
        .retry_after(Duration::ZERO)
        .into())
}

/// Sends the create, unless an earlier call may have.
pub fn resume(api: &Api, call: &Call<Rest>, lookups: Lookups) -> Outcome<Rest> {
    if call.uncertain && call.config.idempotency_header.is_none() {
        return search(api, call, lookups.strangers, Deadline::after(call.config.lookup_grace.0));
    }
    if call.abandoned && !call.uncertain {
        return Err(Failure::permanent("called off before anything was sent"));
    }
    send(api, call, Some(&lookups))
}

/// Looks for the object of a request whose answer was lost. The server may still be working on it.
pub fn search(api: &Api, call: &Call<Rest>, strangers: Vec<String>, until: Deadline) -> Outcome<Rest> {
    if let Some(id) = find_new(api, &strangers).map_err(|failure| failure.in_doubt(true))? {
        return Ok(watch::soon(api, call, &id));
    }
    let pending = Pending::new(None).note("looking for the object of an interrupted create");
    Ok(match until.remaining() {
        Some(left) => pending
            .checkpoint(&Step::Search { strangers, until })
            .retry_after(left.min(Duration::from_millis(250))),
        None => {
            pending.checkpoint(&Step::Send(Lookups { strangers, sent: true })).retry_after(Duration::ZERO)
        }
    }
    .into())
}

fn find_new(api: &Api, strangers: &[String]) -> Result<Option<String>> {
    let mut found = api.look_up()?;
    found.retain(|id| !strangers.contains(id));
    if found.len() > 1 {
        return Err(Failure::undecidable(format!(
            "several new objects match `find_by`: {}",
            found.join(", ")
        )));
    }
    Ok(found.pop())
}

fn find_late(api: &Api, lookups: Option<&Lookups>) -> Result<Option<String>> {
    lookups.filter(|lookups| lookups.sent).map_or(Ok(None), |lookups| find_new(api, &lookups.strangers))
}

fn send(api: &Api, call: &Call<Rest>, lookups: Option<&Lookups>) -> Outcome<Rest> {
    let strangers = lookups.map(|lookups| lookups.strangers.as_slice());
    let request = match (api.rest.create_method(), api.rest.chosen_id()) {
        (CreateMethod::Post, _) => api.change("POST", api.collection_url(), &call.key),
        (CreateMethod::Put, Some(id)) if call.uncertain => api.change("PUT", api.url(&id)?, &call.key),
        (CreateMethod::Put, Some(id)) => {
            api.change("PUT", api.url(&id)?, &call.key).header("if-none-match", "*")
        }
        (CreateMethod::Put, None) => return Err(Failure::permanent("PUT needs an id").at("/create_method")),
    };
    let can_recover = strangers.is_some() || call.config.idempotency_header.is_some();
    let failed = |failure: Failure| match failure.kind() {
        FailureKind::Interrupted if !can_recover => undecidable(&failure.to_string()),
        _ => failure.in_doubt(call.uncertain),
    };
    let response = request.json(&api.rest.body).send().map_err(failed)?;
    let response = match response.status {
        // The API is still at work on the first request with this key.
        409 if call.uncertain => {
            let failure = Failure::interrupted(response.failure("").to_string());
            return Err(failure.retry_after(response.retry_after()));
        }
        // The first request has arrived after all.
        409 | 412 if let Some(id) = find_late(api, lookups)? => return Ok(watch::soon(api, call, &id)),
        // It refuses the body itself, so it refused any earlier request with that body too.
        400 | 422 => response.success()?,
        303 if response.location().is_some() => response,
        _ => response.success().map_err(failed)?,
    };
    accepted(api, call, &response, strangers)
}

fn accepted(
    api: &Api,
    call: &Call<Rest>,
    response: &Response,
    strangers: Option<&[String]>,
) -> Outcome<Rest> {
    let body = document(response);
    if let Some(url) = job::location(api, response) {
        // An id that the job's address ends with is the job's own.
        let stated = api.id_of(&body).filter(|id| !url.trim_end_matches('/').ends_with(&format!("/{id}")));
        let id = api.rest.chosen_id().or_else(|| job::object_id(api, &body)).or(stated);
        return Ok(watch::job(call, url, id.map(|id| api.state(&id, Json::Null)), response));
    }
    let linked = || response.location().and_then(|url| api.id_in(&url));
    let id = match (api.id_of(&body).or_else(linked).or_else(|| api.rest.chosen_id()), strangers) {
        (Some(id), _) => id,
        (None, Some(strangers)) if let Ok(Some(id)) = find_new(api, strangers) => {
            return Ok(watch::soon(api, call, &id));
        }
        (None, _) => {
            let field = &api.rest.id_field;
            let message =
                format!("the object was created, but the response has no `{field}`: set `id_field`");
            return Err(Failure::undecidable(message));
        }
    };
    watch::answered(api, call, &id, response, true)
}

fn undecidable(what: &str) -> Failure {
    Failure::undecidable(format!(
        "{what}; the object may exist, and there is neither `idempotency_header` nor `find_by` to find out"
    ))
}
