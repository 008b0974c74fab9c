//! A type whose create takes over the object that has its id, and which declares no identity.

use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options};
use sinter_simulation::{Design, Kind, Mishap, Pace, Part, World};

use crate::{ends, fails_with, id, is_deleted, labelled, with_rollback};

fn upsert(name: &str, zone: u32) -> Part {
    Part { zone, ..labelled(name, Kind::Upsert, 1) }
}

#[test]
fn the_clean_up_spares_an_object_whose_id_an_upsert_gave_again() {
    let mut world = World::default();
    for part in [upsert("record", 0), upsert("record", 1), upsert("renamed", 1)] {
        world.converge(&Design::of([part]));
    }
    assert_eq!((world.calls("create"), world.calls("delete")), (3, 0));
    is_deleted(&mut world);
}

#[test]
fn a_rollback_undoes_an_upsert_that_never_answered() {
    let mut world = World::default();
    world.converge(&Design::of([upsert("record", 0)]));
    (0..3).for_each(|_| world.spoil("create", "record", Mishap::TrappedAfter));
    world.up_with(&Design::of([upsert("record", 1)]), with_rollback());
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(world.object("record").unwrap().settings.zone, 0);
}

#[test]
fn an_upsert_that_was_half_rolled_back_is_made_good_by_the_next_up() {
    let design = |zone| {
        Design::of([upsert("record", zone), Part { size: zone, ..Part::plain("app").using("record") }])
    };
    let mut world = World::default();
    world.converge(&design(0));
    let original = id(&world, "record");
    world.spoil("update", "app", Mishap::Refused);
    world.up(&design(1));
    fails_with(&mut world, "quota");
    world.hold("update", "app");
    world.ask(Command::Cancel { rollback: true }).unwrap();
    world.run();
    assert_eq!(world.object("record").unwrap().settings.zone, 0);

    world.release();
    world.converge(&design(1));
    assert_eq!(id(&world, "record"), original);
}

/// Leaves the create of `record` pending, with a state, where a later `up` could carry it on.
fn park_a_create(world: &mut World) {
    world.slow("record", Pace { polls: 2, ..Pace::default() });
    world.up(&Design::of([upsert("record", 0)]));
    world.run();
    world.ask(Command::Cancel { rollback: false }).unwrap();
    ends(world, Outcome::Cancelled);
    world.slow("record", Pace::default());
}

#[test]
fn a_create_that_was_left_pending_is_not_carried_on_once_it_has_been_overwritten() {
    let mut world = World::default();
    park_a_create(&mut world);
    world.spoil("create", "app", Mishap::Refused);
    world.up(&Design::of([upsert("record", 1), Part::plain("app")]));
    fails_with(&mut world, "quota");

    world.converge(&Design::of([upsert("record", 0)]));
    assert_eq!(world.object("record").unwrap().settings.zone, 0);
}

#[test]
fn a_create_that_was_left_pending_waits_until_a_later_one_is_decided() {
    let mut world = World::default();
    park_a_create(&mut world);
    (0..3).for_each(|_| world.spoil("create", "record", Mishap::TrappedBefore));
    world.up(&Design::of([upsert("record", 1)]));
    fails_with(&mut world, "undecided");

    world.converge(&Design::of([upsert("record", 0)]));
    assert_eq!(world.object("record").unwrap().settings.zone, 0);
}

#[test]
fn an_object_is_not_deleted_while_an_undecided_create_may_have_taken_it_over() {
    let mut world = World::default();
    world.converge(&Design::of([upsert("record", 0)]));
    (0..9).for_each(|_| world.spoil("create", "record", Mishap::TrappedAfter));
    world.up(&Design::of([upsert("record", 1)]));
    fails_with(&mut world, "undecided");
    world.delete(Options::default()).unwrap();
    fails_with(&mut world, "undecided");
    assert_eq!(world.calls("delete"), 0);

    world.converge(&Design::of([upsert("record", 1)]));
}

#[test]
fn an_object_is_deleted_before_what_a_create_under_way_makes_it_use() {
    let mut world = World::default();
    world.converge(&Design::of([upsert("record", 0), Part::plain("vm").using("record")]));
    world.hold("create", "record");
    world.up(&Design::of([Part::plain("vm"), upsert("record", 1).using("vm")]));
    world.run();
    world.delete(Options::default()).unwrap();
    world.run();
    world.release();
    ends(&mut world, Outcome::Complete);
    assert_eq!(world.calls("delete"), 2);
}

#[test]
fn users_of_a_version_that_made_way_are_still_deleted_before_its_object() {
    let design = |zone, after: &[&str]| {
        let record =
            Part { after: after.iter().map(|name| (*name).into()).collect(), ..upsert("record", zone) };
        let disk = Part { zone, delete_first: true, ..Part::plain("disk") };
        let vm = Part::plain("vm").using("disk").using("record");
        Design::of(if zone == 0 { [disk, record, vm] } else { [record, disk.using("record"), vm] })
    };
    let mut world = World::default();
    world.converge(&design(0, &["disk"]));
    world.up(&design(1, &[]));
    fails_with(&mut world, "is in use");
    world.hold("delete", "vm");
    world.delete(Options::default()).unwrap();
    world.run();
    world.release();
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_create_waits_for_the_delete_of_what_a_rollback_has_set_aside_from_its_path() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("record", Kind::Named, 1)]));
    let parts = [labelled("db", Kind::Named, 1), upsert("record", 0), Part::plain("app").using("record")];
    world.spoil("create", "app", Mishap::Refused);
    world.hold("delete", "record~old");
    world.up_with(&Design::of(parts.clone()), with_rollback());
    world.run();
    world.up(&Design::of(parts));
    world.run();
    world.release();
    ends(&mut world, Outcome::Complete);
    assert!(world.object("record").is_some());
}
