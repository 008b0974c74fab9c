//! Policies, and what a person may do to the records.

use serde_json::json;
use sinter_engine::plan::properties;
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options, Refusal, Resolution};
use sinter_model::Value;
use sinter_simulation::{Design, Kind, Mishap, Pace, Part, World};

use crate::{ends, fails_with, id, is_deleted, with_rollback};

fn resolve(world: &mut World, path: &str, resolution: Resolution) {
    world.ask(Command::Resolve { path: path.into(), resolution }).unwrap();
}

fn replace(design: &Design, path: &str) -> Command {
    Command::Up { desired: design.desired(), replace: vec![path.into()], options: Options::default() }
}

#[test]
fn protection_is_stored_and_lifting_it_is_a_run_of_its_own() {
    let mut world = World::default();
    world.converge(&Design::of([Part { protect: true, ..Part::plain("db") }]));
    world.restart();
    world.up(&Design::default());
    fails_with(&mut world, "db: it is protected, and cannot be deleted");
    assert!(matches!(world.delete(Options::default()), Err(Refusal::Invalid(_))));
    world.up(&Design::of([Part { zone: 1, ..Part::plain("db") }]));
    fails_with(&mut world, "db: it is protected, and cannot be replaced");
    assert_eq!((world.calls("delete"), world.cloud.made()), (0, 1));

    world.converge(&Design::of([Part::plain("db")]));
    is_deleted(&mut world);
}

#[test]
fn a_replacement_that_was_asked_for_and_not_made_does_not_outlive_its_request() {
    let design = Design::of([Part::plain("db")]);
    let mut world = World::default();
    world.converge(&design);
    let original = id(&world, "db");
    world.ask(replace(&design, "db")).unwrap();
    world.ask(Command::Cancel { rollback: false }).unwrap();
    world.converge(&design);
    assert_eq!(id(&world, "db"), original);
}

#[test]
fn an_external_object_cannot_be_replaced() {
    let design = Design::of([Part::plain("external")]);
    let mut world = World::default();
    world.converge(&design);
    let refusal = world.ask(replace(&design, "external")).unwrap_err();
    assert_eq!(refusal.to_string(), "external has an external_id, so sinter cannot replace it");
}

#[test]
fn what_can_never_be_deleted_is_forgotten_with_no_call() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    // The object goes with its account, and the provider can no longer say so.
    world.spoil("delete", "db", Mishap::UndecidableAfter);
    world.delete(Options::default()).unwrap();
    fails_with(&mut world, "who knows");

    resolve(&mut world, "db", Resolution::Forget);
    is_deleted(&mut world);
    assert_eq!(world.calls("delete"), 1);
}

#[test]
fn an_adopted_stack_still_gets_its_child() {
    let design = Design::of([Part::stack("pool", [Part::plain("vm")])]);
    let mut world = World::default();
    world.spoil("create", "pool", Mishap::UndecidableAfter);
    world.up(&design);
    fails_with(&mut world, "undecided");
    let found = world.cloud.managed().next().unwrap().state(0);
    resolve(&mut world, "pool", Resolution::Adopt(found));
    world.converge(&design);
    assert!(world.object("pool/vm").is_some());
}

#[test]
fn resolve_finds_the_undecided_one_of_two_resources_at_a_path() {
    let pool = |zone, size| {
        Design::of([Part { zone, ..Part::stack("pool", [Part { size, ..Part::new("vm", Kind::Fragile) }]) }])
    };
    let mut world = World::default();
    world.converge(&pool(0, 0));
    world.spoil("update", "pool/vm", Mishap::Refused);
    world.up(&pool(0, 1));
    fails_with(&mut world, "quota");
    world.spoil("create", "pool/vm", Mishap::TrappedBefore);
    world.up(&pool(1, 1));
    fails_with(&mut world, "undecided");

    resolve(&mut world, "pool/vm", Resolution::Retry);
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_retry_after_an_upgrade_records_the_version_of_the_state_that_it_gets() {
    let mut world = World::default();
    world.spoil("create", "db", Mishap::TrappedBefore);
    world.up(&Design::of([Part::new("db", Kind::Fragile)]));
    fails_with(&mut world, "undecided");
    world.upgrade();
    resolve(&mut world, "db", Resolution::Retry);
    ends(&mut world, Outcome::Complete);
    is_deleted(&mut world);
    assert_eq!(world.calls("upgrade"), 1);
}

#[test]
fn a_rollback_leaves_an_imported_object_and_what_it_has_come_to_use() {
    let mut world = World::default();
    world.import("db");
    world.spoil("create", "app", Mishap::Refused);
    let parts = [
        Part::plain("net"),
        Part::plain("db").using("net"),
        Part::plain("app").using("db"),
        Part::plain("log"),
    ];
    world.up_with(&Design::of(parts), with_rollback());
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(["db", "net", "log"].map(|path| world.object(path).is_some()), [true, true, false]);
    is_deleted(&mut world);
}

#[test]
fn ignore_changes_takes_names_and_pointers() {
    let old = json!({"size": 1, "body": {"tags": ["old"], "a/b": 1, "zone": "x"}, "list": [1, 2], "gone": {"kept": 1, "not": 2}});
    let new =
        json!({"size": 2, "body": {"tags": ["new"], "a/b": 2, "zone": "y", "added": 1}, "list": [3, 4]});
    let ignored =
        ["size", "/body/tags", "/body/a~1b", "/body/added", "/list/1", "/list/9", "/gone/kept", "/no/such"];
    let merged = properties::ignoring(&Value::from(&new), &Value::from(&old), &ignored.map(Into::into));
    let expected = json!({"size": 1, "body": {"tags": ["old"], "a/b": 1, "zone": "y"}, "list": [3, 2], "gone": {"kept": 1}});
    assert_eq!(merged, Value::from(&expected));
}

#[test]
fn a_rollback_leaves_no_record_for_an_import_that_was_being_deleted() {
    let mut world = World::default();
    world.spoil("create", "pool", Mishap::UndecidableAfter);
    world.up(&Design::of([Part { kind: Kind::Composite, ..Part::stack("pool", []) }]));
    fails_with(&mut world, "undecided");
    let found = world.cloud.managed().next().unwrap().state(0);
    resolve(&mut world, "pool", Resolution::Adopt(found));
    world.import("pool/db");
    world.hold("delete", "pool/db");
    world.delete(Options::default()).unwrap();
    world.run();

    world.ask(Command::Cancel { rollback: true }).unwrap();
    world.release();
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(world.host.tree.inventory().resources().count(), 0);
}

#[test]
fn an_object_that_is_half_deleted_is_no_longer_protected() {
    let design = Design::of([Part { protect: true, ..Part::plain("db") }]);
    let mut world = World::default();
    world.spoil("create", "db", Mishap::FailedAfter);
    world.up(&design);
    fails_with(&mut world, "it broke");
    // The second create earns its protection only after the delete has been accepted.
    world.hold("create", "db");
    world.up(&design);
    world.run();
    world.delete(Options::default()).unwrap();
    world.release();
    while world.calls("delete") == 0 {
        assert!(world.step());
    }
    world.spoil("delete", "db", Mishap::UndecidableBefore);
    fails_with(&mut world, "who knows");

    world.converge(&design);
}

#[test]
fn a_rollback_that_would_have_to_delete_an_import_first_fails_and_keeps_its_record() {
    for kind in [Kind::Stack, Kind::Composite] {
        let mut world = World::default();
        world.converge(&Design::of([Part { delete_first: true, ..Part::plain("db") }]));
        world.spoil("create", "app", Mishap::Refused);
        let pool = Part { kind, delete_first: true, ..Part::stack("db", [Part::plain("disk")]) };
        world.up(&Design::of([pool, Part::plain("app")]));
        fails_with(&mut world, "quota");
        world.import("db/found");

        let deletes = world.calls("delete");
        world.ask(Command::Cancel { rollback: true }).unwrap();
        fails_with(
            &mut world,
            "db: its old object must be deleted first, and was not: it is, holds or is used by an imported",
        );
        assert_eq!(world.calls("delete"), deletes);
        is_deleted(&mut world);
    }
}

#[test]
fn a_rollback_leaves_what_an_imported_object_uses_inside_a_child_stack() {
    let pool = |zone| Part::stack("pool", [Part { zone, ..Part::plain("net") }]);
    let mut world = World::default();
    world.converge(&Design::of([pool(0)]));
    world.import("db");
    world.spoil("create", "app", Mishap::Refused);
    let parts = [pool(1), Part::plain("db").using("pool"), Part::plain("app").using("db")];
    world.up_with(&Design::of(parts), with_rollback());
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(world.calls("delete"), 0);
    is_deleted(&mut world);
}

#[test]
fn a_protected_object_is_updated_where_an_older_version_would_have_served() {
    let db = |size, protect| Part { size, protect, ..Part::plain("db") };
    let mut world = World::default();
    world.slow("db", Pace { polls: 2, ..Pace::default() });
    world.up(&Design::of([db(0, false)]));
    world.run();
    world.ask(Command::Cancel { rollback: false }).unwrap();
    ends(&mut world, Outcome::Cancelled);
    // The create that was left pending stays on record, as this run does not reach its clean-up.
    world.spoil("create", "app", Mishap::Refused);
    world.up(&Design::of([db(1, true), Part::plain("app")]));
    fails_with(&mut world, "quota");
    let protected = id(&world, "db");

    world.converge(&Design::of([db(0, false)]));
    assert_eq!(id(&world, "db"), protected);
}
