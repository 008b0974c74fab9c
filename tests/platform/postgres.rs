mod application;
mod connections;
mod databases;
mod look_ups;
mod privileges;
mod roles;
mod site;
mod upgrades;

use serde_json::json;

use self::site::declare;
use crate::outcome::{Scenario, changes};
use crate::servers::{Servers, run};

#[test]
fn postgres_passes_the_kit() {
    let Some(servers) = Servers::start(&["postgres"]) else { return };
    let before = servers.catalog();
    let grant = |privileges| json!({"role": "r", "database": "d", "schema": "s", "privileges": privileges});
    servers.sql("postgres", "CREATE TABLE t ()");
    let all = |privileges| json!({"role": "r", "database": "postgres", "schema": "public", "objects": "tables", "privileges": privileges});
    let later = |privileges| json!({"role": "r", "database": "d", "owner": "admin", "objects": "tables", "privileges": privileges});
    let samples = json!([
        {"type": "Role", "keep": true, "create": {"name": "r", "password": "one"},
         "updates": [{"name": "r", "create_database": true, "member_of": ["pg_monitor"]}, {"name": "r", "member_of": [], "valid_until": "2099-01-01", "settings": {"work_mem": "8MB"}}]},
        {"type": "Database", "keep": true, "create": {"name": "d", "owner": "r"}, "updates": [{"name": "d", "connection_limit": 9}],
         "refused": [{"name": "d", "encoding": "none"}, {"name": "d", "template": "missing"}, {"name": "d", "owner": "missing"}]},
        {"type": "Schema", "keep": true, "create": {"database": "d", "name": "s", "owner": "r"},
         "updates": [{"database": "d", "name": "s"}]},
        {"type": "Grant", "create": grant(json!(["ALL"])), "updates": [grant(json!(["usage"]))],
         "refused": [grant(json!(["SELECT"]))]},
        {"type": "GrantOnAll", "create": all(json!(["SELECT"])), "updates": [all(json!(["INSERT"]))]},
        {"type": "DefaultPrivileges", "create": later(json!(["SELECT"])), "updates": [later(json!(["ALL"]))]},
        {"type": "Extension", "create": {"database": "d", "name": "hstore", "version": "1.7"},
         "updates": [{"database": "d", "name": "hstore", "version": "1.8", "schema": "s"}]},
    ]);
    let report = servers.write("samples.json", samples.to_string()).run("provider test pg --strict --json");
    let report = report.succeeds().json();
    assert_eq!(report["untested"], json!([]));
    let role = report["samples"].as_array().unwrap().iter().find(|sample| sample["type"] == "Role").unwrap();
    assert!(role["held"].as_array().unwrap().contains(&json!("doubt-stays")), "{role}");
    assert_eq!(servers.catalog(), before);
}

#[test]
fn names_and_passwords_are_quoted_never_spliced() {
    let Some(servers) = Servers::start(&["postgres"]) else { return };
    let before = servers.catalog();
    let (name, password) = (r#"Ro"bert'); DROP ROLE admin; --\ é"#, r#"p'\"; ä--"#);
    let resources = json!({
        "role": declare("Role", json!({"name": name, "password": password})),
        "database": declare("Database", json!({"name": name})),
        "schema": declare("Schema", json!({"database": "${database.name}", "name": name})),
        "grant": declare("Grant", json!({
            "role": "${role.name}", "database": "${database.name}", "schema": "${schema.name}", "privileges": ["CREATE"],
        })),
    });
    servers.converge(resources);
    let query = "SELECT has_schema_privilege(current_user::text, 'CREATE'), current_database()";
    assert_eq!(servers.psql_as(name, password, name, query).succeeds().stdout.trim(), format!("t|{name}"));
    assert!(servers.drift().is_empty());
    servers.delete("s");
    assert_eq!(servers.catalog(), before);

    servers.attempt(json!({"r": declare("Role", json!({"name": "é".repeat(32)}))})).says("63 bytes");
    let injected =
        json!({"role": "admin", "database": "postgres", "privileges": ["CONNECT; DROP ROLE admin"]});
    servers.attempt(json!({"g": declare("Grant", injected)})).exits(2).says("expected ALL or one of");
    assert_eq!(servers.catalog(), before);
}

#[test]
fn what_others_made_or_granted_is_left_alone() {
    let Some(servers) = Servers::start(&["postgres"]) else { return };
    servers.sql("postgres", "CREATE ROLE theirs; CREATE TABLE t (); GRANT SELECT ON t TO theirs");
    let held = || {
        servers.sql("postgres", "SELECT privilege_type FROM information_schema.table_privileges WHERE grantee = 'theirs' ORDER BY 1")
    };
    let resources = |privileges| {
        json!({
            "taken": declare("Role", json!({"name": "theirs"})),
            "swapped": declare("Role", json!({"name": "swapped"})),
            "grant": declare("Grant", json!({"role": "theirs", "database": "postgres", "table": "t", "privileges": privileges})),
        })
    };
    servers.attempt(resources(json!(["SELECT", "INSERT"]))).exits(1).says("already exists");
    assert_eq!(held(), "INSERT\nSELECT");
    servers.attempt(resources(json!(["UPDATE"]))).exits(1);
    assert_eq!(held(), "SELECT\nUPDATE");
    servers.sql("postgres", "DROP ROLE swapped; CREATE ROLE swapped");
    servers.delete("s");
    assert_eq!(held(), "SELECT");
    assert!(servers.catalog().contains("swapped"));

    servers.json("import s taken theirs -t stack.json");
    let owned = json!({"taken": declare("Role", json!({"name": "theirs", "connection_limit": 3}))});
    assert_eq!(changes(&servers.converge(owned)), ["taken:updated"]);
}

#[test]
fn the_server_is_verified_as_far_as_sslmode_says() {
    let Some(servers) = Servers::start(&["postgres"]) else { return };
    let line = "req -x509 -nodes -newkey rsa:2048 -subj /CN=other -keyout other.key -out other.crt";
    run(servers.program("openssl").args(line.split(' '))).succeeds();
    let original = servers.read("sinter.toml");
    let trust = r#"sslrootcert = { file = ".servers/ca.crt" }"#;
    let attempt = |edits: &[(&str, &str)]| {
        let edited = edits.iter().fold(original.clone(), |config, (from, to)| config.replace(from, to));
        servers.write("sinter.toml", edited);
        let finished = servers.attempt(json!({"r": declare("Role", json!({"name": "r"}))}));
        servers.delete("s");
        finished
    };
    attempt(&[(".servers/ca.crt", "other.crt")]).exits(1).says("not signed by a trusted");
    // The certificate has that as its common name, and no host's name besides.
    attempt(&[("127.0.0.1", "localhost")]).succeeds();
    attempt(&[(r#"{ file = ".servers/password" }"#, "\"wrong\"")])
        .exits(1)
        .says("password authentication failed");

    // With an RSA certificate, and a server that now takes TLS alone.
    let swap = |setting: &str, file: &str| {
        let lines: Vec<_> = servers.read(file).lines().map(|line| format!("('{line}')")).collect();
        let path = servers.sql("postgres", &format!("SHOW {setting}"));
        servers.sql("postgres", &format!("COPY (VALUES {}) TO '{path}'", lines.join(",")));
    };
    swap("ssl_cert_file", "other.crt");
    swap("ssl_key_file", "other.key");
    servers.write("hba", "hostssl all all all scram-sha-256");
    swap("hba_file", "hba");
    let loaded = || servers.sql("postgres", "SELECT pg_conf_load_time()");
    let before = loaded();
    servers.sql("postgres", "SELECT pg_reload_conf()");
    sinter_harness::wait_until("the server to reload", || loaded() != before);
    attempt(&[(".servers/ca.crt", "other.crt")]).exits(1).says("not valid for 127.0.0.1");
    attempt(&[(".servers/ca.crt", "other.crt"), ("user =", "sslmode = \"verify-ca\"\nuser =")]).succeeds();
    attempt(&[(trust, "")]).succeeds();
    attempt(&[(trust, "sslmode = \"disable\"")]).exits(1).says("no encryption");
}
