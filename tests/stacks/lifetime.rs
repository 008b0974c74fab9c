//! After the first day: drift, import, resolve, protection and replacement on request.

use serde_json::json;
use sinter_harness::Project;
use sinter_harness::rest::{Fault, Rest};

use crate::cloud::{self, THINGS, all, creates, template, thing, things};

#[test]
fn drift_is_found_by_property_and_repaired() {
    let (project, rest) = cloud::project();
    let b = thing(json!({"name": "b", "after": "${a.id}"}));
    project.write("stack.json", template([("a", thing(json!({"name": "a", "size": 1}))), ("b", b)]));
    project.up("web", "stack.json");
    project.run("drift web --check").succeeds().says("no drift");

    rest.edit("/things/id-1", |body| body["size"] = json!(7));
    rest.remove("/things/id-2");
    project.run("drift web").succeeds();
    project.run("drift web --check").exits(4).says("body.size: 1 → 7").says("deleted outside");
    project.run("drift web --repair").exits(2).says("--yes");
    assert_eq!(project.json("drift web --repair")["changes"], json!({"a": "updated", "b": "created"}));
    assert_eq!(rest.objects(THINGS)[0]["size"], 1);
    project.run("drift web --check").succeeds();
}

#[test]
fn an_imported_object_is_managed_from_then_on() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["db"]));
    project.run("import web db id-9 -t stack.json --yes").exits(2).says("id-9");
    let id = rest.insert(THINGS, json!({"name": "db"}));
    project.json(&format!("import web db {id} -t stack.json"));
    assert_eq!(project.up("web", "stack.json")["changes"], json!({"db": "kept"}));
    project.delete("web");
    assert_eq!((rest.made(), rest.objects(THINGS).len()), (1, 0));
}

/// A stack whose create of `db` nobody can decide.
fn undecided(fault: Fault) -> (Project, Rest) {
    let (project, rest) = cloud::project();
    project.write(
        "sinter.toml",
        rest.provider_table("api").replace(", idempotency_header = \"Idempotency-Key\"", ""),
    );
    project.write("stack.json", things(&["db", "dns"]));
    rest.inject(creates("db"), fault, 1);
    project.run("up web -t stack.json --yes").exits(1).says("sinter resolve web db --adopt ID");
    project.run("up web -t stack.json --yes").exits(1);
    assert_eq!(rest.count(&creates("db")), 1);
    (project, rest)
}

#[test]
fn an_undecided_create_that_took_effect_is_adopted() {
    let (project, rest) = undecided(Fault::FailAfter(502));
    let made = rest.objects(THINGS).into_iter().find(|it| it["name"] == "db").unwrap();
    project.json(&format!("resolve web db --adopt {}", made["id"].as_str().unwrap()));
    project.up("web", "stack.json");
    project.delete("web");
    assert_eq!((rest.made(), rest.objects(THINGS).len()), (2, 0));
}

#[test]
fn an_undecided_create_that_did_nothing_is_tried_again() {
    let (project, rest) = undecided(Fault::Refuse(502, "bad gateway".into()));
    project.json("resolve web db --retry");
    project.up("web", "stack.json");
    assert_eq!(rest.names(THINGS), ["db", "dns"]);
}

#[test]
fn what_cannot_be_deleted_is_forgotten_with_no_provider() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["db"]));
    project.up("web", "stack.json");
    rest.inject(all("DELETE"), Fault::Refuse(403, "the account is closed".into()), usize::MAX);
    project.run("delete web --yes").exits(1).says("sinter resolve web db --forget");

    project.write("sinter.toml", "");
    project.json("resolve web db --forget");
    project.delete("web");
    assert_eq!(project.json("list"), json!([]));
    assert_eq!(rest.names(THINGS), ["db"]);
}

#[test]
fn replace_makes_a_new_object_though_nothing_has_changed() {
    let (project, rest) = cloud::project();
    project.write("stack.json", template([("a", thing(json!({}))), ("b", thing(json!({})))]));
    project.up("web", "stack.json");
    project.run("up web -t stack.json --replace c --yes").exits(2);
    assert_eq!(
        project.json("up web -t stack.json --replace b")["changes"],
        json!({"a": "kept", "b": "replaced"})
    );
    assert_eq!((rest.made(), rest.objects(THINGS).len()), (3, 2));
}

#[test]
fn a_protected_resource_stays_until_a_run_of_its_own_lifts_that() {
    let (project, rest) = cloud::project();
    let mut db = thing(json!({"name": "db"}));
    db["protect"] = json!(true);
    project.write("protected.json", template([("db", db)]));
    project.write("plain.json", things(&["db"])).write("without.json", things(&["other"]));
    project.up("web", "protected.json");
    project.run("up web -t without.json --yes").exits(2).says("protect");
    project.run("delete web --yes").exits(2).says("protect");
    assert_eq!(rest.names(THINGS), ["db"]);
    project.up("web", "plain.json");
    project.delete("web");
    assert_eq!(rest.objects(THINGS).len(), 0);
}
