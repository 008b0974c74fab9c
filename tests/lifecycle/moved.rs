//! `moved`, and the moves that need none.

use serde_json::{Value, json};

use crate::world::{World, named, thing, with};

#[test]
fn a_resource_is_renamed_and_moved_into_and_out_of_a_child_with_no_call() {
    let world = World::new();
    let app = |db: &str| thing(json!({"name": "app", "uses": db}));
    world.resources(json!({"db": named("db"), "app": app("${db.id}")})).up();
    let child = json!({"resources": {"inner": named("db")}, "outputs": {"db": {"value": "${inner.id}"}}});
    world.project.write("child.json", child.to_string());
    let calls = world.rest.calls().len();

    let steps: [(Value, Value); 3] = [
        (json!({"db": "main"}), json!({"main": named("db"), "app": app("${main.id}")})),
        (
            json!({"main": "tenant/inner"}),
            json!({"tenant": {"type": "child.json"}, "app": app("${tenant.db}")}),
        ),
        (json!({"tenant/inner": "back"}), json!({"back": named("db"), "app": app("${back.id}")})),
    ];
    for (moved, resources) in steps {
        world.template(json!({"moved": moved, "resources": resources}));
        let preview = world.project.json("preview web -t stack.json");
        assert_eq!(preview["changes"]["app"], "kept", "{preview}");
        assert_eq!(world.up()["app"], "kept");
        // A move that has been made may stay in the template.
        world.run("preview web -t stack.json --check").succeeds();
        world.up();
    }
    assert_eq!(world.rest.calls().len(), calls);

    world.project.delete("web");
    assert!(world.rest.objects("").is_empty() && world.rest.refusals().is_empty());
}

#[test]
fn a_move_onto_a_resource_that_exists_loses_neither_object() {
    let world = World::new();
    world.resources(json!({"a": named("a"), "b": named("b")})).up();
    world.template(json!({"moved": {"a": "b"}, "resources": {"b": named("a")}}));
    world.run("up web -t stack.json").exits(2);
    assert_eq!(world.rest.names("/things"), ["a", "b"]);
}

#[test]
fn files_follow_their_paths_when_a_list_shifts_or_gets_names_for_keys() {
    let world = World::new();
    let file = |path: &str| json!({"type": "files::File", "properties": {"path": path, "content": "data"}});
    let indexed = |names: &[&str]| {
        let entries =
            serde_json::Map::from_iter(names.iter().enumerate().map(|(at, it)| (at.to_string(), json!(it))));
        json!({"list": with(file("/${each.value}"), "for_each", entries)})
    };
    world.resources(indexed(&["a", "b", "c"])).up();
    world.resources(indexed(&["b", "c"]));
    world.run("preview web -t stack.json").succeeds().says("moved from `list/1`");
    let changes = json!({"list/0": "kept", "list/1": "kept", "list/0~old": "deleted"});
    assert_eq!(world.project.up("web", "stack.json")["nested_changes"], changes);

    world.resources(json!({"named": with(file("/${each.key}"), "for_each", json!(["b", "c"]))}));
    world.run("up web -t stack.json --no-destroy").succeeds();
    assert_eq!(["a", "b", "c"].map(|name| world.project.exists(format!("out/{name}"))), [false, true, true]);
}

#[test]
fn a_member_is_renamed_within_a_stack_that_its_parent_moves_by_an_entry() {
    let world = World::new();
    let file = json!({"type": "files::File", "properties": {"path": "/data", "content": "data"}});
    for (stack, member, moved) in [("old", "a", json!({})), ("new", "b", json!({"old": "new"}))] {
        let middle = json!({"moved": moved, "resources": {stack: {"type": "inner.json"}}});
        world.project.write("middle.json", middle.to_string());
        world.project.write("inner.json", json!({"resources": {member: file}}).to_string());
        world
            .resources(json!({"app": {"type": "middle.json"}}))
            .run("up web -t stack.json --no-destroy")
            .succeeds();
    }
}

#[test]
fn a_rename_that_would_lose_its_object_says_what_keeps_it_also_on_the_way_back() {
    let world = World::new();
    let password = |length: u32| json!({"type": "random::Password", "properties": {"length": length}});
    world.resources(json!({"old": password(20)})).up();
    world.resources(json!({"other": password(30)}));
    world.run("preview web -t stack.json").succeeds().never_says("renamed");

    let resources = json!({"other": password(30), "new": password(20)});
    world.resources(resources.clone()).run("preview web -t stack.json").says("`moved: {old: new}` keeps");
    world.template(json!({"moved": {"old": "new"}, "resources": resources}));
    assert_eq!(world.up(), json!({"new": "kept", "other": "created"}));
    world.run("preview web --revision 1").succeeds().says("`moved: {new: old}` keeps");
}

#[test]
fn an_object_with_an_identity_follows_from_any_arrangement_to_any_other_and_back() {
    let world = World::new();
    let db = json!({"type": "files::File", "properties": {"path": "/db", "content": "data"}});
    let (stack, nested, looped) =
        (json!({"type": "one.json"}), json!({"type": "two.json"}), json!({"type": "loop.json"}));
    let each = |resource: &Value, key: &str| with(resource.clone(), "for_each", json!([key]));
    for (name, resources) in
        [("one", json!({"db": db})), ("two", json!({"k": stack})), ("loop", json!({"k": each(&stack, "a")}))]
    {
        world.project.write(format!("{name}.json"), json!({"resources": resources}).to_string());
    }
    let group =
        |member: &Value| json!({"type": "stack::Group", "properties": {"count": 1, "resource_def": member}});
    let shapes = [
        db.clone(),
        each(&db, "db"),
        group(&db),
        stack.clone(),
        each(&stack, "a"),
        each(&stack, "db"),
        each(&stack, "0"),
        group(&stack),
        nested.clone(),
        each(&nested, "k"),
        looped,
    ];
    let bad = json!({"type": "test::Resource", "depends_on": "k", "properties": {"fail_on": "create"}});
    let replaces_a_stack = |one: &Value, other: &Value| {
        let is_stack = |it: &Value| it["for_each"].is_null() && *it != db;
        is_stack(one)
            && is_stack(other)
            && (one["type"] == "stack::Group") != (other["type"] == "stack::Group")
    };
    for (at, from) in shapes.iter().enumerate() {
        for to in shapes[at + 1..].iter().filter(|to| !replaces_a_stack(from, to)) {
            for (from, to) in [(from, to), (to, from)] {
                world.resources(json!({"k": from})).up();
                world.project.write("out/db", "written since");
                world
                    .resources(json!({"k": to, "bad": bad}))
                    .run("up web -t stack.json --rollback")
                    .says("rolled-back");
                assert_eq!(world.project.read("out/db"), "written since", "back from {to} to {from}");
                world.resources(json!({"k": to})).up();
                assert_eq!(world.project.read("out/db"), "written since", "from {from} to {to}");
            }
        }
    }
}

#[test]
fn a_stack_that_takes_the_name_of_a_loop_loses_no_record_where_both_have_a_member() {
    let world = World::new();
    world.project.write("child.json", json!({"resources": {"a": named("inner")}}).to_string());
    let stack = json!({"type": "child.json"});
    world.resources(json!({"k": with(named("looped"), "for_each", json!(["a"])), "j": stack})).up();
    let original = world.id("inner");
    world.template(json!({"moved": {"j": "k"}, "resources": {"k": stack}})).up();
    assert_eq!((world.rest.names("/things"), world.id("inner")), (vec!["inner".into()], original));
    world.project.delete("web");
    assert_eq!(world.rest.names("/things"), [""; 0]);
}
