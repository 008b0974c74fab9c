//! A provider is replaced while it has resources.

use serde_json::json;
use sinter_harness::{Project, wait_until};

use crate::misfit::{self, edition};

const STACK: &str =
    "resources: {thing: {type: misfit::Versioned}}\noutputs: {all: {value: {get_attr: [thing]}}}";

fn project() -> Option<Project> {
    let project = misfit::project("allow.dirs = [{ host = \"shared\", write = true }]")?;
    project.write("stack.yaml", STACK);
    Some(project)
}

fn converged() -> Option<Project> {
    let project = project()?;
    project.write("shared/go", "").up("s", "stack.yaml");
    Some(project)
}

#[test]
fn a_new_release_upgrades_stored_state_once_and_with_no_grants() {
    let Some(project) = converged() else { return };
    project.write("misfit.wasm", edition('2'));
    let upgraded =
        json!({"begun_by": "1", "finished_by": "1", "upgraded_from": 1, "upgrade_saw_files": false});
    for _ in 0..2 {
        let report = project.up("s", "stack.yaml");
        assert_eq!((&report["outputs"]["all"], &report["changes"]["thing"]), (&upgraded, &json!("kept")));
    }
}

#[test]
fn state_is_upgraded_before_a_new_release_deletes_it() {
    let Some(project) = converged() else { return };
    project.write("misfit.wasm", edition('2'));
    assert_eq!(project.delete("s")["changes"]["thing"], "deleted");
}

#[test]
fn an_older_release_is_not_given_newer_state() {
    let Some(project) = project() else { return };
    project.write("misfit.wasm", edition('2')).write("shared/go", "").up("s", "stack.yaml");
    project.write("misfit.wasm", misfit::component());
    let refusal = project.run("delete s --yes").says("thing").says("newer").never_says("another edition");
    assert_ne!(refusal.status, Some(0));
}

#[test]
fn an_operation_finishes_on_the_build_that_began_it() {
    let Some(project) = project() else { return };
    let mut up = project.spawn("up s -t stack.yaml --yes");
    wait_until("the create to be pending", || project.exists("shared/waiting"));
    up.kill();
    // With an empty cache, the first build is nowhere but in the state.
    let cache = project.path("cache");
    let project = project.env("SINTER_CACHE", cache);
    project.write("misfit.wasm", edition('2')).write("shared/go", "");
    project.write(
        "sinter.toml",
        project.read("sinter.toml") + "config.region = \"known to the new build alone\"",
    );
    assert_eq!(project.json("wait s")["outputs"]["all"]["finished_by"], "1");
    assert_eq!(project.delete("s")["outcome"], "complete");
}

#[test]
fn removing_or_repointing_a_provider_names_the_resources_that_it_still_has() {
    let Some(project) = converged() else { return };
    project.write("empty.yaml", "resources: {}").write("misfit.wasm", edition('o'));
    let attempts = ["up s -t empty.yaml --yes", "delete s --yes"];
    for line in ["up s -t stack.yaml --yes"].into_iter().chain(attempts) {
        project.run(line).exits(2).says("thing").says("misfit").says("other");
    }
    let config = project.read("sinter.toml");
    project.write("sinter.toml", "");
    for line in attempts {
        project.run(line).exits(2).says("thing").says("misfit");
    }
    project.write("sinter.toml", config).write("misfit.wasm", misfit::component());
    assert_eq!(project.delete("s")["changes"]["thing"], "deleted");
}
