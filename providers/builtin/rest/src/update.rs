//! Changing an object in place.

use sinter_sdk::FailureKind;
use sinter_sdk::prelude::*;

use crate::api::{Api, document};
use crate::comparison::agree;
use crate::document::{merge_patch, overlay};
use crate::properties::{Endpoint, Rest};
use crate::record::Record;
use crate::{job, watch};

pub fn begin(api: &Api, call: &Call<Rest>, old: Existing<Rest>) -> Outcome<Rest> {
    let before = &old.properties;
    let former = &Api::new(call, before);
    let mut record = Record::of(former, old.state)?;
    if api.rest.home() != before.home() && api.rest.is_readable() {
        check_new_address(api, former, &record)?;
    }
    let differs = |endpoint: &Endpoint| {
        before.body != api.rest.body || before.updating().is_some_and(|it| it.body != endpoint.body)
    };
    let Some(endpoint) = api.rest.updating().filter(|it| old.unfinished.is_some() || differs(it)) else {
        return reread(api, record);
    };
    let body = match endpoint.method {
        "PATCH" => merge_patch(&before.body, &api.rest.body),
        _ => api.rest.body.clone(),
    };
    let response =
        api.write(&endpoint, &record.id, Some(&with_extras(body, &endpoint, &record.id)), &call.key)?;
    // That may be about the route, or about something that the body names. Only a read tells.
    if response.status >= 400 && api.is_absent(&response) && api.rest.is_readable() {
        return match api.read(&record.id)? {
            None => Err(gone(api, &record)?),
            Some(_) => {
                let refusal = response.success().map(drop).err().map(|it| it.to_string()).unwrap_or_default();
                Err(Failure::permanent(format!(
                    "{refusal}; the object exists, so check what `body` names, and `update` or `update_method`"
                )))
            }
        };
    }
    let response = response.success()?;
    record.forget_echoes(api, &before.body);
    if let Some(url) = job::location(api, &response) {
        return Ok(watch::job(api, url, Some(record), &response));
    }
    let answer = api.opened(document(&response)?);
    record.wrote(api, &endpoint.path, &answer);
    watch::answered(api, record, &answer, &response)
}

/// Nothing is written to a new address, and later deleted there, unless the same object is found at it.
fn check_new_address(api: &Api, former: &Api, record: &Record) -> Result<()> {
    let there = match former.read(&record.id) {
        Err(failure) if failure.kind() != FailureKind::Permanent => return Err(failure),
        there => there,
    };
    match (api.read(&record.id)?, there) {
        (None, Ok(None)) if record.has_answered(former) => Err(gone(former, record)?),
        (None, _) => Err(gone(api, record)?),
        (Some(here), Ok(Some(there))) if !agree(&here.object, &there.object) => {
            let (here, there) = (api.address(&record.id), former.address(&record.id));
            Err(Failure::permanent(format!(
                "{here} shows another object than {there}: make a new one with `--replace`, or take that one \
                 over with `sinter resolve --forget` and `sinter import`"
            )))
        }
        (Some(_), _) => Ok(()),
    }
}

/// `body`, with the fields that only this request sends.
pub fn with_extras(mut body: Json, endpoint: &Endpoint, id: &str) -> Json {
    endpoint.body_for(id).iter().for_each(|extras| overlay(&mut body, extras));
    body
}

/// Only the description of the API has changed, so there is nothing to write.
fn reread(api: &Api, record: Record) -> Outcome<Rest> {
    if !api.rest.is_readable() {
        return Ok(record.finish(api, &Json::Null, None));
    }
    match api.read(&record.id)? {
        Some(seen) => watch::found(api, record, seen, None),
        None => Err(gone(api, &record)?),
    }
}

fn gone(api: &Api, record: &Record) -> Result<Failure> {
    record.confirm_gone(api)?;
    Ok(Failure::needs_replacement(format!("{} is gone", record.name(api))))
}
