use serde_json::{Value, json};
use sinter_harness::{Postgres, repository};

use super::site::{PASSWORD, SUPERUSER, Site, declare};
use crate::outcome::{Scenario, changes};

const TABLES: &str =
    "CREATE TABLE t (id serial); CREATE TABLE u (); CREATE ROLE theirs; GRANT INSERT, SELECT ON u TO theirs";

/// Each type and each kind of grant that 0.1.0 has.
fn resources() -> Value {
    let grant = |role, table, privileges: &[&str]| {
        declare(
            "Grant",
            json!({"role": role, "database": "postgres", "table": table, "privileges": privileges}),
        )
    };
    json!({
        "r": declare("Role", json!({"name": "app", "password": PASSWORD, "member_of": ["pg_monitor"], "inherit": false})),
        "d": declare("Database", json!({"name": "shop", "owner": "${r.name}", "encoding": "utf8", "locale": "C"})),
        "s": declare("Schema", json!({"database": "${d.name}", "name": "sales", "owner": "${r.name}"})),
        "e": declare("Extension", json!({"database": "${d.name}", "name": "citext"})),
        "connect": declare("Grant", json!({"role": "theirs", "database": "${d.name}", "privileges": ["connect"]})),
        "usage": declare("Grant", json!({"role": "theirs", "database": "${d.name}", "schema": "${s.name}", "privileges": ["ALL"]})),
        "table": grant("${r.name}", "t", &["ALL"]),
        "sequence": grant("${r.name}", "t_id_seq", &["ALL"]),
        "partly_held": grant("theirs", "u", &["SELECT", "UPDATE"]),
        "everyone": grant("PUBLIC", "t", &["SELECT"]),
    })
}

fn converge_as_released(site: &Site) {
    let released = std::fs::read(repository().join("tests/platform/postgres/0.1.0.wasm")).unwrap();
    let config = site.read("sinter.toml");
    site.write("old.wasm", &released).write("sinter.toml", config.replace("builtin:postgres", "./old.wasm"));
    site.converge(resources());
    site.write("sinter.toml", config);
}

#[test]
fn what_the_first_release_made_is_not_lost_sight_of_when_its_database_is_renamed() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    site.sql("postgres", TABLES);
    converge_as_released(&site);
    let mut fewer = resources();
    fewer.as_object_mut().unwrap().retain(|name, _| name != "e" && name != "connect");
    fewer["d"]["properties"]["name"] = "store".into();
    let run = site.attempt(fewer.clone()).exits(1);
    run.says(r#"seems to be in "store" now"#).says(r#""theirs" still has its privileges"#);
    site.sql("store", "DROP EXTENSION citext");
    assert_eq!(changes(&site.converge(fewer)), ["e:deleted"]);
}

#[test]
fn what_the_first_release_made_is_carried_on_without_a_write() {
    for site in Site::on_each_version(SUPERUSER) {
        site.sql("postgres", TABLES);
        site.sql("postgres", "ALTER SYSTEM SET autovacuum = off");
        site.sql("postgres", "SELECT pg_reload_conf()");
        converge_as_released(&site);
        site.sql("postgres", "ALTER ROLE app VALID UNTIL '2099-01-01'; ALTER ROLE app SET work_mem = '8MB'");

        let last_write = || site.sql("postgres", "SELECT pg_current_snapshot()");
        let before = last_write();
        assert_eq!(site.drifted(), "");
        assert_eq!(changes(&site.converge(resources())), [""; 0]);
        assert_eq!(site.drifted(), "");
        assert_eq!(last_write(), before);

        let mut changed = resources();
        changed["r"]["properties"]["connection_limit"] = 5.into();
        changed["partly_held"]["properties"]["privileges"] = json!(["DELETE"]);
        assert_eq!(changes(&site.converge(changed)), ["partly_held:updated", "r:updated"]);
        assert_eq!(site.drifted(), "");
        let kept = "SELECT rolconfig, rolvaliduntil IS NOT NULL FROM pg_roles WHERE rolname = 'app'";
        assert_eq!(site.sql("postgres", kept), "{work_mem=8MB}|t");

        site.delete("s");
        let left = "SELECT relname, grantee::regrole, privilege_type FROM pg_class, aclexplode(relacl) \
                    WHERE relnamespace = 'public'::regnamespace AND grantee <> relowner ORDER BY 3";
        assert_eq!(site.sql("postgres", left), "u|theirs|INSERT\nu|theirs|SELECT");
    }
}

#[test]
fn a_major_upgrade_of_the_server_is_no_drift() {
    let (Some(old), Some(new)) = (Postgres::start(), Postgres::start_newest()) else { return };
    let mut site = Site::new(old, SUPERUSER);
    site.sql("postgres", TABLES);
    site.converge(resources());
    let oid = |site: &Site| site.sql("shop", "SELECT 'sales'::regnamespace::oid");
    let before = oid(&site);

    let old = std::mem::replace(&mut site.server, new);
    site.server.upgrade_from(old);
    site.configure(SUPERUSER, site.server.port(), "");
    site.run("delete s --yes").exits(2).says("--server-moved");
    site.json("resolve s s --server-moved");
    assert_ne!(oid(&site), before);
    assert_eq!(site.drifted(), "");

    let mut fewer = resources();
    fewer.as_object_mut().unwrap().retain(|name, _| name != "e");
    fewer["s"]["properties"]["owner"] = "theirs".into();
    assert!(changes(&site.converge(fewer)).contains(&"s:updated".into()));
    assert_eq!(site.sql("shop", "SELECT to_regtype('citext')"), "");

    site.sql("shop", "DROP SCHEMA sales; CREATE SCHEMA sales AUTHORIZATION theirs");
    assert_eq!(site.drifted(), "s: deleted");
}
