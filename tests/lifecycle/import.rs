//! Objects that sinter did not make: `sinter import`, `imports` and `external_id`.

use serde_json::json;
use sinter_harness::rest::{Fault, Match};

use crate::world::{World, named, thing, with};

#[test]
fn an_imported_object_is_managed_from_then_on() {
    let world = World::new();
    let id = world.rest.insert("/things", json!({"name": "db", "size": 1}));
    let app = thing(json!({"name": "app", "uses": "${db.id}"}));
    world.resources(json!({"db": thing(json!({"name": "db", "size": 1})), "app": app}));
    world.run(&format!("import web db {id} -t stack.json")).succeeds();
    assert_eq!(world.writes(), 0);

    assert_eq!(world.up(), json!({"db": "kept", "app": "created"}));
    assert_eq!(world.id("db"), id);
    world.project.delete("web");
    assert!(world.rest.objects("").is_empty());
}

#[test]
fn an_import_that_differs_from_the_template_is_updated_by_the_next_up() {
    let world = World::new();
    let id = world.rest.insert("/things", json!({"name": "db", "size": 1}));
    world.project.write(
        "child.json",
        json!({"resources": {"db": thing(json!({"name": "db", "size": 2}))}}).to_string(),
    );
    world.resources(json!({"tenant": {"type": "child.json"}}));
    world.run(&format!("import web tenant/db {id} -t stack.json")).succeeds();
    assert_eq!(world.project.up("web", "stack.json")["nested_changes"]["tenant/db"], "updated");
    assert_eq!((&world.rest.objects("/things")[0]["size"], world.id("db")), (&json!(2), id));
}

#[test]
fn a_wrong_import_says_why_and_records_nothing() {
    let world = World::new();
    let id = world.rest.insert("/things", json!({"name": "db"}));
    let value = json!({"type": "test::Value", "properties": {"value": 1}});
    world.resources(json!({"database": named("db"), "twin": named("twin"), "value": value}));
    let import = |resource: &str, id: &str| world.run(&format!("import web {resource} {id} -t stack.json"));
    import("database", "id-404").exits(2).says("id-404");
    import("databse", &id).exits(2).says("did you mean `database`");
    import("value", &id).exits(2).says("cannot be imported");
    world.run("show web").exits(2);

    import("database", &id).succeeds();
    import("database", &id).exits(2).says("already has an object");
    import("twin", &id).exits(2).says("already database");
}

#[test]
fn an_external_object_is_read_and_never_changed_or_deleted() {
    let world = World::new();
    let id = world.rest.insert("/things", json!({"name": "network", "zone": "a"}));
    let external = |id: &str| with(thing(json!({"name": "ours"})), "external_id", id);
    let user = thing(json!({"name": "app", "zone": "${network.response.zone}"}));
    world.resources(json!({"network": external(&id), "app": user})).up();
    assert_eq!(world.rest.objects("/things")[1]["zone"], "a");
    world.run("drift web --check").succeeds();
    world.project.delete("web");
    assert_eq!(world.rest.names("/things"), ["network"]);

    let missing = world.resources(json!({"network": external("id-404")})).run("up web -t stack.json");
    assert_ne!(missing.says("id-404").status, Some(0));
    assert_eq!(world.writes(), 2);
}

#[test]
fn the_members_of_a_loop_are_imported_by_one_expression_in_one_run() {
    let world = World::new();
    let ids = ["a", "b"].map(|name| world.rest.insert("/things", json!({"name": name, "size": 1})));
    let member = thing(json!({"name": "${each.key}", "size": "${each.value}"}));
    world.template(json!({
        "locals": {"ids": {"a": ids[0], "b": ids[1], "c": null}},
        "imports": "${{for key, id in locals.ids : \"db/${key}\" => id}}",
        "resources": {"db": with(member, "for_each", json!({"a": 1, "b": 2, "c": 1}))},
    }));
    world.project.run("validate -t stack.json").succeeds();
    let imported = json!({"db/a": "imported", "db/b": "imported"});
    assert_eq!((&world.project.json("preview web -t stack.json")["details"], world.writes()), (&imported, 0));
    assert_eq!(world.project.up("web", "stack.json")["details"], imported);
    assert_eq!(([world.id("a"), world.id("b")], world.writes()), (ids, 2));
    world.run("preview web -t stack.json --check").succeeds();
}

#[test]
fn an_import_that_would_be_replaced_is_refused_and_a_secret_id_is_not_shown() {
    let world = World::new();
    let template = |id: &str| {
        json!({
            "parameters": {"id": {"type": "string", "hidden": true, "default": id}},
            "imports": {"db": "${params.id}"},
            "resources": {"db": named("db")},
        })
    };
    let refused = world.template(template("hunter2")).run("up web -t stack.json").exits(2);
    refused.says("cannot be imported").never_says("hunter2");

    world.project.write("out/old.txt", "data");
    let file = json!({"type": "files::File", "properties": {"path": "/new.txt", "content": "data"}});
    world.template(json!({"imports": {"file": "/old.txt"}, "resources": {"file": file}}));
    world.run("up web -t stack.json").exits(2).says("would be replaced, for a change of /path");
    assert!(world.project.exists("out/old.txt"));
}

#[test]
fn an_object_that_another_stack_manages_cannot_be_imported() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    let (id, owner) = (world.id("db"), "stack `web` manages it, as `db`");
    world.resources(json!({"copy": named("db")}));
    world.run(&format!("import other copy {id} -t stack.json")).exits(2).says(owner);
    world.template(json!({"imports": {"copy": id}, "resources": {"copy": named("db")}}));
    world.run("up other -t stack.json").exits(2).says(owner);

    world.run("resolve web db --forget").succeeds();
    world.run("up other -t stack.json").succeeds();
    assert_eq!(world.writes(), 1);
}

#[test]
fn a_rollback_goes_back_to_what_was_read_of_an_external_object() {
    let world = World::new();
    let id = world.rest.insert("/things", json!({"name": "network", "zone": "a"}));
    let network = with(thing(json!({"name": "ours"})), "external_id", &*id);
    let app = thing(json!({"name": "app", "zone": "${network.response.zone}"}));
    world.resources(json!({"network": network, "app": app})).up();

    world.rest.edit(&format!("/things/{id}"), |object| object["zone"] = "b".into());
    world.rest.inject(Match::new("POST", "/things"), Fault::Refuse(400, "no".into()), 1);
    world.resources(json!({"network": network, "app": app, "bad": with(named("bad"), "depends_on", "app")}));
    world.run("up web -t stack.json --rollback").exits(1).says("rolled-back");
    assert_eq!(world.rest.objects("/things")[1]["zone"], "a");
}

#[test]
fn an_imported_object_has_its_guards_before_any_up() {
    let world = World::new();
    let [db, logs] = ["db", "logs"].map(|name| world.rest.insert("/things", json!({"name": name})));
    world.resources(json!({
        "db": with(named("db"), "protect", true),
        "logs": with(named("logs"), "deletion_policy", "retain"),
    }));
    world.run(&format!("import web logs {logs} -t stack.json")).succeeds();
    world.project.delete("web");
    world.run(&format!("import web db {db} -t stack.json")).succeeds();
    world.run("delete web").exits(2).says("protected");
    assert_eq!(world.rest.names("/things"), ["db", "logs"]);
}
