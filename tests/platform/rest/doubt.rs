//! Answers that leave open what became of a request, or of its object.

use serde_json::json;
use sinter_harness::Rest;
use sinter_harness::rest::{Fault, Match, Reply};

use super::{keyed, keyless, posts, refuse, thing};
use crate::outcome::Scenario;

fn page() -> Fault {
    Fault::Answer(Reply::new(200, "<html>maintenance</html>"))
}

#[test]
fn a_refused_repeat_is_sent_again_under_its_key() {
    let rest = Rest::start();
    for fault in [Fault::FailAfter(503), refuse(400), refuse(401), page()] {
        rest.inject(posts(), fault, 1);
    }
    let project = keyed(&rest);
    project.converge(thing(json!({}), json!({})));
    assert_eq!((rest.count(&posts()), rest.made()), (5, 1));
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn a_refusal_is_a_plain_failure_once_a_lookup_has_shown_that_nothing_was_made() {
    for has_key in [false, true] {
        let rest = Rest::start();
        let project = if has_key { keyed(&rest) } else { keyless(&rest.url()) };
        rest.inject(posts(), refuse(503), 1);
        let labelled = |uses| thing(json!({"label": "a", "uses": uses}), json!({"find_by": "label"}));
        project.attempt(labelled(json!(["missing"]))).exits(1).says("status 422").never_says("resolve");
        project.converge(labelled(json!([])));
        assert_eq!(rest.made(), 1);
    }
}

#[test]
fn a_create_that_keeps_failing_and_makes_nothing_ends_with_its_cause() {
    let rest = Rest::start();
    rest.inject(posts(), Fault::Refuse(500, "no".into()), 1);
    rest.inject(posts(), Fault::Answer(Reply::new(503, "out of disks").header("retry-after", "0.1")), 99);
    let resources = thing(json!({"label": "a"}), json!({"find_by": "label"}));
    keyless(&rest.url()).attempt(resources).exits(1).says("out of disks").never_says("resolve");
    assert_eq!(rest.count(&posts()), 4);
}

#[test]
fn a_lost_create_is_not_sent_again_until_the_whole_list_is_known_to_lack_it() {
    let next = "/things?label=a";
    let link = Reply::new(200, "[]").header("link", "</things?a,b>; rel=first");
    let followed = [
        link.header("link", &format!("<{next}>; title=\"a, b\"; rel=\"next\"")),
        Reply::new(200, json!({"value": [], "@odata.nextLink": next})),
        Reply::new(404, "no route"),
        Reply::new(200, json!({"errors": [], "records": [{"id": "id-1", "label": "a"}]})),
        Reply::new(200, json!({"id": "request-1", "items": [{"id": "id-1", "label": "a"}]})),
    ];
    let unfollowed = [
        json!({"data": [], "has_more": true}),
        json!({"data": [], "total_count": 1}),
        json!([{"label": "a", "uuid": "u"}]),
    ];
    let unfollowed = unfollowed.map(|page| (Reply::new(200, page), 1));
    for (page, status) in followed.into_iter().map(|page| (page, 0)).chain(unfollowed) {
        let rest = Rest::start();
        let project = keyless(&rest.url());
        project.write("sinter.toml", project.read("sinter.toml").replace("100ms", "0s"));
        rest.inject(Match::new("GET", "/things"), Fault::Answer(Reply::new(200, "[]")), 1);
        rest.inject(Match::new("GET", "/things"), Fault::Answer(page), 1);
        rest.inject(posts(), Fault::LoseAnswer, 1);
        project.attempt(thing(json!({"label": "a"}), json!({"find_by": "label"}))).exits(status);
        assert_eq!(rest.count(&posts()), 1);
    }
}

#[test]
fn a_create_that_the_api_has_confirmed_is_not_sent_again_though_no_lookup_finds_it() {
    for answer in [Reply::new(200, "Created"), Reply::new(201, r#"{"id": "id-1", "si"#)] {
        let rest = Rest::start();
        rest.inject(posts(), Fault::AnswerAfter(answer), 1);
        rest.inject(Match::new("GET", "/things"), Fault::Answer(Reply::new(200, "[]")), 999);
        let resources = thing(json!({"label": "a"}), json!({"find_by": "label"}));
        keyless(&rest.url()).attempt(resources).exits(1).says("resolve");
        assert_eq!(rest.count(&posts()), 1);
    }
}

#[test]
fn an_answer_that_is_not_json_is_named_as_such() {
    let rest = Rest::start();
    let project = keyless(&rest.url());
    rest.inject(posts(), Fault::AnswerAfter(Reply::new(201, r#"{"id": "id-1", "si"#)), 1);
    project.attempt(thing(json!({}), json!({}))).exits(1).says("is not JSON").never_says("id_field");
    project.json("resolve s t --adopt id-1");
    rest.inject(Match::new("GET", "/things"), page(), 99);
    assert_eq!(project.run("drift s --json").json()["resources"][0]["status"], "unreadable");
    assert!(rest.calls().iter().all(|call| call.header("accept-encoding") == Some("identity")));
}

#[test]
fn an_update_that_the_api_ignores_shows_as_drift() {
    let rest = Rest::start();
    let project = keyed(&rest);
    project.converge(thing(json!({"plan": "free"}), json!({})));
    rest.inject(Match::new("PUT", "/things"), Fault::Answer(Reply::new(200, json!({"ok": true}))), 1);
    project
        .attempt(thing(json!({"plan": "paid"}), json!({})))
        .succeeds()
        .says("does not show what was written");
    assert_eq!(project.drift()["t"], "/body/plan");
}
