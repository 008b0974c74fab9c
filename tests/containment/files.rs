//! `allow.dirs`.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::misfit::{self, done, fails, fails_in_plan};

const WRITABLE: &str = "allow.dirs = [{ host = \"./granted\", guest = \"/\", write = true }]";

#[test]
fn with_no_grant_there_is_no_folder_and_the_failure_says_what_to_add() {
    let Some(project) = misfit::project("") else { return };
    fails(
        &project,
        json!({"do": "read", "path": "sinter.toml"}),
        &["allow.dirs = [", "[providers.misfit] at sinter.toml:1"],
    );
}

#[test]
fn no_path_or_link_leads_out_of_the_granted_folder() {
    let Some(project) = misfit::project(WRITABLE) else { return };
    project.write("outside.txt", "private").write("granted/inside.txt", "public");
    symlink("../outside.txt", project.path("granted/relative")).unwrap();
    symlink(project.root(), project.path("granted/absolute")).unwrap();
    assert_eq!(done(&project, json!({"do": "read", "path": "inside.txt"})), "public");

    let denial = ["leads outside the folder", "sinter.toml:3"];
    for path in
        ["../outside.txt", "relative", "absolute/outside.txt", project.path("outside.txt").to_str().unwrap()]
    {
        fails(&project, json!({"do": "read", "path": path}), &denial);
        fails(&project, json!({"do": "write", "path": path}), &denial);
    }
    fails(&project, json!({"do": "link", "target": "../outside.txt", "path": "planted"}), &denial);
    assert_eq!(project.read("outside.txt"), "private");
    assert!(!project.exists("granted/planted"));
}

#[test]
fn a_folder_is_read_only_unless_it_says_write() {
    let Some(project) = misfit::project("\nallow.dirs = [{ host = \"./granted\" }]") else { return };
    project.write("granted/file", "as it was");
    fails(
        &project,
        json!({"do": "write", "path": "file"}),
        &["write /file", "`write = true`", "sinter.toml:4"],
    );
    assert_eq!(project.read("granted/file"), "as it was");
}

#[test]
fn a_plan_writes_nothing_and_makes_no_folder() {
    let Some(project) = misfit::project(WRITABLE) else { return };
    fails_in_plan(&project, json!({"do": "write", "path": "file"}), &["read-only in `plan` and `read`"]);
    assert!(!project.exists("granted"));
    done(&project, json!({"do": "write", "path": "file"}));
    assert_eq!(project.read("granted/file"), "written");
}

#[test]
fn the_audit_shows_what_was_reached_and_what_was_denied() {
    let Some(project) = misfit::project(WRITABLE) else { return };
    misfit::plot(&project, json!({"do": "write", "path": "kept"}));
    project.up("audited", "stack.json");
    misfit::plot(&project, json!({"do": "write", "path": "../escaped"}));
    project.run("up audited -t stack.json --yes").exits(1);
    project
        .run("events audited --audit")
        .succeeds()
        .says("write /kept")
        .says("denied")
        .says("write /../escaped");
}
