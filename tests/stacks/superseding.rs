//! Changing one's mind while a traversal runs.

use std::time::Duration;

use serde_json::json;
use sinter_harness::rest::{Fault, Settings};
use sinter_harness::wait_until;

use crate::cloud::{self, THINGS, all, creates, template, thing, things, wait_for_traversal};

#[test]
fn a_second_up_is_accepted_at_once_goes_ahead_where_it_can_and_wins() {
    let (project, rest) = cloud::project();
    project.write("first.json", things(&["slow"])).write("second.json", things(&["quick"]));
    let hold = rest.hold(creates("slow"));
    let mut first = project.spawn("up web -t first.json --yes --json");
    hold.wait_for(1);

    let mut second = project.spawn("up web -t second.json --yes --json");
    wait_until("the second's create", || rest.count(&creates("quick")) == 1);
    hold.release();

    assert_eq!(first.wait().exits(3).json()["outcome"], "superseded");
    assert_eq!(second.wait().succeeds().json()["changes"]["quick"], "created");
    assert_eq!(rest.names(THINGS), ["quick"]);
}

#[test]
fn a_delete_supersedes_an_up() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["slow", "quick"]));
    let hold = rest.hold(creates("slow"));
    let mut up = project.spawn("up web -t stack.json --yes --json");
    hold.wait_for(1);

    let mut delete = project.spawn("delete web --yes --json");
    wait_until("the first to be superseded", || up.stdout().contains("superseded"));
    hold.release();

    up.wait().exits(3);
    delete.wait().succeeds();
    assert_eq!(rest.objects(THINGS).len(), 0);
    assert_eq!(project.json("wait web")["outcome"], "complete");
}

#[test]
fn a_cancel_with_rollback_undoes_an_up() {
    let (project, rest) = cloud::project();
    project.write("old.json", things(&["old"])).write("new.json", things(&["slow", "quick"]));
    project.up("web", "old.json");
    let before = rest.objects(THINGS);
    let hold = rest.hold(creates("slow"));
    let mut up = project.spawn("up web -t new.json --yes --json");
    hold.wait_for(1);

    let mut cancel = project.spawn("cancel web --rollback --yes --json");
    wait_for_traversal(&project, "web", "3");
    hold.release();

    up.wait().exits(3);
    assert_eq!(cancel.wait().succeeds().json()["outcome"], "rolled-back");
    assert_eq!(rest.objects(THINGS), before);
}

#[test]
fn a_rollback_waiting_on_a_lock_wakes_when_the_update_needs_replacement() {
    let (project, rest) = cloud::project();
    let sized = |size| template([("db", thing(json!({"name": "db", "size": size})))]);
    project.write("old.json", sized(1)).write("new.json", sized(2));
    project.up("web", "old.json");
    rest.inject(all("PUT"), Fault::Refuse(404, "gone".into()), 1);
    let hold = rest.hold(all("PUT").with("size", 2));
    let mut up = project.spawn("up web -t new.json --yes");
    hold.wait_for(1);
    // If a read does not find the object either, only a new one will do.
    rest.inject(all("GET"), Fault::Refuse(404, "gone".into()), 1);

    let mut cancel = project.spawn("cancel web --rollback --yes --json");
    wait_for_traversal(&project, "web", "3");
    assert!(cancel.is_running());
    hold.release();

    up.wait().exits(3);
    assert_eq!(cancel.wait().succeeds().json()["outcome"], "rolled-back");
    assert!(project.events("web").iter().any(|event| event["status"] == "needs-replacement"));
    assert_eq!(rest.objects(THINGS), [json!({"name": "db", "size": 1, "id": "id-1", "status": "ready"})]);
    assert_eq!(project.up("web", "old.json")["changes"], json!({"db": "kept"}));
}

#[test]
fn a_cancel_keeps_a_half_built_object_for_the_next_up() {
    let (project, rest) =
        cloud::project_with(Settings { settle: Duration::from_secs(3600), ..Settings::default() });
    project.write("stack.json", things(&["db"]));
    let mut up = project.spawn("up web -t stack.json --yes --json");
    wait_until("the first poll", || rest.count(&all("GET")) > 0);

    assert_eq!(project.run("cancel web --json").succeeds().json()["outcome"], "cancelled");
    assert_eq!(up.wait().exits(3).json()["outcome"], "cancelled");
    project.run("cancel web").succeeds();

    rest.settle();
    project.up("web", "stack.json");
    assert_eq!(rest.made(), 1);
}

#[test]
fn ctrl_c_cancels_and_waits_for_the_call_under_way() {
    let (project, rest) = cloud::project();
    let app = thing(json!({"name": "app", "uses": "${db.id}"}));
    project.write("stack.json", template([("db", thing(json!({"name": "db"}))), ("app", app)]));
    let hold = rest.hold(creates("db"));
    let mut up = project.spawn("up web -t stack.json --yes --json");
    hold.wait_for(1);

    up.interrupt();
    wait_for_traversal(&project, "web", "2");
    assert!(up.is_running());
    hold.release();

    assert_eq!(up.wait().exits(3).json()["outcome"], "cancelled");
    assert_eq!(rest.names(THINGS), ["db"]);
    project.up("web", "stack.json");
    assert_eq!(rest.count(&creates("db")), 1);
}

#[test]
fn a_second_ctrl_c_exits_at_once_and_loses_nothing() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["db"]));
    let hold = rest.hold(creates("db"));
    let mut up = project.spawn("up web -t stack.json --yes --json");
    hold.wait_for(1);

    up.interrupt();
    wait_until("the first Ctrl-C to be noticed", || up.stderr().contains("Cancelling"));
    wait_until("another to end the process", || {
        up.interrupt();
        !up.is_running()
    });
    assert_eq!(up.wait().exits(3).says("sinter wait web").json()["outcome"], "cancelled");
    hold.release();

    project.delete("web");
    assert_eq!((rest.made(), rest.objects(THINGS).len()), (1, 0));
}
