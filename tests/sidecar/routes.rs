//! The routes about stacks.

use serde_json::{Value, json};
use sinter_harness::rest::Match;

use crate::client::{Exchange, body, converge, delete, each, outcome, text, thing, values, with_rest};
use crate::suite::project;

#[test]
fn a_stack_converges_from_its_files_environments_and_parameters() {
    let project = project();
    let server = project.serve("");
    let template = "
parameters: {a: {type: string}, b: {type: number}}
resources: {child: {type: parts/child.yaml}}
outputs: {all: {value: ['${params.a}', '${params.b}', '${child.note}']}}";
    let child = "
resources: {v: {type: test::Value, properties: {value: {get_file: note.txt}}}}
outputs: {note: {value: '${v.value}'}}";
    let request = json!({
        "template": template,
        "files": {"parts/child.yaml": child, "parts/note.txt": "from a file"},
        "environments": ["parameters: {a: early}", "parameters: {a: late}"],
        "parameters": {"b": 123456789012345678901234567890u128},
    });
    assert_eq!(server.post("/v1/validate").json(&request).expect(200)["valid"], true);
    let preview = server.post("/v1/stacks/web/preview").json(&request).expect(200);
    server.get("/v1/stacks/web").expect(404);

    let report = converge(&server, "web", &request);
    assert_eq!(report["outputs"]["all"], json!(["late", 123456789012345678901234567890u128, "from a file"]));
    assert_eq!(report["changes"], json!({"child": "created"}));
    assert_eq!(report["nested_changes"], json!({"child/v": "created"}));
    assert_eq!(
        (&preview["changes"], &preview["nested_changes"]),
        (&report["changes"], &report["nested_changes"])
    );
    assert_eq!(server.get("/v1/stacks/web").expect(200), report);
}

#[test]
fn an_outcome_is_kept_after_its_request_was_superseded_and_its_stack_deleted() {
    let (_project, rest, server) = with_rest("");
    let hold = rest.hold(Match::new("POST", "/things"));
    let first = server.put("/v1/stacks/web").json(&body(json!({"slow": thing("slow")}))).expect(202);
    hold.wait_for(1);
    assert_eq!(first["outcome"], "accepted");
    assert_eq!(server.get("/v1/stacks/web?wait=10ms").expect(200)["outcome"], Value::Null);
    assert_eq!(server.get("/v1/stacks/web/resources").expect(200)["resources"][0]["status"], "running");

    let second = server.delete("/v1/stacks/web").expect(202);
    assert_eq!(outcome(&server, &first)["outcome"], "superseded");
    hold.release();
    assert_eq!(outcome(&server, &second)["outcome"], "complete");
    assert_eq!(outcome(&server, &first)["outcome"], "superseded");
    assert!(rest.objects("").is_empty());
    server.get("/v1/stacks/web").expect(404);
    assert_eq!(server.delete("/v1/stacks/web").expect(202)["outcome"], "complete");
    assert_eq!(server.delete("/v1/stacks/never").expect(202)["outcome"], "complete");
}

#[test]
fn a_repeated_idempotency_key_gets_the_first_answer_even_after_a_restart() {
    let project = project();
    let mut server = project.serve("");
    let keyed = |server: &sinter_harness::Server, names: &[&str]| {
        server.put("/v1/stacks/web").header("Idempotency-Key", "one").json(&body(values(names)))
    };
    let first = keyed(&server, &["a"]).expect(202);
    // The first template would now be rejected, since it lacks a protected resource.
    let protected = json!({"b": {"type": "test::Value", "properties": {"value": 1}, "protect": true}});
    let later = converge(&server, "web", &body(protected));
    server.restart();

    assert_eq!(keyed(&server, &["a"]).expect(202), first);
    assert!(text(&keyed(&server, &["b"]).expect(422)["detail"]).contains("different request"));
    assert_eq!(server.get("/v1/stacks/web").expect(200), later);
}

#[test]
fn of_the_clients_that_saw_one_etag_only_one_gets_to_change_the_stack() {
    let project = project();
    let server = project.serve("");
    let put = |tag: &str| server.put("/v1/stacks/web").header("If-Match", tag).json(&body(values(["a"])));
    put("*").expect(412);
    outcome(&server, &put("\"0\"").expect(202));
    let tag = server.get("/v1/stacks/web").send().unwrap().headers()["etag"].to_str().unwrap().to_owned();

    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let requests: Vec<_> = (0..8).map(|_| put(&tag)).collect();
        let racers: Vec<_> = requests.into_iter().map(|request| scope.spawn(|| request.send())).collect();
        racers.into_iter().map(|racer| racer.join().unwrap().unwrap().status().as_u16()).collect()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [202, 412, 412, 412, 412, 412, 412, 412]);
    server.delete("/v1/stacks/web").header("If-Match", &tag).expect(412);
    put("nonsense").expect(412);
    put("\"9\", \"2\"").expect(202);
    put("*").expect(202);
}

#[test]
fn pages_of_any_size_add_up_to_the_whole_list() {
    let project = project();
    let server = project.serve("");
    let mut resources = values(["a", "a-b", "b"]);
    let members = json!({"count": 3, "resource_def": {"type": "test::Value", "properties": {"value": 1}}});
    resources["a"] = json!({"type": "stack::Group", "properties": members, "depends_on": ["b"]});
    for stack in ["s1", "s2", "s3", "s4"] {
        converge(&server, stack, &body(resources.clone()));
    }
    delete(&server, "s2");

    for (path, key) in [("", "stacks"), ("/s1/resources", "resources"), ("/s1/events", "events")] {
        let whole = server.get(&format!("/v1/stacks{path}")).expect(200);
        for limit in 1..4 {
            let (mut items, mut after) = (Vec::new(), Some(String::new()));
            while let Some(cursor) = after {
                let page = server.get(&format!("/v1/stacks{path}?limit={limit}&after={cursor}")).expect(200);
                let found = page[key].as_array().unwrap();
                assert!((1..=limit).contains(&found.len()), "{page}");
                items.extend(found.clone());
                after = page["next"].as_str().map(str::to_owned);
            }
            assert_eq!(Value::from(items), whole[key]);
        }
    }
    assert_eq!(each(&server.get("/v1/stacks").expect(200)["stacks"], "stack"), ["s1", "s3", "s4"]);
    let resources = &server.get("/v1/stacks/s1/resources").expect(200)["resources"];
    assert_eq!(each(resources, "name"), ["a", "a/0", "a/1", "a/2", "a-b", "b"]);
    assert_eq!(resources[0]["dependencies"], json!(["b"]));
}

#[test]
fn a_resource_that_waits_already_shows_its_type_and_dependencies() {
    let (_project, rest, server) = with_rest("");
    let hold = rest.hold(Match::new("POST", "/things"));
    let later = json!({"type": "test::Value", "properties": {"value": "${first.id}"}});
    server.put("/v1/stacks/web").json(&body(json!({"first": thing("first"), "later": later}))).expect(202);
    hold.wait_for(1);
    let later = &server.get("/v1/stacks/web/resources").expect(200)["resources"][1];
    assert_eq!([&later["status"], &later["type"]], ["waiting", "test::Value"]);
    assert_eq!(later["dependencies"], json!(["first"]));
}

#[test]
fn events_can_be_followed_from_a_cursor_or_from_a_traversal() {
    let (_project, _rest, server) = with_rest("");
    converge(&server, "web", &body(values(["a"])));
    let cursor = server.get("/v1/stacks/web/events").expect(200)["cursor"].clone();
    let follow = server.get(&format!("/v1/stacks/web/events?after={}&wait=170s", text(&cursor)));
    let follower = std::thread::spawn(|| follow.expect(200));
    converge(&server, "web", &body(json!({"b": thing("b")})));

    let second = server.get("/v1/stacks/web/events?traversal=2").expect(200);
    assert_eq!(follower.join().unwrap()["events"][0], second["events"][0]);
    assert!(each(&second["events"], "traversal").iter().all(|traversal| *traversal == "2"));
    assert!(!each(&second["events"], "status").contains(&"audit"));
    let audited = server.get("/v1/stacks/web/events?audit=true").expect(200);
    assert!(audited.to_string().contains("/things"), "{audited}");
    server.get("/v1/stacks/web/events?after=999999").expect(410);
}

#[test]
fn a_secret_is_masked_in_every_answer_unless_it_is_asked_for() {
    let project = project();
    let server = project.serve("");
    let request = json!({"parameters": {"word": "open-sesame"}, "template": "
parameters: {word: {type: string, hidden: true}}
resources: {v: {type: test::Value, properties: {value: 'say ${params.word}'}}}
outputs: {said: {value: '${v.value}'}}"});
    let preview =
        |query: &str| server.post(&format!("/v1/stacks/new/preview{query}")).json(&request).expect(200);
    assert!(!preview("").to_string().contains("sesame"));
    assert_eq!(preview("?show_secrets=true")["outputs"]["said"], "say open-sesame");

    assert_eq!(converge(&server, "web", &request)["outputs"]["said"], "(secret)");
    for path in ["", "/traversals/1", "/resources", "/events"] {
        let get = |query: &str| server.get(&format!("/v1/stacks/web{path}{query}")).expect(200).to_string();
        assert!(!get("").contains("sesame"), "{path}");
        assert_eq!(get("?show_secrets=true").contains("sesame"), path != "/events", "{path}");
    }
    assert!(!server.process.stderr().contains("sesame"));
}

#[test]
fn actions_and_cancels_are_traversals_and_a_misspelt_action_is_refused() {
    let project = project();
    let server = project.serve("");
    let post = |route: &str| server.post(&format!("/v1/stacks/web/{route}"));
    let resource =
        |delay: &str| body(json!({"a": {"type": "test::Resource", "properties": {"delay": delay}}}));
    post("cancel").expect(404);
    converge(&server, "web", &resource("0s"));
    post("actions/suspnd").expect(422);
    post("actions/suspnd").json(&json!({"resource": "a"})).expect(422);
    assert_eq!(outcome(&server, &post("actions/suspend").expect(202))["outcome"], "complete");
    assert_eq!(server.get("/v1/stacks").expect(200)["stacks"][0]["suspended"], true);
    outcome(&server, &post("actions/resume").expect(202));
    assert_eq!(post("cancel").expect(202)["traversal"], Value::Null);

    let slow = server.put("/v1/stacks/web").json(&resource("1h")).expect(202);
    for busy in ["actions/suspend", "drift"] {
        post(busy).expect(409);
    }
    outcome(&server, &post("cancel").expect(202));
    assert_eq!(outcome(&server, &slow)["outcome"], "cancelled");
}

#[test]
fn a_backup_from_the_api_restores() {
    let project = project();
    let server = project.serve("");
    converge(&server, "web", &body(values(["a", "b"])));
    project.write("backup", server.get("/v1/backup").send().unwrap().bytes().unwrap());
    // The key of a state in PostgreSQL is in the environment.
    if project.exists(".sinter") {
        std::fs::create_dir(project.path("copy")).unwrap();
        std::fs::copy(project.path(".sinter/key"), project.path("copy/key")).unwrap();
    }
    project.run("restore backup --state copy --yes").succeeds();
    project.run("show web --state copy").succeeds().says("test::Value");
}
