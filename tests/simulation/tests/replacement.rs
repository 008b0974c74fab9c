use sinter_engine::report::Outcome;
use sinter_engine::request::Command;
use sinter_simulation::{Design, Kind, Mishap, Part, World};

use crate::{ends, fails_with, id, is_deleted, labelled, with_rollback};

fn anchored(name: &str, to: &str) -> Part {
    Part { anchor: Some(to.into()), ..Part::plain(name) }
}

#[test]
fn a_user_is_updated_before_what_it_used_is_deleted() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("b"), Part::plain("a").using("b")]));
    world.hold("update", "a");
    world.up(&Design::of([Part::plain("a")]));
    world.run();
    assert_eq!(world.calls("delete"), 0);

    world.release();
    ends(&mut world, Outcome::Complete);
    assert_eq!((world.calls("update"), world.calls("delete")), (1, 1));
}

#[test]
fn every_old_version_stays_recorded_when_a_replacement_fails_and_its_manner_changes() {
    let db = |zone, delete_first| Design::of([Part { zone, delete_first, ..Part::plain("db") }]);
    let mut world = World::default();
    world.converge(&db(0, false));
    world.spoil("create", "db", Mishap::FailedAfter);
    world.up(&db(1, false));
    fails_with(&mut world, "db: it broke");
    world.spoil("delete", "db", Mishap::Refused);
    world.up(&db(2, true));
    fails_with(&mut world, "its old object must be deleted first");
    assert_eq!(world.cloud.made(), 2);

    world.converge(&db(2, true));
    assert_eq!((world.cloud.made(), world.cloud.managed().count()), (3, 1));
}

#[test]
fn an_object_with_a_fixed_name_goes_first_and_before_it_the_dependents_that_go_anyway() {
    // `both` is replaced only because `mount` is, and is looked at before it.
    let design = |zone| {
        let disk = Part { zone, ..labelled("disk", Kind::Named, 1) };
        Design::of([disk, anchored("mount", "disk"), anchored("both", "mount").using("disk")])
    };
    let mut world = World::default();
    world.converge(&design(0));
    world.hold("create", "disk");
    world.up(&design(1));
    world.run();
    assert_eq!(world.cloud.managed().count(), 0);
    world.release();
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_refused_delete_first_names_the_dependents_that_remain_even_outside_its_stack() {
    let design = |zone| {
        let pool = Part::stack("pool", [Part { zone, ..labelled("disk", Kind::Named, 1) }]);
        Design::of([pool, Part::plain("vm").using("pool")])
    };
    let mut world = World::default();
    world.converge(&design(0));
    world.up(&design(1));
    fails_with(&mut world, "these still depend on it: vm");
}

#[test]
fn two_resources_can_swap_fixed_names_even_across_stacks() {
    let design = |outer, inner| {
        Design::of([
            labelled("a", Kind::Named, outer),
            Part::stack("pool", [labelled("b", Kind::Named, inner)]),
        ])
    };
    let mut world = World::default();
    world.converge(&design(1, 2));
    world.converge(&design(2, 1));
    assert_eq!(world.cloud.made(), 5);
}

#[test]
fn a_child_stack_can_take_the_identity_of_the_version_that_its_parent_replaces() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("db", Kind::Named, 1)]));
    world.converge(&Design::of([Part::stack("db", [labelled("main", Kind::Named, 1)])]));
    assert_eq!(world.cloud.made(), 3);
}

#[test]
fn an_object_that_a_failed_update_may_have_renamed_still_gives_way() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("a", Kind::Renamable, 1)]));
    world.spoil("update", "a", Mishap::FailedAfter);
    world.up(&Design::of([labelled("a", Kind::Renamable, 2)]));
    fails_with(&mut world, "it broke");
    world.converge(&Design::of([labelled("b", Kind::Renamable, 2)]));
}

#[test]
fn a_failed_delete_holds_back_what_it_uses_even_after_an_edge_was_reversed() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("a"), Part::plain("b").using("a")]));
    world.spoil("create", "c", Mishap::Refused);
    world.up(&Design::of([Part::plain("b"), Part::plain("a").using("b"), Part::plain("c")]));
    fails_with(&mut world, "quota");

    world.spoil("delete", "a", Mishap::Refused);
    world.delete(Default::default()).unwrap();
    fails_with(&mut world, "a: quota");
    assert_eq!(world.calls("delete"), 1);
    is_deleted(&mut world);
}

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

#[test]
fn a_rollback_does_not_finish_a_replacement_that_was_only_asked_for() {
    let design = Design::of([Part::plain("db")]);
    let mut world = World::default();
    world.converge(&design);
    let original = id(&world, "db");
    world.hold("create", "db");
    let replace = vec!["db".into()];
    world.ask(Command::Up { desired: design.desired(), replace, options: Default::default() }).unwrap();
    world.run();
    world.ask(Command::Cancel { rollback: true }).unwrap();
    world.run();
    world.release();
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(id(&world, "db"), original);
}

#[test]
fn a_user_is_still_deleted_first_when_the_value_that_it_went_through_is_gone() {
    let design = |zone| {
        let value = Part { zone, ..Part::new("value", Kind::Value).using("disk") };
        Design::of([
            Part { zone, delete_first: true, ..Part::plain("disk") },
            value,
            Part::plain("vm").using("value"),
        ])
    };
    let mut world = World::default();
    world.converge(&design(0));
    world.up(&design(1));
    fails_with(&mut world, "is in use");
    assert!(world.object("value").is_none());
    is_deleted(&mut world);
}

#[test]
fn an_update_that_only_asked_for_replacement_does_not_reorder_the_clean_up() {
    let pool = || Part::stack("pool", [anchored("vm", "input")]);
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("net"), pool().using("net")]));
    world.converge(&Design::of([pool(), Part { shape: 1, ..Part::plain("net").using("pool") }]));
    assert_eq!(world.calls("delete"), 2);
}
