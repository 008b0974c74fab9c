//! The `Status` with which the API server turns a request down. Its message is shown, and never interpreted.

use std::time::Duration;

use sinter_sdk::http::Response;
use sinter_sdk::prelude::*;
use sinter_sdk::{FailureKind, pointer_to};

const WEBHOOK_PAUSE: Duration = Duration::from_secs(2);

/// What the API server itself said. A failure to reach it is the error of an outer `Result`.
pub type Answer = Result<Json, Refusal>;

pub struct Refusal {
    pub code: u16,
    pub reason: String,
    pub message: String,
    /// The fields that failed validation, such as `spec.ports[0].name`. A policy or a webhook names none.
    pub fields: Vec<String>,
    /// It is about one object, and not about a route.
    pub names_object: bool,
    failure: Failure,
}

pub fn answer(response: Response) -> Result<Answer> {
    let status = (response.status >= 400).then(|| response.parse::<Json>().ok()).flatten();
    let Some(status) = status.filter(|status| status["kind"] == "Status") else {
        return response.json().map(Ok);
    };
    let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    let fields: Option<Vec<_>> = causes.map(|cause| cause["field"].as_str().map(str::to_owned)).collect();
    let message = text(&status["message"]);
    Ok(Err(Refusal {
        code: response.status,
        reason: text(&status["reason"]),
        fields: fields.filter(|_| response.status == 422).unwrap_or_default(),
        names_object: status["details"]["name"].is_string(),
        failure: match response.status {
            409 => Failure::transient(&message),
            _ => response.failure(&message),
        },
        message,
    }))
}

impl Refusal {
    /// The failure of a dry run, which stored nothing whatever its status.
    pub fn before_storing(self) -> Failure {
        match self.failure.kind() {
            FailureKind::Permanent => Failure::permanent(self.message).at("/manifest"),
            // A webhook that cannot be called, as while its pods start. That takes as long as a rollout does.
            _ if self.reason == "InternalError" => {
                Failure::transient(self.message).retry_after(WEBHOOK_PAUSE)
            }
            _ => self.failure,
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        refusal.failure
    }
}

/// A refused field as a JSON Pointer.
pub fn pointer(field: &str) -> String {
    let steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.fold(String::new(), |parent, step| pointer_to(&parent, step))
}
