//! What a look-up may reach, and what the host makes of its answer.

use serde_json::{Value, json};
use sinter_harness::{Finished, Project, Rest, project};

use crate::misfit::{self, fetch, grant};

/// Converges a stack whose output `result` is an attribute of one look-up.
fn look_up(project: &Project, kind: &str, properties: Value, attribute: &str) -> Finished {
    let template = json!({
        "data": {"it": {"type": kind, "properties": properties}},
        "outputs": {"result": {"value": format!("${{data.it.{attribute}}}")}},
    });
    project.write("stack.json", template.to_string()).run("up s -t stack.json --yes --json")
}

#[test]
fn a_look_up_reads_and_cannot_write_whatever_is_granted() {
    let rest = Rest::start();
    let grants = format!("allow.dirs = [{{ host = \"granted\", write = true }}]\n{}", grant(&rest.url(), ""));
    let Some(project) = misfit::project(&grants) else { return };
    let deed = |deed| look_up(&project, "misfit::Deed", deed, "result");
    project.write("granted/file", "as it was");
    assert_eq!(
        deed(json!({"do": "read", "path": "file"})).succeeds().json()["outputs"]["result"],
        "as it was"
    );
    deed(fetch("GET", format!("{}/things", rest.url()))).succeeds();

    deed(json!({"do": "write", "path": "file"})).exits(2).says("read-only");
    deed(fetch("POST", format!("{}/things", rest.url()))).exits(2).says("denied");
    assert_eq!(project.read("granted/file"), "as it was");
    assert!(rest.calls().iter().all(|call| call.method == "GET"));
}

#[test]
fn a_trap_or_a_malformed_answer_fails_the_look_up() {
    let Some(project) = misfit::project("") else { return };
    for (deed, fault) in [
        (json!({"do": "trap"}), "trapped"),
        (json!({"do": "answer", "text": "[]"}), "is not a JSON object"),
        (json!({"do": "answer-unknown"}), "has unknown parts"),
    ] {
        look_up(&project, "misfit::Deed", deed, "result").exits(1).says(fault);
    }
}

#[test]
fn what_the_schema_or_the_provider_marks_stays_secret() {
    let Some(project) = misfit::project("") else { return };
    look_up(&project, "misfit::Deed", json!({"do": "nothing"}), "token").succeeds().never_says("minted-here");
    project.run("outputs s --show-secrets").succeeds().says("minted-here");

    let marked = look_up(&project, "test::Value", json!({"value": "a", "secret": true}), "value");
    assert_eq!(marked.succeeds().json()["outputs"]["result"], "(secret)");
}

#[test]
fn a_look_up_must_find_just_one_object_and_its_failure_shows_no_secret() {
    let project = project!();
    for (matches, fault) in [(0, "nothing was found for"), (2, "several objects were found for")] {
        let value = json!({"name": "web", "key": "${sensitive(upper(\"hush\"))}"});
        let failed = look_up(&project, "test::Value", json!({"value": value, "matches": matches}), "value");
        failed.exits(2).says(fault).says("web").never_says("HUSH");
    }
}

#[test]
fn a_wrong_type_property_or_attribute_is_named_with_the_nearest() {
    let project = project!();
    for (kind, properties, attribute, advice) in [
        ("test::Vaule", json!({}), "value", "did you mean `test::Value`?"),
        ("random::Id", json!({}), "value", "has no look-ups"),
        ("test::Value", json!({"value": 1, "matchs": 1}), "value", "did you mean `matches`?"),
        ("test::Value", json!({"value": 1}), "valeu", "did you mean `value`?"),
    ] {
        look_up(&project, kind, properties, attribute).exits(2).says(advice);
    }
    let misplaced = project.write("stack.yaml", "resources: {a: {type: stack::Outputs}}");
    misplaced.run("validate -t stack.yaml").exits(2).says("is a look-up").says("`data`");
}

#[test]
fn fs_finds_the_exact_text_of_a_file_within_its_grant() {
    let project = project!();
    project.write(
        "sinter.toml",
        "[providers.fs]\nsource = \"builtin:fs\"\nallow.dirs = [{ host = \"granted\" }]",
    );
    project.write("granted/d/text", "é\r\n").write("granted/bytes", [0xff]).write("outside", "private");
    for (target, link) in [("d/text", "granted/inward"), ("../outside", "granted/outward")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    let file = |properties, attribute| look_up(&project, "fs::File", properties, attribute);
    let found =
        |properties, attribute| file(properties, attribute).succeeds().json()["outputs"]["result"].take();
    assert_eq!(found(json!({"path": "d/text"}), "content"), "é\r\n");
    assert_eq!(found(json!({"path": "/inward"}), "content"), "é\r\n");
    assert_eq!(found(json!({"path": "d/text", "secret": true}), "sha256"), "(secret)");
    for (path, fault) in [
        ("absent", "nothing was found"),
        ("d", "is a directory"),
        ("bytes", "not text in UTF-8"),
        ("outward", "leads out"),
    ] {
        file(json!({"path": path}), "content").exits(2).says(fault).never_says("private");
    }
}
