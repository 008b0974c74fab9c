//! `sinter provider test`.

use std::fs;

use serde_json::{Value, json};
use sinter_harness::{Project, Rest};

use crate::misfit;

const RULES: [&str; 9] = [
    "schemas",
    "lifecycle",
    "plan-keeps",
    "read-agrees",
    "repeat-create",
    "repeat-check",
    "repeat-update",
    "repeat-delete",
    "delete-twice",
];

fn flawed(rule: &str) -> Option<Project> {
    misfit::project(&format!("config.flaw = \"{rule}\"\nallow.dirs = [{{ host = \"notes\", write = true }}]"))
}

fn notes(project: &Project) -> usize {
    fs::read_dir(project.path("notes")).unwrap().count()
}

#[test]
fn a_correct_provider_is_held_to_every_rule_and_leaves_nothing() {
    let Some(project) = flawed("none") else { return };
    let report = project.json("provider test");
    assert_eq!(report["samples"][0]["held"], json!(RULES));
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
        passes_whole(&project.run(&format!("provider test {name} --json")).json());
    }
    let disk = |size| json!({"path": "/disks", "body": {"size": size}});
    project.write(
        "samples.json",
        json!([{"type": "Resource", "create": disk(1), "updates": [disk(2)]}]).to_string(),
    );
    passes_whole(&project.run("provider test rest --json").json());
    assert!(rest.made() > 0 && rest.objects("").is_empty());
}
