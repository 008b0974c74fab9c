//! Following an operation from the API's first answer to its end.

use std::time::Duration;

use sinter_sdk::http::Response;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;

use crate::api::{Api, document};
use crate::job::{self, Job};
use crate::resource::Rest;

/// The checkpoint: what the next call does.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Send the create.
    Send(crate::create::Lookups),
    /// Look for the object of a create whose answer was lost.
    Search { strangers: Vec<String>, until: Deadline },
    /// Ask a 202's location. It may be missing until `grace`.
    Job { url: String, grace: Deadline },
    /// Read the object until it is ready.
    Ready,
    /// Send the delete again, for an object that the API did not know yet.
    Delete,
    /// Read the object until it is not found.
    Gone,
}

/// The private state of an object that no GET has found yet: until when that is no surprise.
pub type Unseen = Option<Deadline>;

fn grace(call: &Call<Rest>) -> Deadline {
    Deadline::after(call.config.not_found_grace.0)
}

/// Records a new object, and reads it in the next call.
pub fn soon(api: &Api, call: &Call<Rest>, id: &str) -> Progress<Rest> {
    let state = api.state(id, Json::Null).with_private(&grace(call));
    state.pending().checkpoint(&Step::Ready).retry_after(Duration::ZERO).into()
}

pub fn job(
    call: &Call<Rest>,
    url: String,
    state: Option<State<Rest>>,
    response: &Response,
) -> Progress<Rest> {
    let step = Step::Job { url, grace: grace(call) };
    Pending::new(state).checkpoint(&step).retry_after(response.retry_after()).note("accepted").into()
}

/// Goes on from the answer to a create or update, which is often the finished object already.
pub fn answered(api: &Api, call: &Call<Rest>, id: &str, response: &Response, is_new: bool) -> Outcome<Rest> {
    let object = document(response);
    let is_whole = response.status != 202 && object.is_object();
    let unseen: Unseen = is_new.then(|| grace(call));
    let state = api.state(id, object);
    if is_whole && is_ready(api, &state)? {
        return Ok(state.done());
    }
    let wait = response.retry_after().or((!is_whole && response.status != 202).then_some(Duration::ZERO));
    Ok(not_ready(api, state.with_private(&unseen), wait))
}

fn is_ready(api: &Api, state: &State<Rest>) -> Result<bool> {
    let object = &state.attributes.response;
    if let Some(condition) = api.rest.failed_when.as_ref().filter(|condition| condition.holds(object)) {
        let detail = ["error", "message", "reason", "detail"].iter().find_map(|name| object[name].as_str());
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        return Err(Failure::permanent(format!(
            "{} failed: {}{detail}",
            state.id,
            condition.describe(object)
        ))
        .leaving(state));
    }
    Ok(api.rest.ready_when.as_ref().is_none_or(|condition| condition.holds(object)))
}

fn not_ready(api: &Api, state: State<Rest>, wait: Option<Duration>) -> Progress<Rest> {
    let condition = api.rest.ready_when.as_ref();
    let note =
        condition.map_or("accepted".into(), |condition| condition.describe(&state.attributes.response));
    state.pending().checkpoint(&Step::Ready).retry_after(wait).note(note).into()
}

pub fn until_ready(api: &Api, state: State<Rest>) -> Outcome<Rest> {
    let id = api.bare(&state.id);
    let Some(response) = api.get(id)? else {
        return match state.private::<Unseen>()?.and_then(Deadline::remaining) {
            Some(_) => Ok(state.pending().checkpoint(&Step::Ready).note("not found yet").into()),
            None => Err(Failure::permanent(format!("{} is not found", api.url(id)?))),
        };
    };
    // A replica that lags may still answer 404 after another has answered 200.
    let unseen = state.private::<Unseen>()?;
    let state = api.state(id, document(&response));
    if response.status != 202 && is_ready(api, &state)? {
        return Ok(state.done());
    }
    Ok(not_ready(api, state.with_private(&unseen), response.retry_after()))
}

pub fn until_gone(api: &Api, state: State<Rest>) -> Outcome<Rest> {
    Ok(match api.get(api.bare(&state.id))? {
        Some(response) => state
            .pending()
            .checkpoint(&Step::Gone)
            .retry_after(response.retry_after())
            .note("deleting")
            .into(),
        None => Progress::Deleted,
    })
}

pub fn until_job_ends(
    api: &Api,
    call: &Call<Rest>,
    check: Check<Rest>,
    url: String,
    grace: Deadline,
) -> Outcome<Rest> {
    let Check { verb, state, .. } = check;
    let has_state = state.is_some();
    let known = |id: Option<String>| state.or_else(|| id.map(|id| api.state(&id, Json::Null)));
    let pending = |state, wait| {
        Pending::new(state).checkpoint(&Step::Job { url: url.clone(), grace }).retry_after(wait)
    };
    let in_doubt = |failure: Failure| failure.in_doubt(!has_state);
    let state = match job::poll(api, &url).map_err(in_doubt)? {
        Job::Running { retry_after, id } => {
            return Ok(pending(known(id), retry_after).note("accepted").into());
        }
        Job::NotFound if !has_state && grace.remaining().is_some() => return Ok(pending(None, None).into()),
        Job::Failed { reason, id } => {
            let failure = Failure::permanent(reason);
            return Err(if let Some(state) = known(id) { failure.leaving(&state) } else { failure });
        }
        // An id that the job's address ends with may be the job's own.
        Job::Ended { id: None, own_id: Some(own) }
            if !has_state
                && url.ends_with(&format!("/{own}"))
                && api.get(&own).map_err(in_doubt)?.is_none() =>
        {
            None
        }
        Job::Ended { id, own_id } => known(id.or(own_id)),
        Job::NotFound => known(None),
    };
    let state =
        state.ok_or_else(|| Failure::undecidable(format!("{url} does not say which object was created")))?;
    match verb {
        Verb::Delete => until_gone(api, state),
        _ => Ok(soon(api, call, api.bare(&state.id))),
    }
}
