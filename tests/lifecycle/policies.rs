//! `protect`, `deletion_policy`, `ignore_changes`, `--replace`, and forgetting.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};

use crate::world::{World, named, thing, with};

#[test]
fn protection_is_stored_and_lifting_it_is_a_run_of_its_own() {
    let world = World::new();
    world.resources(json!({"db": with(named("db"), "protect", true)})).up();
    world.run("delete web").exits(2).says("protect");
    world.run("up web -t stack.json --replace db").exits(2).says("protect");
    let mut elsewhere = named("db");
    elsewhere["properties"]["path"] = "/others".into();
    for resources in [json!({}), json!({"db": elsewhere})] {
        world.resources(resources).run("up web -t stack.json").exits(2).says("protect");
    }
    assert_eq!(world.writes(), 1);

    world.resources(json!({"db": named("db")})).up();
    assert_eq!(world.resources(json!({})).up()["db"], "deleted");
}

#[test]
fn a_protected_resource_in_a_child_protects_its_parent() {
    let world = World::new();
    world
        .project
        .write("child.json", json!({"resources": {"db": with(named("db"), "protect", true)}}).to_string());
    world.resources(json!({"tenant": {"type": "child.json"}})).up();
    world.resources(json!({})).run("up web -t stack.json").exits(2).says("tenant/db");
    world.run("delete web").exits(2).says("tenant/db");
    assert_eq!(world.writes(), 1);
}

#[test]
fn a_retained_object_outlives_its_resource_and_its_stack() {
    let world = World::new();
    let retained = |name| with(named(name), "deletion_policy", "retain");
    world.resources(json!({"a": retained("a"), "b": retained("b"), "c": named("c")})).up();
    world.resources(json!({"b": retained("b"), "c": named("c")})).up();
    world.project.delete("web");
    assert_eq!(world.rest.names("/things"), ["a", "b"]);
}

#[test]
fn a_change_of_an_ignored_property_alone_changes_nothing() {
    let world = World::new();
    let sized =
        |size| json!({"db": with(thing(json!({"name": "db", "size": size})), "ignore_changes", ["body"])});
    world.resources(sized(1)).up();
    world.resources(sized(2)).run("preview web -t stack.json --check").succeeds();
    assert_eq!(world.up()["db"], "kept");
    assert_eq!(world.rest.objects("/things")[0]["size"], 1);
}

#[test]
fn replace_makes_one_new_object_once_and_moves_its_users_to_it() {
    let world = World::new();
    world
        .resources(json!({"db": thing(json!({})), "app": thing(json!({"name": "app", "uses": "${db.id}"}))}))
        .up();
    world.run("up web -t stack.json --replace bd").exits(2).says("bd");
    let expected = json!({"db": "replaced", "app": "updated"});
    assert_eq!(world.project.json("preview web -t stack.json --replace db")["changes"], expected);
    assert_eq!(world.project.json("up web -t stack.json --replace db")["changes"], expected);
    assert_eq!(world.up(), json!({"db": "kept", "app": "kept"}));
    assert_eq!((world.rest.made(), world.rest.objects("").len(), world.rest.refusals().len()), (3, 2, 0));
}

#[test]
fn what_can_never_be_deleted_is_forgotten_with_no_provider_and_that_is_logged() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    world.rest.inject(Match::new("DELETE", "/things"), Fault::Refuse(403, "account closed".into()), 100);
    world.run("delete web").exits(1).says("account closed");

    world.project.write("sinter.toml", "");
    world.run("resolve web db --forget").succeeds();
    world.run("events web").says("forgot").says(&world.id("db"));
    world.project.delete("web");
    world.run("list").succeeds().never_says("web");
}

#[test]
fn an_undecided_create_is_adopted_only_by_an_id_that_exists_and_that_no_other_stack_manages() {
    let world = World::new();
    let keyless = world.rest.provider_table("api").replace(", idempotency_header = \"Idempotency-Key\"", "");
    world.project.write("sinter.toml", keyless);
    world.rest.inject(Match::new("POST", "/things"), Fault::LoseAnswer, 1);
    world.resources(json!({"db": named("db")})).run("up web -t stack.json").exits(1).says("resolve");

    world.run("resolve web db --adopt id-404").exits(2).says("id-404");
    world.project.write("other.json", json!({"resources": {"theirs": named("theirs")}}).to_string());
    world.project.up("other", "other.json");
    world
        .run(&format!("resolve web db --adopt {}", world.id("theirs")))
        .exits(2)
        .says("stack `other` manages it");
    world.run(&format!("resolve web db --adopt {}", world.id("db"))).succeeds();
    assert_eq!((world.up()["db"].as_str(), world.rest.made()), (Some("kept"), 2));
}

#[test]
fn a_protected_group_does_not_shrink() {
    let world = World::new();
    let group = |count: u32, protect: bool| {
        let properties = json!({"count": count, "resource_def": named("vm-%index%")});
        json!({"pool": {"type": "stack::Group", "protect": protect, "properties": properties}})
    };
    world.resources(group(2, true)).up();
    world.resources(group(1, true)).run("up web -t stack.json").exits(2).says("`pool/1` is protected");
    world.resources(group(2, false)).up();
    world.resources(group(1, false)).up();
    assert_eq!(world.rest.names("/things"), ["vm-0"]);
}

#[test]
fn a_guard_that_is_added_is_a_change_to_review() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    world.resources(json!({"db": with(with(named("db"), "protect", true), "deletion_policy", "retain")}));
    let shown = world.run("preview web -t stack.json --check").exits(4);
    shown.says("it is protected from now on").says("its object is retained from now on");
    world.up();
    world.run("preview web -t stack.json --check").succeeds();
}

#[test]
fn a_guard_that_comes_with_a_replacement_keeps_the_old_object() {
    let world = World::new();
    let child = |db| world.project.write("child.json", json!({"resources": {"db": db}}).to_string());
    let tenant = json!({"type": "child.json"});
    child(thing(json!({})));
    world.resources(json!({"tenant": tenant})).up();
    for (key, value) in [("protect", json!(true)), ("deletion_policy", json!("retain"))] {
        child(with(thing(json!({})), key, value));
        for path in ["tenant/db", "tenant"] {
            let refused = world.run(&format!("up web -t stack.json --replace {path}")).exits(2);
            refused.says("`tenant/db`: this would replace it").says(key);
        }
    }
    child(thing(json!({})));
    world.resources(json!({"tenant": with(tenant, "protect", true)}));
    world.run("up web -t stack.json --replace tenant/db").exits(2).says("before its `protect` is stored");
    assert_eq!(world.writes(), 1);
}

#[test]
fn a_guard_that_a_program_brings_with_a_replacement_keeps_the_old_object() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    let server = world.project.serve("");
    let post =
        |path: &str, body: Value| server.post(path).json(&body).send().unwrap().json::<Value>().unwrap();
    let get = |path: &str| server.get(path).send().unwrap().json::<Value>().unwrap();
    let mut elsewhere = with(named("db"), "name", "db");
    elsewhere["properties"]["path"] = "/others".into();
    for (key, value) in [("protect", json!(true)), ("deletion_policy", json!("retain"))] {
        for preview in [true, false] {
            let opened = post("/v1/stacks/web/runs", json!({"preview": preview}));
            let run = format!("/v1/runs/{}", opened["id"].as_str().unwrap());
            post(&format!("{run}/resources"), with(elsewhere.clone(), key, value.clone()));
            post(&format!("{run}/finish"), json!({}));
            let report = if preview { get(&run)["preview"].take() } else { get("/v1/stacks/web?wait=170s") };
            let reason = report["reason"].as_str().unwrap_or_default();
            assert!(reason.contains("this would replace it") && reason.contains(key), "{report}");
        }
    }
    assert_eq!(world.writes(), 1);
}

#[test]
fn a_retained_object_is_replaced_only_under_another_name() {
    let world = World::new();
    let file = |path: &str| {
        let file = json!({"type": "files::File", "properties": {"path": path, "content": "data"}});
        json!({"file": with(file, "deletion_policy", "retain")})
    };
    world.resources(file("/a")).up();
    world.run("up web -t stack.json --replace file").exits(2).says("would have the same name");
    assert_eq!(world.up()["file"], "kept");

    world
        .resources(file("/b"))
        .run("preview web -t stack.json")
        .succeeds()
        .says("its old object is retained");
    assert_eq!(world.up()["file"], "replaced");
    assert!(world.project.exists("out/a") && world.project.exists("out/b"));
}
