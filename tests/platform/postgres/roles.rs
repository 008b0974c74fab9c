use serde_json::{Value, json};

use super::site::{ADMIN, PASSWORD, SUPERUSER, Site, declare};
use crate::outcome::{Scenario, changes};

fn app(mut properties: Value) -> Value {
    properties["name"] = "app".into();
    json!({"r": declare("Role", properties)})
}

#[test]
fn memberships_mean_the_same_on_every_version() {
    for site in Site::on_each_version(SUPERUSER) {
        let has = |group: &str, how: &str| {
            site.sql("postgres", &format!("SELECT pg_has_role('app', '{group}', '{how}')")) == "t"
        };
        for inherit in [true, false, true] {
            site.converge(app(json!({"inherit": inherit, "member_of": ["pg_monitor"]})));
            assert_eq!(has("pg_monitor", "USAGE"), inherit);
        }
        if site.server.major() >= 16 {
            site.sql("postgres", "GRANT pg_monitor TO app WITH INHERIT FALSE");
            assert_eq!(site.drifted(), "r: /inherit");
            site.repair();
            assert!(has("pg_monitor", "USAGE"));
        }

        site.psql(ADMIN, "postgres", "CREATE ROLE writers; GRANT writers TO app").succeeds();
        assert_eq!(site.drifted(), "r: /member_of");
        site.repair();
        assert!(!has("writers", "MEMBER"));

        site.converge(app(json!({"member_of": ["pg_monitor", "writers"]})));
        assert_eq!(changes(&site.converge(app(json!({"member_of": ["writers", "pg_monitor"]})))), [""; 0]);

        site.converge(app(json!({"inherit": false})));
        assert!(has("pg_monitor", "MEMBER") && !has("pg_monitor", "USAGE"));

        site.converge(app(json!({"password": PASSWORD, "create_role": true, "member_of": []})));
        assert!(!has("pg_monitor", "MEMBER"));
        site.psql("app", "postgres", "CREATE ROLE made_by_app").succeeds();
        assert_eq!(site.drifted(), "");
    }
}

#[test]
fn settings_expiry_and_powers_are_set_compared_and_taken_back() {
    for site in Site::on_each_version(ADMIN) {
        let settings = json!({
            "search_path": r#""$user",Sales , "Odd, ""one""""#, "timezone": "Asia/Tokyo", "lock_timeout": 500,
            "random_page_cost": 1.5, "enable_seqscan": false,
        });
        let until =
            |date: &str| app(json!({"password": PASSWORD, "valid_until": date, "settings": settings}));
        site.converge(until("2099-01-01T01:00:00+01:00"));
        let names = "ARRAY['search_path', 'timezone', 'lock_timeout', 'random_page_cost', 'enable_seqscan']";
        let shown = site.psql("app", "postgres", &format!("SELECT current_setting(unnest({names}))"));
        assert_eq!(
            shown.succeeds().stdout,
            "\"$user\", sales, \"Odd, \"\"one\"\"\"\nAsia/Tokyo\n500ms\n1.5\noff\n"
        );
        assert_eq!(site.drifted(), "");

        site.sql(
            "postgres",
            "ALTER ROLE app VALID UNTIL 'infinity'; ALTER ROLE app SET work_mem = '1GB'; ALTER ROLE app RESET timezone",
        );
        assert_eq!(site.drifted(), "r: /valid_until /settings/timezone /settings/work_mem");
        site.repair();

        site.converge(until("2001-01-01"));
        site.psql("app", "postgres", "SELECT").exits(2);
        site.attempt(until("2001-13-41")).exits(1).says("out of range");
        site.converge(app(json!({"password": PASSWORD})));
        assert_eq!(site.psql("app", "postgres", "SHOW lock_timeout").succeeds().stdout, "0\n");

        site.sql("postgres", "ALTER ROLE app BYPASSRLS");
        assert_eq!(site.drifted(), "r: /bypass_rls");
        site.configure(SUPERUSER, site.server.port(), "");
        site.repair();
    }
}

#[test]
fn an_imported_role_has_the_templates_password_afterwards() {
    for (user, kept) in [(SUPERUSER, "created"), (ADMIN, "updated")] {
        for site in Site::on_each_version(user) {
            let roles = [("same", PASSWORD), ("other", "forgotten"), ("fresh", PASSWORD)];
            for (name, password) in roles {
                let statement = format!(
                    "SET password_encryption = 'scram-sha-256'; CREATE ROLE {name} LOGIN PASSWORD '{password}'"
                );
                site.psql(ADMIN, "postgres", &statement).succeeds();
            }
            let role =
                |name: &str, password: &str| declare("Role", json!({"name": name, "password": password}));
            let template = |imports: Value| {
                let resources = json!({
                    "drawn": {"type": "random::Password"},
                    "same": role("same", PASSWORD),
                    "other": role("other", PASSWORD),
                    "fresh": role("fresh", "${drawn.value}"),
                    "slip": declare("Role", json!({"name": "nobody"})),
                });
                site.write("stack.json", json!({"imports": imports, "resources": resources}).to_string());
            };
            template(json!({"slip": "same"}));
            site.run("preview s -t stack.json").exits(2).says(r#"declares role "nobody""#);

            template(json!({"same": "same", "other": "other", "fresh": "fresh"}));
            let planned = site.json("preview s -t stack.json")["changes"].take();
            assert_eq!(
                [&planned["same"], &planned["other"], &planned["fresh"]],
                [kept, "updated", "updated"]
            );
            assert_eq!(site.json("up s -t stack.json --yes")["changes"], planned);
            site.psql("same", "postgres", "SELECT").succeeds();
            site.psql("other", "postgres", "SELECT").succeeds();
            site.psql("fresh", "postgres", "SELECT").exits(2).says("password authentication failed");
        }
    }
}
