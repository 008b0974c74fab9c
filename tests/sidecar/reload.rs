//! Changing a server's config, tokens and certificate while it runs.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use sinter_harness::rest::{Match, Settings};
use sinter_harness::{PATIENCE, Rest, repository, wait_for, wait_until};

use crate::client::{Exchange, body, converge, metrics, outcome, text, thing, thing_of, values};
use crate::hosting::url;
use crate::site::{Site, token};
use crate::suite::project;

#[test]
fn a_hangup_adds_a_provider_and_commands_with_the_new_config_are_served() {
    let (project, rest) = (project(), Rest::start());
    let server = project.serve("");
    let template = body(json!({"a": thing("a")}));
    server.put("/v1/stacks/web").json(&template).expect(422);

    project.write("sinter.toml", rest.provider_table("api")).write("stack.json", text(&template["template"]));
    kill_process(Pid::from_raw(server.process.id().cast_signed()).unwrap(), Signal::HUP).unwrap();
    wait_until("the reload", || metrics(&server).contains(r#"sinter_reloads_total{outcome="done"} 1"#));
    assert!(metrics(&server).contains(r#"sinter_reloads_total{outcome="refused"} 0"#));
    converge(&server, "web", &template);
    assert_eq!(project.up("web", "stack.json")["outcome"], "complete");
    assert_eq!(rest.made(), 1);
}

#[test]
fn one_bad_file_leaves_all_the_old_ones_in_force_and_says_why() {
    let site = Site::start();
    let (config, tokens) = (site.project.read("sinter.toml"), site.project.read("tokens.toml"));
    let more_config = config.clone() + &site.acme.provider_table("added");
    let more_tokens = tokens + &token("added", "tenant = '*'");
    site.project.write("broken.wasm", "not a component");
    for (config, tokens, reason) in [
        (more_config.clone() + "[tenants.a\n", more_tokens.clone(), "sinter.toml:"),
        (more_config.clone() + "config.colour = 1\n", more_tokens.clone(), "sinter.toml:"),
        (more_config.replace("base_url", "base_uri"), more_tokens.clone(), "is misconfigured"),
        (
            more_config.clone() + "[providers.b]\nsource = './broken.wasm'",
            more_tokens.clone(),
            "not a WebAssembly",
        ),
        (
            more_config.replace("tenants.globex", "tenants.initech"),
            more_tokens.clone(),
            "no tenant \"globex\"",
        ),
        (more_config.clone(), more_tokens.clone() + "access = 1", "tokens.toml:"),
        (more_config.clone(), String::new(), "no [[token]]"),
    ] {
        site.project.write("sinter.toml", config).write("tokens.toml", tokens);
        let refused = site.server.post("/v1/reload").expect(422);
        assert!(text(&refused["detail"]).contains(reason), "{refused}");
        site.request("added", Method::GET, "/v1/stacks").expect(401);
        site.server.post("/v1/validate").json(&body(json!({"a": thing_of("added", "a")}))).expect(422);
    }
    site.project.write("tokens.toml", more_tokens);
    std::fs::remove_file(site.project.path("sinter.toml")).unwrap();
    assert!(text(&site.server.post("/v1/reload").expect(422)["detail"]).contains("cannot read the file"));
    site.converge("globex-web", &body(json!({"a": thing("a")})));
    assert!(site.server.process.stderr().contains("cannot reload, so the old files stay in force"));

    // The table whose file has been missing from the start does not stand in the way.
    site.project.write("sinter.toml", more_config);
    site.request("acme", Method::POST, "/v1/reload").expect(403);
    site.server.post("/v1/reload").expect(200);
    site.request("added", Method::POST, "/v1/validate")
        .json(&body(json!({"a": thing_of("added", "a")})))
        .expect(200);
}

#[test]
fn a_revoked_token_loses_its_streams_and_waits_and_the_others_keep_theirs() {
    let site = Site::start();
    let hold = site.acme.hold(Match::new("POST", "/things"));
    let accepted = site.put("acme-web", &body(json!({"a": thing("a")}))).expect(202);
    let follow = |token: &str, path: &str| {
        let response = site.request(token, Method::GET, path).send().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream", "{path}");
        response
    };
    let paths = ["/v1/watch", "/v1/stacks/acme-web/watch"];
    let (revoked, kept) = (paths.map(|path| follow("acme", path)), follow("acme-by-prefix", "/v1/watch"));

    std::thread::scope(|scope| {
        let wait = |token, path, status| {
            let request = site.request(token, Method::GET, path);
            scope.spawn(move || request.expect(status))
        };
        let (stack, feed) = ("/v1/stacks/acme-web?wait=170s", "/v1/feed?after=now&wait=170s");
        let (lost, served) =
            ([stack, feed].map(|path| wait("acme", path, 401)), wait("acme-by-prefix", stack, 200));
        // Meanwhile the waits begin. This is not in the tenant's feed.
        site.converge("globex-web", &body(json!({"a": thing("a")})));
        let tokens = site.project.read("tokens.toml");
        site.project.write("tokens.toml", tokens.replace(&token("acme", "tenant = 'acme'"), ""));
        site.server.post("/v1/reload").expect(200);
        for mut stream in revoked {
            stream.read_to_end(&mut Vec::new()).unwrap();
        }
        lost.into_iter().for_each(|wait| drop(wait.join().unwrap()));
        hold.release();
        assert_eq!(served.join().unwrap()["outcome"], "complete");
    });
    outcome(&site.server, &accepted);
    converge(&site.server, "acme-new", &body(values(["a"])));
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(kept));
    assert!(lines.any(|line| line.unwrap().contains("acme-new")));
}

#[test]
fn a_tenant_that_is_removed_while_its_body_arrives_gets_no_run_with_the_operators_providers() {
    let site = Site::start();
    let mut stream = TcpStream::connect(site.server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = "POST /v1/stacks/globex-late/runs HTTP/1.1\r\nHost: sinter\r\nAuthorization: Bearer globex\r\n\
                Content-Length: 2\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n";
    stream.write_all(head.as_bytes()).unwrap();
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");

    site.project.write("tokens.toml", token("acme", "tenant = 'acme'"));
    site.reconfigure("globex-*", "initech-*");
    stream.write_all(b"{}").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 401"), "{answer}");
    site.server.get("/v1/stacks/globex-late").expect(404);
}

#[test]
fn new_connections_get_the_new_certificate_and_open_ones_stay() {
    let project = project().env("SINTER_TOKEN", "token");
    let issue = || {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let pem = |label: &str, der: &[u8]| {
            let digits = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, der);
            format!("-----BEGIN {label}-----\n{digits}\n-----END {label}-----\n")
        };
        let root = reqwest::Certificate::from_der(issued.cert.der()).unwrap();
        drop(sinter_harness::http_client());
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
        (
            pem("CERTIFICATE", issued.cert.der()),
            pem("PRIVATE KEY", &issued.signing_key.serialize_der()),
            client,
        )
    };
    let [(first, first_key, old), (second, second_key, new)] = [issue(), issue()];
    project.write("cert.pem", first).write("key.pem", first_key);
    let process = project.spawn("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem");
    let url = url(&process);
    let reload = || old.post(format!("{url}/v1/reload")).bearer_auth("token");
    let mut watch = old.get(format!("{url}/v1/watch")).bearer_auth("token").send().unwrap();

    project.write("cert.pem", second);
    assert!(text(&reload().expect(422)["detail"]).contains("cannot use cert.pem with key.pem"));
    assert!(new.get(format!("{url}/healthz")).send().is_err());
    project.write("key.pem", second_key);
    reload().expect(200);
    new.put(format!("{url}/v1/stacks/web")).bearer_auth("token").json(&body(values(["a"]))).expect(202);
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(&mut watch));
    assert!(lines.any(|line| line.unwrap().contains("\"web\"")));
}

/// A create that stays pending, and one that waits for it.
pub fn pending(rest: &Rest, server: &sinter_harness::Server) -> serde_json::Value {
    let mut first = thing("first");
    first["properties"]["ready_when"] = json!({"field": "status", "equals": "ready"});
    let mut second = thing("second");
    second["depends_on"] = json!(["first"]);
    let accepted =
        server.put("/v1/stacks/web").json(&body(json!({"first": first, "second": second}))).expect(202);
    wait_until("a poll", || rest.count(&Match::new("GET", "/things/")) > 0);
    accepted
}

pub fn slow_service() -> Rest {
    Rest::with(Settings { settle: Duration::from_secs(3600), ..Settings::default() })
}

#[test]
fn a_running_operation_ends_on_its_build_and_the_next_begins_on_the_new_one() {
    let (project, rest) = (project(), slow_service());
    let build = std::fs::read(repository().join("providers/dist/rest.wasm")).unwrap();
    project.write("sinter.toml", rest.provider_table("api").replace("builtin:rest", "./api.wasm"));
    project.write("api.wasm", &build);
    let server = project.serve("");
    let accepted = pending(&rest, &server);

    // Another provider altogether, which could not answer for the first create.
    project.write("api.wasm", std::fs::read(repository().join("providers/dist/random.wasm")).unwrap());
    let config = project.read("sinter.toml");
    project.write(
        "sinter.toml",
        config.lines().filter(|it| !it.starts_with("config")).collect::<Vec<_>>().join("\n"),
    );
    server.post("/v1/reload").expect(200);
    converge(&server, "other", &body(json!({"a": {"type": "api::Id"}})));
    rest.settle();
    let report = outcome(&server, &accepted);
    assert_eq!(report["changes"]["first"], "created", "{report}");
    assert!(text(&report["reason"]).contains("second") && text(&report["reason"]).contains("api::Resource"));
}

#[test]
fn an_operation_whose_provider_is_removed_ends_and_nothing_new_begins() {
    let (project, rest) = (project(), slow_service());
    project.write("sinter.toml", rest.provider_table("api"));
    let server = project.serve("");
    let accepted = pending(&rest, &server);
    project.write("sinter.toml", "");
    server.post("/v1/reload").expect(200);
    rest.settle();
    let report = outcome(&server, &accepted);
    assert_eq!(report["changes"]["first"], "created", "{report}");
    assert!(text(&report["reason"]).contains("no provider named `api`"), "{report}");
    assert_eq!(rest.made(), 1);
}

#[test]
fn a_server_that_starts_without_a_running_stacks_provider_leaves_it_until_a_reload_brings_that() {
    let (project, rest) = (project(), slow_service());
    project.write("sinter.toml", rest.provider_table("api"));
    let mut server = project.serve("");
    let accepted = pending(&rest, &server);
    let mut later = thing("unwanted");
    later["depends_on"] = json!(["pause"]);
    let pause = json!({"type": "test::Resource", "properties": {"delay": "1h"}});
    server.put("/v1/stacks/unwanted").json(&body(json!({"pause": pause, "later": later}))).expect(202);
    server.process.terminate();
    server.process.wait();
    project.write("sinter.toml", "");
    server.restart();
    let said = wait_for("the warning", || {
        Some(server.process.stderr()).filter(|log| log.contains("leaving the stack"))
    });
    assert!(said.contains("no provider named `api`"), "{said}");
    assert!(server.get("/v1/stacks/web").expect(200)["outcome"].is_null());
    let cancelled = outcome(&server, &server.post("/v1/stacks/unwanted/cancel").expect(202));
    assert_eq!(cancelled["outcome"], "cancelled");

    rest.settle();
    project.write("sinter.toml", rest.provider_table("api"));
    server.post("/v1/reload").expect(200);
    assert_eq!(outcome(&server, &accepted)["outcome"], "complete");
}
