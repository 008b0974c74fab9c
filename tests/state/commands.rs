//! `backup`, `restore` and `rotate-key`, and what the binary says of state that it refuses.

use std::fs;

use sinter_harness::rest::Match;
use sinter_harness::{Postgres, Project, Rest};

use crate::rows::contains;

const KEY: &str = "dGhpcyBpcyBhIGtleSBmb3IgdGVzdHMgb25seS4uLi4=";
const OTHER_KEY: &str = "YW5kIHRoaXMgaXMgYW5vdGhlciBvbmUgZm9yIHRoZW0=";
const SECRET: &str =
    "resources: {password: {type: random::Password}}\noutputs: {it: {value: '${password.value}'}}";

/// Returns the stack's secret.
fn deploy(project: &Project) -> String {
    project.write("secret.yaml", SECRET).up("vault", "secret.yaml");
    secret(project, "")
}

fn secret(project: &Project, options: &str) -> String {
    project.json(&format!("wait vault --show-secrets {options}"))["outputs"]["it"].as_str().unwrap().into()
}

#[test]
fn a_backup_made_during_an_up_is_carried_on_in_postgresql_and_moves_back() {
    let Some(postgres) = Postgres::start() else { return };
    let (rest, project) = (Rest::start(), sinter_harness::project!().env("SINTER_KEY", KEY));
    project.write("sinter.toml", rest.provider_table("api"));
    project.write("web.yaml", "resources: {db: {type: api::Resource, properties: {path: /dbs, body: {}}}}");
    let password = deploy(&project);

    let create = rest.hold(Match::new("POST", "/dbs"));
    let mut up = project.spawn("up web -t web.yaml --yes");
    create.wait_for(1);
    project.run("backup first").succeeds();
    project.run("restore first").exits(2).says("stop it first");
    up.kill();
    create.release();
    for file in ["first", ".sinter/state.redb"] {
        assert!(!contains(&fs::read(project.path(file)).unwrap(), &password));
    }

    let shared = format!("--state {}", postgres.database());
    let restored = project.json(&format!("restore first {shared}"));
    assert_eq!((&restored["stacks"], &restored["running"]), (&2.into(), &1.into()));
    assert_eq!(project.json(&format!("wait web {shared}"))["outcome"], "complete");
    assert_eq!(rest.made(), 1);

    let server = project.serve(&shared);
    let client = server.client_project();
    client.run("backup second").succeeds();
    project.run(&format!("restore {} --state again", client.path("second").display())).succeeds();
    assert_eq!(secret(&project, "--state again"), password);
    project.json("delete web --state again");
    assert_eq!(rest.objects("").len(), 0);
}

#[test]
fn a_restore_needs_the_backups_key_and_a_place_with_no_stacks() {
    let project = sinter_harness::project!();
    let password = deploy(&project);
    project.run("backup file").succeeds();
    project.run("restore file").exits(2).says("already holds stacks");
    project.run("restore file --state new").exits(2).says("--key-file");
    project
        .write("other", OTHER_KEY)
        .run("restore file --state new --key-file other")
        .exits(2)
        .says("wrong key");
    project.run("restore secret.yaml --state new").exits(2).says("not a file that `sinter backup` wrote");
    assert!(!project.exists("new"));

    project.run("restore file --state new --key-file .sinter/key").succeeds();
    assert_eq!(secret(&project, "--state new"), password);
}

#[test]
fn a_backup_overwrites_only_a_backup() {
    let project = sinter_harness::project!();
    project.run("backup file").exits(2).says("there is no state");
    deploy(&project);
    for path in ["secret.yaml", ".sinter/key", ".sinter"] {
        project.run(&format!("backup {path}")).exits(2).says("is not an earlier backup");
    }
    project.run("backup absent/file").exits(2).says("absent/file");
    let sizes = [(); 2].map(|()| project.json("backup file")["bytes"].as_u64().unwrap());
    assert_eq!(sizes, [fs::metadata(project.path("file")).unwrap().len(); 2]);
    assert_eq!(project.root().read_dir().unwrap().count(), 3, "no draft is left");
}

#[test]
fn after_a_rotation_only_the_new_key_opens_the_state() {
    let project = sinter_harness::project!();
    let password = deploy(&project);
    let first = project.read(".sinter/key");
    project.run("rotate-key").exits(2).says("--yes");
    project.run("rotate-key --yes").succeeds();
    assert_eq!(secret(&project, ""), password);

    let second = project.read(".sinter/key");
    let project = project.env("SINTER_KEY", first);
    project.run("list").exits(2).says("wrong key");
    let project = project.env("SINTER_KEY", second);
    project.run("rotate-key --yes").exits(2).says("SINTER_NEW_KEY");
    let project = project.env("SINTER_NEW_KEY", KEY);
    project.run("rotate-key --yes").succeeds();
    project.run("list").exits(2).says("wrong key");
    assert_eq!(secret(&project.env("SINTER_KEY", KEY), ""), password);
}

#[test]
fn damaged_state_is_refused_by_every_command_and_stays_as_it_is() {
    let project = sinter_harness::project!();
    deploy(&project);
    let mut damaged = fs::read(project.path(".sinter/state.redb")).unwrap();
    damaged[4096..].fill(0xaa);
    project.write(".sinter/state.redb", &damaged);
    for line in
        ["list", "up vault -t secret.yaml --yes", "delete vault --yes", "backup file", "rotate-key --yes"]
    {
        project.run(line).exits(2).says("is damaged").never_says("panicked");
    }
    assert!(fs::read(project.path(".sinter/state.redb")).unwrap() == damaged);
}
