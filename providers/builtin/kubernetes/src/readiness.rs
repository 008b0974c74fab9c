//! What a create or update waits for.

use sinter_sdk::prelude::*;

use crate::kind::Kind;

const UNSEEN: &str = "its controller has not seen the change yet";

/// Either a `condition` in `status.conditions`, or a `field` that `equals` a value.
#[derive(Deserialize, JsonSchema)]
pub struct Expectation {
    /// A condition's type, such as `Available`.
    condition: Option<String>,
    /// A path such as `status.phase`, or a JSON Pointer.
    field: Option<String>,
    /// By default `"True"` for a condition, and any value for a field.
    equals: Option<Json>,
}

impl Expectation {
    pub fn condition(name: &str) -> Self {
        Self { condition: Some(name.into()), field: None, equals: None }
    }

    pub fn validate(&self, place: &str) -> Result<()> {
        if self.condition.is_some() == self.field.is_some() {
            return Err(Failure::permanent("give either `condition` or `field`").at(place));
        }
        Ok(())
    }

    pub fn holds(&self, object: &Json) -> bool {
        let Some(name) = &self.condition else {
            let actual = self.find_field(object);
            return self.equals.as_ref().map_or(!actual.is_null(), |wanted| actual == wanted)
                && !(self.reads_status() && is_stale(object, &object["status"]));
        };
        let condition = find_condition(object, name);
        let wanted = match &self.equals {
            None | Some(Json::Bool(true)) => "True",
            Some(Json::Bool(false)) => "False",
            Some(other) => other.as_str().unwrap_or_default(),
        };
        condition["status"] == wanted && !is_stale(object, condition) && !is_stale(object, &object["status"])
    }

    pub fn reads_status(&self) -> bool {
        self.condition.is_some() || self.pointer().split('/').nth(1) == Some("status")
    }

    /// How things stand.
    pub fn describe(&self, object: &Json) -> String {
        if self.reads_status() && is_stale(object, &object["status"]) {
            return UNSEEN.into();
        }
        let Some(name) = &self.condition else {
            return format!("{} is {}", self.field.as_deref().unwrap_or_default(), self.find_field(object));
        };
        let condition = find_condition(object, name);
        let message = condition["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
        format!("{name} is {}{message}", condition["status"].as_str().unwrap_or("not reported yet"))
    }

    fn pointer(&self) -> String {
        let path = self.field.as_deref().unwrap_or_default();
        if path.starts_with('/') { path.to_owned() } else { format!("/{}", path.replace('.', "/")) }
    }

    fn find_field<'a>(&self, object: &'a Json) -> &'a Json {
        object.pointer(&self.pointer()).unwrap_or(&Json::Null)
    }
}

/// A status from before the last change says nothing about that change.
fn is_stale(object: &Json, status: &Json) -> bool {
    status["observedGeneration"]
        .as_u64()
        .is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_u64())
}

pub enum Rollout {
    Done,
    Waiting(String),
    Failed(String),
    /// Its controller has given up, so what does not hold yet never will.
    Ended(String),
}

/// Judges a workload by its counts of pods, as kstatus does: its conditions hold all through a rolling update.
pub fn rollout(kind: Kind, object: &Json) -> Rollout {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |name: &str| status[name].as_u64().unwrap_or(0);
    let replicas = spec["replicas"].as_u64().unwrap_or(1);
    // Under `OnDelete` no controller replaces the old pods.
    let rolls = spec["updateStrategy"]["type"] != "OnDelete";
    let (wanted, to_update, [all, updated, ready, available]) = match kind {
        Kind("apps", "Deployment" | "StatefulSet") => {
            let held_back = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
            let available = if kind.1 == "Deployment" { "availableReplicas" } else { "readyReplicas" };
            let counts = ["replicas", "updatedReplicas", "readyReplicas", available];
            (replicas, replicas.saturating_sub(held_back), counts.map(count))
        }
        Kind("apps", "DaemonSet") => {
            let counts =
                ["currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"];
            (count("desiredNumberScheduled"), count("desiredNumberScheduled"), counts.map(count))
        }
        Kind("apps", "ReplicaSet") => {
            (replicas, 0, ["replicas", "replicas", "readyReplicas", "availableReplicas"].map(count))
        }
        _ => return by_conditions(kind, object),
    };
    let progressing = find_condition(object, "Progressing");
    if status["observedGeneration"].is_null() || is_stale(object, status) {
        Rollout::Waiting(UNSEEN.into())
    } else if progressing["reason"] == "ProgressDeadlineExceeded" {
        Rollout::Failed(progressing["message"].as_str().unwrap_or("the rollout passed its deadline").into())
    } else if rolls && updated < to_update {
        Rollout::Waiting(format!("{updated} of {to_update} pods are updated"))
    } else if all > wanted {
        Rollout::Waiting(format!("{} of its pods must still be replaced or stopped", all - wanted))
    } else if ready.min(available) < wanted {
        Rollout::Waiting(format!("{} of {wanted} pods are available", ready.min(available)))
    } else {
        Rollout::Done
    }
}

/// The conditions to which kstatus gives a meaning in any kind, and a Job's failure.
fn by_conditions(kind: Kind, object: &Json) -> Rollout {
    let account =
        |name| Some(Expectation::condition(name)).filter(|it| it.holds(object)).map(|it| it.describe(object));
    let end = if kind == Kind("batch", "Job") { "Failed" } else { "Stalled" };
    let reconciling = account("Reconciling").map(Rollout::Waiting);
    reconciling.or_else(|| account(end).map(Rollout::Ended)).unwrap_or(Rollout::Done)
}

fn find_condition<'a>(object: &'a Json, name: &str) -> &'a Json {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Json::Null)
}
