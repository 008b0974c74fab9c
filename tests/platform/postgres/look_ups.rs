use serde_json::{Value, json};

use super::site::{ADMIN, Site, declare};
use crate::outcome::changes;

#[test]
fn a_template_uses_a_role_a_database_and_a_schema_that_others_made() {
    for site in Site::on_each_version(ADMIN) {
        for (database, statement) in [
            (
                "postgres",
                "CREATE ROLE staff; CREATE ROLE \"O'Neil\" LOGIN IN ROLE staff VALID UNTIL '2099-01-01 01:00+01'",
            ),
            ("postgres", "CREATE DATABASE shop TEMPLATE template0 ENCODING 'LATIN1' CONNECTION LIMIT 7"),
            ("shop", "CREATE SCHEMA sales"),
        ] {
            site.psql(ADMIN, database, statement).succeeds();
        }
        let write = |role: &str| {
            let usage = json!({
                "role": "${data.r.name}", "database": "${data.d.name}", "schema": "${data.s.name}", "privileges": ["USAGE"],
            });
            let show = |name: &str, attributes: &[&str]| json!({"value": attributes.iter().map(|it| format!("${{data.{name}.{it}}}")).collect::<Value>()});
            let template = json!({
                "data": {
                    "r": declare("Role", json!({"name": role})),
                    "d": declare("Database", json!({"name": "shop"})),
                    "s": declare("Schema", json!({"database": "${data.d.name}", "name": "sales"})),
                },
                "resources": {"g": declare("Grant", usage)},
                "outputs": {
                    "r": show("r", &["login", "superuser", "member_of", "valid_until"]),
                    "d": show("d", &["owner", "encoding", "locale", "connection_limit"]),
                    "s": show("s", &["owner"]),
                },
            });
            site.write("stack.json", template.to_string())
        };
        write("o'neil").run("preview s -t stack.json").exits(2).says("pg::Role");

        let expected = json!({
            "r": [true, false, ["staff"], "2099-01-01T00:00:00+00:00"], "d": [ADMIN, "LATIN1", "C", 7], "s": [ADMIN],
        });
        let preview = write("O'Neil").json("preview s -t stack.json");
        assert_eq!((changes(&preview), &preview["outputs"]), (vec!["g:created".to_owned()], &expected));
        assert_eq!(site.up("s", "stack.json")["outputs"], expected);
        let may_use = "SELECT has_schema_privilege('O''Neil', 'sales', 'USAGE')";
        assert_eq!(site.sql("shop", may_use), "t");
        site.delete("s");
        assert_eq!(site.sql("shop", may_use), "f");
    }
}
