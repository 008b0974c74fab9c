//! What each command costs a provider, as the provider itself counts it.

use std::collections::BTreeMap;

use serde_json::json;
use sinter_harness::Project;

use crate::probe::{self, deed, result};

const COUNT: usize = 20;
/// Each process is configured once, so this counts them.
const STARTS: &str = "ConfigureProvider";
const VALIDATE_SETTINGS: &str = "ValidateProviderConfig";
const VALIDATE: &str = "ValidateResourceConfig";
const PLAN: &str = "PlanResourceChange";
const APPLY: &str = "ApplyResourceChange";
const READ: &str = "ReadResource";

fn write(project: &Project, edit: &str) {
    let text = |index| format!("{index}{}", if index == 0 { edit } else { "" });
    let resource =
        |index| (format!("r{index}"), json!({"deed": "write", "target": "out", "text": text(index)}));
    probe::write(project, (0..COUNT).map(resource));
}

#[track_caller]
fn costs(project: &Project, line: &str, expected: &[(&str, usize)]) {
    project.write("calls.log", "").json(line);
    let (log, mut calls) = (project.read("calls.log"), BTreeMap::new());
    let with_each_start = ["GetProviderSchema", VALIDATE_SETTINGS, "StreamStdio"];
    for method in log.lines().filter(|method| !with_each_start.contains(method)) {
        *calls.entry(method).or_default() += 1;
    }
    assert_eq!(calls, expected.iter().copied().collect(), "{line}");
}

#[test]
fn a_run_repeats_no_call_of_its_preview_and_a_preview_needs_one_process() {
    let Some(project) = probe::project("allow.unconfined = true") else { return };
    let (up, preview) = ("up web -t stack.yaml", "preview web -t stack.yaml");
    write(&project, "");
    costs(&project, up, &[(STARTS, 2), (VALIDATE, COUNT), (PLAN, COUNT), (APPLY, COUNT)]);
    costs(&project, up, &[(STARTS, 1), (PLAN, COUNT)]);
    costs(&project, preview, &[(STARTS, 1), (PLAN, COUNT)]);
    costs(&project, &format!("{preview} --refresh"), &[(STARTS, 1), (READ, COUNT), (PLAN, COUNT)]);
    write(&project, " edited");
    costs(&project, up, &[(STARTS, 2), (VALIDATE, 1), (PLAN, COUNT), (APPLY, 1)]);
    costs(&project, "delete web", &[(STARTS, 1), (APPLY, COUNT)]);
}

#[test]
fn settings_are_validated_again_only_if_they_change_or_fail_or_hold_a_secret() {
    let Some(project) = probe::project("") else { return };
    let cache = project.path("cache");
    let project = project.env("SINTER_CACHE", cache).env("LABEL", "correct-horse");
    probe::write(&project, [("it", deed("environment", ""))]);
    let validations = |label: &str| {
        probe::configure(&project, &format!("allow.unconfined = true\nconfig.label = {label}"));
        let preview = project.write("calls.log", "").run("preview web -t stack.yaml");
        let log = project.read("calls.log");
        assert!(log.contains(STARTS), "{preview}");
        log.matches(VALIDATE_SETTINGS).count()
    };
    assert_eq!(["'a'", "'a'", "'b'", "'a'"].map(validations), [1, 0, 1, 0]);
    assert_eq!(["{ env = 'LABEL' }"; 2].map(validations), [1, 1]);

    project.write("unconfigurable", "");
    validations("'a'");
    std::fs::remove_file(project.path("unconfigurable")).unwrap();
    assert_eq!(["'a'"; 2].map(validations), [1, 0]);
}

#[test]
fn a_provider_is_told_to_keep_no_log() {
    let Some(project) = probe::project("") else { return };
    let environment = result(&project, deed("environment", ""));
    for setting in ["TF_LOG_SDK=off", "TF_LOG_PROVIDER_PROBE=off"] {
        assert!(environment.lines().any(|line| line == setting), "{environment}");
    }
}
