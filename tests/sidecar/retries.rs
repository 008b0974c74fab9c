//! A failed stack is tried again: by a server under `--repair`, or once when somebody asks.

use std::time::Instant;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Rest, Server, wait_for, wait_until};

use crate::client::{Exchange, body, converge, each, outcome, text, thing};
use crate::stores::{in_a_folder, in_postgres, on_each_store};

fn go_down(rest: &Rest, which: Match) {
    rest.inject(which, Fault::Refuse(503, "down".into()), usize::MAX);
}

fn refuse(rest: &Rest, which: Match) {
    rest.inject(which, Fault::Refuse(400, "no".into()), usize::MAX);
}

fn creates() -> Match {
    Match::new("POST", "/things")
}

#[track_caller]
fn fail(server: &Server, stack: &str, body: &Value) {
    let report = outcome(server, &server.put(&format!("/v1/stacks/{stack}")).json(body).expect(202));
    assert_eq!(report["outcome"], "failed", "{report}");
}

fn latest(server: &Server, stack: &str) -> Value {
    server.get(&format!("/v1/stacks/{stack}/traversals/latest")).expect(200)
}

fn retry(server: &Server, stack: &str) -> Value {
    outcome(server, &server.post(&format!("/v1/stacks/{stack}/retry")).expect(202))
}

/// The report of a stack whose next try is planned.
fn awaiting_try(server: &Server, stack: &str) -> Value {
    wait_for("the next try", || Some(latest(server, stack)).filter(|report| report["next_try"].is_string()))
}

#[test]
fn a_stack_completes_with_no_help_after_an_outage_that_outlasts_its_providers_limit() {
    on_each_store(|project, rest| {
        let mut server = project.serve("--repair web=1h");
        go_down(rest, creates());
        for stack in ["unwatched", "web"] {
            fail(&server, stack, &body(json!({"a": thing(stack)})));
        }
        assert_eq!(rest.count(&creates().with("name", "unwatched")), 3);
        awaiting_try(&server, "web");
        server.restart();
        wait_until("a retry to fail", || awaiting_try(&server, "web")["traversal"] != "1");
        rest.heal();
        wait_until("the stack to complete", || latest(&server, "web")["outcome"] == "complete");

        assert_eq!(latest(&server, "web").get("next_try"), None);
        assert_eq!(rest.names("/things"), ["web"]);
        let feed = server.get("/v1/feed?prefix=web").expect(200);
        assert_eq!(each(&feed["entries"], "operation")[..3], ["up", "retry", "retry"]);
        // The pauses are of 1 to 2 seconds, and then of 2 to 4.
        let events = server.get("/v1/stacks/web/events").expect(200);
        let pauses = events["events"].as_array().unwrap().iter().filter_map(|event| {
            let pause = event["message"].as_str()?.strip_prefix("it will be tried again in ")?;
            pause.strip_suffix('s')?.parse::<f64>().ok()
        });
        let pauses: Vec<_> = pauses.collect();
        assert!((1.0..=2.0).contains(&pauses[0]) && (2.0..=4.0).contains(&pauses[1]), "{pauses:?}");
    });
}

#[test]
fn a_try_that_cannot_be_made_says_why_in_the_log() {
    let ((project, rest), elsewhere) = (in_a_folder(), Rest::start());
    let server = project.serve("");
    refuse(&rest, creates().with("name", "b"));
    converge(&server, "web", &body(json!({"a": thing("a")})));
    fail(&server, "web", &body(json!({"a": thing("a"), "b": thing("b")})));
    drop(server);
    project.write("sinter.toml", elsewhere.provider_table("api"));
    let server = project.serve("--repair web=1h");
    let said = |line: &str| line.contains("cannot try the stack again") && line.contains("--server-moved");
    wait_until("the warning", || server.process.stderr().lines().any(said));
    assert!(elsewhere.calls().is_empty());
}

#[test]
fn a_cancel_stops_the_tries_and_a_person_can_still_ask_for_one() {
    on_each_store(|project, rest| {
        let server = project.serve("--repair *=1s");
        let client = server.client_project();
        refuse(rest, creates());
        fail(&server, "web", &body(json!({"a": thing("web")})));
        awaiting_try(&server, "web");
        client.run("cancel web").succeeds();
        let stopped = latest(&server, "web");
        assert_eq!(stopped.get("next_try"), None);

        // By its second retry, this one has waited longer than the first would have.
        fail(&server, "clock", &body(json!({"a": thing("clock")})));
        wait_until("two retries", || rest.count(&creates().with("name", "clock")) >= 3);
        assert_eq!(latest(&server, "web")["traversal"], stopped["traversal"]);

        rest.heal();
        assert_eq!(client.json("retry web")["changes"]["a"], "created");
        client.run("retry web").succeeds().says("nothing to do");
        client.run("retry nothing").exits(2).says("no stack named nothing");
    });
}

#[test]
fn a_retry_is_held_to_what_the_failed_request_was() {
    let (project, rest) = in_a_folder();
    let server = project.serve("");
    converge(&server, "web", &body(json!({"db": thing("db")})));
    for options in [json!({"approval": {"traversal": "1", "destroys": []}}), json!({"no_destroy": true})] {
        // A program that registers nothing would delete all.
        let run = server.post("/v1/stacks/web/runs").json(&options).expect(201);
        server.post(&format!("/v1/runs/{}/finish", text(&run["id"]))).expect(200);
        let failed = server.get("/v1/stacks/web?wait=170s").expect(200);
        let again = retry(&server, "web");
        assert_eq!([&again["outcome"], &again["reason"]], [&json!("failed"), &failed["reason"]]);
        assert_eq!(rest.names("/things"), ["db"]);
    }

    let mut some = body(json!({"db": thing("db"), "a": thing("a"), "b": thing("b")}));
    some["only"] = json!(["a"]);
    refuse(&rest, creates());
    fail(&server, "web", &some);
    rest.heal();
    assert_eq!(retry(&server, "web")["outcome"], "complete");
    assert_eq!(rest.names("/things"), ["a", "db"]);
}

#[test]
fn a_retry_spares_what_was_imported_since_and_makes_only_the_replacements_that_are_left() {
    let (project, rest) = in_a_folder();
    let server = project.serve("");
    let unnamed = |kind: &str| json!({"type": "api::Resource", "properties": {"path": kind, "body": {}}});
    let mut up = body(json!({"a": unnamed("/as"), "b": unnamed("/bs")}));
    converge(&server, "web", &up);
    up["replace"] = json!(["a", "b"]);
    refuse(&rest, Match::new("POST", "/bs"));
    fail(&server, "web", &up);
    rest.heal();
    let mut import = body(json!({"found": thing("found")}));
    import["resource"] = "found".into();
    import["id"] = rest.insert("/things", json!({"name": "found"})).into();
    outcome(&server, &server.post("/v1/stacks/web/import").json(&import).expect(202));

    let report = retry(&server, "web");
    assert_eq!([&report["changes"]["a"], &report["changes"]["b"]], ["kept", "replaced"], "{report}");
    assert_eq!((rest.objects("").len(), rest.made()), (3, 5));
}

#[test]
fn a_failed_delete_or_rollback_is_tried_again_as_what_it_was() {
    let (project, rest) = in_a_folder();
    let server = project.serve("");
    converge(&server, "web", &body(json!({"a": thing("a")})));
    let mut up = body(json!({"a": thing("a"), "b": thing("b"), "c": thing("c")}));
    up["rollback"] = true.into();
    refuse(&rest, creates().with("name", "c"));
    refuse(&rest, Match::new("DELETE", "/things"));
    fail(&server, "web", &up);
    rest.heal();
    assert_eq!(retry(&server, "web")["outcome"], "rolled-back");
    assert_eq!(rest.names("/things"), ["a"]);

    refuse(&rest, Match::new("DELETE", "/things"));
    assert_eq!(outcome(&server, &server.delete("/v1/stacks/web").expect(202))["outcome"], "failed");
    rest.heal();
    assert_eq!(retry(&server, "web")["outcome"], "complete");
    server.get("/v1/stacks/web").expect(404);
}

#[test]
fn a_program_that_did_not_finish_leaves_nothing_to_retry() {
    let (project, rest) = in_a_folder();
    let server = project.serve("");
    converge(&server, "web", &body(json!({"a": thing("a")})));
    let run = server.post("/v1/stacks/web/runs").expect(201);
    server.post(&format!("/v1/runs/{}/finish", text(&run["id"]))).json(&json!({"error": "oops"})).expect(200);
    assert_eq!(server.get("/v1/stacks/web?wait=170s").expect(200)["outcome"], "failed");
    server.post("/v1/stacks/web/retry").expect(422);
    assert_eq!(rest.names("/things"), ["a"]);
}

#[test]
fn of_several_hosts_one_checks_or_retries_a_stack_and_all_show_its_next_try() {
    in_postgres(|project, rest| {
        let (plain, _first, second) =
            (project.serve(""), project.serve("--repair *=1s"), project.serve("--repair *=1s"));
        converge(&plain, "web", &body(json!({"a": thing("a")})));
        let reads = || rest.count(&Match::new("GET", "/things/"));
        let (began, before) = (Instant::now(), reads());
        wait_until("some checks", || reads() >= before + 5);
        // However slow the hosts are, checks begin a second apart. One may have begun before the count.
        assert!(began.elapsed().as_secs() >= 3);

        refuse(rest, creates());
        fail(&plain, "other", &body(json!({"a": thing("other")})));
        awaiting_try(&plain, "other");
        drop(second);
        wait_until("a retry", || awaiting_try(&plain, "other")["traversal"] != "1");
        rest.heal();
        wait_until("the stack to complete", || latest(&plain, "other")["outcome"] == "complete");
        let ended = plain.get("/v1/feed?prefix=other").expect(200);
        assert!(!each(&ended["entries"], "outcome").contains(&"superseded"));
    });
}

#[test]
fn retries_and_repairs_push_no_other_revision_out_of_the_history() {
    on_each_store(|project, rest| {
        let server = project.serve("");
        let first = body(json!({"a": thing("a")}));
        converge(&server, "web", &first);
        rest.remove("/things/id-1");
        outcome(&server, &server.post("/v1/stacks/web/drift").json(&json!({"repair": true})).expect(200));
        refuse(rest, creates());
        fail(&server, "web", &body(json!({"a": thing("a"), "b": thing("b")})));
        (0..102).for_each(|_| drop(retry(&server, "web")));

        let kept = server.get("/v1/stacks/web/revisions").expect(200);
        let numbers = kept["revisions"].as_array().unwrap().iter().map(|it| it["revision"].as_u64().unwrap());
        assert_eq!(Vec::from_iter(numbers), Vec::from_iter([1, 3].into_iter().chain(6..=105)));
        for dropped in [2, 4, 5] {
            server.get(&format!("/v1/stacks/web/traversals/{dropped}")).expect(404);
        }
        converge(&server, "web", &json!({"revision": 1}));
        assert_eq!(server.get("/v1/stacks/web/templates/current").expect(200)["template"], first["template"]);
    });
}
