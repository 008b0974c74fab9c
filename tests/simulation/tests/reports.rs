//! What a report says of changes that touched no object.

use sinter_engine::report::{Change, Detail};
use sinter_engine::request::{Command, Resolution};
use sinter_simulation::{Design, Part, World};

#[track_caller]
fn reports(world: &World, expected: &[(&str, Change, Option<Detail>)]) {
    let changes = world.host.changes(world.host.tree.head().latest);
    assert_eq!(
        changes.iter().map(|(path, change, detail)| (&**path, *change, *detail)).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn an_import_a_read_and_a_dropped_record_each_say_what_they_were() {
    let mut world = World::default();
    world.import("db");
    reports(&world, &[("db", Change::Created, Some(Detail::Imported))]);

    let design = Design::of([Part::plain("db"), Part::plain("external"), Part::plain("retained")]);
    assert_eq!(world.preview(&design).unwrap().steps[1].detail, Some(Detail::LookedUp));
    world.converge(&design);
    let read = ("external", Change::Created, Some(Detail::LookedUp));
    reports(&world, &[("db", Change::Kept, None), read, ("retained", Change::Created, None)]);

    world.ask(Command::Resolve { path: "retained".into(), resolution: Resolution::Forget }).unwrap();
    reports(&world, &[("retained", Change::Deleted, Some(Detail::Forgotten))]);

    world.converge(&Design::default());
    reports(&world, &[("db", Change::Deleted, None), ("external", Change::Deleted, Some(Detail::Retained))]);
}

#[test]
fn a_child_stack_that_is_only_visited_is_kept() {
    let design = Design::of([Part::stack("pool", [Part::plain("vm")])]);
    let mut world = World::default();
    world.converge(&design);
    world.converge(&design);
    reports(&world, &[("pool", Change::Kept, None), ("pool/vm", Change::Kept, None)]);
}
