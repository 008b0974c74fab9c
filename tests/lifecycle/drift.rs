//! `sinter drift`.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};

use crate::world::{World, named, thing, with};

fn check(world: &World, status: i32) -> Value {
    world.run("drift web --check --json").exits(status).json()
}

#[test]
fn an_edit_is_shown_by_property_and_repaired_in_place() {
    let world = World::new();
    let note = json!({"type": "test::Value", "properties": {"value": 1}});
    world.resources(json!({"a": thing(json!({"name": "a", "size": 1})), "b": named("b"), "note": note})).up();
    assert_eq!(check(&world, 0)["resources"], json!([]));

    world.rest.edit(&world.path("a"), |object| object["size"] = 2.into());
    let writes = world.writes();
    let found = check(&world, 4);
    assert_eq!((&found["in_sync"], &found["unchecked"]), (&json!(1), &json!(1)));
    assert_eq!(
        found["resources"][0]["differences"],
        json!([{"property": "/body/size", "expected": 1, "actual": 2}])
    );
    world.run("drift web").succeeds().says("size");
    assert_eq!(world.writes(), writes);

    let repaired = world.project.json("drift web --repair");
    assert_eq!(repaired["changes"], json!({"a": "updated", "b": "kept", "note": "kept"}));
    assert_eq!(
        (&world.rest.objects("/things").iter().filter(|it| it["size"] == 1).count(), world.rest.made()),
        (&1, 2)
    );
    check(&world, 0);
}

#[test]
fn what_was_deleted_in_a_child_stack_is_made_again_and_its_users_follow() {
    let world = World::new();
    let child = json!({"resources": {"db": named("db")}, "outputs": {"db": {"value": "${db.id}"}}});
    world.project.write("child.json", child.to_string());
    let file = json!({"type": "files::File", "properties": {"path": "/db.txt", "content": "${tenant.db}"}});
    world.resources(json!({"tenant": {"type": "child.json"}, "file": file})).up();

    world.rest.remove(&world.path("db"));
    let found = &check(&world, 4)["resources"][0];
    assert_eq!([&found["name"], &found["status"]], ["tenant/db", "deleted"]);
    world.project.json("drift web --repair");
    assert_eq!(world.project.read("out/db.txt"), world.id("db"));

    world.project.write("out/db.txt", "edited");
    world.project.json("drift web --repair");
    assert_eq!(world.project.read("out/db.txt"), world.id("db"));
    check(&world, 0);
}

#[test]
fn a_list_in_the_apis_own_order_and_an_ignored_property_are_no_drift() {
    let world = World::new();
    let file = json!({"type": "files::File", "properties": {"path": "/f", "content": "ours"}});
    let tagged = thing(json!({"name": "a", "tags": ["x", "y"]}));
    world.resources(json!({"a": tagged, "file": with(file, "ignore_changes", ["content"])})).up();
    world.rest.edit(&world.path("a"), |object| object["tags"] = json!(["y", "x"]));
    world.project.write("out/f", "theirs");
    check(&world, 0);
    world.rest.edit(&world.path("a"), |object| object["tags"] = json!(["y", "z"]));
    check(&world, 4);
    world.project.json("drift web --repair");
    assert_eq!(world.project.read("out/f"), "theirs");
}

#[test]
fn whatever_took_a_secrets_place_is_masked_too() {
    let world = World::new();
    let password = json!({"type": "random::Password", "properties": {"length": 20}});
    world
        .resources(
            json!({"password": password, "db": thing(json!({"name": "db", "key": "${password.value}"}))}),
        )
        .up();
    let ours = world.rest.objects("/things")[0]["key"].as_str().unwrap().to_owned();
    world.rest.edit(&world.path("db"), |object| object["key"] = "set-by-hand".into());

    world.run("drift web --show-secrets").says("set-by-hand").says(&ours);
    for line in ["drift web", "drift web --repair", "events web", "show web --json"] {
        world.run(line).succeeds().never_says("set-by-hand").never_says(&ours);
    }
    assert_eq!(world.rest.objects("/things")[0]["key"], ours);
}

#[test]
fn objects_are_read_in_parallel() {
    let world = World::new();
    world.resources((0..20).map(|index| (format!("r{index}"), named(&format!("r{index}")))).collect()).up();
    let hold = world.rest.hold(Match::new("GET", "/things"));
    let mut drift = world.project.spawn("drift web --check");
    hold.wait_for(20);
    hold.release();
    drift.wait().succeeds();
}

#[test]
fn an_object_that_cannot_be_read_is_neither_in_sync_nor_made_again() {
    let world = World::new();
    world.resources(json!({"a": named("a")})).up();
    world.rest.inject(Match::new("GET", "/things"), Fault::Refuse(503, "busy".into()), 2);
    check(&world, 0);
    world.rest.inject(Match::new("GET", "/things"), Fault::Refuse(403, "no access".into()), 2);
    assert_eq!(check(&world, 1)["resources"][0]["status"], "unreadable");
    world.run("drift web --repair").exits(1).says("no access");
    assert_eq!(world.writes(), 1);
    world.run("drift nothing").exits(2).says("no stack named nothing");
}

#[test]
fn a_repair_never_overrides_a_template_that_came_while_it_read() {
    let world = World::new();
    world.resources(json!({"a": named("a")})).up();
    world.rest.remove(&world.path("a"));
    let hold = world.rest.hold(Match::new("GET", "/things"));
    let mut repair = world.project.spawn("drift web --repair --yes");
    hold.wait_for(1);
    world
        .resources(json!({"a": named("a"), "new": {"type": "test::Value", "properties": {"value": 1}}}))
        .up();
    hold.release();
    repair.wait().exits(2).says("newer desired state");
}

#[test]
fn what_a_repair_failed_to_mend_is_still_drift_and_is_tried_again() {
    let world = World::new();
    world.resources(json!({"a": thing(json!({"name": "a", "size": 1})), "b": named("b")})).up();
    world.rest.edit(&world.path("a"), |object| object["size"] = 2.into());
    world.rest.remove(&world.path("b"));
    for method in ["PUT", "PATCH", "POST"] {
        world.rest.inject(Match::new(method, "/things"), Fault::Refuse(403, "no access".into()), 100);
    }
    world.run("drift web --repair --yes").exits(1);

    let found = check(&world, 4);
    let statuses: Vec<_> = found["resources"].as_array().unwrap().iter().map(|it| &it["status"]).collect();
    assert_eq!((json!(statuses), &found["in_sync"]), (json!(["changed", "deleted"]), &json!(0)));
    world.rest.heal();
    assert_eq!(world.project.json("drift web --repair")["changes"], json!({"a": "updated", "b": "created"}));
    check(&world, 0);
}
