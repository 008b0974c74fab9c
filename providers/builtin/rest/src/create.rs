//! Creating exactly one object, whichever answers are lost.

use std::time::Duration;

use sinter_sdk::FailureKind;
use sinter_sdk::http::Response;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;

use crate::api::{Api, document, is_page};
use crate::job;
use crate::listing::{self, Extent};
use crate::properties::{Endpoint, Rest, split_path};
use crate::record::{Address, Record};
use crate::update::with_extras;
use crate::watch::{self, Step};

/// How often a create is sent whose answers are unclear, though a look-up shows each time that it made nothing.
/// `Retry-After` does not lift the limit: the host cannot call off a create that has no object yet.
const MAX_TRIES: u32 = 4;

/// What lets a create tell its own object from others.
#[derive(Serialize, Deserialize)]
pub struct Lookups {
    /// The ids that matched before anything was sent.
    pub strangers: Vec<String>,
    /// A request was sent, and its answer lost.
    pub sent: bool,
    #[serde(default)]
    pub history: History,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// The list was there before anything was sent, so a 404 does not mean that it is empty.
    has_list: bool,
    /// The unclear answers so far.
    tries: u32,
    /// The last of them.
    cause: Option<String>,
    /// The API has said that it made the object, so the create is never sent again.
    #[serde(default)]
    is_made: bool,
}

pub fn begin(api: &Api, call: &Call<Rest>) -> Outcome<Rest> {
    let (rest, has_key) = (api.rest, call.config.idempotency_header.is_some());
    let endpoint = endpoint(api)?;
    let can_look = own_id(api).is_some() || (rest.find_by.is_some() && !has_key);
    if rest.always_exists() || !can_look {
        if call.uncertain && !has_key && !is_idempotent(api, &endpoint) {
            return Err(undecidable(&format!("{} {}: the answer was lost", endpoint.method, rest.path)));
        }
        return send(api, call, None);
    }
    // What is there now is recorded before anything is sent, so that it is never mistaken for the new object.
    let (strangers, extent) = look_up(api).map_err(Failure::settled)?;
    if let Some(id) = own_id(api).filter(|_| !strangers.is_empty()) {
        let url = api.url(&split_path(&rest.own_path()).0, &id)?;
        let message = format!("{url} already exists: delete it, or take it over with `sinter import`");
        return Err(Failure::permanent(message));
    }
    let history = History { has_list: extent != Extent::Missing, ..History::default() };
    Ok(next(&Step::Send(Lookups { strangers, sent: false, history }), Duration::ZERO).into())
}

fn endpoint<'a>(api: &Api<'a>) -> Result<Endpoint<'a>> {
    api.rest.creating().ok_or_else(|| Failure::permanent("there is no request to send").at("/create"))
}

/// The id at which the object can be looked for before it is made.
fn own_id(api: &Api) -> Option<String> {
    api.rest.chosen_id().filter(|_| api.rest.is_readable())
}

fn is_idempotent(api: &Api, endpoint: &Endpoint) -> bool {
    api.rest.always_exists() || (endpoint.method == "PUT" && api.rest.chosen_id().is_some())
}

fn next(step: &Step, wait: Duration) -> Pending<Rest> {
    Pending::new(None).checkpoint(step).retry_after(wait)
}

/// The ids of the objects that could be this resource's, by its own id or by `find_by`. One that has
/// none gives the empty id.
fn look_up(api: &Api) -> Result<(Vec<String>, Extent)> {
    if let Some(id) = own_id(api) {
        return Ok((api.read(&id)?.map(|_| id).into_iter().collect(), Extent::Whole));
    }
    let found = listing::search(api, &api.rest.wanted()?)?;
    Ok((found.objects.iter().map(|object| api.id_of(object).unwrap_or_default()).collect(), found.extent))
}

/// The id of the object that a request has made. `None` only if there is none.
fn find_new(api: &Api, lookups: &Lookups) -> Result<Option<String>> {
    let (mut found, extent) = look_up(api).map_err(|failure| failure.in_doubt(true))?;
    let (path, id_field) = (&api.rest.path, &api.rest.id_field);
    if found.iter().any(String::is_empty) {
        let message =
            format!("an object in {path} matches `find_by`, but has no `{id_field}`: set `id_field`");
        return Err(Failure::undecidable(message));
    }
    found.retain(|id| !lookups.strangers.contains(id));
    match (&found[..], extent) {
        ([], Extent::Part) => Err(Failure::undecidable(listing::unfollowed(path))),
        ([], Extent::Missing) if lookups.history.has_list => {
            Err(Failure::interrupted(format!("the list at {path} is not found")))
        }
        ([], _) => Ok(None),
        ([id], _) => Ok(Some(id.clone())),
        _ => Err(Failure::undecidable(format!("several new objects match `find_by`: {}", found.join(", ")))),
    }
}

/// Sends the create, unless an earlier call may have.
pub fn resume(api: &Api, call: &Call<Rest>, lookups: Lookups) -> Outcome<Rest> {
    if call.uncertain && call.config.idempotency_header.is_none() {
        return search(api, lookups, Deadline::after(call.config.lookup_grace.0));
    }
    if call.abandoned && !call.uncertain {
        let cause = lookups.history.cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        return Err(Failure::permanent(format!("called off, and nothing was made{cause}")));
    }
    send(api, call, Some(lookups))
}

/// Looks for the object of a request whose answer was lost. The server may still be working on it.
pub fn search(api: &Api, lookups: Lookups, until: Deadline) -> Outcome<Rest> {
    if let Some(id) = find_new(api, &lookups)? {
        return Ok(watch::soon(api, Record::new(&id)));
    }
    let History { tries, cause, is_made, .. } = &lookups.history;
    match (until.remaining(), cause) {
        (None, Some(cause)) if *is_made => {
            Err(Failure::undecidable(format!("{cause}; a look-up does not find the object either")))
        }
        (None, Some(cause)) if *tries >= MAX_TRIES => {
            Err(Failure::permanent(format!("{cause} (tried {tries} times)")))
        }
        (None, _) => {
            let note = note(&lookups.history);
            Ok(next(&Step::Send(Lookups { sent: true, ..lookups }), Duration::ZERO).note(note).into())
        }
        (Some(left), _) => Ok(keep_looking(lookups, until, left.min(Duration::from_millis(250)))),
    }
}

fn keep_looking(
    Lookups { strangers, history, .. }: Lookups,
    until: Deadline,
    wait: Duration,
) -> Progress<Rest> {
    let note = note(&history);
    next(&Step::Search { strangers, until, history }, wait).note(note).into()
}

fn note(history: &History) -> String {
    let cause = history.cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
    format!("looking for the object of an interrupted create{cause}")
}

fn send(api: &Api, call: &Call<Rest>, lookups: Option<Lookups>) -> Outcome<Rest> {
    let (rest, endpoint) = (api.rest, endpoint(api)?);
    let is_repeat = call.uncertain || lookups.as_ref().is_some_and(|lookups| lookups.sent);
    let must_be_new = endpoint.method == "PUT" && !call.uncertain && !rest.always_exists();
    let id = rest.chosen_id().unwrap_or_default();
    let body = with_extras(rest.body.clone(), &endpoint, &id);
    let sent =
        api.write_if(must_be_new.then_some(("if-none-match", "*")), &endpoint, &id, Some(&body), &call.key);
    let (status, retry_after) = sent.as_ref().map_or((0, None), |it| (it.status, it.retry_after()));
    let is_made = sent.as_ref().is_ok_and(says_made);
    let outcome = sent.and_then(|response| match response.status {
        303 if response.location().is_some() => accepted(api, &endpoint, &response),
        _ => accepted(api, &endpoint, &response.success()?),
    });
    let Err(failure) = outcome else { return outcome };
    let has_key = call.config.idempotency_header.is_some();
    match (failure.kind(), lookups) {
        (FailureKind::Interrupted | FailureKind::Undecidable, Some(mut lookups)) if !has_key => {
            lookups.history.is_made = is_made;
            lookups.history.tries += 1;
            lookups.history.cause = Some(failure.to_string());
            let wait = retry_after.unwrap_or_default();
            Ok(keep_looking(lookups, Deadline::after(wait.max(call.config.lookup_grace.0)), wait))
        }
        (FailureKind::Interrupted, None) if !has_key && !is_idempotent(api, &endpoint) => {
            Err(undecidable(&failure.to_string()))
        }
        (FailureKind::Permanent, _) if rest.always_exists() => Err(failure.settled()),
        (FailureKind::Permanent, lookups) if is_repeat && !(200..300).contains(&status) => {
            refused_repeat(api, call, failure, status, lookups)
        }
        _ => Err(failure),
    }
}

fn says_made(response: &Response) -> bool {
    match response.status {
        201 => true,
        303 => response.location().is_some(),
        status => (200..300).contains(&status) && !is_page(response),
    }
}

/// The refusal says nothing about the first try, and may even be because that has worked.
fn refused_repeat(
    api: &Api,
    call: &Call<Rest>,
    refusal: Failure,
    status: u16,
    lookups: Option<Lookups>,
) -> Outcome<Rest> {
    // With a key, 409 means that the API is still at work on the first request.
    let is_under_way = status == 409 && call.uncertain;
    if let Some(lookups) = &lookups
        && let Some(id) = find_new(api, lookups)?
    {
        return Ok(watch::soon(api, Record::new(&id)));
    }
    let made_nothing = !is_under_way
        && match lookups {
            Some(lookups) => lookups.history.has_list || status != 404,
            None if api.rest.find_by.is_some() => {
                look_up(api).is_ok_and(|(found, extent)| found.is_empty() && extent == Extent::Whole)
            }
            None => false,
        };
    Err(if made_nothing { refusal.settled() } else { refusal.in_doubt(true) })
}

fn accepted(api: &Api, endpoint: &Endpoint, response: &Response) -> Outcome<Rest> {
    let linked = response.location().and_then(|url| api.id_in(&url));
    let job = job::location(api, response);
    let answer = match document(response) {
        Ok(answer) => api.opened(answer),
        Err(_) if linked.is_some() || job.is_some() => Json::Null,
        Err(failure) => return Err(failure),
    };
    if let Some(url) = job {
        let stated = api.id_of(&answer).filter(|id| !job::may_be_own(api, &url, id));
        let id = api.rest.chosen_id().or_else(|| job::object_id(api, &answer)).or(stated);
        return Ok(watch::job(api, url, id.map(|id| watch::promised(api, &id)), response));
    }
    // An object that was made at its own address is there, whatever other id the API gives it.
    let is_placed = endpoint.path == api.rest.home() && !api.rest.is_read_from_list();
    let stated = api.id_of(&answer).filter(|_| !is_placed).or_else(|| linked.clone());
    let mut record = match stated.filter(|_| !api.rest.always_exists()).or_else(|| api.rest.chosen_id()) {
        Some(id) => Record::new(&id),
        None if response.body.is_empty() => return Err(nameless(api)),
        None => return Err(response.parse::<Json>().err().unwrap_or_else(|| nameless(api))),
    };
    if linked.as_ref() == Some(&record.id) {
        record.memory.address = Address::Assumed(api.rest.own_path());
    }
    record.memory.grace = Some(watch::grace(api));
    record.wrote(api, &endpoint.path, &answer);
    watch::answered(api, record, &answer, response)
}

fn nameless(api: &Api) -> Failure {
    let field = &api.rest.id_field;
    Failure::undecidable(format!(
        "the object was created, but the response has no `{field}`: set `id_field` or `envelope`"
    ))
}

fn undecidable(what: &str) -> Failure {
    Failure::undecidable(format!(
        "{what}; the object may exist, and there is neither `idempotency_header` nor `find_by` to find out"
    ))
}
