//! `--only`, `--exclude` and `--no-destroy`.

use serde_json::json;

use crate::world::{World, named, thing};

#[test]
fn a_limited_run_says_what_it_brings_in_and_a_full_one_finishes_it() {
    let world = World::new();
    let app = thing(json!({"name": "app", "uses": "${db.id}"}));
    world.template(json!({
        "resources": {"db": named("db"), "app": app, "logs": named("logs")},
        "outputs": {"app": {"value": "${app.id}"}, "logs": {"value": "${logs.id}"}},
    }));
    world.run("up web -t stack.json --only ap").exits(2).says("did you mean `app`");
    world.run("up web -t stack.json --only app").succeeds().says("brings in `db`").says("leaves out `logs`");
    assert_eq!(world.rest.names("/things"), ["app", "db"]);
    let stack = world.project.json("show web");
    assert_eq!((&stack["partial"], &stack["outputs"]), (&json!(true), &json!({"app": world.id("app")})));

    assert_eq!(world.up(), json!({"db": "kept", "app": "kept", "logs": "created"}));
    assert_ne!(world.project.json("show web")["partial"], true);
}

#[test]
fn one_member_of_a_new_group_is_made_before_the_others() {
    let world = World::new();
    let member = named("vm-%index%");
    let group = json!({"type": "stack::Group", "properties": {"count": 3, "resource_def": member}});
    world.resources(json!({"pool": group}));
    world.run("up web -t stack.json --only pool/1").succeeds();
    assert_eq!(world.rest.names("/things"), ["vm-1"]);
    world.run("up web -t stack.json --exclude pool/0").succeeds();
    assert_eq!(world.rest.names("/things"), ["vm-1", "vm-2"]);
    world.up();
    assert_eq!((world.rest.names("/things").len(), world.writes()), (3, 3));
}

#[test]
fn no_destroy_refuses_the_whole_request_unless_what_would_go_is_left_out() {
    let world = World::new();
    world.resources(json!({"old": named("old")})).up();
    world.resources(json!({"new": named("new")}));
    world.run("up web -t stack.json --no-destroy").exits(2).says("`old`: this would delete it");
    assert_eq!(world.writes(), 1);
    world.run("up web -t stack.json --no-destroy --exclude old").succeeds();
    assert_eq!(world.rest.names("/things"), ["new", "old"]);
}
