//! Requests that are malformed, too large, too slow or too many.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use sinter_harness::{PATIENCE, Running, Server, free_port, http_client, wait_for, wait_until};

use crate::client::{Exchange, body, converge, text, values};
use crate::suite::project;

const MIB: usize = 1 << 20;

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

/// The head of a PUT, without the empty line that ends it.
fn put(header: &str) -> String {
    format!(
        "PUT /v1/stacks/web HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\n{header}\r\n",
        Server::TOKEN
    )
}

#[track_caller]
fn assert_problem(mut stream: TcpStream, status: u16) {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer}");
    assert!(answer.contains("application/problem+json") && answer.contains(&format!("\"status\":{status}")));
}

#[test]
fn a_malformed_request_gets_problem_details_and_changes_nothing() {
    let project = project();
    let server = project.serve("");
    let deep = format!(r#"{{"template": "", "parameters": {{"a": {}}}}}"#, "[".repeat(100_000));
    let bodies: [(&[u8], &str); 9] = [
        (b"", "missing field `template`"),
        (b"{", "EOF"),
        (b"[\"\"]", "must be a JSON object"),
        (b"{\"template\": \"\xff\"}", "line 1"),
        (br#"{"template": 7}"#, "expected a string"),
        (br#"{"template": "", "rolback": true}"#, "unknown field `rolback`"),
        (br#"{"template": "", "timeout": "soon"}"#, "`timeout` is not a duration"),
        (br#"{"template": "", "parallel": 0}"#, "more than 0"),
        (deep.as_bytes(), "recursion"),
    ];
    for (bytes, cause) in bodies {
        let problem = server.put("/v1/stacks/web").body(bytes.to_vec()).expect(400);
        assert!(text(&problem["detail"]).contains(cause), "{problem}");
    }
    for name in ["a%2Fb", "%00", "%ff", "a.b", "%3Cscript%3E", &"n".repeat(129)] {
        server.put(&format!("/v1/stacks/{name}")).json(&body(values(["a"]))).expect(400);
    }
    for path in ["?limit=0", "?limit=-1", "?after=%00", "/web/traversals/1?wait=x", "/web?show_secrets=maybe"]
    {
        server.get(&format!("/v1/stacks{path}")).expect(400);
    }
    server.get("/v1/watch").header("Last-Event-ID", "what").expect(400);
    server.get("/v1/nothing").expect(404);
    server.post("/v1/stacks/web").expect(405);
    server.post("/healthz").expect(405);
    assert_eq!(server.get("/v1/stacks").expect(200)["stacks"], json!([]));
}

#[test]
fn what_is_not_http_or_has_a_huge_head_gets_problem_details_too() {
    let project = project();
    let server = project.serve("");
    assert_problem(connect(&server, "hello there\r\n\r\n"), 400);
    assert_problem(connect(&server, &(put("content-length: many") + "\r\n")), 400);
    assert_problem(connect(&server, &(put(&format!("padding: {}", "x".repeat(100_000))) + "\r\n")), 431);
    assert_eq!(server.request(reqwest::Method::HEAD, "/v1/stacks/web").send().unwrap().status(), 404);
}

#[test]
fn connections_beyond_the_limit_are_told_to_come_back() {
    let project = project();
    let address = format!("127.0.0.1:{}", free_port());
    let line = format!("ulimit -n 80; SINTER_TOKEN=t exec \"$0\" serve --listen {address}");
    let _server = Running::start(project.program("sh").args(["-c", &line]).arg(project.binary()));
    let watch = || http_client().get(format!("http://{address}/v1/watch")).bearer_auth("t").send();
    let mut open = vec![wait_for("the server", || watch().ok())];
    open.extend((1..40).map(|_| watch().unwrap()));
    assert!(open.iter().all(|answer| answer.status() == 200));
    let refused = watch().unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (503, true));
    open.pop();
    wait_until("a free place", || watch().is_ok_and(|answer| answer.status() == 200));
}

#[test]
fn a_bad_template_is_rejected_with_the_place_of_each_fault() {
    let project = project();
    let server = project.serve("");
    let template = "resources:\n  a: {type: test::Valeu}\n  b: {type: test::Value, properties: {valeu: 1}}";
    let problem = server.put("/v1/stacks/web").json(&json!({"template": template})).expect(422);
    let fault = &problem["errors"][0];
    assert_eq!((&fault["file"], &fault["line"]), (&json!("template.yaml"), &json!(2)));
    assert_eq!(problem["errors"].as_array().unwrap().last().unwrap()["line"], 3);
    assert!(text(&problem["detail"]).contains("Value"), "{problem}");
    server.get("/v1/stacks/web").expect(404);
}

#[test]
fn a_template_reaches_none_of_the_servers_files() {
    let project = project();
    project.write("private.yaml", "outputs: {leak: {value: not-for-clients}}");
    let server = project.serve("");
    let absolute = project.path("private.yaml").display().to_string();
    for name in ["private.yaml", "./private.yaml", &absolute, &format!("file://{absolute}")] {
        let included = json!({"type": "test::Value", "properties": {"value": {"get_file": name}}});
        for resource in [included, json!({"type": name})] {
            let problem = server.put("/v1/stacks/web").json(&body(json!({"a": resource}))).expect(422);
            assert!(!problem.to_string().contains("not-for-clients"));
        }
    }
}

#[test]
fn an_oversized_body_is_refused_however_it_is_sent() {
    let project = project();
    let server = project.serve("");
    assert_problem(connect(&server, &(put("content-length: 9999999999") + "\r\n")), 413);

    // This client reads nothing until it has sent everything.
    let mut chunked = connect(&server, &(put("transfer-encoding: chunked") + "\r\n"));
    let chunk = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB));
    (0..70).for_each(|_| chunked.write_all(chunk.as_bytes()).unwrap());
    assert_problem(chunked, 413);
}

#[test]
fn a_request_that_stalls_is_told_so_and_holds_nobody_up() {
    let project = project();
    let server = project.serve("");
    let in_head = connect(&server, &put("content-length: 100"));
    let in_body = connect(&server, &(put("content-length: 100") + "\r\n{"));
    converge(&server, "other", &body(values(["a"])));
    assert_problem(in_head, 408);
    assert_problem(in_body, 408);
}

#[test]
fn overload_is_told_when_to_come_back_and_passes() {
    let project = project();
    let server = project.serve("");
    let spaces = vec![b' '; 64 * MIB - 1];
    let upload = |_| {
        let mut stream = connect(&server, &(put(&format!("content-length: {}", 64 * MIB)) + "\r\n"));
        stream.write_all(&spaces).ok().map(|()| stream)
    };
    let validate = || server.post("/v1/validate").json(&body(values(["a"]))).send().unwrap();
    // A request that comes before the last upload is read can take its room, so that the upload is the one refused.
    let (uploads, refusal) = wait_for("a refusal", || {
        let uploads: Vec<_> = (0..4).map(upload).collect::<Option<_>>()?;
        let mut answers = (0..10).map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            validate()
        });
        Some((uploads, answers.find(|answer| answer.status() == 429)?))
    });
    assert_eq!(refusal.headers()["retry-after"], "1");
    server.get("/v1/stacks").expect(200);
    drop(uploads);
    wait_until("room for a request", || validate().status() == 200);
}

#[test]
fn a_small_body_of_very_many_items_is_refused_before_it_is_parsed() {
    let project = project();
    let server = project.serve("");
    let ones = "1,".repeat(2 << 20);
    let validate = |value: String| {
        let template = "parameters: {a: {type: string}}";
        server
            .post("/v1/validate")
            .body(format!(r#"{{"template": "{template}", "parameters": {{"a": {value}}}}}"#))
    };
    let refusal = validate(format!("[{ones}1]")).expect(413);
    assert_eq!(refusal["detail"], "a body has at most 1572864 items in its lists and objects");
    validate(format!(r#""\"{ones}""#)).expect(200);
}
