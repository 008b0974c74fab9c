//! What only changes a record is told apart from what changes an object.

use serde_json::json;

use crate::world::{World, named, thing, with};

#[test]
fn an_import_a_look_up_a_forgetting_and_a_retention_say_what_they_are() {
    let world = World::new();
    let [db, network] = ["db", "network"].map(|name| world.rest.insert("/things", json!({"name": name})));
    let external = with(thing(json!({})), "external_id", network);
    world.resources(json!({"db": named("db"), "network": external, "app": named("app")}));

    let imported = world.project.json(&format!("import web db {db} -t stack.json"));
    assert_eq!(
        (&imported["changes"], &imported["details"]),
        (&json!({"db": "created"}), &json!({"db": "imported"}))
    );
    let preview = world.project.json("preview web -t stack.json");
    let mut planned = preview["resources"].as_array().unwrap().iter();
    assert_eq!(planned.find(|it| it["name"] == "network").unwrap()["detail"], "looked-up");
    assert_eq!(world.project.up("web", "stack.json")["details"], json!({"network": "looked-up"}));
    assert_eq!(world.project.json("resolve web db --forget")["details"], json!({"db": "forgotten"}));
    assert_eq!(world.project.delete("web")["details"], json!({"network": "retained"}));
}

#[test]
fn the_update_that_only_leads_into_a_child_stack_is_marked_as_a_visit() {
    let world = World::new();
    world.project.write("child.json", json!({"resources": {"db": named("db")}}).to_string());
    world.resources(json!({"tenant": {"type": "child.json"}})).up();
    assert_eq!(world.up()["tenant"], "kept");
    let events = world.project.events("web");
    let visits = |verb: &str| -> Vec<_> {
        events
            .iter()
            .filter(|it| it["resource"] == "tenant" && it["operation"] == verb)
            .map(|it| it["visit"] == true)
            .collect()
    };
    assert_eq!((visits("create"), visits("update")), (vec![false, false], vec![true, true]));
}
