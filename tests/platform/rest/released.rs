//! What the provider of 0.1.0 made is carried on. `0.1.0.wasm` is that release's component, and never changes.

use std::time::Duration;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match, Reply, Settings};
use sinter_harness::{Project, Rest};

use super::{keyed, posts, ready, tally, thing, writes};
use crate::outcome::{Scenario, changes};

fn released(rest: &Rest) -> Project {
    let project = keyed(rest);
    project.write("old.wasm", include_bytes!("0.1.0.wasm"));
    project.write("sinter.toml", project.read("sinter.toml").replace("builtin:rest", "./old.wasm"));
    project
}

fn upgrade(project: &Project) {
    project.write("sinter.toml", project.read("sinter.toml").replace("./old.wasm", "builtin:rest"));
}

#[test]
fn objects_are_kept_with_no_write_and_no_drift_and_can_then_be_changed_and_deleted() {
    let rest = Rest::with(Settings { upsert: true, ..Settings::default() });
    let project = released(&rest);
    let resources = |size: u8| {
        let one = |body: Value, properties| thing(body, properties)["t"].take();
        let mut slashed = one(json!({"size": size}), json!({"update_method": "PATCH"}));
        slashed["properties"]["path"] = "things".into();
        json!({
            "t": one(json!({"size": size, "color": "#FF0000"}), json!({"update_method": "PATCH"})),
            "waited": one(json!({"size": size, "name": "w"}), ready()),
            "named": one(json!({"size": size}), json!({"id": "a b"})),
            "slashed": slashed,
        })
    };
    let issued = Reply::new(201, json!({"id": "id-1", "size": 1, "color": "ff0000", "key": "given-once"}));
    rest.inject(posts(), Fault::AnswerAfter(issued), 1);
    project.converge(json!({"t": resources(1)["t"]}));
    rest.edit("/things/id-1", |body| body["color"] = "ff0000".into());
    project.converge(resources(1));

    upgrade(&project);
    let before = writes(&rest);
    assert_eq!(changes(&project.converge(resources(1))), [""; 0]);
    assert_eq!(tally(&project), [4, 0]);
    assert_eq!(writes(&rest), before);

    assert_eq!(project.evaluate(resources(2), &["t.response.key", "named.id"]), ["given-once", "a b"]);
    assert!(rest.objects("").iter().all(|object| object["size"] == 2));
    assert_eq!(rest.made(), 4);
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn an_object_that_never_lived_at_its_usual_address_is_not_taken_for_deleted() {
    let rest = Rest::start();
    let project = released(&rest);
    project.converge(thing(json!({}), json!({})));
    upgrade(&project);
    rest.inject(Match::new("*", "/things/"), Fault::Refuse(404, "no route".into()), 99);
    project.run("delete s --yes").exits(1).says("still lists it");
    rest.remove("/things/id-1");
    project.delete("s");
}

#[test]
fn an_operation_that_was_killed_is_finished() {
    let rest = Rest::start();
    let project = released(&rest);
    let create = rest.hold(posts());
    let mut run = project.start(thing(json!({"size": 1}), json!({})));
    create.wait_for(1);
    run.kill();
    create.release();

    upgrade(&project);
    project.json("wait s");
    assert_eq!(changes(&project.converge(thing(json!({"size": 1}), json!({})))), [""; 0]);
    assert_eq!((tally(&project), rest.made()), ([json!(1), json!(0)], 1));
}

#[test]
fn a_retry_goes_on_from_the_checkpoint_of_an_operation_that_timed_out() {
    let rest = Rest::with(Settings { settle: Duration::from_secs(3600), ..Settings::default() });
    let project = released(&rest);
    let mut resources = thing(json!({"size": 1}), ready());
    resources["t"]["timeout"] = "2s".into();
    project.attempt(resources).exits(1).says("timed out");

    upgrade(&project);
    rest.settle();
    project.json("resolve s t --retry");
    assert_eq!((tally(&project), writes(&rest)), ([json!(1), json!(0)], 1));
}
