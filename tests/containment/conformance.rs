//! `sinter provider test`.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use sinter_harness::{Project, Rest};

use crate::misfit;

const RULES: [&str; 11] = [
    "schemas",
    "lifecycle",
    "plan-keeps",
    "read-agrees",
    "repeat-create",
    "repeat-check",
    "repeat-update",
    "repeat-delete",
    "delete-twice",
    "refusal-is-plain",
    "refusal-keeps",
];

/// Those that only warn, unless the kit is strict.
const STRICT_RULES: [&str; 4] = ["doubt-stays", "gone-is-seen", "read-looks", "secret-kept"];

fn flawed(rule: &str) -> Option<Project> {
    static SERVICE: LazyLock<Rest> = LazyLock::new(Rest::start);
    let origin = SERVICE.url();
    let port = origin.rsplit(':').next().unwrap();
    let project = misfit::project(&format!(
        "config = {{ flaw = \"{rule}\", port = {port} }}\nallow.dirs = [{{ host = \"notes\", write = true }}]\n\
         allow.http = [{{ origin = \"{origin}\" }}]"
    ))?;
    let note = |text| json!({"text": text});
    let sample =
        json!({"type": "Note", "create": note("first"), "updates": [note("second")], "refused": [note("")]});
    project.write("samples.json", json!([sample]).to_string());
    Some(project)
}

fn notes(project: &Project) -> usize {
    fs::read_dir(project.path("notes")).unwrap().count()
}

#[test]
fn a_correct_provider_is_held_to_every_rule_and_leaves_nothing() {
    let Some(project) = flawed("none") else { return };
    let report = project.json("provider test --strict");
    assert_eq!(report["samples"][0]["held"], json!([&RULES[..], &STRICT_RULES].concat()));
    assert_eq!((&report["passed"], &report["untested"]), (&json!(true), &json!(["Deed", "Versioned"])));
    assert_eq!(notes(&project), 0);
}

#[test]
fn for_each_rule_a_provider_that_breaks_it_is_told_so_and_leaves_nothing() {
    for rule in RULES {
        let Some(project) = flawed(rule) else { return };
        assert_eq!(project.run("provider test --json").exits(1).json()["samples"][0]["broken"], rule);
        assert_eq!(notes(&project), 0, "{rule}");
    }
    let Some(project) = flawed("repeat-create") else { return };
    project.run("provider test misfit.wasm").exits(1).says("breaks the rule `repeat-create`").says("0 of 1");
}

#[test]
fn a_claim_that_the_service_did_not_back_is_a_warning_and_fails_a_strict_test() {
    for rule in STRICT_RULES {
        let Some(project) = flawed(rule) else { return };
        let sample = project.json("provider test")["samples"][0].take();
        assert_eq!(sample["warnings"][0]["rule"], rule, "{sample}");
        assert!(!sample["held"].as_array().unwrap().contains(&json!(rule)));
        project.run("provider test --strict").exits(1).says(&format!("Note breaks the rule `{rule}`"));
        assert_eq!(notes(&project), 0, "{rule}");
    }
}

#[test]
fn a_read_that_compares_nothing_passes_the_kit_and_is_unchecked_in_a_drift_check() {
    let Some(project) = flawed("unchecked") else { return };
    let held = project.json("provider test --strict")["samples"][0]["held"].take();
    assert!(!held.as_array().unwrap().contains(&json!("read-looks")), "{held}");

    let note = json!({"type": "misfit::Note", "properties": {"text": "a"}});
    project.write("stack.json", json!({"resources": {"note": note}}).to_string()).up("s", "stack.json");
    let drift = project.json("drift s");
    assert_eq!((&drift["unchecked"], &drift["in_sync"]), (&json!(1), &json!(0)), "{drift}");
}

#[test]
fn a_trap_and_an_operation_without_end_break_the_lifecycle() {
    let Some(project) = flawed("none") else { return };
    project.write(
        "samples.json",
        json!([{"type": "Deed", "create": {"do": "trap"}}, {"type": "Versioned"}]).to_string(),
    );
    let report = project.run("provider test --timeout 200ms").exits(1);
    assert_eq!(report.says("trapped").says("had not ended").stdout.matches("`lifecycle`").count(), 2);
}

#[test]
fn bad_samples_are_refused_with_their_fault() {
    let Some(project) = flawed("none") else { return };
    for (samples, fault) in [
        ("[{\"type\": \"Nose\"}]", "did you mean `misfit::Note`?"),
        ("[{\"tpye\": 1}]", "line 1"),
        ("[]", "no samples"),
    ] {
        project.write("samples.json", samples).run("provider test").exits(2).says(fault);
    }
}

#[track_caller]
fn passes_whole(report: &Value) {
    assert_eq!((&report["passed"], &report["untested"]), (&json!(true), &json!([])), "{report:#}");
}

/// `tls`, `postgres` and `kubernetes` pass in tests/platform.
#[test]
fn the_built_in_providers_pass() {
    let (project, rest) = (sinter_harness::project!(), Rest::start());
    let files =
        "[providers.fs]\nsource = \"builtin:fs\"\nallow.dirs = [{ host = \"files\", write = true }]\n";
    project.write("sinter.toml", rest.provider_table("rest") + files);
    for name in ["fs", "random", "stack", "test"] {
        passes_whole(&project.run(&format!("provider test {name} --strict --json")).json());
    }
    let disk = |size| json!({"path": "/disks", "body": {"size": size}});
    project.write(
        "samples.json",
        json!([{"type": "Resource", "create": disk(1), "updates": [disk(2)]}]).to_string(),
    );
    passes_whole(&project.run("provider test rest --strict --json").json());
    assert!(rest.made() > 0 && rest.objects("").is_empty());
}
