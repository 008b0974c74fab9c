//! Creating, changing and deleting objects in a real service.

use std::time::Duration;

use serde_json::json;
use sinter_harness::rest::{Fault, Settings};

use crate::cloud::{self, THINGS, all, creates, template, thing, things};

#[test]
fn two_hundred_slow_things_converge_in_order_and_at_least_64_at_once() {
    let (project, rest) =
        cloud::project_with(Settings { settle: Duration::from_millis(200), ..Settings::default() });
    let layered = (0..200).map(|n| {
        let uses = (n >= 100).then(|| format!("${{r{}.id}}", n - 100));
        (format!("r{n}"), thing(json!({"name": format!("r{n}"), "uses": uses})))
    });
    project.write("stack.json", template(layered));

    let hold = rest.hold(all("POST"));
    let mut up = project.spawn("up web -t stack.json --yes");
    hold.wait_for(64);
    hold.release();
    up.wait().succeeds();
    assert_eq!((rest.objects(THINGS).len(), rest.made()), (200, 200));

    project.delete("web");
    assert_eq!(rest.objects(THINGS).len(), 0);
    assert_eq!(rest.refusals(), [""; 0]);
}

#[test]
fn parallel_bounds_the_calls_at_once() {
    let (project, rest) =
        cloud::project_with(Settings { latency: Duration::from_millis(20), ..Settings::default() });
    project.write("stack.json", things(&["a", "b", "c", "d", "e", "f", "g", "h"]));
    project.json("up web -t stack.json --parallel 2");
    assert!(rest.peak_concurrency() <= 2, "{}", rest.peak_concurrency());
}

#[test]
fn a_replacement_is_made_and_taken_into_use_before_the_old_one_goes() {
    let (project, rest) = cloud::project();
    let stack = |db| {
        template([
            ("db", thing(json!({"name": db}))),
            ("app", thing(json!({"name": "app", "uses": "${db.id}"}))),
        ])
    };
    project.write("old.json", stack("old")).write("new.json", stack("new"));
    project.up("web", "old.json");

    project.run("preview web -t new.json --check").exits(4).says("forces replacement").says("(known later)");
    assert_eq!(project.up("web", "new.json")["changes"], json!({"db": "replaced", "app": "updated"}));
    assert_eq!(rest.names(THINGS), ["app", "new"]);
    assert_eq!(rest.refusals(), [""; 0]);
    project.run("preview web -t new.json --check").succeeds().says("nothing to do");
}

#[test]
fn a_failure_stops_its_branch_and_says_what_why_and_what_next() {
    let (project, rest) = cloud::project();
    let app = thing(json!({"name": "app", "uses": "${db.id}"}));
    project.write(
        "stack.json",
        template([
            ("db", thing(json!({"name": "db"}))),
            ("app", app),
            ("dns", thing(json!({"name": "dns"}))),
        ]),
    );
    rest.inject(creates("db"), Fault::Refuse(403, "quota exceeded".into()), 1);

    let failed = project.run("up web -t stack.json --yes --json").exits(1);
    let reason = failed.json()["reason"].as_str().unwrap().to_owned();
    assert!(reason.starts_with("db: ") && reason.contains("quota exceeded"), "{reason}");
    assert!(
        failed.stderr.contains("quota exceeded") && failed.stderr.contains("sinter events web"),
        "{failed}"
    );
    assert_eq!(rest.names(THINGS), ["dns"]);
    assert_eq!(project.run("wait web --json").exits(1).json()["reason"], reason);

    assert_eq!(
        project.up("web", "stack.json")["changes"],
        json!({"db": "created", "app": "created", "dns": "kept"})
    );
}

#[test]
fn a_rollback_goes_back_to_the_very_objects_that_were_there() {
    let (project, rest) = cloud::project();
    project.write(
        "old.json",
        template([("a", thing(json!({"name": "a", "size": 1}))), ("b", thing(json!({"name": "b"})))]),
    );
    let doomed = thing(json!({"name": "c", "doomed": true, "uses": ["${a.id}", "${b.id}"]}));
    let new =
        [("a", thing(json!({"name": "a", "size": 2}))), ("b", thing(json!({"name": "b2"}))), ("c", doomed)];
    project.write("new.json", template(new));
    project.up("web", "old.json");
    let before = rest.objects(THINGS);

    let report = project.run("up web -t new.json --rollback --yes --json").exits(1).json();
    assert_eq!(report["outcome"], "rolled-back");
    assert_eq!([&report["changes"]["a"], &report["changes"]["b"]], ["updated", "kept"]);
    assert_eq!(rest.objects(THINGS), before);
}

#[test]
fn passing_faults_are_retried_without_a_second_object() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["busy", "lost", "late"]));
    rest.inject(creates("busy"), Fault::Throttle(0), 2);
    rest.inject(creates("lost"), Fault::LoseAnswer, 1);
    rest.inject(creates("late"), Fault::FailAfter(500), 1);
    project.up("web", "stack.json");
    assert_eq!(rest.made(), 3);
}

#[test]
fn a_traversal_that_takes_too_long_fails_and_can_be_deleted() {
    let (project, rest) =
        cloud::project_with(Settings { settle: Duration::from_secs(3600), ..Settings::default() });
    project.write("stack.json", things(&["slow"]));
    let report = project.run("up web -t stack.json --timeout 1s --yes --json").exits(1).json();
    assert!(report["reason"].as_str().unwrap().contains("time"), "{report}");

    rest.configure(|settings| settings.settle = Duration::ZERO);
    project.delete("web");
    assert_eq!(rest.objects(THINGS).len(), 0);
}

#[test]
fn deleting_what_is_not_there_succeeds_and_leaves_no_state() {
    let (project, _rest) = cloud::project();
    assert_eq!(project.delete("web")["outcome"], "complete");
    project.run("delete web").succeeds();
    assert!(!project.exists(".sinter"));
}
