//! The preview says what the run does, and a program is checked as a template is.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};

use crate::world::{World, named, thing, with};

fn planned(world: &World, name: &str) -> Value {
    let preview = world.project.json("preview web -t stack.json");
    let found = preview["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not in {preview}")).clone()
}

/// The operations that the latest traversal began, in order.
fn operations(world: &World) -> Vec<String> {
    let events = world.project.events("web");
    let latest = &events.last().unwrap()["traversal"];
    let begun = events.iter().filter(|it| it["traversal"] == *latest && it["status"] == "started");
    begun
        .filter_map(|it| Some(format!("{} {}", it["operation"].as_str()?, it["resource"].as_str()?)))
        .collect()
}

fn fixed(value: Value) -> Value {
    json!({"type": "test::Resource", "properties": {"value": value, "replace": true}})
}

/// A stack that holds `member`, and outlives its record.
fn retain_child_with(world: &World, member: Value) {
    world.project.write("child.json", json!({"resources": {"db": member}}).to_string());
    world.resources(json!({"tenant": {"type": "child.json", "deletion_policy": "retain"}})).up();
}

fn previews_and_deletes_only_the_record(world: &World) {
    let server = world.project.serve("");
    let preview: Value = server.post("/v1/stacks/web/preview/delete").send().unwrap().json().unwrap();
    assert_eq!(
        (&preview["changes"], &preview["nested_changes"]),
        (&json!({"tenant": "deleted"}), &Value::Null),
        "{preview}"
    );
    drop(server);
    world.project.delete("web");
    assert_eq!(world.rest.names("/things"), ["db"]);
}

#[test]
fn a_dependent_that_is_replaced_with_what_goes_first_is_shown_to_go_first() {
    let world = World::new();
    let stack = |value: u32| json!({"a": with(fixed(value.into()), "replace", "delete_first"), "b": fixed("${a.id}".into())});
    world.resources(stack(1)).up();
    world.resources(stack(2));
    assert_eq!([&planned(&world, "a")["delete_first"], &planned(&world, "b")["delete_first"]], [true, true]);
    world.up();
    assert_eq!(operations(&world), ["delete b", "delete a", "create a", "create b"]);
}

#[test]
fn what_is_half_deleted_and_wanted_again_is_shown_to_go_first() {
    let world = World::new();
    let stubborn =
        json!({"a": {"type": "test::Resource", "properties": {"delay": "10ms", "fail_on": "delete"}}});
    world.resources(stubborn.clone()).up();
    world.resources(json!({})).run("up web -t stack.json").exits(1);
    let step = planned(world.resources(stubborn), "a");
    assert_eq!((&step["change"], &step["delete_first"]), (&json!("replaced"), &json!(true)));
    world.run("up web -t stack.json").exits(1).says("must be deleted first");
    assert_eq!(operations(&world), ["delete a"]);
}

#[test]
fn a_retained_child_needs_no_provider_for_its_members() {
    let world = World::new();
    retain_child_with(&world, named("db"));
    world.project.write("sinter.toml", "");
    previews_and_deletes_only_the_record(&world);
}

#[test]
fn a_protected_member_of_a_retained_child_is_in_no_danger() {
    let world = World::new();
    retain_child_with(&world, with(named("db"), "protect", true));
    previews_and_deletes_only_the_record(&world);
}

#[test]
fn neither_the_preview_nor_the_run_replaces_what_is_external() {
    let world = World::new();
    let id = world.rest.insert("/things", json!({"name": "network"}));
    world.resources(json!({"x": with(thing(json!({})), "external_id", id)})).up();
    for command in ["preview", "up"] {
        world.run(&format!("{command} web -t stack.json --replace x")).exits(2).says("x has an external_id");
    }
}

#[test]
fn an_external_id_is_refused_where_nothing_can_be_read() {
    let world = World::new();
    world.project.write("child.json", "{}");
    world.resources(json!({"x": {"type": "child.json", "external_id": "elsewhere"}}));
    world.run("up web -t stack.json").exits(2).says("cannot be read");
}

#[test]
fn the_preview_tells_of_an_undecided_create_and_of_a_parked_update() {
    let world = World::new();
    let slow = |value: u32, delay: &str| json!({"type": "test::Resource", "properties": {"value": value, "delay": delay}});
    world.resources(json!({"slow": slow(1, "0s")})).up();
    let keyless = world.rest.provider_table("api").replace(", idempotency_header = \"Idempotency-Key\"", "");
    world.project.write("sinter.toml", keyless);
    world.rest.inject(Match::new("POST", "/things"), Fault::LoseAnswer, 1);
    world.resources(json!({"db": named("db"), "slow": with(slow(2, "1h"), "timeout", "1s")}));
    world.run("up web -t stack.json").exits(1).says("undecided").says("timed out");

    assert!(planned(&world, "db")["notes"].to_string().contains("sinter resolve"));
    assert!(planned(&world, "slow")["notes"].to_string().contains("parked while pending, and is carried on"));
}

#[test]
fn a_program_gets_the_checks_that_a_template_gets() {
    let world = World::new();
    let server = world.project.serve("");
    let post =
        |path: &str, body: Value| server.post(path).json(&body).send().unwrap().json::<Value>().unwrap();
    let run = format!("/v1/runs/{}", post("/v1/stacks/web/runs", json!({}))["id"].as_str().unwrap());
    let register =
        |name: &str, resource: Value| post(&format!("{run}/resources"), with(resource, "name", name));
    register("a", fixed(1.into()));

    let misspelt = register("b", with(named("b"), "ignore_changes", ["bdoy"]));
    assert!(misspelt["detail"].as_str().unwrap().contains("`ignore_changes`"), "{misspelt}");
    let absent = register("c", fixed("${a.vlaue}".into()));
    assert!(absent["detail"].as_str().unwrap().contains("has no attribute `vlaue`"), "{absent}");
    assert_eq!(world.writes(), 0);
}
