//! Objects that sinter did not make: `sinter import` and `external_id`.

use serde_json::json;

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
