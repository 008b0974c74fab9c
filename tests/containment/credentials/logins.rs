//! `auth.login`, against the servers that need it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sinter_harness::{Running, free_port, http_client, require, wait_until};

use super::SECRET;
use crate::misfit::{self, done, fails, fetch, grant};

#[test]
fn vault_takes_the_login_and_cannot_tell_a_provider_its_token() {
    let (Some(vault), Some(project)) = (require("vault"), misfit::project("")) else { return };
    let address = format!("127.0.0.1:{}", free_port());
    let origin = format!("http://{address}");
    let line =
        format!("server -dev -dev-no-store-token -dev-root-token-id root -dev-listen-address {address}");
    let _vault = Running::start(project.program(vault).args(line.split_whitespace()));
    let post = |path: &str, body: Value| {
        let request = http_client().post(format!("{origin}/v1/{path}")).header("x-vault-token", "root");
        request.json(&body).send().is_ok_and(|response| response.status().is_success())
    };
    wait_until("Vault has started", || post("sys/auth/approle", json!({"type": "approle"})));
    assert!(post("auth/approle/role/robot", json!({"role_id": "the-robot", "token_ttl": "1h"})));
    assert!(post("auth/approle/role/robot/custom-secret-id", json!({"secret_id": SECRET})));

    project.write("secret-id", format!("{SECRET}\r\n"));
    let keys = r#"auth.header = "X-Vault-Token"
        auth.login.url = "/v1/auth/approle/login"
        auth.login.body = { role_id = { env = "ROLE_ID" }, secret_id = { file = "secret-id" } }
        auth.login.token = "/auth/client_token"
        auth.login.expires_in = "/auth/lease_duration""#;
    misfit::configure(&project, &format!("[[providers.misfit.allow.http]]\norigin = \"{origin}\"\n{keys}"));
    let own = fetch("GET", format!("{origin}/v1/auth/token/lookup-self"));
    let result = done(&project.env("ROLE_ID", "the-robot"), own);
    let answer: Value = serde_json::from_str(result["body"].as_str().unwrap()).unwrap();
    assert_eq!(answer["data"]["meta"]["role_name"], "robot", "{answer}");
    assert_eq!(answer["data"]["id"].as_str().unwrap().trim_matches('*'), "");
}

#[test]
fn etcd_takes_the_login_and_another_once_it_has_dropped_the_token() {
    let (Some(etcd), Some(project)) = (require("etcd"), misfit::project("")) else { return };
    let [origin, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
    let line = format!(
        "--data-dir etcd --unsafe-no-fsync --bcrypt-cost 4 --listen-client-urls {origin} --advertise-client-urls {origin} \
         --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
    );
    let _etcd = Running::start(project.program(etcd).args(line.split_whitespace()));
    let post = |path: &str, body: Value| {
        let response = http_client().post(format!("{origin}/v3/{path}")).json(&body).send();
        response.is_ok_and(|response| response.status().is_success())
    };
    wait_until("etcd has started", || post("auth/user/add", json!({"name": "root", "password": SECRET})));
    assert!(post("auth/role/add", json!({"name": "root"})));
    assert!(
        post("auth/user/grant", json!({"user": "root", "role": "root"})) && post("auth/enable", json!({}))
    );

    let mut put = fetch("POST", format!("{origin}/v3/kv/put"));
    put["body"] = json!({"key": STANDARD.encode("a"), "value": STANDARD.encode("b")}).to_string().into();
    misfit::configure(&project, &grant(&origin, ""));
    assert_eq!(done(&project, put.clone())["status"], 400);
    let login = r#"url = "/v3/auth/authenticate", body = { name = "root", password = { env = "SECRET" } }, token = "/token""#;
    misfit::configure(
        &project,
        &grant(&origin, &format!("auth = {{ login = {{ {login} }}, prefix = \"\" }}")),
    );
    let project = project.env("SECRET", SECRET);
    // To set a password, even to the same, ends its user's tokens.
    let mut reset = fetch("POST", format!("{origin}/v3/auth/user/changepw"));
    reset["body"] = json!({"name": "root", "password": SECRET}).to_string().into();
    let template = json!({
        "resources": {
            "reset": {"type": "misfit::Deed", "properties": reset},
            "put": {"type": "misfit::Deed", "properties": put, "depends_on": ["reset"]},
        },
        "outputs": {"reset": {"value": "${reset.result.status}"}, "put": {"value": "${put.result.status}"}},
    });
    project.write("both.json", template.to_string());
    assert_eq!(project.up("both", "both.json")["outputs"], json!({"reset": 200, "put": 200}));
    fails(
        &project.env("SECRET", "hush-wrong"),
        put,
        &["/v3/auth/authenticate: status 400", "authentication failed"],
    );
}
