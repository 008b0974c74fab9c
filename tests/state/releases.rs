//! What each release left behind must open and run. `tests/fixtures/make.sh` makes a release's files.

use std::path::PathBuf;

use serde_json::json;
use sinter_harness::{Postgres, Project, Running, repository};

/// A project for each release, with its files unpacked.
fn releases() -> Vec<Project> {
    let files = repository().join("tests/fixtures").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "gz")).collect();
    assert!(!archives.is_empty());
    let unpack = |archive: &PathBuf| {
        let project = sinter_harness::project!();
        Running::start(project.program("tar").arg("-xzf").arg(archive)).wait().succeeds();
        let key = project.read("key");
        project.env("SINTER_KEY", key)
    };
    archives.iter().map(unpack).collect()
}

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
    project.delete("web");
}

#[test]
fn each_releases_folder_is_carried_on() {
    releases().iter().for_each(carry_on);
}

#[test]
fn each_releases_backup_is_carried_on() {
    for project in releases() {
        let project = project.env("SINTER_STATE", "restored");
        project.run("restore backup").succeeds();
        carry_on(&project);
    }
}

#[test]
fn each_releases_database_is_carried_on() {
    let Some(postgres) = Postgres::start() else { return };
    for project in releases() {
        let (url, dump) =
            (postgres.database(), postgres.write("dump.sql", project.read("dump.sql").as_bytes()));
        let mut psql = postgres.program("psql");
        Running::start(psql.args(["--set", "ON_ERROR_STOP=1", "--file"]).arg(dump).arg(&url))
            .wait()
            .succeeds();
        carry_on(&project.env("SINTER_STATE", url));
    }
}
