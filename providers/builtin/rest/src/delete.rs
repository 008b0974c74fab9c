//! Deleting an object, and making sure that it is gone.

use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;
use sinter_sdk::{FailureKind, log};

use crate::api::{Api, Sighting, document};
use crate::job;
use crate::properties::{Endpoint, Rest};
use crate::record::{Address, Record};
use crate::watch::{self, Step};

pub fn begin(api: &Api, call: &Call<Rest>, mut record: Record) -> Outcome<Rest> {
    let Some(endpoint) = api.rest.deleting() else {
        log::warn(format!("{} cannot be deleted, and is left as it is", record.name(api)));
        return Ok(Progress::Deleted);
    };
    if record.has_answered(api) {
        return send(api, call, &endpoint, record);
    }
    // Once it is deleted, nothing could show that the address was right.
    match api.read(&record.id) {
        Ok(Some(_)) => record.memory.address = Address::Answered(api.rest.home()),
        Err(failure) if failure.kind() != FailureKind::Permanent => return Err(failure),
        _ => return send(api, call, &endpoint, record),
    }
    let proven = record.state(api);
    send(api, call, &endpoint, record).map_err(|failure| match failure.kind() {
        FailureKind::Permanent => failure,
        _ => failure.leaving(&proven),
    })
}

fn send(api: &Api, call: &Call<Rest>, endpoint: &Endpoint, mut record: Record) -> Outcome<Rest> {
    let (is_readable, body) = (api.rest.is_readable(), endpoint.body_for(&record.id));
    let response = api.write(endpoint, &record.id, body.as_ref(), &call.key)?;
    if response.status >= 400 && api.is_absent(&response) {
        // An object that is too new to be found would appear after its record has gone.
        if record.memory.grace.and_then(Deadline::remaining).is_some() && !call.uncertain {
            return Ok(record.state(api).pending().checkpoint(&Step::Delete).note("not found yet").into());
        }
        if !is_readable || api.read(&record.id)?.is_none() {
            return record.confirm_gone(api).map(|()| Progress::Deleted);
        }
        // An earlier try may have begun the delete. If not, it is the route that the API lacks.
        return match call.uncertain {
            true => until_gone(api, record),
            false => Err(response.failure("the object still exists: say with `delete` how it is deleted")),
        };
    }
    // Some APIs break on what they no longer have, and would at every repeat. After a refusal, though, "not found"
    // may only mean that the object is hidden from this caller.
    let can_look = is_readable && record.has_answered(api) && record.memory.grace.is_none();
    if response.status == 500 && can_look && matches!(api.read(&record.id), Ok(None)) {
        return Ok(Progress::Deleted);
    }
    let response = response.success()?;
    record.memory.grace = None;
    if let Some(url) = job::location(api, &response) {
        return Ok(watch::job(api, url, Some(record), &response));
    }
    if !is_readable || api.rest.always_exists() {
        return document(&response).map(|_| Progress::Deleted);
    }
    if let Some(seen) = api.read(&record.id)? {
        document(&response)?;
        return Ok(still_there(api, &record, &seen));
    }
    // Some APIs accept a delete of anything. One that refuses the repeat had something to delete.
    if !record.has_answered(api) {
        let repeat = api.write(endpoint, &record.id, body.as_ref(), &format!("{}-again", call.key))?;
        if !api.is_absent(&repeat) {
            record.confirm_gone(api)?;
        }
    }
    Ok(Progress::Deleted)
}

/// Follows a delete that the API has accepted.
pub fn until_gone(api: &Api, record: Record) -> Outcome<Rest> {
    if !api.rest.is_readable() || api.rest.always_exists() {
        return Ok(Progress::Deleted);
    }
    Ok(api.read(&record.id)?.map_or(Progress::Deleted, |seen| still_there(api, &record, &seen)))
}

fn still_there(api: &Api, record: &Record, seen: &Sighting) -> Progress<Rest> {
    let pending = record.state(api).pending().checkpoint(&Step::Gone).retry_after(seen.retry_after);
    pending.note("deleting, until it is not found or `absent_when` holds").into()
}
