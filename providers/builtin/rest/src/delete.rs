//! Deleting an object, and making sure that it is gone.

use std::time::Duration;

use sinter_sdk::log;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;

use crate::api::{Api, document};
use crate::job;
use crate::properties::Rest;
use crate::record::{Address, Record};
use crate::watch::{self, Step};

pub fn send(api: &Api, call: &Call<Rest>, mut record: Record) -> Outcome<Rest> {
    let Some(endpoint) = api.rest.deleting() else {
        log::warn(format!("{} cannot be deleted, and is left as it is", record.name(api)));
        return Ok(Progress::Deleted);
    };
    let is_readable = api.rest.reading().is_some();
    let again = |record: &Record| record.state(api).pending().checkpoint(&Step::Delete);
    // Once it is deleted, nothing could show that the address was right.
    if record.memory.address == Address::Unproven && matches!(api.read(&record.id), Ok(Some(_))) {
        record.memory.address = Address::Answered(api.home());
        return Ok(again(&record).retry_after(Duration::ZERO).into());
    }
    let response = api.write(&endpoint, &record.id, endpoint.body, &call.key)?;
    if response.status >= 400 && api.is_absent(&response) {
        // An object that is too new to be found would appear after its record has gone.
        if record.memory.grace.and_then(Deadline::remaining).is_some() && !call.uncertain {
            return Ok(again(&record).note("not found yet").into());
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
    let response = response.success()?;
    record.memory.grace = None;
    if let Some(url) = job::location(api, &response) {
        return Ok(watch::job(api, url, Some(record), &response));
    }
    if !is_readable {
        document(&response)?;
    }
    until_gone(api, record)
}

/// Follows a delete that the API has accepted.
pub fn until_gone(api: &Api, record: Record) -> Outcome<Rest> {
    if api.rest.reading().is_none() || api.rest.always_exists() {
        return Ok(Progress::Deleted);
    }
    let Some(seen) = api.read(&record.id)? else { return Ok(Progress::Deleted) };
    let pending = record.state(api).pending().checkpoint(&Step::Gone).retry_after(seen.retry_after);
    Ok(pending.note("deleting, until it is not found or `absent_when` holds").into())
}
