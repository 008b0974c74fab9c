//! The ways in which APIs depart from a plain collection.

use serde_json::{Value, json};
use sinter_harness::Rest;
use sinter_harness::rest::{Fault, Match, Reply};

use super::{keyed, posts, tally, thing, writes};
use crate::outcome::{Scenario, changes};

#[test]
fn a_receipt_is_not_the_object_and_what_is_given_once_is_kept_and_secret() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let key = "key-0123456789";
    rest.inject(posts(), Fault::AnswerAfter(Reply::new(201, json!({"id": "id-1", "key": key}))), 1);
    let receipt = Reply::new(200, json!({"ok": true, "key": ""}));
    rest.inject(Match::new("PUT", "/things"), Fault::AnswerAfter(receipt), 99);
    let sized = |size: u8| thing(json!({"size": size}), json!({"secret_fields": ["key"]}));
    let references = ["t.response.key", "t.response.status"];
    for size in [1, 2] {
        assert_eq!(project.evaluate(sized(size), &references), [key, "ready"]);
    }
    rest.edit("/things/id-1", |body| *body = json!({"size": 3, "key": "key-…789"}));
    project.run("drift s --repair --yes").succeeds().never_says(key);
    assert_eq!(project.evaluate(sized(2), &references), [key, "ready"]);
    for line in ["show s t", "show s", "events s", "preview s -t stack.json"] {
        project.run(line).succeeds().never_says(key);
    }
}

#[test]
fn a_secret_that_only_the_first_read_shows_is_kept_and_a_misspelt_name_is_pointed_out() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let once = Reply::new(200, json!({"id": "id-1", "keys": ["key-0123456789"]}));
    rest.inject(Match::new("GET", "/things"), Fault::Answer(once), 1);
    rest.inject(Match::new("GET", "/things"), Fault::Answer(Reply::new(200, json!({"keys": ["***"]}))), 99);
    let sized = |size: u8| thing(json!({"size": size}), json!({"secret_fields": ["keys.0", "tokn"]}));
    project.attempt(sized(1)).succeeds().says("has not given: tokn");
    assert_eq!(project.evaluate(sized(2), &["t.response.keys[0]"]), ["key-0123456789"]);
}

#[test]
fn an_object_that_cannot_be_read_does_not_echo_a_body_that_was_written_over() {
    let rest = Rest::start();
    let project = keyed(&rest);
    rest.inject(Match::new("PUT", "/things"), Fault::AnswerAfter(Reply::new(204, "")), 1);
    for size in [1, 2] {
        let resources = thing(json!({"size": size}), json!({"read": false}));
        assert_eq!(project.evaluate(resources, &["t.response.size"]), [size]);
    }
}

#[test]
fn a_mask_is_no_drift_and_a_check_that_compares_nothing_says_so() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let masked = Reply::new(200, json!({"id": "id-1", "password": "********"}));
    rest.inject(Match::new("GET", "/things"), Fault::Answer(masked), 99);
    project.converge(thing(json!({"password": "hunter2"}), json!({})));
    assert_eq!(tally(&project), [0, 1]);
}

#[test]
fn a_trailing_slash_a_media_type_and_a_pause_are_given_where_the_api_asks_for_them() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let patched = |size: u8| thing(json!({"size": size}), json!({"update_method": "PATCH"}));
    rest.inject(posts(), Fault::Answer(Reply::new(403, "slow down").header("retry-after", "0")), 1);
    project.converge(patched(1));
    let patches = || Match::new("PATCH", "/things");
    rest.inject(patches(), Fault::Refuse(415, "unsupported".into()), 1);
    rest.inject(patches(), Fault::Redirect("http://internal/things/id-1/".into()), 1);
    rest.inject(patches(), Fault::Answer(Reply::new(204, "")), 1);
    project.converge(patched(2));
    let last = rest.calls().into_iter().rfind(|call| call.method == "PATCH").unwrap();
    assert_eq!(last.header("content-type"), Some("application/merge-patch+json"));
    assert_eq!((&*last.path, last.body), ("/things/id-1/", json!({"size": 2})));

    rest.inject(patches(), Fault::Redirect("/things/id-2".into()), 1);
    project.attempt(patched(3)).exits(1).says("redirects to").says("/things/id-2");
}

#[test]
fn a_slash_that_is_added_to_the_path_keeps_the_object() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let mut resources = thing(json!({"size": 1}), json!({}));
    project.converge(resources.clone());
    resources["t"]["properties"]["path"] = "/things/".into();
    assert_eq!((changes(&project.converge(resources)), writes(&rest)), (vec!["t:updated".into()], 1));
}

#[test]
fn an_object_that_stays_readable_is_deleted_once_it_says_so() {
    for is_listed in [false, true] {
        let rest = Rest::start();
        let project = keyed(&rest);
        let properties = json!({
            "read": {"list": is_listed},
            "delete": {"method": "PATCH", "body": {"archived": true}},
            "absent_when": {"field": "archived", "equals": true},
        });
        project.converge(thing(json!({"size": 1}), properties));
        rest.edit("/things/id-1", |body| body["archived"] = true.into());
        assert_eq!(project.drift()["t"], "deleted");
        rest.edit("/things/id-1", |body| body["archived"] = false.into());
        project.delete("s");
        assert_eq!(rest.objects("")[0]["archived"], true);
    }
}

#[test]
fn a_verb_that_the_api_lacks_is_never_sent() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let sized =
        |size: u8| thing(json!({"size": size}), json!({"read": false, "update": false, "delete": false}));
    project.converge(sized(1));
    assert_eq!(tally(&project), [0, 1]);
    assert_eq!(changes(&project.converge(sized(2))), ["t:replaced"]);
    project.delete("s");
    assert_eq!((rest.count(&posts()), rest.calls().len()), (2, 2));
}

#[test]
fn properties_that_cannot_work_are_rejected_before_anything_is_sent() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let ready = json!({"field": "status", "equals": "ready"});
    let faults: [(Value, &str); 6] = [
        (json!({"delete": {"path": "/things"}}), "needs `{id}`"),
        (json!({"create": {"method": "PUT"}}), "PUT needs an id"),
        (json!({"create": false, "update": false}), "set by an update"),
        (json!({"read": false, "ready_when": ready}), "cannot be waited for"),
        (json!({"read": {"paht": "/a"}}), "paht"),
        (json!({"absent_when": {"field": "state"}}), "equals"),
    ];
    for (properties, message) in faults {
        project.attempt(thing(json!({}), properties)).exits(2).says(message);
    }
    assert!(rest.calls().is_empty());
}

#[test]
fn a_list_of_which_the_api_keeps_a_part_is_pointed_out() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let part = Reply::new(200, json!({"id": "id-1", "events": ["push"]}));
    rest.inject(Match::new("GET", "/things"), Fault::Answer(part), 99);
    let run = project.attempt(thing(json!({"events": ["push", "relase"]}), json!({})));
    run.succeeds().says("fewer items than were written: /events");
}
