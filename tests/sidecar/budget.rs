//! What one request can make a server hold and compute.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};
use sinter_harness::rest::Match;
use sinter_harness::{Rest, Server, wait_until};

use crate::client::{Exchange, body, converge, outcome, text, thing};
use crate::suite::project;

/// The client leaves when this is dropped.
fn send(server: &Server, route: &str, body: &Value) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let (token, body) = (Server::TOKEN, body.to_string());
    let headers = format!("host: x\r\nauthorization: Bearer {token}\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{route} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    stream
}

fn is_planning(server: &Server) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap().flatten();
    threads.filter_map(|it| fs::read_to_string(it.path().join("comm")).ok()).any(|name| name == "planner\n")
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it finds the planner's thread in /proc")]
fn a_planner_stops_when_its_client_leaves() {
    let project = project();
    let server = project.serve("");
    // Each resource stays within what it may take for free, and all of them take far longer than a test waits.
    let busy = json!({
        "type": "test::Value",
        "for_each": "${range(1000)}",
        "properties": {"value": "${length([for n in range(1000) : n * n * n])}"},
    });
    let request = body((0..300).map(|n| (format!("r{n}"), busy.clone())).collect());
    for route in ["POST /v1/validate", "POST /v1/stacks/web/preview", "PUT /v1/stacks/web"] {
        let client = send(&server, route, &request);
        wait_until("the planner to start", || is_planning(&server));
        drop(client);
        wait_until("the planner to stop", || !is_planning(&server));
    }
    server.get("/v1/stacks/web").expect(404);
}

#[test]
fn the_reads_of_a_refresh_end_when_its_client_leaves() {
    let (project, rest) = (project(), Rest::start());
    project.write("sinter.toml", rest.provider_table("api") + "limits = { parallel = 1, call = '1h' }\n");
    let server = project.serve("");
    let mut request = body(json!({"a": thing("a")}));
    converge(&server, "web", &request);

    let hold = rest.hold(Match::new("GET", "/things"));
    request["refresh"] = true.into();
    let client = send(&server, "POST /v1/stacks/web/preview", &request);
    hold.wait_for(1);
    drop(client);
    // The provider's one place is free again only if the read has been given up.
    server.put("/v1/stacks/other").json(&body(json!({"b": thing("b")}))).expect(202);
    wait_until("another stack's create", || rest.made() == 2);
}

/// A text of so many bytes, and the value of `after`.
fn padded(bytes: usize, after: &str) -> Value {
    json!({"type": "test::Value", "properties": {"value": format!(r#"${{format("%{bytes}s", {after})}}"#)}})
}

#[test]
fn a_run_past_a_limit_that_its_preview_could_not_see_stays_failed_after_a_restart() {
    let project = project();
    let mut server = project.serve("");
    let resources = json!({"id": {"type": "random::Id"}, "big": padded(1 << 20, "id.value")});
    let outputs: Value = (0..1000).map(|n| (format!("o{n}"), json!({"value": "${big.value}"}))).collect();
    let request = json!({"template": json!({"resources": resources, "outputs": outputs}).to_string()});
    let accepted = server.put("/v1/stacks/web").json(&request).expect(202);
    let report = outcome(&server, &accepted);
    assert_eq!(report["outcome"], "failed");
    assert!(text(&report["reason"]).contains("the outputs together weigh more than the limit of 128 MiB"));

    server.restart();
    let stack = server.get("/v1/stacks/web").expect(200);
    assert_eq!((&stack["outcome"], &stack["traversal"]), (&report["outcome"], &accepted["traversal"]));
}

#[test]
fn a_preview_gives_the_changes_past_its_allowance_only_whole() {
    let project = project();
    let server = project.serve("");
    let request = body(json!({"a": padded(9 << 20, "1"), "b": padded(9 << 20, "2"), "c": padded(9, "3")}));
    let preview = server.post("/v1/stacks/web/preview").json(&request).expect(200);
    let size = |part: &Value| part.as_str().map(str::len);
    let sizes = |it: &Value| (size(&it["properties"][0]["new"]), size(&it["edits"][0]["new"]));
    let found: Vec<_> = preview["resources"].as_array().unwrap().iter().map(sizes).collect();
    assert_eq!(found, [(Some(9 << 20), Some(9 << 20)), (Some(9 << 20), None), (Some(9), Some(9))]);
}

#[test]
fn a_state_of_too_many_items_is_refused_before_it_is_parsed() {
    let project = project();
    let state = format!(r#"{{"version": 4, "outputs": {{"a": {{"value": [{}1]}}}}}}"#, "1,".repeat(8 << 20));
    let server = project.serve("");
    let refusal = server.post("/v1/stacks/web/import/terraform").json(&json!({"state": state})).expect(413);
    assert_eq!(refusal["detail"], "a state has at most 8388608 items in its lists and objects");
}
