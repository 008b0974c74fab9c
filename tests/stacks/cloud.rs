//! A project whose provider `api` manages things in a loopback service, and templates for it.

use serde_json::{Map, Value, json};
use sinter_harness::rest::{Match, Rest, Settings};
use sinter_harness::{Project, project};

pub const THINGS: &str = "/things";

pub fn project_with(settings: Settings) -> (Project, Rest) {
    let (project, rest) = (project!(), Rest::with(settings));
    project.write("sinter.toml", rest.provider_table("api"));
    (project, rest)
}

pub fn project() -> (Project, Rest) {
    project_with(Settings::default())
}

/// A thing that is replaced when its `name` changes.
pub fn thing(body: Value) -> Value {
    json!({"type": "api::Resource", "properties": {
        "path": THINGS, "body": body, "replace_on": ["name"],
        "ready_when": {"field": "status", "equals": "ready"},
        "failed_when": {"field": "status", "equals": "failed"},
    }})
}

pub fn template<N: Into<String>>(resources: impl IntoIterator<Item = (N, Value)>) -> String {
    let resources: Map<_, _> =
        resources.into_iter().map(|(name, resource)| (name.into(), resource)).collect();
    json!({"resources": resources}).to_string()
}

/// Things that have nothing but their names.
pub fn things(names: &[&str]) -> String {
    template(names.iter().map(|name| (*name, thing(json!({"name": name})))))
}

pub fn creates(name: &str) -> Match {
    Match::new("POST", THINGS).with("name", name)
}

pub fn all(method: &str) -> Match {
    Match::new(method, THINGS)
}

/// The resources that began and ended an operation, in the order of the events.
pub fn steps(project: &Project, stack: &str, operation: &str) -> Vec<(String, String)> {
    let events = project.events(stack).into_iter().filter(|event| event["operation"] == operation);
    events
        .filter_map(|event| Some((event["resource"].as_str()?.into(), event["status"].as_str()?.into())))
        .collect()
}

/// The most of the chosen resources' operations that were under way at once.
pub fn most_at_once(steps: &[(String, String)], chosen: impl Fn(&str) -> bool) -> i32 {
    let changes = steps
        .iter()
        .filter(|(path, _)| chosen(path))
        .map(|(_, status)| if status == "started" { 1 } else { -1 });
    changes.fold((0, 0), |(now, most), change| (now + change, most.max(now + change))).1
}

/// Waits until a stack, which may not exist yet, is at this traversal.
pub fn wait_for_traversal(project: &Project, stack: &str, traversal: &str) {
    sinter_harness::wait_until(&format!("traversal {traversal}"), || {
        project.run(&format!("show {stack} --json")).json()["traversal"] == traversal
    });
}
