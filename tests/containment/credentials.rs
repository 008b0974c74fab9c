//! A grant's `auth`: the host obtains a credential, renews it, and shows it to nobody.

mod logins;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};
use sinter_harness::{Project, wait_until};

use crate::misfit::{self, done, fails, fetch, grant};
use crate::servers::Echo;

const SECRET: &str = "hush-client-secret";
const OAUTH2: &str = r#"auth.oauth2 = { token_url = "/token", client_id = "robot", client_secret = { env = "SECRET" }, scopes = ["read", "write"] }"#;

/// An API that issues tokens at `/token`, and takes only the latest, for so many requests.
struct Api {
    server: Echo,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Default)]
struct Ledger {
    /// The head and the body of each request for a token.
    asked: Vec<String>,
    uses_left: usize,
    served: usize,
    refused: usize,
    /// How many requests for a token are still to fail.
    outage: usize,
}

impl Api {
    fn start(uses: usize, expires_in: Value) -> Self {
        let ledger = Arc::<Mutex<Ledger>>::default();
        let shared = ledger.clone();
        let server = Echo::scripted(move |head, body| {
            let mut ledger = shared.lock().unwrap();
            if head.starts_with("POST /token ") {
                if ledger.outage > 0 {
                    ledger.outage -= 1;
                    let complaint =
                        json!({"error": "overloaded", "error_description": format!("{SECRET} in {head}")});
                    return Some((503, complaint.to_string()));
                }
                ledger.asked.push(format!("{head}\n\n{body}"));
                ledger.uses_left = uses;
                let count = ledger.asked.len();
                let answer = json!({
                    "access_token": format!("hush-token-{count}."),
                    "refresh_token": format!("hush-refresh-{count}"),
                    "expires_in": expires_in,
                });
                return Some((200, answer.to_string()));
            }
            if ledger.uses_left == 0 || !head.contains(&format!("hush-token-{}.", ledger.asked.len())) {
                ledger.refused += 1;
                return Some((401, "{}".into()));
            }
            ledger.uses_left -= 1;
            ledger.served += 1;
            head.contains(" /things").then(|| (200, json!({"id": "1"}).to_string()))
        });
        Self { server, ledger }
    }

    fn project(&self, auth: &str) -> Option<Project> {
        Some(misfit::project(&grant(&self.server.origin(), auth))?.env("SECRET", SECRET))
    }

    /// Makes so many resources, each with one request.
    fn up(&self, project: &Project, count: usize) {
        let deed = json!({"type": "misfit::Deed", "properties": fetch("POST", self.server.origin())});
        let resources: Map<_, _> = (0..count).map(|index| (format!("r{index}"), deed.clone())).collect();
        project.write("many.json", json!({"resources": resources}).to_string());
        project.up("many", "many.json");
    }

    /// How many tokens were issued, requests served, and requests refused.
    fn counts(&self) -> (usize, usize, usize) {
        let ledger = self.ledger.lock().unwrap();
        (ledger.asked.len(), ledger.served, ledger.refused)
    }

    fn asked(&self, index: usize) -> String {
        self.ledger.lock().unwrap().asked[index].clone()
    }
}

/// Its `stack.yaml` makes one object with the built-in provider, which retries in an outage.
fn rest_project(origin: &str, keys: &str) -> Option<Project> {
    let project = misfit::project("")?.env("SECRET", SECRET);
    let table = format!("[providers.api]\nsource = \"builtin:rest\"\nconfig.base_url = \"{origin}\"\n");
    project.write("sinter.toml", table + &grant(origin, keys));
    project.write(
        "stack.yaml",
        "resources: {thing: {type: api::Resource, properties: {path: /things, body: {}}}}",
    );
    Some(project)
}

#[test]
fn a_thousand_resources_make_one_token_request() {
    let api = Api::start(usize::MAX, json!(3600));
    let Some(project) = api.project(OAUTH2) else { return };
    api.up(&project, 1000);
    assert_eq!(api.counts(), (1, 1000, 0));
    let asked = api.asked(0);
    assert!(asked.contains(&format!("authorization: Basic {}", STANDARD.encode(format!("robot:{SECRET}")))));
    assert!(asked.ends_with("\ngrant_type=client_credentials&scope=read+write"), "{asked}");
}

#[test]
fn a_token_that_expires_in_mid_run_is_renewed_once_for_all_and_fails_nothing() {
    let api = Api::start(120, json!("3600"));
    let auth = r#"auth.oauth2 = { token_url = "/token", client_id = "robot", refresh_token = "hush-first", params.audience = "disks" }"#;
    let Some(project) = api.project(auth) else { return };
    api.up(&project, 300);
    let (tokens, served, refused) = api.counts();
    assert!((tokens, served) == (3, 300) && refused >= 2, "{:?}", api.counts());
    for (index, sent) in ["hush-first", "hush-refresh-1", "hush-refresh-2"].into_iter().enumerate() {
        let form = format!("grant_type=refresh_token&refresh_token={sent}&client_id=robot&audience=disks");
        assert!(api.asked(index).ends_with(&form), "{}", api.asked(index));
    }
}

#[test]
fn a_token_is_renewed_at_the_end_that_its_issuer_named_with_no_401() {
    let mut issued = 0;
    let server = Echo::scripted(move |head, _| {
        head.starts_with("POST /token ").then(|| {
            issued += 1;
            (200, json!({"auth": {"token": format!("token-{issued}"), "life": 0.001}}).to_string())
        })
    });
    let auth = r#"auth.login = { url = "/token", token = "/auth/token", expires_in = "/auth/life" }"#;
    let Some(project) = misfit::project(&grant(&server.origin(), auth)) else { return };
    misfit::plot(&project, fetch("GET", server.origin()));
    let (host, mut stacks) = (project.serve(""), 0..);
    wait_until("the second token is sent", || {
        let stack = format!("/v1/stacks/s{}", stacks.next().unwrap());
        host.put(&stack).json(&json!({"template": project.read("stack.json")})).send().unwrap();
        host.get(&format!("{stack}?wait=60s")).send().unwrap();
        server.heads().iter().any(|head| head.contains("Bearer token-2"))
    });
}

#[test]
fn an_api_that_refuses_every_token_gets_each_request_twice_at_most_and_its_401_is_passed_on() {
    let api = Api::start(0, json!(3600));
    let Some(project) = api.project(OAUTH2) else { return };
    assert_eq!(done(&project, fetch("POST", api.server.origin()))["status"], 401);
    assert_eq!(api.counts(), (2, 0, 2));
}

#[test]
fn a_failed_renewal_names_the_grant_and_the_cause_and_is_retried_as_an_outage() {
    let api = Api::start(usize::MAX, json!(3600));
    let Some(project) = api.project(OAUTH2) else { return };
    api.ledger.lock().unwrap().outage = 2;
    let phrases = ["cannot obtain a credential", "entry at sinter.toml:3", "/token: status 503: overloaded"];
    let reason = fails(&project, fetch("POST", api.server.origin()), &phrases);
    assert!(!reason.contains("hush") && !reason.contains(&STANDARD.encode("robot:hush-c")), "{reason}");

    let Some(project) = rest_project(&api.server.origin(), OAUTH2) else { return };
    assert_eq!(project.up("web", "stack.yaml")["changes"]["thing"], "created");
    assert_eq!(api.ledger.lock().unwrap().outage, 0);
    assert_eq!(api.server.heads().iter().filter(|head| head.starts_with("POST /things")).count(), 1);
}

#[test]
fn a_secret_that_the_issuer_refuses_is_not_sent_again_with_each_retry() {
    let server = Echo::scripted(|_, _| Some((401, json!({"error": "invalid_client"}).to_string())));
    let Some(project) = rest_project(&server.origin(), OAUTH2) else { return };
    project
        .run("up web -t stack.yaml --yes")
        .exits(1)
        .says("status 401: invalid_client")
        .says("tried 8 times");
    assert!(matches!(server.heads().len(), 1..=3), "{:?}", server.heads());
}

#[test]
fn a_credential_that_the_api_refuses_is_traced_to_its_grant() {
    let server = Echo::scripted(|_, _| Some((401, "{}".into())));
    for keys in [r#"auth.command = ["echo", "hush-expired"]"#, r#"headers.X-Key.env = "SECRET""#] {
        let Some(project) = rest_project(&server.origin(), keys) else { return };
        let run = project.run("up web -t stack.yaml --yes").exits(1).never_says("hush");
        run.says("refused the credential of the `allow.http` entry at sinter.toml:4");
    }
}

#[test]
fn a_variable_from_a_file_with_crlf_is_sent_without_its_line_break() {
    let api = Api::start(usize::MAX, json!(3600));
    let login = r#"auth.login = { url = "/token", body.password.env = "SECRET", token = "/access_token" }"#;
    for keys in [OAUTH2, login] {
        let Some(project) = api.project(&format!("{keys}, headers.X-Key.env = \"SECRET\"")) else { return };
        done(&project.env("SECRET", format!("{SECRET}\r")), fetch("GET", api.server.origin()));
    }
    assert!(api.asked(0).contains(&format!("Basic {}\n", STANDARD.encode(format!("robot:{SECRET}")))));
    assert!(api.asked(1).ends_with(&json!({"password": SECRET}).to_string()));
}

#[test]
fn a_login_whose_life_is_no_number_is_refused() {
    let api = Api::start(usize::MAX, json!("2030-01-01T00:00:00Z"));
    let login = r#"auth.login = { url = "/token", token = "/access_token", expires_in = "/expires_in" }"#;
    let Some(project) = api.project(login) else { return };
    fails(&project, fetch("GET", api.server.origin()), &["no number of seconds at `/expires_in`"]);
}

#[test]
fn a_plug_in_that_prints_more_than_its_answer_is_told_so() {
    let server = Echo::start();
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": ["hush\n{}"]});
    let Some(project) = misfit::project(&grant(&server.origin(), r#"kubeconfig = "kubeconfig""#)) else {
        return;
    };
    project.write(
        "kubeconfig",
        crate::kubeconfig::single(json!({"server": server.origin()}), json!({"exec": exec})),
    );
    let phrases = ["line 1 of what it printed is not JSON"];
    assert!(!fails(&project, fetch("GET", server.origin()), &phrases).contains("hush"));
}

#[test]
fn a_command_gets_its_words_as_they_are_and_what_it_prints_reaches_no_message() {
    let server = Echo::start();
    let command =
        |words: &str| grant(&server.origin(), &format!("auth = {{ command = {words}, header = \"X-Key\" }}"));
    let Some(project) = misfit::project(&command(r#"["printf", "\uFEFF%s %s\r\n", "$HOME;", "*"]"#)) else {
        return;
    };
    done(&project, fetch("GET", server.origin()));
    project.write("dos.sh", "#!/bin/sh\r\necho hush\r\n");
    fs::set_permissions(project.path("dos.sh"), Permissions::from_mode(0o755)).unwrap();
    misfit::configure(&project, &grant(&server.origin(), r#"auth.command = ["echo", "Bearer hush-token"]"#));
    assert!(
        !fails(&project, fetch("GET", server.origin()), &["is one word", "sinter.toml:3"]).contains("hush")
    );
    for (words, cause) in [
        (r#"["./dos.sh"]"#, "that line ends in CRLF"),
        (r#"["sh", "-c", "echo hush-out; echo hush-err >&2; exit 3"]"#, "`sh`: it ended with exit status: 3"),
        (r#"["printf", "hush-one\\nhush-two"]"#, "more than one line"),
        (r#"["true"]"#, "the token is empty"),
        (r#"["yes", "hush"]"#, "it printed more than 1MiB"),
        (r#"["./missing"]"#, "it is not installed"),
    ] {
        misfit::configure(&project, &command(words));
        assert!(!fails(&project, fetch("GET", server.origin()), &[cause, "sinter.toml:3"]).contains("hush"));
    }
    assert!(
        matches!(&server.heads()[..], [head] if head.contains("x-key: $HOME; *")),
        "{:?}",
        server.heads()
    );
}

#[test]
fn under_no_scheme_does_a_provider_a_log_or_an_event_show_a_credential() {
    let issuer = Api::start(0, json!(3600));
    let (server, token_url) = (Echo::start(), format!("{}/token", issuer.server.origin()));
    let Some(project) = issuer.project("").and_then(crate::aws::confined) else { return };
    // The provider is compiled before the logs are turned up.
    done(&project, json!({"do": "nothing"}));
    let project = project.env("SINTER_LOG", "trace");

    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "hush-from-exec"}});
    let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()]});
    project.write(
        "kubeconfig",
        crate::kubeconfig::single(json!({"server": server.origin()}), json!({"exec": exec})),
    );
    let keys =
        "aws_access_key_id = hush-key-id\naws_secret_access_key = hush-key\naws_session_token = hush-session";
    project.write("aws/credentials", format!("[default]\n{keys}\n"));
    for (keys, carried) in [
        (OAUTH2.replace("/token", &token_url), "authorization: Bearer hush-token-1."),
        (
            format!(
                r#"auth = {{ prefix = "", login = {{ url = "{token_url}", body.password.env = "SECRET", token = "/access_token" }} }}"#
            ),
            "authorization: hush-token-2.",
        ),
        (r#"auth.command = ["echo", "hush-from-command"]"#.into(), "authorization: Bearer hush-from-command"),
        (
            r#"auth.aws = { region = "eu-west-1", service = "sqs" }"#.into(),
            "x-amz-security-token: hush-session",
        ),
        (r#"kubeconfig = "kubeconfig""#.into(), "authorization: Bearer hush-from-exec"),
    ] {
        misfit::configure(&project, &grant(&server.origin(), &keys));
        let deed = |deed: Value| json!({"type": "misfit::Deed", "properties": deed});
        let template = json!({
            "resources": {
                "dump": deed(json!({"do": "dump", "reversed": true})),
                "fetch": deed(json!({"do": "fetch", "url": format!("{}/bytes", server.origin()), "reversed": true})),
            },
            "outputs": {"seen": {"value": "${dump.result}${fetch.result}"}},
        });
        project.write("stack.json", template.to_string());
        let stack = format!("s{}", server.heads().len());
        let run =
            project.run(&format!("up {stack} -t stack.json --yes --json")).succeeds().never_says("hush");
        project.run(&format!("events {stack} --audit --json")).succeeds().says("http").never_says("hush");

        let head = server.heads().pop().unwrap();
        assert!(head.contains(carried), "{head}");
        let seen: String = run.json()["outputs"]["seen"].as_str().unwrap().chars().rev().collect();
        assert!(seen.contains("authorization: ") && !seen.contains("hush"), "{seen}");
        assert!(head.split("Signature=").skip(1).all(|signature| !seen.contains(&signature[..64])), "{seen}");
    }
    assert!(issuer.asked(1).ends_with(&json!({"password": SECRET}).to_string()));
}

#[test]
fn a_redirect_takes_neither_a_token_nor_what_it_is_obtained_with_to_another_origin() {
    let (api, other) = (Api::start(usize::MAX, json!(3600)), Echo::start());
    let (origin, detour) = (api.server.origin(), format!("/to/{}/", other.origin()));
    let keys = OAUTH2.replace("/token", &format!("{}/to/{origin}/token", other.origin()));
    let Some(project) = api.project(&keys) else { return };
    fails(&project, fetch("GET", origin.clone()), &["status 307"]);
    assert_eq!(api.counts().0, 0);

    let grants =
        format!(r#"allow.http = [{{ origin = "{origin}", {OAUTH2} }}, {{ origin = "{}" }}]"#, other.origin());
    misfit::configure(&project, &grants);
    done(&project, fetch("GET", format!("{origin}{detour}")));
    assert!(
        matches!(&other.heads()[..], [_, head] if !head.contains("authorization")),
        "{:?}",
        other.heads()
    );
}

#[test]
fn an_answer_that_is_compressed_unasked_is_withheld() {
    let server = Echo::start();
    let keys = r#"auth.command = ["echo", "hush-from-command"]"#;
    let Some(project) = misfit::project(&grant(&server.origin(), keys)) else { return };
    let mut deed = fetch("GET", format!("{}/gzip", server.origin()));
    deed["headers"] = json!({"accept-encoding": "gzip", "te": "gzip"});
    fails(&project, deed.clone(), &["with status 200, is withheld", "sinter.toml:3"]);
    assert!(!server.heads()[0].contains(": gzip"), "{:?}", server.heads());
    deed["method"] = "HEAD".into();
    assert_eq!(done(&project, deed)["status"], 200);
}
