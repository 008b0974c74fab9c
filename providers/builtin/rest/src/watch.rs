//! Following a create or update from the API's first answer to its end.

use std::time::Duration;

use sinter_sdk::http::Response;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;
use sinter_sdk::{FailureKind, log};

use crate::api::{Api, Sighting};
use crate::create::{History, Lookups};
use crate::delete;
use crate::job::{self, Job};
use crate::properties::Rest;
use crate::record::{Address, Record};

/// How long an object that the API has declared finished is given to appear at its address.
const CONFIRMATION: Duration = Duration::from_secs(2);

/// The checkpoint: what the next call does.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Send the create.
    Send(Lookups),
    /// Look for the object of a create whose answer was lost.
    Search {
        strangers: Vec<String>,
        until: Deadline,
        #[serde(default)]
        history: History,
    },
    /// Ask a 202's location. It may be missing until `grace`.
    Job { url: String, grace: Deadline },
    /// Read back an object that the answer to its write showed as ready.
    Confirm { until: Deadline },
    /// Read the object until it is ready.
    Ready,
    /// Send the delete.
    Delete,
    /// Read the object until it is not found.
    Gone,
}

pub fn grace(api: &Api) -> Deadline {
    Deadline::after(api.config.not_found_grace.0)
}

/// Records an object that a write has left, and reads it in the next call.
pub fn soon(api: &Api, mut record: Record) -> Progress<Rest> {
    (record.memory.grace, record.memory.is_written) = (Some(grace(api)), true);
    record.state(api).pending().checkpoint(&Step::Ready).retry_after(Duration::ZERO).into()
}

pub fn job(api: &Api, url: String, record: Option<Record>, response: &Response) -> Progress<Rest> {
    let pending = Pending::new(record.map(|record| record.state(api)));
    let step = Step::Job { url, grace: grace(api) };
    pending.checkpoint(&step).retry_after(response.retry_after()).note("accepted").into()
}

/// Goes on from the answer to a create or update. Even if that looks like the finished object, the object is
/// read: the answer may only be a receipt, and nothing else shows that its address is right.
pub fn answered(api: &Api, record: Record, answer: &Json, response: &Response) -> Outcome<Rest> {
    let is_busy = response.status == 202;
    let is_finished = !is_busy && answer.is_object() && is_ready(api, &record, answer)?;
    if !api.rest.is_readable() {
        return Ok(record.finish(api, &Json::Null, None));
    }
    if is_busy || (answer.is_object() && !is_finished) {
        return Ok(not_ready(api, &record, answer, response.retry_after()));
    }
    let until = Deadline::after(CONFIRMATION.min(api.config.not_found_grace.0));
    let step = if is_finished { Step::Confirm { until } } else { Step::Ready };
    let wait = response.retry_after().unwrap_or_default();
    Ok(record.state(api).pending().checkpoint(&step).retry_after(wait).into())
}

fn is_ready(api: &Api, record: &Record, object: &Json) -> Result<bool> {
    if let Some(condition) = api.rest.failed_when.as_ref().filter(|condition| condition.holds(object)) {
        let detail = ["error", "message", "reason", "detail"].iter().find_map(|name| object[name].as_str());
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        let message = format!("{} failed: {}{detail}", record.name(api), condition.describe(object));
        return Err(Failure::permanent(message).leaving(&record.state(api)));
    }
    Ok(api.rest.ready_when.as_ref().is_none_or(|condition| condition.holds(object)))
}

fn not_ready(api: &Api, record: &Record, object: &Json, wait: Option<Duration>) -> Progress<Rest> {
    let note = api.rest.ready_when.as_ref().map_or("accepted".into(), |condition| condition.describe(object));
    record.state(api).pending().checkpoint(&Step::Ready).retry_after(wait).note(note).into()
}

/// Goes on from a read that has found the object. `before` is the body that an update wrote over.
pub fn found(api: &Api, mut record: Record, seen: Sighting, before: Option<&Json>) -> Outcome<Rest> {
    if !seen.is_busy {
        record.saw(api, &seen.object);
    }
    if seen.is_busy || !is_ready(api, &record, &seen.object)? {
        // The grace stays: a replica that lags may still answer 404 after another has answered 200.
        return Ok(not_ready(api, &record, &seen.object, seen.retry_after));
    }
    record.memory.grace = None;
    Ok(record.finish(api, &seen.object, before))
}

/// The write has succeeded whether or not the object can be read, so a read that fails is only a warning.
pub fn confirm(api: &Api, record: Record, until: Deadline, before: Option<&Json>) -> Outcome<Rest> {
    let can_wait = until.remaining().is_some();
    let cause = match api.read(&record.id) {
        Ok(Some(seen)) => return found(api, record, seen, before),
        Ok(None) if can_wait => {
            return Ok(record.state(api).pending().checkpoint(&Step::Confirm { until }).into());
        }
        Err(failure) if can_wait && failure.kind() != FailureKind::Permanent => return Err(failure),
        Ok(None) => not_found(api, &record),
        Err(failure) => failure,
    };
    log::warn(format!("{} was written, but cannot be read back: {cause}", record.name(api)));
    Ok(record.finish_unread(api, before))
}

pub fn until_ready(api: &Api, record: Record, before: Option<&Json>) -> Outcome<Rest> {
    if !api.rest.is_readable() {
        return Ok(record.finish(api, &Json::Null, None));
    }
    match (api.read(&record.id)?, record.memory.grace.and_then(Deadline::remaining)) {
        (Some(seen), _) => found(api, record, seen, before),
        (None, Some(_)) => {
            Ok(record.state(api).pending().checkpoint(&Step::Ready).note("not found yet").into())
        }
        (None, None) => Err(not_found(api, &record)),
    }
}

fn not_found(api: &Api, record: &Record) -> Failure {
    let advice = match record.has_answered(api) {
        true => "",
        false => ": say where it lives with `object_path`, or set `read` to `false`",
    };
    Failure::permanent(format!("{} is not found{advice}", api.address(&record.id)))
}

pub fn until_job_ends(
    api: &Api,
    verb: Verb,
    record: Option<Record>,
    url: String,
    grace: Deadline,
) -> Outcome<Rest> {
    let is_known = record.is_some();
    let known = |id: Option<String>| record.or_else(|| id.map(|id| promised(api, &id)));
    let pending = |record: Option<Record>| {
        Pending::new(record.map(|it| it.state(api))).checkpoint(&Step::Job { url: url.clone(), grace })
    };
    let in_doubt = |failure: Failure| failure.in_doubt(!is_known);
    let record = match job::poll(api, &url).map_err(in_doubt)? {
        Job::Running { retry_after, id, note } => {
            return Ok(pending(known(id)).retry_after(retry_after).note(note).into());
        }
        Job::NotFound if !is_known && grace.remaining().is_some() => return Ok(pending(None).into()),
        Job::Failed { reason, id } => {
            let failure = Failure::permanent(reason);
            return Err(if let Some(record) = known(id) {
                failure.leaving(&record.state(api))
            } else {
                failure
            });
        }
        // Somebody else's object may have the same number as the job.
        Job::Ended { id: None, own_id: Some(own) }
            if !is_known
                && job::may_be_own(api, &url, &own)
                && !is_as_sent(api, &own).map_err(in_doubt)? =>
        {
            None
        }
        Job::Ended { id, own_id } => known(id.or(own_id)),
        Job::NotFound => known(None),
    };
    let nameless = || format!("{} does not say which object was created", job::shown(&url));
    let record = record.ok_or_else(|| Failure::undecidable(nameless()))?;
    match verb {
        Verb::Delete => delete::until_gone(api, record),
        _ => Ok(soon(api, record)),
    }
}

fn is_as_sent(api: &Api, id: &str) -> Result<bool> {
    let shows_body =
        |seen: Sighting| Record::new(id).drifted(api, &seen.object).as_ref() == Some(&api.rest.body);
    Ok(api.read(id)?.is_some_and(shows_body))
}

/// An object that a job has named. If the job fails, it may never come to answer.
pub fn promised(api: &Api, id: &str) -> Record {
    let mut record = Record::new(id);
    record.memory.address = Address::Assumed(api.rest.home());
    record
}
