//! `allow.http`, and the credentials that the host adds.

use serde_json::{Value, json};

use crate::misfit::{self, done, fails, fails_in_plan, fetch, grant, post_form};
use crate::servers::{self, Echo};

const TOKEN: &str = "correct-horse-battery";
const BEARER: &str = "headers = { Authorization = { env = \"API_TOKEN\", prefix = \"Bearer \" } }";

#[test]
fn an_ungranted_port_is_not_reached_directly_or_by_a_redirect() {
    let (granted, other) = (Echo::start(), Echo::start());
    let Some(project) = misfit::project(&grant(&granted.origin(), "")) else { return };
    let line = format!("allow.http = [{{ origin = \"{}\" }}]", other.origin());
    fails(&project, fetch("GET", other.origin()), &[&line, "[providers.misfit] at sinter.toml:1"]);
    fails(&project, fetch("GET", format!("{}/to/{}/", granted.origin(), other.origin())), &[&line]);
    assert_eq!((granted.heads().len(), other.heads().len()), (1, 0));
}

#[test]
fn a_provider_that_dumps_all_it_sees_shows_no_credential_while_its_calls_carry_it() {
    let server = Echo::start();
    let Some(project) = misfit::project(&grant(&server.origin(), BEARER)) else { return };
    let project = project.env("API_TOKEN", TOKEN);
    assert_eq!(
        done(&project, json!({"do": "dump"})),
        json!({"environment": [], "arguments": [], "config": "{}"})
    );

    let deed = json!({"do": "fetch", "url": server.origin(), "headers": {"authorization": "mine"}, "reversed": true});
    let seen: String = done(&project, deed).as_str().unwrap().chars().rev().collect();
    assert!(!seen.contains(TOKEN) && seen.matches("authorization: Bearer ***").count() == 2, "{seen}");
    let head = &server.heads()[0];
    assert!(head.contains(&format!("authorization: Bearer {TOKEN}")) && !head.contains("mine"), "{head}");
}

#[test]
fn a_credential_does_not_follow_a_redirect_to_another_granted_origin() {
    let (first, second) = (Echo::start(), Echo::start());
    let keys = format!(
        "allow.http = [{{ origin = \"{}\", {BEARER} }}, {{ origin = \"{}\" }}]",
        first.origin(),
        second.origin()
    );
    let Some(project) = misfit::project(&keys) else { return };
    done(
        &project.env("API_TOKEN", TOKEN),
        fetch("GET", format!("{}/to/{}/", first.origin(), second.origin())),
    );
    assert!(first.heads()[0].contains(TOKEN) && !second.heads()[0].contains("authorization"));
}

#[test]
fn a_credential_in_a_file_is_read_for_each_call() {
    let server = Echo::start();
    let Some(project) =
        misfit::project(&grant(&server.origin(), "headers = { X-Key = { file = \"token\" } }"))
    else {
        return;
    };
    misfit::plot(&project, fetch("GET", server.origin()));
    let host = project.serve("");
    for (stack, token) in [("one", "first-token"), ("two", "second-token")] {
        project.write("token", format!("{token}\n"));
        let body = json!({"template": project.read("stack.json")});
        host.put(&format!("/v1/stacks/{stack}")).json(&body).send().unwrap().error_for_status().unwrap();
        let report: Value = host.get(&format!("/v1/stacks/{stack}?wait=60s")).send().unwrap().json().unwrap();
        assert_eq!(report["outcome"], "complete");
        assert!(server.heads().last().unwrap().contains(&format!("x-key: {token}")));
    }
}

#[test]
fn a_missing_credential_is_named_and_nothing_is_sent() {
    let server = Echo::start();
    let Some(project) =
        misfit::project(&grant(&server.origin(), "headers = { X-Key = { env = \"NO_SUCH_KEY\" } }"))
    else {
        return;
    };
    misfit::plot(&project, fetch("POST", server.origin()));
    project.run("up s -t stack.json --yes").exits(1).says("NO_SUCH_KEY is not set").says("sinter.toml:3");
    assert!(server.heads().is_empty());
}

#[test]
fn a_grant_holds_to_its_methods_and_its_path() {
    let server = Echo::start();
    let url = |path| format!("{}{path}", server.origin());
    let Some(project) =
        misfit::project(&grant(&server.origin(), "methods = [\"GET\", \"POST\"], path_prefix = \"/v1\""))
    else {
        return;
    };
    fails(&project, fetch("DELETE", url("/v1/a")), &["add \"DELETE\" to `methods`", "sinter.toml:3"]);
    fails(&project, fetch("GET", url("/v1/../admin")), &["/admin", "path_prefix"]);
    let mut disguised = fetch("POST", url("/v1/a"));
    disguised["headers"] = json!({"x-http-method-override": "delete"});
    fails(&project, disguised, &["add \"DELETE\" to `methods`"]);
    assert!(server.heads().is_empty());
    assert_eq!(done(&project, fetch("POST", url("/v1/a?b=c")))["status"], 200);
    assert!(server.heads()[0].starts_with("POST /v1/a?b=c "));
}

#[test]
fn a_plan_only_reads_unless_read_methods_says_more() {
    let server = Echo::start();
    let Some(project) = misfit::project(&grant(&server.origin(), "")) else { return };
    fails_in_plan(&project, fetch("POST", server.origin()), &["read_methods = [\"POST\"]", "sinter.toml:3"]);
    assert!(server.heads().is_empty());
    misfit::configure(&project, &grant(&server.origin(), "read_methods = [\"POST\"]"));
    project.json("preview s -t stack.json");
    assert!(server.heads()[0].starts_with("POST"));
}

#[test]
fn a_name_is_checked_again_on_the_address_that_it_resolves_to() {
    let server = Echo::start();
    let origin = format!("http://localhost:{}", server.port);
    let Some(project) = misfit::project(&grant(&origin, "addresses = [\"127.0.0.2\"]")) else { return };
    fails(&project, fetch("GET", origin.clone()), &["localhost resolves to", "addresses = ["]);
    assert!(server.heads().is_empty());
    misfit::configure(&project, &grant(&origin, ""));
    assert_eq!(done(&project, fetch("GET", origin))["status"], 200);
}

#[test]
fn a_plan_posts_only_what_a_rule_calls_reading() {
    let server = Echo::start();
    let rule = r#"reads = [
        { form = "Action", values = ["Describe*"] },
        { header = "X-Target", values = ["*.List*"] },
        { query = "op", values = ["stat"] },
    ]"#;
    let Some(project) = misfit::project(&grant(&server.origin(), rule)) else { return };
    fails_in_plan(&project, post_form(server.origin(), "Action=DeleteDisk"), &["`Action` to `reads`"]);
    fails_in_plan(&project, fetch("GET", format!("{}/?Action=DeleteDisk", server.origin())), &["`reads`"]);
    let targeted = |target: &str| {
        let mut deed = fetch("POST", server.origin());
        deed["headers"] = json!({"x-target": target});
        deed
    };
    let queried = |query: &str| fetch("POST", format!("{}/?{query}", server.origin()));
    fails_in_plan(&project, targeted("Disks.Delete"), &["`x-target` to `reads`"]);
    fails_in_plan(&project, queried("op=remove"), &["`op` to `reads`"]);
    fails_in_plan(&project, queried("op=stat&_method=DELETE"), &["may only read"]);
    assert!(server.heads().is_empty());
    for mut deed in
        [post_form(server.origin(), "Action=DescribeDisks"), targeted("Disks.ListAll"), queried("op=stat")]
    {
        let before = server.heads().len();
        deed["during"] = "plan".into();
        misfit::plot(&project, deed);
        project.json("preview s -t stack.json");
        assert!(server.heads()[before].starts_with("POST"));
    }
}

#[test]
fn a_wildcard_reaches_subdomains_under_the_rule_on_addresses() {
    let server = Echo::start();
    let at = |host| format!("http://{host}:{}", server.port);
    let Some(project) = misfit::project(&grant(&at("*.api.localhost"), "addresses = [\"127.0.0.2\"]")) else {
        return;
    };
    fails(&project, fetch("GET", at("eu.api.localhost")), &["eu.api.localhost resolves to"]);
    misfit::configure(&project, &grant(&at("*.api.localhost"), ""));
    fails(&project, fetch("GET", at("api.localhost")), &["allow.http = ["]);
    assert!(server.heads().is_empty());
    done(&project, fetch("GET", at("a.eu.api.localhost")));
    assert!(server.heads()[0].contains("host: a.eu.api.localhost:"));
}

#[test]
fn requests_go_through_the_proxy_that_the_environment_names_unless_they_are_for_loopback() {
    let (proxy, server) = (Echo::start(), Echo::start());
    let grants =
        format!("allow.http = [{{ origin = \"{}\" }}, {{ origin = \"http://api.test\" }}]", server.origin());
    let Some(project) = misfit::project(&grants) else { return };
    let project = project.env("HTTP_PROXY", proxy.origin()).env("NO_PROXY", "");
    done(&project, fetch("GET", server.origin()));
    assert_eq!((proxy.heads().len(), server.heads().len()), (0, 1));
    done(&project, fetch("GET", "http://api.test".into()));
    assert!(proxy.heads()[0].starts_with("GET http://api.test/ "));

    let (port, names) = servers::socks(server.port);
    let project = project.env("HTTP_PROXY", "").env("ALL_PROXY", format!("socks5h://127.0.0.1:{port}"));
    done(&project, fetch("GET", "http://api.test".into()));
    assert_eq!((&names.lock().unwrap()[..], server.heads().len()), (&["api.test".to_owned()][..], 2));
}

#[test]
fn tls_uses_the_grants_authority_and_client_certificate() {
    let Some(project) = misfit::project("") else { return };
    let Some(server) = Echo::with_tls(&project) else { return };
    let origin = format!("https://127.0.0.1:{}", server.port);
    let identity = "client_certificate = \"client.pem\", client_key = { file = \"client.key\" }";
    misfit::configure(&project, &grant(&origin, &format!("ca_bundle = \"client.pem\", {identity}")));
    fails(&project, fetch("GET", origin.clone()), &["certificate"]);
    misfit::configure(&project, &grant(&origin, "ca_bundle = \"ca.pem\""));
    fails(&project, fetch("GET", origin.clone()), &[]);
    assert!(server.heads().is_empty());
    misfit::configure(&project, &grant(&origin, &format!("ca_bundle = \"ca.pem\", {identity}")));
    assert_eq!(done(&project, fetch("GET", origin))["status"], 200);
}
