//! `test` and `random`.

use serde_json::{Value, json};
use sinter_harness::project;

use crate::outcome::{Scenario, changes, text};

fn resource(properties: Value) -> Value {
    json!({"r": {"type": "test::Resource", "properties": properties}})
}

#[test]
fn the_providers_that_need_no_table_pass_the_kit() {
    for provider in ["test", "random", "stack"] {
        project!().run(&format!("provider test {provider}")).succeeds().never_says("untested");
    }
}

#[test]
fn a_test_resource_fails_on_each_verb_that_it_lists() {
    let project = project!();
    project.attempt(resource(json!({"fail_on": "create", "delay": "10ms"}))).exits(1).says("create failed");
    project.converge(resource(json!({"fail_on": ["update", "delete", "suspend"]})));
    project.run("suspend s --yes").exits(1).says("suspend failed");
    project
        .attempt(resource(json!({"fail_on": ["update", "delete"], "value": 1})))
        .exits(1)
        .says("update failed");
    project.converge(resource(json!({"fail_on": "delete"})));
    project.run("delete s --yes").exits(1).says("delete failed");
}

#[test]
fn a_test_resource_is_replaced_on_request() {
    let project = project!();
    project.converge(resource(json!({"value": 1})));
    assert_eq!(changes(&project.converge(resource(json!({"value": 2})))), ["r:updated"]);
    assert_eq!(changes(&project.converge(resource(json!({"value": 3, "replace": true})))), ["r:replaced"]);
    assert_eq!(changes(&project.converge(resource(json!({"value": 3, "replace": true})))), [""; 0]);
}

#[test]
fn a_delay_or_verb_that_makes_no_sense_is_rejected() {
    for properties in [
        json!({"delay": "soon"}),
        json!({"delay": "3 parsecs"}),
        json!({"delay": -1}),
        json!({"fail_on": "crate"}),
    ] {
        project!().attempt(resource(properties)).exits(2);
    }
}

#[test]
fn a_value_keeps_every_digit() {
    let value: Value =
        serde_json::from_str(r#"{"n": 123456789012345678901234567890, "z": [null, "é"]}"#).unwrap();
    let resources = json!({"r": {"type": "test::Value", "properties": {"value": value}}});
    assert_eq!(project!().evaluate(resources, &["r.value"]), [value]);
}

#[test]
fn a_password_is_secret_and_kept_until_a_keeper_changes() {
    let project = project!();
    let password = |round| json!({"p": {"type": "random::Password", "properties": {"length": 40, "keepers": {"round": round}}}});
    let draw = |round| text(&project.evaluate(password(round), &["p.value"])[0]);
    let first = draw(1);
    assert!(first.len() == 40 && first.chars().all(|character| character.is_ascii_alphanumeric()));
    project.run("show s --json").succeeds().never_says(&first);
    assert_eq!(draw(1), first);
    assert_ne!(draw(2), first);
}

#[test]
fn a_random_string_has_the_least_that_each_class_asks_for() {
    let string = |length| {
        json!({"r": {"type": "random::String", "properties": {
            "length": length,
            "character_classes": [{"class": "digits", "min": 3}],
            "character_sequences": [{"sequence": "é", "min": 5}],
        }}})
    };
    let value = text(&project!().evaluate(string(8), &["r.value"])[0]);
    assert_eq!((value.matches('é').count(), value.matches(char::is_numeric).count()), (5, 3));
    project!().attempt(string(7)).exits(2).says("need 8 characters");
}

#[test]
fn values_that_are_in_use_are_imported_and_a_password_is_never_shown() {
    const PASSWORD: &str = "in use: é & more";
    let project = project!();
    let with = |length: usize| {
        let declare = |kind: &str, length| json!({"type": kind, "properties": {"length": length}});
        json!({
            "p": declare("random::Password", length), "q": declare("random::Password", length),
            "i": declare("random::Id", 4), "s": declare("random::String", 3),
        })
    };
    project.write("password", format!("{PASSWORD}\n"));
    let import = |what: &str| project.run(&format!("import s {what} -t stack.json --yes"));
    project.write("stack.json", json!({"resources": with(32)}).to_string());
    import("p --id-file password").exits(2).says("set `length: 16`").never_says(PASSWORD);
    project.write("stack.json", json!({"resources": with(16)}).to_string());
    for what in ["p --id-file password", "q --id-file password", "i 00ff", "s abc"] {
        import(what).succeeds().never_says(PASSWORD);
    }
    let values = project.evaluate(with(16), &["p.value", "q.value", "i.id", "s.value"]);
    assert_eq!(values, [PASSWORD, PASSWORD, "00ff", "abc"]);
    for line in ["show s --json", "events s --json", "drift s --json"] {
        project.run(line).succeeds().never_says(PASSWORD);
    }
}

#[test]
fn a_template_imports_a_password_from_a_hidden_parameter() {
    const PASSWORD: &str = "Dummy0Dummy0";
    let project = project!();
    let template = json!({
        "parameters": {"old": {"type": "string", "hidden": true}},
        "imports": {"p": "${params.old}"},
        "resources": {"p": {"type": "random::Password", "properties": {"length": 12}}},
        "outputs": {"p": {"value": "${p.value}"}},
    });
    project.write("stack.json", template.to_string());
    let run =
        |command: &str| project.run(&format!("{command} s -t stack.json -p old={PASSWORD} --yes")).succeeds();
    for command in ["preview", "up", "up --json"] {
        run(command).never_says(PASSWORD);
    }
    assert_eq!(run("up --json --show-secrets").json()["outputs"]["p"], PASSWORD);
    project.run("events s --json").succeeds().never_says(PASSWORD);
}
