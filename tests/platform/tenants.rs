//! A year in the life of examples/platform.

use std::fs;
use std::path::Path;

use serde_json::json;
use sinter_harness::{Running, wait_until};

use crate::outcome::{Scenario, changes};
use crate::servers::{Servers, run};

const TENANTS: [&str; 3] = ["acme", "globex", "initech"];

fn credential(servers: &Servers, tenant: &str, key: &str) -> String {
    servers.write("template", format!("{{{{index .data {key:?} | base64decode}}}}"));
    servers.kubectl(&format!("get secret credentials -n {tenant} -o go-template-file=template"))
}

/// The tenant's password, which `psql` has logged in with.
#[track_caller]
fn log_in(servers: &Servers, tenant: &str) -> String {
    let [user, password] = ["username", "password"].map(|key| credential(servers, tenant, key));
    let database =
        servers.kubectl(&format!("get configmap settings -n {tenant} -o jsonpath={{.data.database}}"));
    servers.psql_as(&user, &password, &database, "CREATE TEMPORARY TABLE t ()").succeeds();
    password
}

fn inventory(servers: &Servers) -> String {
    servers.catalog() + &servers.kubectl("get namespaces,secrets -A -o name")
}

fn bytes_under(path: &Path) -> Vec<u8> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| bytes_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read(path).unwrap_or_default(),
    }
}

#[test]
fn tenants_are_made_rotated_repaired_and_removed_with_no_secret_left_behind() {
    let Some(servers) = Servers::start(&["postgres", "kubernetes"]) else { return };
    let before = inventory(&servers);
    let start =
        |line: &str| Running::start(servers.command().env("SINTER_LOG", "debug").args(line.split(' ')));
    let mut said = String::new();
    let mut finish = |line: &str| {
        let finished = start(&format!("{line} --json --yes")).wait().succeeds();
        said += &format!("{}{}", finished.stdout, finished.stderr);
        finished.json()
    };

    let mut up = start("up s -t platform.yaml --yes");
    wait_until("the first role", || TENANTS.iter().any(|tenant| servers.catalog().contains(tenant)));
    up.kill();
    finish("wait s");
    let first = TENANTS.map(|tenant| log_in(&servers, tenant));
    servers.write("ca.pem", servers.kubectl(r"get configmap settings -n acme -o jsonpath={.data.ca\.crt}"));
    servers.write("acme.pem", credential(&servers, "acme", "tls.crt"));
    run(servers
        .program("openssl")
        .args("verify -CAfile ca.pem -verify_hostname acme.platform.test acme.pem".split(' ')))
    .succeeds();
    assert_eq!(changes(&finish("up s -t platform.yaml")), [""; 0]);

    let rotated = finish(r#"up s -t platform.yaml -p tenants={"acme":2,"globex":1,"initech":1}"#);
    let expected = ["acme/password:replaced", "acme/role:updated", "acme/secret:updated", "acme:updated"];
    assert_eq!(changes(&rotated)[..4], expected.map(|change| format!("tenants/{change}")));
    assert_eq!(changes(&rotated)[4..], ["tenants:updated"]);
    let second = TENANTS.map(|tenant| log_in(&servers, tenant));
    assert!(second[0] != first[0] && second[1..] == first[1..]);
    servers.psql_as("acme", &first[0], "acme", "").exits(2);

    servers.kubectl(r#"patch configmap settings -n globex -p {"data":{"database":"other"}}"#);
    servers.sql("postgres", "REASSIGN OWNED BY initech TO admin; DROP ROLE initech");
    let found = json!({
        "tenants/globex/settings": "/manifest/data/database",
        "tenants/initech/database": "/owner",
        "tenants/initech/role": "deleted",
    });
    assert_eq!(json!(servers.drift()), found);
    finish("drift s --repair");
    assert!(servers.drift().is_empty());
    assert_eq!(TENANTS.map(|tenant| log_in(&servers, tenant)), second);

    finish("show s");
    servers.run("backup backup").succeeds();
    let events = ["events s", "events s --audit"].map(|line| servers.run(line).succeeds().stdout).concat();
    let mut secrets = [first, second].concat();
    secrets.push(servers.read(".servers/password"));
    secrets.push(servers.read(".servers/kubeconfig").split('"').nth(3).unwrap().into());
    secrets.push(credential(&servers, "acme", "tls.key").lines().nth(2).unwrap().into());
    secrets.push(servers.kubectl("get secret credentials -n acme -o jsonpath={.data.password}"));
    let stored = [".sinter", "backup"]
        .map(|path| String::from_utf8_lossy(&bytes_under(&servers.path(path))).into_owned());
    for (place, content) in
        [("store", &stored[0]), ("backup", &stored[1]), ("events", &events), ("output", &said)]
    {
        assert!(content.len() > 1000, "the {place} was not read");
        assert!(!secrets.iter().any(|secret| content.contains(secret)), "a secret is in the {place}");
    }

    let full = servers.catalog();
    let mut delete = start("delete s --yes");
    wait_until("the first database to go", || servers.catalog() != full);
    delete.kill();
    servers.delete("s");
    assert_eq!(inventory(&servers), before);
}
