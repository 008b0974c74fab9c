//! A stack that was killed in the middle of an update, on a provider that only the state still has.

use serde_json::json;
use sinter_harness::{Postgres, Project};

use super::{backups, databases, folders, is_of_first_release};

const FIXTURES: &str = "tests/fixtures";

fn carry_on(project: &Project) {
    // The operations in flight need the build that began them, and only the state has that now.
    let config = project.read("sinter.toml");
    project.write("sinter.toml", config.replace("./provider.wasm", "builtin:test"));
    let report = project.json("wait web --show-secrets");
    assert_eq!(
        report["outputs"],
        json!({"greeting": "second", "secret": "it is a hidden value"}),
        "{report}"
    );
    let changes =
        json!({"done": "kept", "slow": "updated", "inner": "updated", "after": "updated", "old": "deleted"});
    assert_eq!(report["changes"], changes);
    assert_eq!(project.json("outputs web")["secret"], "(secret)");

    // The provider that was built then still loads, and takes its objects for unchanged.
    project.write("sinter.toml", config);
    let again = project.up("web", "second.yaml");
    assert!(again["changes"].as_object().unwrap().values().all(|change| change == "kept"), "{again}");
    assert_eq!(project.up("web", "first.yaml")["outputs"]["greeting"], "first");

    // Its revisions are listed, and the last of them can be gone back to.
    let history = project.json("history web");
    let revisions = history.as_array().unwrap().iter();
    let told: Vec<_> =
        revisions.map(|it| json!([it["revision"], it["actor"].is_null(), it["has_template"]])).collect();
    let is_bare = is_of_first_release(project);
    assert_eq!(
        json!(told),
        json!([[1, is_bare, !is_bare], [2, is_bare, true], [3, false, true], [4, false, true]])
    );
    assert_eq!(history[1]["counts"]["deleted"], 1);
    assert_eq!(project.json("up web --revision 2")["outputs"]["greeting"], "second");
    project.delete("web");
}

#[test]
fn each_releases_folder_is_carried_on() {
    folders(FIXTURES).iter().for_each(carry_on);
}

#[test]
fn each_releases_backup_is_carried_on() {
    backups(FIXTURES).iter().for_each(carry_on);
}

#[test]
fn each_releases_database_is_carried_on() {
    let Some(postgres) = Postgres::start() else { return };
    databases(FIXTURES, &postgres).iter().for_each(carry_on);
}
