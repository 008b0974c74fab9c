use serde_json::{Value, json};
use sinter_harness::Postgres;

use super::site::{ADMIN, SUPERUSER, Site, declare};
use crate::outcome::{Scenario, changes};

/// A resource `g`, by default for the role `app`.
fn grant(kind: &str, mut properties: Value) -> Value {
    properties["database"] = "postgres".into();
    properties.as_object_mut().unwrap().entry("role").or_insert("app".into());
    json!({"g": declare(kind, properties)})
}

fn on_table(table: &str, privileges: &[&str]) -> Value {
    grant("Grant", json!({"table": table, "privileges": privileges}))
}

/// What `app` holds on a table or sequence, from any grantor.
fn held(site: &Site, relation: &str) -> String {
    let query = format!(
        "SELECT string_agg(DISTINCT privilege_type, ' ') FROM pg_class, aclexplode(relacl) \
         WHERE relname = '{relation}' AND grantee = 'app'::regrole"
    );
    site.sql("postgres", &query)
}

#[test]
fn a_grant_or_revoke_that_the_server_only_warns_of_fails() {
    for site in Site::on_each_version(ADMIN) {
        site.sql(
            "postgres",
            "CREATE ROLE app; CREATE TABLE t (); GRANT SELECT ON t TO admin; GRANT INSERT ON t TO app",
        );
        site.attempt(on_table("t", &["SELECT"])).exits(1).says("had no effect: no privileges were granted");
        site.attempt(on_table("t", &[])).exits(1).says("had no effect");
        site.attempt(on_table("missing", &["SELECT"])).exits(1).says("does not exist");
        site.delete("s");
        assert_eq!(held(&site, "t"), "INSERT");
    }
}

#[test]
fn privileges_are_those_of_the_server_and_the_object() {
    for site in Site::on_each_version(SUPERUSER) {
        site.sql("postgres", "CREATE ROLE app; CREATE TABLE t (); CREATE SEQUENCE n");
        let has_maintain = site.server.major() >= 17;
        site.converge(on_table("t", &["ALL"]));
        assert_eq!(held(&site, "t").contains("MAINTAIN"), has_maintain);
        assert_eq!(changes(&site.converge(on_table("t", &["all privileges"]))), [""; 0]);
        if has_maintain {
            site.converge(on_table("t", &["MAINTAIN"]));
            assert_eq!(held(&site, "t"), "MAINTAIN");
        } else {
            site.attempt(on_table("t", &["MAINTAIN"])).exits(1).says("has no privilege MAINTAIN");
        }

        site.converge(on_table("n", &["ALL"]));
        assert_eq!([held(&site, "n"), held(&site, "t"), site.drifted()], ["SELECT UPDATE USAGE", "", ""]);
        site.converge(grant("Grant", json!({"privileges": ["temp with grant option"]})));
        let may = "SELECT has_database_privilege('app', 'postgres', 'TEMP WITH GRANT OPTION')";
        assert_eq!([site.sql("postgres", may), site.drifted()], ["t", ""]);
    }
}

#[test]
fn what_is_added_outside_is_drift_and_what_the_role_had_is_not() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    site.sql(
        "postgres",
        "CREATE ROLE app; CREATE TABLE t (); GRANT INSERT ON t TO app; GRANT ALL ON t TO admin WITH GRANT OPTION",
    );
    site.converge(on_table("t", &["SELECT"]));
    assert_eq!(site.drifted(), "");
    for (user, statement) in
        [(ADMIN, "GRANT DELETE ON t TO app"), (SUPERUSER, "GRANT SELECT ON t TO app WITH GRANT OPTION")]
    {
        site.psql(user, "postgres", statement).succeeds();
        assert_eq!(site.drifted(), "g: /privileges");
        site.repair();
        assert_eq!(held(&site, "t"), "INSERT SELECT");
    }

    let others =
        |what| grant("Grant", json!({"table": "t", "privileges": ["SELECT"], "other_privileges": what}));
    site.sql("postgres", "GRANT UPDATE ON t TO app");
    site.converge(others("ignore"));
    assert_eq!([held(&site, "t"), site.drifted()], ["INSERT SELECT UPDATE", ""]);
    site.converge(others("revoke"));
    assert_eq!(held(&site, "t"), "SELECT");

    // Another grantor's grant of the same privilege is not this resource's to take.
    site.psql(ADMIN, "postgres", "GRANT SELECT ON t TO app").succeeds();
    site.delete("s");
    assert_eq!(held(&site, "t"), "SELECT");
}

#[test]
fn a_grant_on_all_follows_the_schema_and_takes_back_only_its_own() {
    for site in Site::on_each_version(SUPERUSER) {
        site.sql(
            "postgres",
            "CREATE ROLE app; CREATE TABLE had (id serial); CREATE VIEW \"a view\" AS SELECT; GRANT SELECT ON had TO app; \
             CREATE FUNCTION f(int) RETURNS int AS 'SELECT 1' LANGUAGE sql",
        );
        let all = |role, objects, privileges: &[&str]| {
            let properties =
                json!({"role": role, "schema": "public", "objects": objects, "privileges": privileges});
            grant("GrantOnAll", properties)["g"].take()
        };
        let later = json!({"role": "public", "owner": SUPERUSER, "objects": "functions", "privileges": []});
        let counters =
            json!({"schema": "public", "owner": SUPERUSER, "objects": "sequences", "privileges": ["USAGE"]});
        site.converge(json!({
            "counters": grant("DefaultPrivileges", counters)["g"],
            "tables": all("app", "tables", &["SELECT"]),
            "sequences": all("app", "sequences", &["USAGE"]),
            "functions": all("public", "functions", &[]),
            "later": grant("DefaultPrivileges", later)["g"],
        }));
        assert_eq!([held(&site, "a view"), held(&site, "had_id_seq")], ["SELECT", "USAGE"]);

        site.sql(
            "postgres",
            "CREATE TABLE late (id serial); CREATE FUNCTION g() RETURNS int AS 'SELECT 1' LANGUAGE sql",
        );
        let may_call = "SELECT has_function_privilege('app', 'f(int)', 'EXECUTE'), has_function_privilege('app', 'g()', 'EXECUTE')";
        assert_eq!(site.sql("postgres", may_call), "f|f");
        assert_eq!(held(&site, "late_id_seq"), "USAGE");
        site.sql("postgres", "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT UPDATE ON SEQUENCES TO app");
        assert_eq!(site.drifted(), "counters: /privileges, tables: /privileges");
        site.repair();
        assert_eq!(held(&site, "late"), "SELECT");

        site.delete("s");
        assert_eq!(
            ["had", "late", "a view", "had_id_seq"].map(|name| held(&site, name)),
            ["SELECT", "", "", ""]
        );
        assert_eq!(site.sql("postgres", may_call), "f|f");
        // Such a row would keep its role from being dropped.
        assert_eq!(site.sql("postgres", "SELECT count(*) FROM pg_default_acl"), "0");
    }
}

#[test]
fn a_role_named_like_public_is_not_everyone_and_another_spelling_loses_nothing() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    site.sql("postgres", r#"CREATE ROLE "Public"; CREATE TABLE t ()"#);
    let readers =
        "SELECT has_table_privilege('Public', 't', 'SELECT'), has_table_privilege('admin', 't', 'SELECT')";
    for (role, expected) in [("Public", "t|f"), ("PUBLIC", "t|t")] {
        site.converge(grant("Grant", json!({"role": role, "table": "t", "privileges": ["SELECT"]})));
        assert_eq!(site.sql("postgres", readers), expected);
    }
    for mut properties in [json!({"role": "public"}), json!({"role": "public", "schema": "public"})] {
        (properties["table"], properties["privileges"]) = (json!("t"), json!(["SELECT"]));
        site.converge(grant("Grant", properties));
        assert_eq!(site.sql("postgres", readers), "t|t");
    }
}
