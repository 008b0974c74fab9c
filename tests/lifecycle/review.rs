//! What somebody who reads only the preview learns from it, and the slips made on the way there.

use serde_json::{Value, json};

use crate::world::{World, named, thing};

fn file(path: &str) -> Value {
    json!({"type": "files::File", "properties": {"path": path, "content": "data"}})
}

#[test]
fn the_members_of_a_replaced_stack_are_shown_as_the_run_reports_them() {
    let world = World::new();
    let child = |resources: Value| {
        world.project.write("child.json", json!({"resources": resources}).to_string());
    };
    child(json!({"db": thing(json!({"name": "db", "size": 1})), "old": named("old")}));
    world.resources(json!({"app": {"type": "child.json"}})).up();

    child(json!({"db": thing(json!({"name": "db2", "size": 2})), "new": named("new")}));
    let preview = world.project.json("preview web -t stack.json --replace app");
    let expected = json!({"app/db": "replaced", "app/new": "created", "app/old": "deleted"});
    assert_eq!(preview["nested_changes"], expected);
    let shown = world.run("preview web -t stack.json --replace app --markdown").succeeds();
    shown.says("deletes or replaces 3 resources").says("body.size: 1 → 2");
    assert_eq!(world.project.json("up web -t stack.json --replace app --yes")["nested_changes"], expected);
}

#[test]
fn the_summary_counts_moves_and_the_imports_that_change_their_objects() {
    let world = World::new();
    world.resources(json!({"a": file("/a"), "b": file("/b")})).up();
    world.resources(json!({"a": file("/a"), "renamed": file("/b")}));
    world.run("preview web -t stack.json").succeeds().says("web: 1 unchanged, 1 to move.");

    let [same, other] = ["x", "y"].map(|name| world.rest.insert("/things", json!({"name": name, "size": 1})));
    world.template(json!({
        "imports": {"x": same, "y": other},
        "resources": {"x": named("x"), "y": thing(json!({"name": "y", "size": 2}))},
    }));
    world.run("preview other -t stack.json").succeeds().says("other: 1 to import, 1 to import and update.");
    world.run("up other -t stack.json").succeeds().says("1 imported, 1 imported and updated.");
}

#[test]
fn the_object_that_a_shift_pushes_out_is_named() {
    let world = World::new();
    world.resources(json!({"f0": file("/first"), "f1": file("/second")})).up();
    world.resources(json!({"f0": file("/second")}));
    world.run("preview web -t stack.json").succeeds().says("f0~old").says(r#"its id is "/first""#);
}

#[test]
fn a_saved_plan_replaces_only_an_earlier_plan() {
    let world = World::new();
    world.resources(json!({"db": named("db")}));
    world.run("preview web -t stack.json --out stack.json").exits(2).says("that file is no plan");
    world.project.write("web.plan", "");
    for _ in 0..2 {
        world.run("preview web -t stack.json --out web.plan").succeeds();
    }
    world.run("up web --plan web.plan").succeeds();
    assert_eq!(world.rest.names("/things"), ["db"]);
}

#[test]
fn a_slip_in_a_stacks_name_is_answered_with_the_table_that_is_near() {
    let project = sinter_harness::project!();
    project.write("sinter.toml", "[stacks.web]\ntemplate = 'stack.yaml'");
    project.run("preview wbe").exits(2).says("did you mean the stack `web`?");
}

#[test]
fn a_password_that_is_imported_from_a_file_is_not_told_to_keep_its_line_break() {
    let world = World::new();
    world.project.write("password.txt", "hunter2\n");
    let password = json!({"type": "random::Password", "properties": {"length": 7}});
    world.template(json!({"imports": {"p": {"get_file": "password.txt"}}, "resources": {"p": password}}));
    world.run("up web -t stack.json").exits(2).says("ends in a line break").never_says("length: 8");
    world.template(json!({
        "locals": {"text": {"get_file": "password.txt"}},
        "imports": {"p": "${chomp(locals.text)}"},
        "resources": {"p": password},
    }));
    world.run("up web -t stack.json").succeeds().says("1 imported");
}
