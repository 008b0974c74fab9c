//! What a person approved is what runs.

use serde_json::{Value, json};
use sinter_harness::Server;

use crate::world::{World, named, with};

fn request(resources: Value) -> Value {
    json!({"template": json!({"resources": resources}).to_string()})
}

fn approved(server: &Server, mut request: Value) -> Value {
    let preview: Value = server.post("/v1/stacks/web/preview").json(&request).send().unwrap().json().unwrap();
    request["approval"] = preview["approval"].clone();
    request
}

/// The status of the answer, and the outcome or else the problem.
fn run(server: &Server, request: &Value) -> (u16, Value) {
    let answer = server.put("/v1/stacks/web").json(request).send().unwrap();
    match answer.status().as_u16() {
        202 => (202, server.get("/v1/stacks/web?wait=170s").send().unwrap().json().unwrap()),
        status => (status, answer.json().unwrap()),
    }
}

#[test]
fn an_approval_lapses_when_the_stack_gets_a_newer_desired_state() {
    let world = World::new();
    let server = world.project.serve("");
    let (first, second) = (request(json!({"a": named("a")})), request(json!({"b": named("b")})));
    let (first, stale) = (approved(&server, first), approved(&server, second.clone()));
    assert_eq!(run(&server, &first).1["outcome"], "complete");

    let (status, problem) = run(&server, &stale);
    assert_eq!(status, 412);
    assert!(problem["detail"].as_str().unwrap().contains("newer desired state"));
    assert_eq!(world.rest.names("/things"), ["a"]);
    assert_eq!(run(&server, &approved(&server, second)).1["outcome"], "complete");
    assert_eq!(world.rest.names("/things"), ["b"]);
}

#[test]
fn a_delete_that_the_preview_did_not_show_is_refused_before_anything_is_touched() {
    let world = World::new();
    world.resources(json!({"a": named("a"), "b": named("b")})).up();
    let server = world.project.serve("");
    let mut sent = approved(&server, request(json!({"a": named("a")})));
    sent["template"] = request(json!({"c": named("c")}))["template"].take();
    // As a client of release 0.1.0 may send it.
    sent["approval"].as_object_mut().unwrap().remove("digest");
    let (status, problem) = run(&server, &sent);
    assert_eq!(status, 412);
    assert!(problem["detail"].as_str().unwrap().contains("replace a in"), "{problem}");
    assert_eq!(world.writes(), 2);
}

#[test]
fn an_approval_is_of_one_template_with_its_files_and_parameters() {
    let world = World::new();
    let server = world.project.serve("");
    let parameters = json!({"name": {"type": "string"}});
    let template = json!({"parameters": parameters, "resources": {"a": named("${params.name}")}}).to_string();
    let sent = approved(&server, json!({"template": template, "parameters": {"name": "seen"}}));
    for (field, other) in [
        ("template", json!(template.replace("${", "other-${"))),
        ("parameters", json!({"name": "other"})),
        ("files", json!({"child.yaml": ""})),
        ("environments", json!(["parameter_defaults: {name: other}"])),
        ("only", json!(["a"])),
    ] {
        assert_eq!(run(&server, &with(sent.clone(), field, other)).0, 412, "{field}");
    }
    assert_eq!(world.writes(), 0);
    assert_eq!(run(&server, &with(sent, "message", "why")).1["outcome"], "complete");
}

#[test]
fn a_replacement_or_delete_that_shows_only_in_the_run_stops_it() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    let server = world.project.serve("");
    let post =
        |path: &str, body: Value| server.post(path).json(&body).send().unwrap().json::<Value>().unwrap();
    let mut elsewhere = with(named("db"), "name", "db");
    elsewhere["properties"]["path"] = "/others".into();

    // A program may do other things than it did in its preview.
    for (seen, registration) in [("1", Some(elsewhere)), ("2", None)] {
        let opened = post("/v1/stacks/web/runs", json!({"approval": {"traversal": seen, "destroys": []}}));
        let run = format!("/v1/runs/{}", opened["id"].as_str().unwrap());
        if let Some(registration) = registration {
            post(&format!("{run}/resources"), registration);
        }
        post(&format!("{run}/finish"), json!({}));
        let report: Value = server.get("/v1/stacks/web?wait=170s").send().unwrap().json().unwrap();
        assert_eq!(report["outcome"], "failed");
        assert!(report["reason"].as_str().unwrap().contains("preview"), "{report}");
    }
    assert_eq!(world.writes(), 1);
}

#[test]
fn an_approval_of_a_replacement_that_creates_first_does_not_cover_one_that_deletes_first() {
    let world = World::new();
    world.resources(json!({"db": named("db")})).up();
    let server = world.project.serve("");
    let mut elsewhere = named("db");
    elsewhere["properties"]["path"] = "/others".into();
    let mut sent = approved(&server, request(json!({"db": elsewhere})));
    sent["template"] = request(json!({"db": with(elsewhere, "replace", "delete_first")}))["template"].take();
    // The digest would refuse it by itself.
    sent["approval"].as_object_mut().unwrap().remove("digest");
    assert_eq!((run(&server, &sent).0, world.writes()), (412, 1));
}
