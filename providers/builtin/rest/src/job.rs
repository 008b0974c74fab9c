//! A request that was answered with 202, and the `Location` that tells how it goes.

use std::time::Duration;

use sinter_sdk::http::{self, Response};
use sinter_sdk::prelude::*;

use crate::api::{Api, document};
use crate::document::{field, text};

/// Where a report has its status.
const STATUS: &[&str] = &["status", "state", "phase", "status.state", "status.phase"];
/// Statuses, in lower case and without separators. Any other means that the job goes on.
const SUCCEEDED: &[&str] =
    &["complete", "completed", "done", "finished", "ok", "succeeded", "success", "successful"];
/// Those of a job that has become its object.
const IN_SERVICE: &[&str] = &["active", "available", "created", "deleted", "provisioned", "ready", "updated"];
const FAILED: &[&str] = &[
    "aborted",
    "canceled",
    "cancelled",
    "error",
    "errored",
    "expired",
    "failed",
    "failure",
    "rejected",
    "timedout",
    "timeout",
];

pub enum Job {
    Running {
        retry_after: Option<Duration>,
        id: Option<String>,
        note: String,
    },
    Failed {
        reason: String,
        id: Option<String>,
    },
    /// `own_id` is the id of what the location holds, which may be the object or the job.
    Ended {
        id: Option<String>,
        own_id: Option<String>,
    },
    NotFound,
}

/// Where a response says to ask about its job, unless that is the object itself.
pub fn location(api: &Api, response: &Response) -> Option<String> {
    let url = response
        .header("operation-location")
        .map_or_else(|| response.location(), |link| response.resolve(link));
    url.filter(|url| response.status == 202 && api.id_in(url).is_none())
}

/// Whether a job's address has this id, and not as that of an object of the collection.
pub fn may_be_own(api: &Api, url: &str, id: &str) -> bool {
    let (url, segment) = (format!("{}/", http::unescape(shown(url))), format!("/{id}/"));
    url.contains(&segment) && !url.contains(&format!("{}{segment}", api.rest.collection()))
}

/// A job's address without its query, which may hold a signature.
pub fn shown(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}

pub fn poll(api: &Api, url: &str) -> Result<Job> {
    let response = api.fetch(url)?;
    let linked = response.location().and_then(|url| api.id_in(&url));
    if response.is_gone() {
        return Ok(Job::NotFound);
    }
    if matches!(response.status, 301..=303) && linked.is_some() {
        return Ok(Job::Ended { id: linked, own_id: None });
    }
    let response = response.success()?;
    let report = api.opened(document(&response)?);
    let id = linked.or_else(|| object_id(api, &report));
    let status = STATUS.iter().find_map(|name| text(field(&report, name)?));
    let status = status.as_deref();
    let word = status.map(|status| status.to_ascii_lowercase().replace(['_', '-', ' '], ""));
    let is_among = |words: &[&str]| word.as_deref().is_some_and(|word| words.contains(&word));
    let has_ended = match (&api.rest.job_done_when, report["done"].as_bool()) {
        (Some(condition), _) => condition.holds(&report),
        _ if response.status == 202 => false,
        (None, Some(done)) => done,
        (None, None) => word.is_none() || is_among(SUCCEEDED) || is_among(IN_SERVICE),
    };
    let said = |name: &&str| field(&report, name).filter(|value| !is_empty(value));
    let error = ["error.message", "error", "errors"].iter().find_map(said);
    Ok(if is_among(FAILED) || (has_ended && error.is_some()) {
        let detail = error.or_else(|| ["message", "detail", "reason"].iter().find_map(said));
        let detail = detail.map(|detail| text(detail).unwrap_or_else(|| detail.to_string()));
        let detail = detail.as_deref().or(status).unwrap_or_default();
        Job::Failed { reason: format!("the operation at {} failed: {detail}", shown(url)), id }
    } else if has_ended {
        Job::Ended { id, own_id: api.id_of(&report) }
    } else {
        let note = status.map_or("accepted".into(), |status| format!("its job is {status:?}"));
        Job::Running { retry_after: response.retry_after(), id, note }
    })
}

fn is_empty(value: &Json) -> bool {
    [json!(""), json!([]), json!({}), json!(false), json!(0)].contains(value)
}

/// The object that a job's report names.
pub fn object_id(api: &Api, report: &Json) -> Option<String> {
    let named = ["resource_id", "resourceId", "target_id"].iter().find_map(|name| text(&report[name]));
    let embedded = || ["resource", "result", "response"].iter().find_map(|name| api.id_of(&report[name]));
    let linked = || {
        let names = [
            "resourceLocation",
            "resource_location",
            "resource_url",
            "resource",
            "location",
            "targetLink",
            "url",
            "href",
        ];
        names.iter().find_map(|name| api.id_in(report[name].as_str()?))
    };
    named.or_else(embedded).or_else(linked)
}
