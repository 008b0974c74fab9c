//! A request that was answered with 202, and the `Location` that tells how it goes.

use std::time::Duration;

use sinter_sdk::http::Response;
use sinter_sdk::prelude::*;

use crate::api::{self, Api, document};
use crate::document::{field, text};

const RUNNING: &[&str] = &[
    "accepted",
    "creating",
    "deleting",
    "inprogress",
    "notstarted",
    "pending",
    "processing",
    "provisioning",
    "queued",
    "running",
    "started",
    "updating",
    "waiting",
    "working",
];
const FAILED: &[&str] = &["aborted", "canceled", "cancelled", "error", "errored", "failed", "failure"];

pub enum Job {
    Running {
        retry_after: Option<Duration>,
        id: Option<String>,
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

pub fn poll(api: &Api, url: &str) -> Result<Job> {
    let response = api::get(url.to_owned()).send()?;
    let linked = response.location().and_then(|url| api.id_in(&url));
    if response.is_gone() {
        return Ok(Job::NotFound);
    }
    if matches!(response.status, 301..=303) && linked.is_some() {
        return Ok(Job::Ended { id: linked, own_id: None });
    }
    let response = response.success()?;
    let report = document(&response);
    let id = linked.or_else(|| object_id(api, &report));
    let status = ["status", "state"].iter().find_map(|name| report[name].as_str()).unwrap_or_default();
    let word = status.to_ascii_lowercase().replace(['_', '-', ' '], "");
    let error = ["error.message", "error", "message", "detail", "reason"]
        .iter()
        .find_map(|name| field(&report, name));
    Ok(if FAILED.contains(&word.as_str()) || (report["done"] == true && field(&report, "error").is_some()) {
        let detail =
            error.map_or(status.to_owned(), |error| text(error).unwrap_or_else(|| error.to_string()));
        Job::Failed { reason: format!("the operation at {url} failed: {detail}"), id }
    } else if response.status == 202 || RUNNING.contains(&word.as_str()) || report["done"] == false {
        Job::Running { retry_after: response.retry_after(), id }
    } else {
        Job::Ended { id, own_id: api.id_of(&report) }
    })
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
