//! What somebody who reads only the preview learns from it, and the slips made on the way there.

use serde_json::{Value, json};

use crate::world::{World, named, thing, with};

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
fn a_rollback_that_would_undo_an_earlier_run_is_refused_with_a_saved_plan_and_else_warned_of() {
    let world = World::new();
    let bad = json!({"type": "test::Resource", "depends_on": "db", "properties": {"fail_on": "create"}});
    world.resources(json!({"db": named("db"), "bad": bad})).run("up web -t stack.json").exits(1);
    world.run("preview web -t stack.json --out web.plan").succeeds();
    world.run("up web --plan web.plan --rollback").exits(2).says("would reach beyond this plan");
    assert_eq!(world.rest.names("/things"), ["db"]);
    world.run("up web --plan web.plan --rollback --no-destroy").exits(1).says("a rollback would stop at");
    assert_eq!(world.rest.names("/things"), ["db"]);
    world.run("up web -t stack.json --rollback").exits(1).says("a rollback would undo it too");
    assert_eq!(world.rest.names("/things"), [""; 0]);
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

#[test]
fn an_external_id_that_takes_the_place_of_a_managed_object_is_shown_as_its_loss() {
    let world = World::new();
    let [one, other] = ["one", "other"].map(|name| world.rest.insert("/things", json!({"name": name})));
    let external = |id: &str| json!({"db": with(named("db"), "external_id", id)});
    world.resources(json!({"db": named("db")})).up();

    let shown = world.resources(external(&one)).run("preview web -t stack.json --markdown").succeeds();
    shown.says("1 to replace").says("deletes or replaces 1 resource").says("it has now is deleted");
    world.run("up web -t stack.json --no-destroy").exits(2).says("`db`: this would replace it");
    world.run("up web -t stack.json").succeeds().says("1 replaced");
    assert_eq!(world.rest.names("/things"), ["one", "other"]);

    world.resources(external(&other)).run("up web -t stack.json --no-destroy").succeeds().says("1 looked up");
    assert_eq!(world.rest.names("/things"), ["one", "other"]);
}

#[test]
fn it_is_said_when_an_object_stops_being_managed_and_that_it_does_not_start_again_by_itself() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    world.resources(json!({"db": with(named("db"), "external_id", world.id("db"))}));
    world.run("preview web -t stack.json --check").exits(4).says("no longer managed");
    world.up();
    world.run("preview web -t stack.json --check").succeeds();

    let resources = json!({"db": named("db")});
    world.resources(resources.clone()).run("preview web -t stack.json").says("list it in `imports`");
    world.template(json!({"imports": {"db": world.id("db")}, "resources": resources})).up();
    world.project.delete("web");
    assert_eq!((world.rest.made(), world.rest.names("/things").len()), (1, 0));
}

#[test]
fn what_is_only_brought_in_or_spared_is_no_change() {
    let world = World::new();
    let app = thing(json!({"name": "app", "uses": "${db.id}"}));
    world.resources(json!({"db": named("db"), "app": app, "logs": named("logs")})).up();
    let shown = world.run("preview web -t stack.json --only app --check").succeeds();
    shown.says("it is brought in").says("nothing to do");

    world.resources(json!({"app": named("app"), "logs": named("logs")}));
    world.run("preview web -t stack.json --only db --check").succeeds().says("stays until a full run");
    world.run("preview web -t stack.json --check").exits(4);
}

#[test]
fn a_change_of_the_outputs_alone_is_shown() {
    let project = sinter_harness::project!();
    let stack = |outputs: &str| {
        let text = format!(
            "parameters: {{key: {{type: string, hidden: true}}}}\n\
             resources: {{a: {{type: test::Value, properties: {{value: 1}}}}}}\noutputs: {{{outputs}}}"
        );
        project.write("stack.yaml", text)
    };
    let first = "zones: {value: [a, c]}, old: {value: 1}, key: {value: '${params.key}'}";
    stack(first).json("up web -t stack.yaml -p key=hunter2");
    project.run("preview web -t stack.yaml -p key=hunter2 --check").succeeds().says("nothing to do");

    stack("zones: {value: [a, b, c]}, key: {value: '${params.key}'}");
    for form in ["", "--markdown"] {
        let shown = project.run(&format!("preview web -t stack.yaml -p key=hunter3 --check {form}")).exits(4);
        let shown = shown.says("1 unchanged, outputs to change").never_says("hunter");
        shown.says(r#"zones[1]: (none) → "b""#).says("old: 1 → (none)").says("key: (secret) → (secret)");
    }
    let preview = project.json("preview web -t stack.yaml -p key=hunter2");
    let places: Vec<_> =
        preview["output_edits"].as_array().unwrap().iter().map(|it| &it["property"]).collect();
    assert_eq!(places, ["/zones/1", "/old"]);

    project.delete("web");
    project.run("preview web -t stack.yaml -p key=hunter2").succeeds().never_says("outputs");
}
