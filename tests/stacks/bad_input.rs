//! What is wrong is rejected with its place, before anything is touched.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use serde_json::json;
use sinter_harness::{Project, project};

const VALUE: &str = "resources: {a: {type: test::Value, properties: {value: 1}}}";

#[test]
fn each_kind_of_fault_in_a_template_has_its_place_and_the_nearest_name() {
    let cases = [
        ("resources:\n  a: [1, 2}\n", "stack.yaml:2:", "YAML"),
        ("resources:\n  a: {type: test::None}\n  a: {type: test::None}\n", "stack.yaml:3:3", "`a`"),
        ("resorces: {}\n", "stack.yaml:1:1", "`resources`"),
        ("resources:\n  a:\n    type: test::Valeu\n", "stack.yaml:3:11", "Value"),
        (
            "resources:\n  a:\n    type: random::Id\n    properties:\n      lenght: 3\n",
            "stack.yaml:5:7",
            "length",
        ),
        (
            "resources:\n  a:\n    type: random::Id\n    properties:\n      length: many\n",
            "stack.yaml:5:15",
            "integer",
        ),
        (
            "resources:\n  alpha: {type: test::None}\noutputs:\n  o:\n    value: ${alpah.id}\n",
            "stack.yaml:5:",
            "`alpha`",
        ),
        ("parameters:\n  zone: {type: string}\n", "stack.yaml:2:3", "zone"),
        (
            "resources:\n  a: {type: test::None, depends_on: b}\n  b: {type: test::None, depends_on: a}\n",
            "stack.yaml:",
            "a -> b -> a",
        ),
    ];
    let project = project!();
    for (template, place, help) in cases {
        project.write("stack.yaml", template);
        project.run("validate -t stack.yaml").exits(2).says(place).says(help).says("^");
        let report = project.run("up web -t stack.yaml --yes --json").exits(2).json();
        assert_eq!(
            (&report["stack"], &report["outcome"], &report["changes"]),
            (&json!("web"), &json!("rejected"), &json!({}))
        );
        assert!(report["reason"].as_str().unwrap().contains(place), "{report}");
    }
    assert!(!project.exists(".sinter"));
}

#[test]
fn all_faults_are_reported_at_once() {
    let project = project!();
    project.write(
        "stack.yaml",
        "resources:
  a: {type: test::Valeu}
  b: {type: random::Id, properties: {lenght: 3}}
  c: {type: test::Value, properties: {value: '${nobody.id}'}}
  d: {type: test::None, dependson: a}",
    );
    let rejected = project.run("validate -t stack.yaml").exits(2);
    (2..=5).fold(rejected, |rejected, line| rejected.says(&format!("stack.yaml:{line}:"))).says("4 errors");
}

#[test]
fn a_wrong_parameter_of_a_child_and_a_template_that_includes_itself_are_rejected() {
    let project = project!();
    project.write("child.yaml", "parameters: {size: {type: number, default: 1}}");
    project.write("stack.yaml", "resources:\n  c:\n    type: child.yaml\n    properties:\n      szie: 2\n");
    project.run("up web -t stack.yaml --yes").exits(2).says("stack.yaml:5:").says("`size`");
    project.write("loop.yaml", "resources: {again: {type: loop.yaml}}");
    project.run("up web -t loop.yaml --yes").exits(2).says("loop.yaml");
}

#[test]
fn faults_in_the_config_have_their_places_too() {
    let project = project!();
    project
        .write("stack.yaml", VALUE)
        .write("sinter.toml", "[providers.site]\nsource = \"builtin:fs\"\nalow.dirs = []\n");
    project.run("up web -t stack.yaml --yes").exits(2).says("sinter.toml:3:1").says("`allow`");
    project.run("up web -t stack.yaml --yes --config none.toml").exits(2).says("none.toml");
}

#[test]
fn a_wrong_command_line_is_rejected_and_repeats_no_value() {
    let project = project!();
    project.write("stack.yaml", VALUE);
    let cases = [
        ("up web", "-t FILE"),
        ("up web -t none.yaml", "none.yaml"),
        ("up web -t .", "."),
        ("up ../web -t stack.yaml", "name"),
        ("up web -t stack.yaml -p hunter2", "KEY=VALUE"),
        ("up web -t stack.yaml -p key=@none.txt", "none.txt"),
        ("up web -t stack.yaml -p unknown=hunter2", "unknown"),
        ("up web -t stack.yaml --parallel 0", "--parallel"),
        ("up web -t stack.yaml --timeout soon", "--timeout"),
        ("up web -t stack.yaml --server example", "--server"),
        ("resolve web a --retry --forget", "--forget"),
    ];
    for (line, says) in cases {
        let rejected = project.run(&format!("{line} --yes --json")).exits(2).says(says).never_says("hunter2");
        assert_eq!(rejected.json()["outcome"], "rejected", "{line}");
    }
    assert!(!project.exists(".sinter"));
}

#[test]
fn marks_line_ends_json_scripts_and_long_integers_just_work() {
    let project = project!().env("SINTER_STATE", "").env("SINTER_SERVER", "");
    let yaml = "resources:\n  a:\n    type: test::Value\n    properties:\n      value: [値 👩‍🔬, 123456789012345678901234567890]\n\
                outputs:\n  o:\n    value: ${a.value}\n";
    let json = r#"{"resources": {"a": {"type": "test::Value", "properties": {"value": ["値 👩‍🔬", 123456789012345678901234567890]}}},
	"outputs": {"o": {"value": "${a.value}"}}}"#;
    project.write("sinter.toml", "\u{feff}[providers.other]\r\nsource = \"builtin:test\"\r\n");
    for text in [format!("\u{feff}{}", yaml.replace('\n', "\r\n")), json.into()] {
        project.write("stack.yaml", text);
        assert_eq!(
            project.up("web", "stack.yaml")["outputs"]["o"].to_string(),
            "[\"値 👩‍🔬\",123456789012345678901234567890]"
        );
    }
}

#[test]
fn an_option_of_every_command_may_be_repeated() {
    let project = project!();
    project
        .write("stack.yaml", VALUE)
        .json("up web -t stack.yaml --json --yes -y --state a --state b --json");
    assert!(project.exists("b") && !project.exists("a"));
}

fn files(project: &Project) -> BTreeMap<OsString, Vec<u8>> {
    let entries = project.path(".sinter").read_dir().unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn a_damaged_state_is_refused_and_stays_as_it_is() {
    let project = project!();
    project.write("stack.yaml", VALUE).up("web", "stack.yaml");
    let whole = fs::read(project.path(".sinter/state.redb")).unwrap();
    for damaged in [vec![0x5a; whole.len()], whole[..whole.len() / 3].to_vec()] {
        project.write(".sinter/state.redb", damaged);
        let before = files(&project);
        for line in ["list", "up web -t stack.yaml --yes", "delete web --yes"] {
            project.run(line).exits(2).says(".sinter").never_says("panicked");
        }
        assert!(files(&project) == before);
    }
}

#[test]
fn a_state_folder_that_cannot_be_made_is_refused() {
    let project = project!();
    project.write("stack.yaml", VALUE).write("file", "text");
    for state in ["file", "file/below"] {
        project.run(&format!("up web -t stack.yaml --yes --state {state}")).exits(2).says(state);
    }
    assert_eq!(project.read("file"), "text");
}
