//! `allow.http`, and the credentials that the host adds.

use base64::Engine;
use serde_json::{Value, json};

use crate::misfit::{self, done, fails, fails_in_plan};
use crate::servers::Echo;

const TOKEN: &str = "correct-horse-battery";
const BEARER: &str = "headers = { Authorization = { env = \"API_TOKEN\", prefix = \"Bearer \" } }";

fn fetch(method: &str, url: String) -> Value {
    json!({"do": "fetch", "method": method, "url": url})
}

fn grant(origin: &str, keys: &str) -> String {
    format!("allow.http = [{{ origin = \"{origin}\", {keys} }}]")
}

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
fn requests_go_through_the_proxy_that_the_environment_names() {
    let (proxy, server) = (Echo::start(), Echo::start());
    let Some(project) = misfit::project(&grant(&server.origin(), "")) else { return };
    let project = project.env("HTTP_PROXY", proxy.origin()).env("NO_PROXY", "").env("no_proxy", "");
    done(&project, fetch("GET", server.origin()));
    assert!(proxy.heads()[0].starts_with(&format!("GET {}/ ", server.origin())) && server.heads().is_empty());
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

#[test]
fn a_kubeconfig_gives_the_server_and_the_credentials_to_the_host_alone() {
    let Some(project) =
        misfit::project("allow.http = [{ kubeconfig = \"kube/config\", context = \"test\" }]")
    else {
        return;
    };
    let Some(server) = Echo::with_tls(&project) else { return };
    let authority = base64::engine::general_purpose::STANDARD.encode(project.read("ca.pem"));
    let kubeconfig = format!(
        "current-context: other
contexts:
- {{name: other, context: {{cluster: local, user: plugin}}}}
- {{name: test, context: {{cluster: local, user: robot}}}}
clusters:
- name: local
  cluster: {{server: 'https://127.0.0.1:{}/k8s', certificate-authority-data: {authority}}}
users:
- {{name: plugin, user: {{exec: {{command: login}}}}}}
- name: robot
  user: {{tokenFile: token, client-certificate: ../client.pem, client-key: ../client.key}}",
        server.port
    );
    project.write("kube/config", kubeconfig).write("kube/token", TOKEN);
    let result = done(&project, fetch("GET", "https://kubernetes.default.svc/api/v1".into()));
    assert!(result["body"].as_str().unwrap().contains("Bearer ***"), "{result}");
    let head = &server.heads()[0];
    assert!(head.starts_with("GET /k8s/api/v1 ") && head.contains(TOKEN), "{head}");

    misfit::configure(&project, "allow.http = [{ kubeconfig = \"kube/config\" }]");
    project.run("up s -t stack.json --yes").exits(1).says("`exec` is not supported");
    misfit::configure(&project, "allow.http = [{ kubeconfig = \"kube/config\", context = \"tset\" }]");
    project.run("up s -t stack.json --yes").exits(1).says("did you mean `test`?");
}
