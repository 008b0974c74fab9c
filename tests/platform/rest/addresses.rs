//! Where an object lives, and when it is taken to be gone from there.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match, Reply, Settings};
use sinter_harness::{Project, Rest};

use super::{keyed, posts, refuse, tally, thing, writes};
use crate::outcome::{Scenario, changes};

/// A project that does not wait for a new object to appear.
fn impatient(rest: &Rest) -> Project {
    let project = keyed(rest);
    let config = project.read("sinter.toml").replace("base_url", "not_found_grace = 0, base_url");
    project.write("sinter.toml", config);
    project
}

fn at(path: &str) -> Value {
    thing(json!({"size": 1}), json!({"object_path": path}))
}

#[test]
fn a_404_to_a_write_is_believed_only_if_a_read_agrees() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let sized = |size: u8| thing(json!({"size": size}), json!({}));
    project.converge(sized(1));
    for method in ["PUT", "DELETE"] {
        rest.inject(Match::new(method, "/things"), refuse(404), 1);
    }
    project.attempt(sized(2)).exits(1).says("the object exists");
    project.run("delete s --yes").exits(1).says("still exists");
    assert_eq!((rest.made(), rest.objects("").len()), (1, 1));

    project.converge(sized(1));
    rest.remove("/things/id-1");
    assert_eq!(changes(&project.converge(sized(2))), ["t:replaced"]);
}

#[test]
fn an_object_is_gone_only_from_an_address_at_which_it_has_answered() {
    let rest = Rest::start();
    let project = impatient(&rest);
    project.converge(at("/elsewhere/{id}"));
    assert_eq!(project.run("drift s --json").json()["resources"][0]["status"], "unreadable");
    project.run("delete s --yes").exits(1).says("never answered").says("object_path");

    assert_eq!(changes(&project.converge(at("/things/{id}"))), ["t:updated"]);
    project.attempt(at("/typo/{id}")).exits(1).says("never answered");
    assert_eq!((rest.made(), rest.count(&Match::new("PUT", "/"))), (1, 0));
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn an_accepted_delete_proves_nothing_where_the_api_accepts_any() {
    let rest = Rest::start();
    let project = impatient(&rest);
    project.converge(at("/elsewhere/{id}"));
    rest.inject(Match::new("DELETE", "/elsewhere"), Fault::Answer(Reply::new(204, "")), 99);
    project.run("delete s --yes").exits(1).says("never answered");
    assert_eq!(rest.objects("").len(), 1);
}

#[test]
fn an_object_with_no_route_to_read_it_is_deleted_once_the_repeat_is_refused() {
    let rest = Rest::start();
    let project = impatient(&rest);
    rest.inject(posts(), Fault::AnswerAfter(Reply::new(201, json!({"id": "id-1"}))), 1);
    rest.inject(Match::new("GET", "/things"), refuse(404), 99);
    project.converge(thing(json!({}), json!({})));
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn a_refused_delete_leaves_an_object_that_was_never_read_as_good_as_it_was() {
    let rest = Rest::start();
    let project = impatient(&rest);
    rest.inject(Match::new("GET", "/things"), refuse(403), 1);
    project.converge(at("/things/{id}"));
    rest.inject(Match::new("DELETE", "/things"), refuse(409), 1);
    project.run("delete s --yes").exits(1);
    project.converge(at("/things/{id}"));
    assert_eq!(rest.made(), 1);
}

#[test]
fn a_create_that_failed_for_want_of_its_address_is_finished_once_that_is_given() {
    let rest = Rest::start();
    let project = impatient(&rest);
    let named = |properties| thing(json!({"id": "a"}), properties);
    rest.inject(posts(), Fault::AnswerAfter(Reply::new(201, "")), 1);
    project.attempt(named(json!({"object_path": "/elsewhere/{id}"}))).exits(1).says("object_path");
    project.converge(named(json!({})));
    assert_eq!((tally(&project), rest.made()), ([json!(1), json!(0)], 1));
}

#[test]
fn another_object_with_the_same_id_at_a_new_address_is_left_alone() {
    let rest = Rest::start();
    let project = keyed(&rest);
    project.converge(at("/things/{id}"));
    rest.insert("/others", json!({"id": "id-1", "size": 9}));
    let moved = thing(json!({"size": 2}), json!({"object_path": "/others/{id}"}));
    project.attempt(moved).exits(1).says("another object").says("--replace");
    project.delete("s");
    assert_eq!(rest.objects(""), [json!({"id": "id-1", "size": 9, "status": "ready"})]);
}

#[test]
fn another_way_to_make_the_same_name_keeps_the_object() {
    let rest = Rest::with(Settings { upsert: true, ..Settings::default() });
    let project = keyed(&rest);
    let mut resources = thing(json!({}), json!({"id": "a", "object_path": "/things/{id}", "read": false}));
    project.converge(resources.clone());
    resources["t"]["properties"]["path"] = "/admin/things".into();
    assert_eq!((changes(&project.converge(resources)), writes(&rest)), (vec!["t:updated".into()], 1));
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn an_object_that_is_put_at_its_name_stays_there_whatever_id_it_is_given() {
    let rest = Rest::with(Settings { upsert: true, ..Settings::default() });
    let project = keyed(&rest);
    rest.inject(Match::new("PUT", "/things"), Fault::AnswerAfter(Reply::new(201, json!({"id": 7}))), 1);
    assert_eq!(project.evaluate(thing(json!({}), json!({"id": "a"})), &["t.id"]), ["a"]);
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn a_replacement_that_the_old_object_would_block_is_rejected() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let sized = |size: u8| thing(json!({"id": "a", "size": size}), json!({"update": false, "delete": false}));
    project.converge(sized(1));
    project.attempt(sized(2)).exits(2).says("keeps the id");
}
