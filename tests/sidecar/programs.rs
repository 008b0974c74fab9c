//! A program's routes, used as a program would.

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Server, http_client};

use crate::client::{Exchange, body, converge, outcome, text, thing, with_rest};
use crate::suite::project;

struct Run {
    opened: Value,
    url: String,
}

impl Run {
    fn open(server: &Server, options: Value) -> Self {
        let opened = server.post("/v1/stacks/web/runs").json(&options).expect(201);
        Self { url: format!("{}/v1/runs/{}", server.url, text(&opened["id"])), opened }
    }

    fn post(&self, route: &str, body: Value) -> RequestBuilder {
        http_client()
            .post(format!("{}/{route}", self.url))
            .bearer_auth(text(&self.opened["token"]))
            .json(&body)
    }

    fn register(&self, name: &str, mut resource: Value) -> RequestBuilder {
        resource["name"] = name.into();
        self.post("resources", resource)
    }

    fn status(&self) -> Value {
        http_client().get(&self.url).bearer_auth(text(&self.opened["token"])).expect(200)
    }
}

fn value(value: impl Into<Value>) -> Value {
    json!({"type": "test::Value", "properties": {"value": value.into()}})
}

#[test]
fn a_run_goes_on_across_a_restart_and_deletes_only_once_it_has_finished() {
    let (_project, rest, mut server) = with_rest("");
    converge(&server, "web", &body(json!({"old": thing("old")})));
    let run = Run::open(&server, json!({}));
    let made = run.register("db", thing("db")).expect(200);
    assert_eq!(made["attributes"]["response"]["name"], "db");

    server.restart();
    assert_eq!(run.post("heartbeat", json!({})).expect(200)["open"], true);
    assert_eq!(run.register("db", thing("db")).expect(200), made);
    run.register("db", thing("other")).expect(422);
    assert_eq!(run.register("app", value("${db.id}")).expect(200)["attributes"]["value"], made["id"]);
    run.post("outputs", json!({"outputs": {"db": "${app.value}"}})).expect(200);
    assert_eq!(rest.names("/things"), ["db", "old"]);

    run.post("finish", json!({})).expect(200);
    assert_eq!(run.status()["open"], false);
    let report = outcome(&server, &run.opened);
    assert_eq!(report["changes"], json!({"app": "created", "db": "created", "old": "deleted"}));
    assert_eq!(report["outputs"]["db"], made["id"]);
    assert_eq!(rest.names("/things"), ["db"]);
    run.register("late", value(1)).expect(409);

    // It was stored as a template, so a repair needs no program.
    rest.remove(&format!("/things/{}", text(&made["id"])));
    let repair = server.post("/v1/stacks/web/drift").json(&json!({"repair": true})).expect(200);
    assert_eq!(outcome(&server, &repair)["outputs"]["db"], rest.objects("/things")[0]["id"]);
}

#[test]
fn a_run_that_fails_or_has_a_failed_resource_deletes_nothing() {
    let (_project, rest, server) = with_rest("");
    converge(&server, "web", &body(json!({"old": thing("old")})));
    let run = Run::open(&server, json!({}));
    run.post("finish", json!({"error": "KeyError: \u{1b}[31mzone"})).expect(200);
    let report = outcome(&server, &run.opened);
    assert_eq!(report["outcome"], "failed");
    assert!(text(&report["reason"]).contains("KeyError") && !text(&report["reason"]).contains('\u{1b}'));

    rest.inject(Match::new("POST", "/things"), Fault::Refuse(400, "quota exceeded".into()), 1);
    let run = Run::open(&server, json!({}));
    assert!(text(&run.register("db", thing("db")).expect(424)["detail"]).contains("quota exceeded"));
    run.post("finish", json!({})).send().unwrap();
    assert_eq!(outcome(&server, &run.opened)["outcome"], "failed");
    assert_eq!(rest.names("/things"), ["old"]);
}

#[test]
fn a_silent_run_fails_and_deletes_nothing() {
    let (_project, rest, server) = with_rest("");
    converge(&server, "web", &body(json!({"old": thing("old")})));
    let (preview, run) = (Run::open(&server, json!({"preview": true})), Run::open(&server, json!({})));
    assert_eq!(outcome(&server, &run.opened)["outcome"], "failed");
    run.post("heartbeat", json!({})).expect(409);
    assert_eq!(preview.status()["preview"]["outcome"], "failed");
    assert_eq!(rest.names("/things"), ["old"]);
}

#[test]
fn a_superseded_run_gets_409_even_while_it_waits() {
    let (_project, rest, server) = with_rest("");
    let hold = rest.hold(Match::new("POST", "/things"));
    let first = Run::open(&server, json!({}));
    let waiting = first.register("db", thing("db"));
    let waiting = std::thread::spawn(|| waiting.expect(409));
    hold.wait_for(1);

    let second = Run::open(&server, json!({}));
    waiting.join().unwrap();
    for route in ["heartbeat", "finish"] {
        first.post(route, json!({})).expect(409);
    }
    hold.release();
    second.register("db", thing("db")).expect(200);
    assert_eq!(rest.made(), 1);
}

#[test]
fn a_run_that_previews_tells_what_is_unknown_and_touches_nothing() {
    let (_project, rest, server) = with_rest("");
    let before = converge(&server, "web", &body(json!({"old": thing("old"), "same": value(1)})));
    let run = Run::open(&server, json!({"preview": true}));
    assert_eq!(run.register("same", value(1)).expect(200)["attributes"]["value"], 1);
    let new = run.register("new", thing("new")).expect(200);
    assert_eq!((&new["id"], &new["unknown"][0]), (&Value::Null, &json!("/id")));
    run.register("bad", value("${nowhere.id}")).expect(422);
    run.post("finish", json!({})).expect(200);

    let preview = &run.status()["preview"];
    assert_eq!(preview["changes"], json!({"same": "kept", "new": "created", "old": "deleted"}));
    assert_eq!(preview["approval"]["destroys"], json!(["old"]));
    assert_eq!((rest.made(), server.get("/v1/stacks/web").expect(200)), (1, before));

    let failed = Run::open(&server, json!({"preview": true}));
    failed.post("finish", json!({"error": "no zone"})).expect(200);
    let preview = &failed.status()["preview"];
    assert_eq!((&preview["outcome"], &preview["changes"]), (&json!("failed"), &json!({})));
}

#[test]
fn an_object_that_a_run_reads_is_never_changed_or_deleted() {
    let (_project, rest, server) = with_rest("");
    let id = rest.insert("/things", json!({"name": "theirs"}));
    let run = Run::open(&server, json!({}));
    let read = json!({"name": "net", "type": "api::Resource", "id": id, "properties": {"path": "/things"}});
    assert_eq!(run.post("reads", read).expect(200)["attributes"]["response"]["name"], "theirs");
    run.post("finish", json!({})).expect(200);
    assert_eq!(outcome(&server, &run.opened)["outcome"], "complete");
    crate::client::delete(&server, "web");
    assert!(rest.calls().iter().all(|call| call.method == "GET"));
}

#[test]
fn a_secret_passes_by_reference_without_the_program_seeing_it() {
    let project = project();
    let server = project.serve("");
    let run = Run::open(&server, json!({}));
    run.register("password", json!({"type": "random::Password", "properties": {"length": 20}})).expect(200);
    let copy = run.register("copy", value("${password.value}")).expect(200);
    assert_eq!(
        (&copy["attributes"]["value"], &copy["secret"]),
        (&json!("(secret)"), &json!(["/attributes/value"]))
    );
    let asked = run.register("copy", value("${password.value}")).query(&[("show_secrets", true)]).expect(200);
    assert_eq!(text(&asked["attributes"]["value"]).len(), 20);
}
