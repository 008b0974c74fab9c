//! A real Vault, whose answers come in an envelope, and which answers 400 for a mount that it lacks.

use std::fs;

use serde_json::{Value, json};
use sinter_harness::{Running, free_port, project, require, wait_until};

use super::{Outside, tally};
use crate::outcome::{Scenario, changes, text};

const TOKEN: &str = "a-token-for-tests";

#[test]
fn vaults_policies_roles_and_engines_are_created_changed_repaired_imported_and_deleted() {
    let Some(program) = require("vault") else { return };
    let (project, address) = (project!(), format!("127.0.0.1:{}", free_port()));
    let mut command = project.program(program);
    command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id", TOKEN]);
    let server = Running::start(command.args(["-dev-listen-address", &address]).env("HOME", project.root()));
    wait_until("Vault", || server.stdout().contains("Root Token"));
    let vault =
        Outside { base_url: format!("http://{address}/v1"), credential: ("x-vault-token", TOKEN.into()) };
    let grant = format!(
        r#"{{ origin = "http://{address}", headers = {{ X-Vault-Token = "{TOKEN}" }}, read_methods = ["POST"] }}"#
    );
    let config = format!("config.base_url = \"{}\"\nallow.http = [{grant}]", vault.base_url);
    project.write("sinter.toml", format!("[providers.api]\nsource = \"builtin:rest\"\n{config}\n"));
    project.write("stack.yaml", include_str!("vault.yaml"));
    let shows = |seconds: u32, capability: &str| {
        assert!(text(&vault.get("/sys/policies/acl/app")["data"]["policy"]).contains(capability));
        assert_eq!(vault.get("/sys/mounts/app")["data"]["config"]["default_lease_ttl"], seconds);
        assert_eq!(vault.get("/auth/approle/role/app")["data"]["token_ttl"], seconds);
        assert_eq!(tally(&project), [6, 0]);
    };

    let outputs = project.up("s", "stack.yaml")["outputs"].take();
    let entity = text(&outputs["entity"]);
    assert_eq!(outputs["secret_id"], "(secret)");
    shows(3600, "read");

    // Vault accepts a mount's `config` when it is tuned, and ignores it.
    let extra = r#"body: {default_lease_ttl: "${params.ttl}"}"#;
    project.write("naive.yaml", project.read("stack.yaml").replace(extra, ""));
    project.run("up s -t naive.yaml -p ttl=5h --yes").succeeds().says("does not show what was written");
    assert_eq!(json!(project.drift()), json!({"engine": "/body/config/default_lease_ttl"}));

    let changed = "-t stack.yaml -p ttl=2h -p capability=list";
    let report = project.json(&format!("up s {changed} --show-secrets"));
    assert_eq!(changes(&report), ["engine:updated", "entity:updated", "policy:updated", "role:updated"]);
    shows(7200, "list");
    let role_id = vault.get("/auth/approle/role/app/role-id")["data"]["role_id"].take();
    let login = json!({"role_id": role_id, "secret_id": report["outputs"]["secret_id"]});
    assert_eq!(vault.send("POST /auth/approle/login", login)["auth"]["lease_duration"], 7200);

    // A secret id is named in the body of a request, and Vault answers 500 to the delete of one that it lacks.
    let renew = || project.json(&format!("up s {changed} --replace login"))["outputs"]["accessor"].take();
    let accessors = || vault.get("/auth/approle/role/app/secret-id?list=true")["data"]["keys"].take();
    let second = renew();
    assert_eq!(accessors(), json!([second]));
    vault.send(
        "POST /auth/approle/role/app/secret-id-accessor/destroy",
        json!({"secret_id_accessor": second}),
    );
    assert_eq!(json!([renew()]), accessors());

    let misspelt = project.read("stack.yaml").replace("token_ttl", "token_tll");
    let typo =
        project.write("typo.yaml", misspelt).run(&format!("up s {} --yes", changed.replace("stack", "typo")));
    typo.succeeds().says("/token_tll (did you mean `token_ttl`?)");
    project.json(&format!("up s {changed}"));

    vault.send("PUT /sys/policies/acl/app", json!({"policy": r#"path "*" { capabilities = ["sudo"] }"#}));
    vault.send("POST /auth/approle/role/app", json!({"token_policies": ["app", "admin"]}));
    vault.send("POST /sys/mounts/app/tune", json!({"default_lease_ttl": "3h"}));
    let expected = json!({
        "engine": "/body/config/default_lease_ttl",
        "policy": "/body/policy",
        "role": "/body/token_policies",
    });
    assert_eq!(json!(project.drift()), expected);
    project.json("drift s --repair");
    shows(7200, "list");
    vault.send("DELETE /sys/mounts/app", Value::Null);
    assert_eq!(json!(project.drift()), json!({"engine": "deleted"}));
    project.json("drift s --repair");

    fs::remove_dir_all(project.path(".sinter")).unwrap();
    let mount = vault.get("/sys/mounts/app")["uuid"].take();
    for resource_and_id in
        ["policy app", "engine app", "approle approle", "role app", &format!("entity {entity}")]
    {
        project.json(&format!("import s {resource_and_id} {changed}"));
    }
    let report = changes(&project.json(&format!("up s {changed}")));
    assert_eq!(report, ["engine:updated", "login:created", "role:updated"]);
    assert_eq!(vault.get("/sys/mounts/app")["uuid"], mount);
    shows(7200, "list");

    project.delete("s");
    let entity = format!("/identity/entity/id/{entity}");
    let statuses = ["/sys/policies/acl/app", "/sys/mounts/app", "/sys/auth/approle", &entity]
        .map(|path| vault.ask(&format!("GET {path}"), Value::Null).0);
    assert_eq!(statuses, [404, 400, 400, 404]);
}
