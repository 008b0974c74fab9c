use serde_json::{Value, json};
use sinter_harness::Postgres;

use super::site::{ADMIN, SUPERUSER, Site, declare};
use crate::outcome::{Scenario, changes};

#[test]
fn a_database_keeps_its_data_unless_a_new_one_is_asked_for() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    let shop = |mut properties: Value| {
        properties["name"] = "shop".into();
        json!({"d": declare("Database", properties)})
    };
    let has_data = || site.sql("shop", "SELECT to_regclass('t') IS NOT NULL") == "t";
    site.converge(shop(json!({"template": "template0"})));
    site.sql("shop", "CREATE TABLE t ()");
    for same in [
        json!({"template": "template1"}),
        json!({}),
        json!({"encoding": "utf-8"}),
        json!({"encoding": "UNICODE", "locale": "POSIX"}),
    ] {
        assert_eq!(changes(&site.converge(shop(same))), [""; 0]);
    }
    assert_eq!(site.drifted(), "");
    site.sql("postgres", "CREATE DATABASE seed");
    for unsure in [
        json!({"encoding": "LATIN1", "template": "template1"}),
        json!({"encoding": "LATIN1", "owner": "nobody"}),
        json!({"template": "seed"}),
    ] {
        site.attempt(shop(unsure)).exits(2).says("--replace");
    }
    for (refused, why) in [
        (json!({"encoding": "SJIS"}), "cannot have the encoding"),
        (json!({"encoding": "MULE_INTERNAL"}), "cannot have the encoding"),
        (json!({"encoding": "LATIN1", "locale": "C.UTF-8"}), "is for another encoding"),
        (json!({"encoding": "SQL_ASCII", "locale": "nowhere"}), "has no locale"),
        (json!({"locale": "nowhere"}), "has no locale"),
        (json!({"locale": "nowhere", "template": "template1"}), "has no locale"),
    ] {
        site.attempt(shop(refused)).exits(2).says(why).never_says("--replace");
        site.run("up s -t stack.json --replace d --yes").exits(2).says(why);
    }
    site.attempt(shop(json!({"encoding": "UFT8"})))
        .exits(2)
        .says("knows no encoding")
        .never_says("--replace");
    assert!(has_data());

    site.json("resolve s d --forget");
    site.write("stack.json", json!({"resources": shop(json!({"encoding": "LATIN1"}))}).to_string());
    site.json("import s d shop -t stack.json");
    site.run("up s -t stack.json --yes").exits(2).says("has the encoding UTF8");
    site.run("up s -t stack.json --refresh --yes").exits(2).says("has the encoding UTF8");
    assert!(has_data());
    site.json("up s -t stack.json --replace d");
    assert_eq!(site.sql("shop", "SHOW server_encoding"), "LATIN1");

    site.sql("seed", "CREATE TABLE t AS SELECT 42");
    let copy = |name| json!({"d": declare("Database", json!({"name": name, "template": "seed"}))});
    assert_eq!(changes(&site.converge(copy("copy"))), ["d:replaced"]);
    assert_eq!(site.sql("copy", "TABLE t"), "42");

    site.sql("postgres", "ALTER DATABASE copy RENAME TO moved");
    site.run("delete s --yes").exits(1).says("seems to have been renamed");
    site.sql("postgres", "ALTER DATABASE moved RENAME TO copy");
    site.delete("s");
    assert_eq!(site.sql("postgres", "SELECT count(*) FROM pg_database WHERE datname = 'copy'"), "0");
}

#[test]
fn what_the_server_would_not_drop_is_kept_when_it_is_wanted_again() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    let resources = json!({
        "r": declare("Role", json!({"name": "app"})),
        "d": declare("Database", json!({"name": "shop"})),
        "s": declare("Schema", json!({"database": "postgres", "name": "sales"})),
    });
    site.converge(resources.clone());
    site.sql("shop", "CREATE TABLE t AS SELECT 42");
    site.sql(
        "postgres",
        "CREATE TABLE sales.t (); ALTER TABLE sales.t OWNER TO app; ALTER DATABASE shop IS_TEMPLATE true",
    );
    // The schema's first delete gets no answer, so the host cannot tell how much of it is left.
    site.sql(
        "postgres",
        "CREATE SEQUENCE tries; CREATE FUNCTION hang_up() RETURNS event_trigger LANGUAGE plpgsql AS \
         'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()) WHERE nextval(''public.tries'') = 1; END'; \
         CREATE EVENT TRIGGER hang_up ON ddl_command_start WHEN TAG IN ('DROP SCHEMA') EXECUTE FUNCTION hang_up()",
    );
    site.attempt(json!({})).exits(1);

    site.sql("postgres", "ALTER DATABASE shop IS_TEMPLATE false");
    assert_eq!(changes(&site.converge(resources.clone())), ["s:updated"]);
    assert_eq!(changes(&site.converge(resources)), [""; 0]);
    assert_eq!(site.sql("shop", "TABLE t"), "42");
}

#[test]
fn a_renamed_database_takes_along_what_it_holds() {
    for site in Site::on_each_version(ADMIN) {
        site.sql("postgres", "CREATE ROLE app");
        let named = |name: &str| {
            json!({
                "o": declare("Role", json!({"name": "owner"})),
                "d": declare("Database", json!({"name": name, "owner": "${o.name}"})),
                "s": declare("Schema", json!({"database": "${d.name}", "name": "sales", "owner": "${o.name}"})),
                "e": declare("Extension", json!({"database": "${d.name}", "name": "citext"})),
                "g": declare("Grant", json!({"role": "app", "database": "${d.name}", "schema": "${s.name}", "privileges": ["USAGE"]})),
                "c": declare("Grant", json!({"role": "app", "database": "${d.name}", "privileges": ["CREATE"]})),
            })
        };
        site.converge(named("one"));
        site.sql("one", "CREATE TABLE sales.t AS SELECT 42");
        site.write("stack.json", json!({"resources": named("between")}).to_string());
        site.json("up s -t stack.json --only d");
        site.run("up s -t stack.json --refresh --yes")
            .exits(2)
            .says("its database is now called \"between\"");
        let report = site.converge(named("two"));
        assert_eq!(changes(&report), ["c:updated", "d:updated", "e:updated", "g:updated", "s:updated"]);
        assert_eq!([site.sql("two", "TABLE sales.t"), site.drifted()], ["42", ""]);

        site.attempt(named("template1")).exits(1).says("already exists");
        let mut fewer = named("three");
        fewer.as_object_mut().unwrap().retain(|name, _| ["o", "d", "s"].contains(&name.as_str()));
        site.converge(fewer.clone());
        let left = "SELECT has_schema_privilege('app', 'sales', 'USAGE'), has_database_privilege('app', 'three', 'CREATE'), \
                    to_regtype('citext') IS NOT NULL, * FROM sales.t";
        assert_eq!(site.sql("three", left), "f|f|f|42");

        site.sql("postgres", "ALTER DATABASE three RENAME TO four");
        fewer["d"]["properties"]["name"] = "four".into();
        assert_eq!(changes(&site.converge(fewer)), ["d:updated", "s:updated"]);

        site.json("up s -t stack.json --replace d");
        site.repair();
        assert_eq!(site.sql("four", "SELECT to_regnamespace('sales'), to_regclass('sales.t')"), "sales|");
    }
}

#[test]
fn another_encoding_or_locale_that_the_server_will_accept_replaces_a_database_and_what_it_held() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    let shop = |mut properties: Value| {
        properties["name"] = "shop".into();
        let schema = declare("Schema", json!({"database": "${d.name}", "name": "app"}));
        json!({"d": declare("Database", properties), "s": schema})
    };
    site.converge(shop(json!({})));
    for (other, made) in [
        (json!({"encoding": "LATIN1"}), "LATIN1|C"),
        (json!({"locale": "C.UTF-8"}), "UTF8|C.UTF-8"),
        (json!({"encoding": "SQL_ASCII", "locale": "C.UTF-8"}), "SQL_ASCII|C.UTF-8"),
    ] {
        site.write("stack.json", json!({"resources": shop(other.clone())}).to_string());
        site.run("up s -t stack.json --no-destroy --yes").exits(2).says("`d`: this would replace it");
        assert_eq!(changes(&site.converge(shop(other))), ["d:replaced", "s:replaced"]);
        let query = "SELECT getdatabaseencoding(), datctype FROM pg_database, pg_namespace \
                     WHERE datname = 'shop' AND nspname = 'app'";
        assert_eq!(site.sql("shop", query), made);
    }

    let mut failing = shop(json!({"encoding": "UTF8"}));
    failing["s"]["properties"]["owner"] = "nobody".into();
    site.write("stack.json", json!({"resources": failing}).to_string());
    site.run("up s -t stack.json --rollback --yes").exits(1).says("made anew").never_says("as it was");
}

#[test]
fn a_database_whose_owner_is_known_only_later_is_not_deleted_on_a_guess() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    let write = |mut properties: Value| {
        (properties["name"], properties["owner"]) = ("shop".into(), "${o.name}".into());
        let resources = json!({
            "r": declare("Role", json!({"name": "first"})),
            "o": declare("Role", json!({"name": "owner_${r.oid}"})),
            "d": declare("Database", properties),
        });
        site.write("stack.json", json!({"resources": resources}).to_string());
    };
    write(json!({}));
    site.up("s", "stack.json");
    site.sql("shop", "CREATE TABLE t AS SELECT 42");
    write(json!({"locale": "nowhere"}));
    site.run("up s -t stack.json --replace r --yes").exits(2).says("has the locale C");
    write(json!({"encoding": "utf-8"}));
    site.run("up s -t stack.json --replace r --yes").exits(1).says("these still depend on it: d");
    assert_eq!(site.sql("shop", "TABLE t"), "42");
}

#[test]
fn an_admin_who_may_not_create_databases_imports_and_moves_one_and_is_warned_of_replacing_it() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, ADMIN);
    let shop = |name: &str| json!({name: declare("Database", json!({"name": "shop"}))});
    site.converge(shop("d"));
    site.json("resolve s d --forget");
    site.sql("postgres", "ALTER ROLE admin NOCREATEDB");
    site.json("import s d shop -t stack.json");
    assert_eq!(changes(&site.converge(shop("e"))), [""; 0]);
    site.run("preview s -t stack.json --replace e").succeeds().says("may not create databases");
}

#[test]
fn what_a_replaced_database_held_is_made_again_unless_it_is_protected() {
    let Some(server) = Postgres::start() else { return };
    let site = Site::new(server, SUPERUSER);
    let grant =
        json!({"role": "${r.name}", "database": "${d.name}", "schema": "${s.name}", "privileges": ["USAGE"]});
    let mut resources = json!({
        "r": declare("Role", json!({"name": "reader"})),
        "d": declare("Database", json!({"name": "shop"})),
        "copy": declare("Database", json!({"name": "copy", "template": "${d.name}"})),
        "s": declare("Schema", json!({"database": "${d.name}", "name": "app"})),
        "g": declare("Grant", grant),
    });
    resources["copy"]["depends_on"] = "g".into();
    resources["s"]["protect"] = true.into();
    site.converge(resources.clone());
    site.sql("shop", "CREATE TABLE app.t ()");
    site.run("up s -t stack.json --replace d --yes").exits(2).says("`s`: it is protected");

    resources["s"]["protect"] = false.into();
    site.converge(resources);
    site.run("up s -t stack.json --replace d --exclude s --yes").exits(2).says("is left out may use it");
    site.run("preview s -t stack.json --replace d")
        .succeeds()
        .says("deleting its object takes with it `s`, `g`");
    assert_eq!(
        changes(&site.json("up s -t stack.json --replace d")),
        ["d:replaced", "g:replaced", "s:replaced"]
    );
    assert_eq!(site.sql("shop", "SELECT has_schema_privilege('reader', 'app', 'USAGE')"), "t");
    assert_eq!(site.drifted(), "");

    assert_eq!(changes(&site.json("up s -t stack.json --replace s")), ["g:replaced", "s:replaced"]);
    assert_eq!(site.drifted(), "");
}
