//! A provider that runs away fails its own resource, and no other.

use std::time::Duration;

use serde_json::{Map, json};
use sinter_harness::Rest;
use sinter_harness::rest::{Match, Settings};

use crate::misfit::{self, fails};

/// Long enough for a harmless call on a loaded machine.
const SHORT_CALLS: &str = "limits = { call = \"3s\" }";

#[test]
fn an_endless_loop_is_stopped_at_the_time_limit() {
    let Some(project) = misfit::project(SHORT_CALLS) else { return };
    fails(
        &project,
        json!({"do": "spin"}),
        &["time limit of 3s", "`limits.call` in [providers.misfit] at sinter.toml:1"],
    );
}

#[test]
fn a_sleep_without_end_is_stopped_at_the_time_limit() {
    let Some(project) = misfit::project(SHORT_CALLS) else { return };
    fails(&project, json!({"do": "sleep"}), &["time limit of 3s"]);
}

#[test]
fn endless_allocation_is_stopped_at_the_memory_limit() {
    let Some(project) = misfit::project("limits = { memory = \"32MiB\" }") else { return };
    fails(&project, json!({"do": "allocate"}), &["memory limit of 32MiB", "`limits.memory`"]);
}

#[test]
fn deep_recursion_overflows_only_the_guests_stack() {
    let Some(project) = misfit::project("") else { return };
    fails(&project, json!({"do": "recurse"}), &["stack overflow"]);
}

#[test]
fn a_trap_is_reported_with_the_providers_last_words() {
    let Some(project) = misfit::project("") else { return };
    fails(
        &project,
        json!({"do": "trap", "text": "index out of bounds"}),
        &["trapped", "index out of bounds"],
    );
}

#[test]
fn handles_cannot_be_hoarded() {
    let Some(project) = misfit::project("") else { return };
    fails(&project, json!({"do": "hoard"}), &["512 open handles"]);
}

#[test]
fn a_flood_of_logs_is_stopped_and_little_of_it_is_shown() {
    let Some(project) = misfit::project("") else { return };
    fails(&project, json!({"do": "print"}), &["limit on logs"]);
    misfit::plot(&project, json!({"do": "log"}));
    let finished = project.run("up flood -t stack.json --yes").exits(1).says("limit on logs");
    // Once as a warning, and then as the last 20 messages.
    assert_eq!(finished.stderr.matches("once more").count(), 21);
}

#[test]
fn a_provider_that_fills_all_its_instances_keeps_no_other_waiting() {
    let Some(project) = misfit::project("limits = { call = \"1h\" }") else { return };
    let sleeper =
        |index| (format!("sleeper{index}"), json!({"type": "misfit::Deed", "properties": {"do": "sleep"}}));
    let mut resources: Map<_, _> = (0..200).map(sleeper).collect();
    resources.insert("first".into(), json!({"type": "test::Value", "properties": {"value": 1}}));
    let file = json!({"path": "/done", "content": "yes"});
    resources.insert("last".into(), json!({"type": "fs::File", "depends_on": ["first"], "properties": file}));
    let table = "[providers.fs]\nsource = \"builtin:fs\"\nallow.dirs = [{ host = \"out\", write = true }]\n";
    project.write("sinter.toml", project.read("sinter.toml") + table);
    project.write("stack.json", json!({"resources": resources}).to_string());
    let mut up = project.spawn("up crowd -t stack.json --yes --parallel 1000");
    sinter_harness::wait_until("the other provider's file", || project.exists("out/done"));
    up.kill();
}

#[test]
fn a_request_is_previewed_while_slow_changes_fill_the_providers_limit() {
    let (project, rest) = (sinter_harness::project!(), Rest::start());
    project.write(
        "sinter.toml",
        rest.provider_table("api") + "limits = { parallel = 1, call = \"1h\", rate = \"1/h\" }",
    );
    project.write(
        "stack.yaml",
        "resources: {disk: {type: api::Resource, properties: {path: /disks, body: {}}}}",
    );
    let creates = Match::new("POST", "/disks");
    let _hold = rest.hold(creates.clone());
    let mut up = project.spawn("up busy -t stack.yaml --yes");
    sinter_harness::wait_until("the create to arrive", || rest.count(&creates) == 1);
    assert_eq!(project.json("preview other -t stack.yaml")["changes"]["disk"], "created");
    up.kill();
}

#[test]
fn no_more_calls_run_at_once_than_the_limit_allows() {
    let rest = Rest::with(Settings { latency: Duration::from_millis(100), ..Settings::default() });
    let project = sinter_harness::project!();
    project.write("sinter.toml", rest.provider_table("api") + "limits = { parallel = 3, rate = \"500/s\" }");
    let disk = |index| {
        (
            format!("disk{index}"),
            json!({"type": "api::Resource", "properties": {"path": "/disks", "body": {}}}),
        )
    };
    project.write("stack.json", json!({"resources": (0..12).map(disk).collect::<Map<_, _>>()}).to_string());
    project.up("disks", "stack.json");
    assert_eq!(rest.objects("/disks").len(), 12);
    assert!(rest.peak_concurrency() <= 3, "{}", rest.peak_concurrency());
}
