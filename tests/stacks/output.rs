//! What scripts and terminals get.

use std::process::Stdio;

use serde_json::json;
use sinter_harness::project;
use sinter_harness::rest::Fault;

use crate::cloud::{self, all, template, thing};

#[test]
fn the_report_has_the_fields_of_the_contract() {
    let project = project!();
    project.write(
        "stack.yaml",
        "resources: {a: {type: test::Value, properties: {value: 1}}}\noutputs: {o: {value: '${a.value}'}}",
    );
    let report = json!({
        "stack": "web", "traversal": "1", "outcome": "complete", "reason": null,
        "outputs": {"o": 1}, "changes": {"a": "created"},
    });
    let preview = project.json("preview web -t stack.yaml");
    assert!(
        ["stack", "outcome", "reason", "outputs", "changes"]
            .iter()
            .all(|field| preview[field] == report[field])
    );
    assert_eq!(project.up("web", "stack.yaml"), report);
    assert_eq!(project.json("wait web"), report);
    assert_eq!(project.json("outputs web"), report["outputs"]);
    assert_eq!(project.delete("web")["changes"], json!({"a": "deleted"}));
}

#[test]
fn without_a_terminal_a_change_shows_its_preview_and_names_yes() {
    let (project, rest) = cloud::project();
    project.write("stack.json", cloud::things(&["db"]));
    project.run("up web -t stack.json").exits(2).says("+ db").says("--yes");
    assert_eq!(project.run("up web -t stack.json --json").exits(2).json()["outcome"], "rejected");
    assert_eq!(rest.made(), 0);
    project.up("web", "stack.json");
    project.run("delete web").exits(2).says("- db").says("--yes");
    assert_eq!(rest.count(&all("DELETE")), 0);
}

#[test]
fn a_secret_is_in_no_output_or_log_unless_it_is_asked_for() {
    let (project, rest) = cloud::project();
    let project = project.env("SINTER_LOG", "trace");
    let stack = json!({
        "parameters": {"password": {"type": "string", "hidden": true}},
        "resources": {"db": thing(json!({"name": "db", "login": "admin:${params.password}"}))},
        "outputs": {"login": {"value": "${db.response.login}"}},
    });
    project.write("stack.json", stack.to_string());
    let up = "up web -t stack.json --yes -p password=hunter2-old";
    let reads = [
        "show web",
        "show web db",
        "outputs web",
        "events web --audit",
        "graph web",
        "list",
        "drift web",
        "wait web",
    ];
    for line in [up, "preview web -t stack.json -p password=hunter2-new"].into_iter().chain(reads) {
        project.run(line).succeeds().never_says("hunter2");
        project.run(&format!("{line} --json")).succeeds().never_says("hunter2");
    }
    rest.inject(all("PUT"), Fault::Refuse(400, "hunter2-new is too weak".into()), 1);
    project
        .run("up web -t stack.json --yes -p password=hunter2-new")
        .exits(1)
        .says("too weak")
        .never_says("hunter2");
    assert_eq!(
        project.json(&format!("{} --show-secrets", up.replace("--yes", "")))["outputs"]["login"],
        "admin:hunter2-old"
    );
}

#[test]
fn text_from_users_and_services_cannot_steer_a_terminal() {
    let (project, rest) = cloud::project();
    let hostile = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}";
    let stack = json!({
        "resources": {"db": thing(json!({"name": "db", hostile: format!("{hostile}\n{hostile}")}))},
        "outputs": {"o": {"value": hostile}},
    });
    project.write("stack.json", stack.to_string());
    rest.inject(all("POST"), Fault::Refuse(400, hostile.into()), 1);
    let up = "up web -t stack.json --yes";
    let lines = [
        "preview web -t stack.json",
        up,
        "show web",
        up,
        "show web db",
        "outputs web",
        "outputs web --json",
        "events web",
    ];
    for line in lines {
        let ended = project.run(line).never_says("panicked");
        ["\u{1b}", "\u{7}", "\u{9b}", "\r", "\u{202e}"]
            .into_iter()
            .fold(ended, |ended, it| ended.never_says(it));
    }
    assert_eq!(project.json("outputs web")["o"], hostile);
}

#[test]
fn a_change_deep_in_a_long_text_is_in_sight() {
    let project = project!();
    let stack = |word: &str| {
        let value = json!({"line": format!("{}{word}", "x".repeat(500)), "page": format!("{}{word}\nkept\n{word} end\n", "same\n".repeat(50))});
        template([("a", json!({"type": "test::Value", "properties": {"value": value}}))])
    };
    project.write("old.json", stack("old")).write("new.json", stack("new")).up("web", "old.json");
    project
        .run("preview web -t new.json")
        .says("xold\" → ")
        .says("xnew\"")
        .says("@ line 51")
        .says("- old")
        .says("+ new")
        .says("@ line 53")
        .never_says("kept");
}

#[test]
fn a_closed_pipe_stops_no_work_and_a_full_disk_is_told() {
    let project = project!();
    project.write("stack.yaml", "resources: {a: {type: test::Resource, properties: {delay: 0.2}}}");
    for line in [
        "up web -t stack.yaml --yes",
        "show web",
        "events web --follow",
        "watch",
        "completions bash",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = project.command();
        let status = command
            .args(line.split(' '))
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(0), "{line}");
    }
    assert_eq!(project.json("show web")["outcome"], "complete");

    if let Ok(full) = std::fs::File::options().write(true).open("/dev/full") {
        let ended =
            project.command().args(["list", "--json"]).stdout(full).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(ended.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&ended.stderr).contains("cannot write to stdout"));
    }
}
