//! Logins at a registry that sends its clients to a token service.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use base64::Engine;
use serde_json::{Value, json};
use sinter_harness::{Finished, Project};

use super::newcomer;
use crate::servers::greeter;

/// What the registry says to a client that it lets in. It holds nothing.
const ADMITTED: &str = "you are in";

fn basic(pair: &str) -> String {
    base64::engine::general_purpose::STANDARD.encode(pair)
}

/// Gives its host. Its token service takes the password and the refresh token `right`, and is down for
/// the repository `down`.
fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().flatten().for_each(answer));
    host
}

fn answer(mut stream: TcpStream) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut form = String::new();
    reader.take(header("content-length: ").parse().unwrap_or(0)).read_to_string(&mut form).unwrap();
    let (target, login) = (head.first().map_or("", String::as_str), header("authorization: "));

    let fields =
        ["grant_type=refresh_token", "refresh_token=right", "service=test", "scope=repository%3Ap%3Apull"];
    let refreshes = fields.iter().all(|field| form.split('&').any(|given| given == *field));
    let (status, body) = match target.contains(" /token") {
        true if target.contains("down") => (503, json!({})),
        true if refreshes || login == format!("Basic {}", basic("me:right")) => {
            (200, json!({"access_token": "granted"}))
        }
        false if login == "Bearer granted" => {
            (404, json!({"errors": [{"code": "MANIFEST_UNKNOWN", "message": ADMITTED}]}))
        }
        _ => (401, json!({})),
    };
    let challenge =
        format!("Bearer realm=\"http://{}/token\",service=\"test\"", stream.local_addr().unwrap());
    let _ = write!(
        stream,
        "HTTP/1.1 {status} -\r\nwww-authenticate: {challenge}\r\nconnection: close\r\n\r\n{body}"
    );
}

fn pull(project: &Project, host: &str, config: &Value) -> Finished {
    project.write("docker/config.json", config.to_string());
    project.run(&format!("provider inspect oci://{host}/p:1")).exits(2).never_says("right")
}

#[test]
fn each_kind_of_login_that_docker_stores_is_used() {
    let (Some(project), host) = (newcomer(), start()) else { return };
    let password = |password: &str| json!({"auth": basic(&format!("me:{password}"))});
    let by_browser = json!({
        format!("https://{host}/v1/access-token"): password("other"),
        format!("https://{host}/v1/"): password("right"),
        format!("https://{host}/v1/refresh-token"): password("other"),
    });
    for auths in [
        by_browser,
        json!({&host: {"auth": basic("0000:"), "identitytoken": "right"}}),
        json!({&host: {"auth": "", "username": "me", "password": "right"}}),
        json!({&host: {"registrytoken": "granted"}}),
    ] {
        pull(&project, &host, &json!({"auths": auths})).says(ADMITTED);
    }

    let helper = "bin/docker-credential-test";
    project.write(
        helper,
        "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"<token>\", \"Secret\": \"right\"}'",
    );
    fs::set_permissions(project.path(helper), fs::Permissions::from_mode(0o755)).unwrap();
    pull(&project, &host, &json!({"credHelpers": {&host: "test"}})).says(ADMITTED);
}

#[test]
fn only_a_refused_login_is_told_to_log_in() {
    let (Some(project), host) = (newcomer(), start()) else { return };
    pull(&project, &host, &json!({"auths": {&host: {"identitytoken": "expired"}}})).says("docker login");
    pull(&project, &host, &json!({"auths": {&host: {"registrytoken": "a\nb"}}})).says("is damaged");

    for empty in ["", "\u{feff}{}\r\n", "{\"auths\": null}"] {
        let down =
            project.write("docker/config.json", empty).run(&format!("provider inspect oci://{host}/down:1"));
        down.exits(2).says("token service").says("answered 503").never_says("docker login");
    }
}

#[test]
fn a_login_for_a_registry_on_this_machine_never_reaches_a_proxy() {
    let (Some(project), host, (port, connections)) = (newcomer(), start(), greeter()) else { return };
    let proxy = format!("http://127.0.0.1:{port}");
    let project =
        project.env("HTTP_PROXY", &proxy).env("http_proxy", &proxy).env("NO_PROXY", "").env("no_proxy", "");
    pull(&project, &host, &json!({"auths": {&host: {"auth": basic("me:right")}}})).says(ADMITTED);
    assert_eq!(*connections.lock().unwrap(), 0);
}
