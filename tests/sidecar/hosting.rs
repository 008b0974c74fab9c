//! How a server listens, stops, and tells of itself.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sinter_harness::rest::Match;
use sinter_harness::{Running, http_client, require, wait_for, wait_until};

use crate::client::{Exchange, Watch, body, converge, text, thing, values, with_rest};
use crate::suite::project;

fn logs(process: &Running) -> Vec<Value> {
    let written = process.stderr();
    let whole = written.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

pub fn url(process: &Running) -> String {
    let listening = || logs(process).into_iter().find(|line| line["message"] == "listening");
    text(&wait_for("the server to listen", listening)["url"]).to_owned()
}

#[test]
fn sigterm_lets_calls_end_and_the_next_server_carries_on_unasked() {
    let (_project, rest, mut server) = with_rest("");
    let hold = rest.hold(Match::new("POST", "/things"));
    let mut second = thing("second");
    second["depends_on"] = json!(["first"]);
    server.put("/v1/stacks/web").json(&body(json!({"first": thing("first"), "second": second}))).expect(202);
    let watch = Watch::open(server.get("/v1/watch"), None).unwrap();
    hold.wait_for(1);

    server.process.terminate();
    wait_until("the drain", || server.get("/readyz").send().unwrap().status() == 503);
    let refused = server.delete("/v1/stacks/web").send().unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (503, true));
    hold.release();
    server.process.wait().succeeds();
    assert_eq!(watch.count(), 1);
    assert_eq!(rest.names("/things"), ["first"]);

    server.restart();
    wait_until("the second object", || rest.names("/things") == ["first", "second"]);
    assert_eq!(rest.count(&Match::new("POST", "/things")), 2);
}

#[test]
fn a_unix_socket_with_no_token_is_its_owners_alone_and_is_reused_after_a_kill() {
    let project = project();
    project.write("stack.yaml", json!({"resources": values(["a"])}).to_string());
    let mut first = project.spawn("serve --listen unix:api.sock");
    let server = url(&first);
    assert_eq!(project.path("api.sock").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.json(&format!("up web -t stack.yaml --server {server}"))["changes"]["a"], "created");
    project.run("serve --listen unix:api.sock --state other").exits(2).says("in use");
    project.run("serve --listen unix:stack.yaml --state other").exits(2);
    assert!(project.read("stack.yaml").contains("resources"));

    first.kill();
    let second = project.spawn("serve --listen unix:api.sock");
    project.run(&format!("list --server {}", url(&second))).succeeds().says("web");
    // Without --server, a command finds the server through the state.
    project.run("list").succeeds().says("web");
}

#[test]
fn tls_is_spoken_with_the_given_certificate() {
    let Some(openssl) = require("openssl") else { return };
    let project = project().env("SINTER_TOKEN", "token");
    let line = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=sinter \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    Running::start(project.program(openssl).args(line.split_whitespace())).wait().succeeds();
    project.run("serve --listen 127.0.0.1:0 --tls-cert key.pem --tls-key cert.pem").exits(2).says("cert.pem");

    let process = project.spawn("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem");
    let stacks = format!("{}/v1/stacks", url(&process));
    assert!(http_client().get(stacks.replace("https", "http")).send().is_err());
    assert!(http_client().get(&stacks).send().is_err());
    let root = reqwest::Certificate::from_pem(project.read("cert.pem").as_bytes()).unwrap();
    let trusting = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    assert_eq!(trusting.get(&stacks).bearer_auth("token").expect(200)["stacks"], json!([]));
    let list = format!("list --server {}", url(&process));
    assert_ne!(project.run(&list).status, Some(0));
    project.env("SSL_CERT_FILE", "cert.pem").run(&list).succeeds();
}

#[test]
fn metrics_and_logs_tell_of_requests_and_hold_no_token() {
    let project = project();
    let server = project.serve("");
    converge(&server, "web", &body(values(["a"])));
    let metrics = || server.get("/metrics").send().unwrap().text().unwrap();
    let watch = Watch::open(server.get("/v1/watch"), None);
    let text = metrics();
    assert!(
        text.contains(r#"sinter_http_requests_total{method="PUT",route="/v1/stacks/{name}",status="202"} 1"#)
    );
    assert!(text.contains("sinter_watchers 1") && text.contains("sinter_commits_total"), "{text}");
    drop(watch);
    wait_until("the watch to be forgotten", || metrics().contains("sinter_watchers 0"));

    let put = logs(&server.process).into_iter().find(|line| line["method"] == "PUT").unwrap();
    assert_eq!([&put["path"], &put["token"]], ["/v1/stacks/web", "SINTER_TOKEN"]);
    assert!(!server.process.stderr().contains(sinter_harness::Server::TOKEN));
}

#[test]
fn under_a_steady_load_only_the_feed_grows() {
    let project = project();
    let server = project.serve("--keep-events 100");
    let size_after = |rounds: std::ops::Range<usize>| {
        rounds.for_each(|round| drop(converge(&server, "web", &body(values([format!("r{}", round % 2)])))));
        server.get("/v1/backup").send().unwrap().bytes().unwrap().len()
    };
    let (early, late) = (size_after(0..110), size_after(110..220));
    // The feed keeps its last 65,536 entries, and gets one for each request.
    assert!(late < early + 110 * 110, "{early} bytes, then {late}");
}

#[test]
fn drift_is_reported_or_repaired_on_each_stacks_own_interval() {
    let (_project, rest, server) = with_rest("--drift watched=1s --repair mended-*=1s");
    for stack in ["watched", "mended-1", "watched-not"] {
        converge(&server, stack, &body(json!({"a": thing(stack)})));
    }
    for object in rest.objects("/things") {
        rest.remove(&format!("/things/{}", text(&object["id"])));
    }
    let metrics = || server.get("/metrics").send().unwrap().text().unwrap();
    wait_until("the report", || metrics().contains(r#"sinter_drifted_resources{stack="watched"} 1"#));
    wait_until("the repair", || rest.made() == 4);
    assert_eq!(rest.names("/things"), ["mended-1"]);
    assert!(!metrics().contains("watched-not"));
}
