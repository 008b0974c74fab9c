use serde_json::{Value, json};
use sinter_harness::project;

use crate::outcome::{Scenario, changes};

fn group(mut properties: Value, member_type: &str, member: Value) -> Value {
    properties["resource_def"] = json!({"type": member_type, "properties": member});
    json!({"g": {"type": "stack::Group", "properties": properties}})
}

fn values(for_each: Value, value: Value) -> Value {
    group(json!({"for_each": for_each}), "test::Value", json!({"value": value}))
}

#[test]
fn removing_one_entry_of_a_list_or_a_map_touches_only_that_member() {
    for (before, after) in
        [(json!(["a", "b", "c"]), json!(["b", "c"])), (json!({"a": 1, "b": 2}), json!({"b": 2}))]
    {
        let project = project!();
        project.converge(values(before, json!("%key%=%value%")));
        assert_eq!(
            changes(&project.converge(values(after, json!("%key%=%value%")))),
            ["g/a:deleted", "g:updated"]
        );
    }
}

#[test]
fn an_entry_keeps_its_type_and_is_not_searched_for_placeholders() {
    let resources = values(
        json!({"example.com": {"n": 1}, "日本": "%key%"}),
        json!(["%value%", "%index% %key% %value%"]),
    );
    let expected = json!([[{"n": 1}, r#"0 example.com {"n":1}"#], ["%key%", "1 日本 %key%"]]);
    assert_eq!(project!().evaluate(resources, &["g.value"]), [expected]);
}

#[test]
fn data_that_looks_like_a_template_reaches_a_member_as_data() {
    let project = project!();
    let data = json!({"a": "${nothing.here}", "b": {"get_file": "/etc/hostname"}});
    let resources = group(json!({"count": 1}), "test::Value", json!({"value": "${params.data}"}));
    let template = json!({"parameters": {"data": {"type": "json"}}, "resources": resources, "outputs": {"o": {"value": "${g.value}"}}});
    project.write("stack.json", template.to_string()).write("data.json", data.to_string());
    assert_eq!(project.json("up s -t stack.json -p data=@data.json")["outputs"]["o"], json!([data]));
}

#[test]
fn a_secret_entry_stays_secret_and_cannot_be_a_name() {
    let with_password = |mut resources: Value| {
        resources["p"] = json!({"type": "random::Password"});
        resources
    };
    let project = project!();
    let password = project
        .evaluate(with_password(values(json!({"a": "${p.value}"}), json!("is %value%"))), &["p.value"]);
    let password = password[0].as_str().unwrap();
    project.run("show s --json").succeeds().never_says(password);
    project
        .attempt(with_password(values(json!(["${p.value}"]), json!(1))))
        .exits(2)
        .says("keys become names")
        .never_says(password);
}

#[test]
fn a_rolling_update_goes_batch_by_batch_and_stops_at_a_failure() {
    let project = project!();
    let roll = |value: u32, failing: &str| {
        let fail_on = |name: &str| if name == failing { json!(["update"]) } else { json!([]) };
        let for_each: serde_json::Map<_, _> =
            ["a", "b", "c", "d", "e"].map(|name| (name.to_owned(), fail_on(name))).into_iter().collect();
        group(
            json!({"for_each": for_each, "batch": 2}),
            "test::Resource",
            json!({"value": value, "delay": "20ms", "fail_on": "%value%"}),
        )
    };
    let most_at_once = |operation: &str| {
        let of_members = |event: &&Value| event["operation"] == operation && event["resource"] != "g";
        let step = |event: &Value| match event["status"].as_str() {
            Some("started") => 1,
            Some("complete" | "failed") => -1,
            _ => 0,
        };
        let events = project.events("s");
        let running = events.iter().filter(of_members).scan(0, |running, event| {
            *running += step(event);
            Some(*running)
        });
        running.max()
    };
    project.converge(roll(1, ""));
    assert_eq!(most_at_once("create"), Some(2));
    project.attempt(roll(2, "c")).exits(1).says("g/c: update failed");
    assert!(
        !project.events("s").iter().any(|event| event["resource"] == "g/e" && event["operation"] == "update")
    );
    assert_eq!(project.evaluate(roll(2, ""), &["g.value"]), [json!([2, 2, 2, 2, 2])]);
    assert_eq!(most_at_once("update"), Some(2));
}

#[test]
fn a_member_can_be_removed_by_its_reference() {
    let project = project!();
    let pool = |removed: Value| {
        group(json!({"count": 2, "removal_policies": [{"resource_list": removed}]}), "test::None", json!({}))
    };
    let first = project.evaluate(pool(json!([])), &["g.refs[0]"]);
    assert_eq!(changes(&project.converge(pool(json!(first)))), ["g/0:deleted", "g/2:created", "g:updated"]);
}

#[test]
fn a_group_that_cannot_be_expanded_is_rejected() {
    let inner = json!({"count": 2000, "resource_def": {"type": "test::None"}});
    let cases = [
        (group(json!({"count": 1_000_001}), "test::None", json!({})), "1000000"),
        (group(json!({"count": 2000}), "stack::Group", inner), "more resources than the limit"),
        (group(json!({"count": 900_000}), "test::Value", json!({"value": "x".repeat(1000)})), "128 MiB"),
        (group(json!({"count": 1, "for_each": []}), "test::None", json!({})), "not both"),
        (values(json!(["a", "a"]), json!(1)), "two members would be named `a`"),
    ];
    for (resources, reason) in cases {
        project!().attempt(resources).exits(2).says(reason);
    }
}

#[test]
fn all_the_batches_of_a_group_are_one_traversal_of_it() {
    let project = project!();
    project.converge(group(json!({"count": 30, "batch": 1}), "test::Value", json!({"value": "%index%"})));
    let events = project.events("s");
    let traversals = events.iter().filter(|event| event["status"] == "planned" && event["resource"] == "g");
    assert_eq!(traversals.count(), 1);
}
