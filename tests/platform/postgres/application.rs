use sinter_harness::repository;

use super::site::{ADMIN, PASSWORD, Site};
use crate::outcome::changes;

#[test]
fn an_admin_who_is_no_superuser_builds_a_database_whose_reader_can_read_later_tables_and_not_write() {
    let page = std::fs::read_to_string(repository().join("docs/providers/postgres.md")).unwrap();
    let template = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let up = format!("up s -t shop.yaml -p owner_password={PASSWORD} -p reader_password={PASSWORD}");
    for site in Site::on_each_version(ADMIN) {
        site.sql("postgres", &format!("CREATE ROLE stranger LOGIN PASSWORD '{PASSWORD}'"));
        let everything = "SELECT rolname FROM pg_roles UNION ALL SELECT datname FROM pg_database ORDER BY 1";
        let before = site.sql("postgres", everything);
        site.write("shop.yaml", template).json(&up);

        site.psql("shop", "shop", "CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES")
            .succeeds();
        let reader = |statement| site.psql("shop_reader", "shop", statement);
        assert_eq!(reader("SELECT id FROM app.orders").succeeds().stdout, "1\n");
        assert_eq!(reader("SHOW statement_timeout").succeeds().stdout, "30s\n");
        for write in ["INSERT INTO app.orders VALUES (2)", "DELETE FROM app.orders", "CREATE TABLE app.t ()"]
        {
            reader(write).exits(1).says("permission denied");
        }
        site.psql("stranger", "shop", "SELECT").exits(2).says("permission denied for database");
        assert_eq!(site.drifted(), "");
        assert_eq!(changes(&site.json(&up)), [""; 0]);

        site.psql(
            "shop",
            "shop",
            "GRANT DELETE ON orders TO shop_reader; GRANT CONNECT ON DATABASE shop TO PUBLIC",
        )
        .succeeds();
        assert_eq!(site.drifted(), "private: /privileges, read_tables: /privileges");
        site.repair();
        reader("DELETE FROM app.orders").exits(1).says("permission denied");
        site.psql("stranger", "shop", "SELECT").exits(2);

        site.psql("shop", "shop", "DROP TABLE orders").succeeds();
        site.delete("s");
        assert_eq!(site.sql("postgres", everything), before);
    }
}
