use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Resolution};
use sinter_simulation::{Design, Kind, Mishap, Part, World};

use crate::{ends, fails_with, id, is_deleted, labelled};

fn anchored(name: &str, to: &str) -> Part {
    Part { anchor: Some(to.into()), ..Part::plain(name) }
}

#[track_caller]
fn refused_delete_holds_back_the_rest(world: &mut World, path: &str) {
    world.spoil("delete", path, Mishap::Refused);
    world.delete(Default::default()).unwrap();
    fails_with(world, &format!("{path}: quota"));
    assert_eq!(world.calls("delete"), 1);
    is_deleted(world);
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
    let (outer, inner) = (id(&world, "a"), id(&world, "pool/b"));
    world.converge(&design(2, 1));
    assert_eq!((id(&world, "a"), id(&world, "pool/b"), world.cloud.made()), (inner, outer, 3));
}

#[test]
fn a_child_stack_can_take_the_identity_of_the_version_that_its_parent_replaces() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("db", Kind::Named, 1)]));
    let original = id(&world, "db");
    world.converge(&Design::of([Part::stack("db", [labelled("main", Kind::Named, 1)])]));
    assert_eq!((id(&world, "db/main"), world.cloud.made()), (original, 2));

    // No plan sees into this one, so there the old object makes way.
    let mut world = World::default();
    world.converge(&Design::of([labelled("db", Kind::Named, 1)]));
    let hidden = Part { kind: Kind::Composite, ..Part::stack("db", [labelled("main", Kind::Named, 1)]) };
    world.converge(&Design::of([hidden]));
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

    refused_delete_holds_back_the_rest(&mut world, "a");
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

#[test]
fn a_dependent_that_seemed_to_stay_goes_first_once_an_update_asks_for_replacement() {
    let design = |shape, label| {
        let mount = Part { anchor: Some("disk".into()), ..labelled("mount", Kind::Renamable, label + 1) };
        Design::of([Part { shape, ..labelled("disk", Kind::Renamable, label) }, mount])
    };
    let mut world = World::default();
    world.converge(&design(0, 1));
    world.converge(&design(1, 2));
    assert_eq!(world.cloud.made(), 4);
}

#[test]
fn dependents_go_first_when_a_child_stack_needs_its_parents_old_object_gone() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("db", Kind::Named, 1), anchored("app", "db")]));
    let design = Design::of([Part::stack("db", [labelled("main", Kind::Named, 1)]), anchored("app", "db")]);
    // The stack's version is then there already, and is updated instead of made.
    world.spoil("create", "db", Mishap::UndecidableAfter);
    world.up(&design);
    fails_with(&mut world, "undecided");
    let found = world.cloud.managed().find(|object| object.kind == Kind::Stack).unwrap().state(0);
    world.ask(Command::Resolve { path: "db".into(), resolution: Resolution::Adopt(found) }).unwrap();
    world.converge(&design);
}

#[test]
fn one_delete_gets_through_a_child_stack_that_both_uses_and_is_used_by_a_neighbour() {
    let pool = |zone| {
        let disk = Part { zone, ..Part::plain("disk").using("input") };
        Part { kind: Kind::Composite, ..Part::stack("pool", [disk, Part::plain("vm").using("disk")]) }
    };
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("net"), pool(0).using("net")]));
    // The old disk still uses `net`, which now uses the machine.
    world.spoil("create", "last", Mishap::Refused);
    world.up(&Design::of([pool(1), Part::plain("net").using("pool"), Part::plain("last")]));
    fails_with(&mut world, "quota");

    is_deleted(&mut world);
}

#[test]
fn a_failed_delete_holds_back_what_its_failed_update_may_have_come_to_use() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("a"), Part::plain("b").using("a")]));
    world.spoil("update", "a", Mishap::FailedAfter);
    world.up(&Design::of([Part::plain("b"), Part::plain("a").using("b")]));
    fails_with(&mut world, "it broke");

    refused_delete_holds_back_the_rest(&mut world, "a");
}

#[test]
fn an_object_that_a_failed_update_may_have_renamed_makes_way_to_get_its_name_back() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("a", Kind::Renamable, 1)]));
    world.spoil("update", "a", Mishap::FailedAfter);
    let b = Part { after: vec!["first".into()], ..labelled("b", Kind::Renamable, 1) };
    world.up(&Design::of([labelled("a", Kind::Renamable, 2), Part::plain("first"), b]));
    fails_with(&mut world, "it broke");
    assert_eq!(world.object("b").unwrap().settings.label, 1);
    world.converge(&Design::of([labelled("a", Kind::Renamable, 1)]));
}

#[test]
fn a_failed_update_does_not_bring_back_a_reference_that_was_reversed_before_it() {
    let reversed = |size| [Part { size, ..Part::plain("b") }, Part::plain("a").using("b")];
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("a"), Part::plain("b").using("a")]));
    world.spoil("create", "c", Mishap::Refused);
    world.up(&Design::of(reversed(0).into_iter().chain([Part::plain("c")])));
    fails_with(&mut world, "c: quota");
    world.spoil("update", "b", Mishap::Refused);
    world.up(&Design::of(reversed(1)));
    fails_with(&mut world, "b: quota");

    refused_delete_holds_back_the_rest(&mut world, "a");
}

#[test]
fn an_object_whose_update_is_under_way_is_deleted_before_what_it_was_letting_go_of() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("a"), Part::plain("d").using("a"), Part::plain("c").using("d")]));
    world.hold("update", "d");
    world.up(&Design::of([Part::plain("c"), Part::plain("d"), Part::plain("a").using("c")]));
    world.run();
    world.delete(Default::default()).unwrap();
    world.run();
    assert_eq!(world.calls("delete"), 0);
    world.release();
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_dependent_whose_condition_is_open_goes_first_if_it_could_not_stay_either_way() {
    let design = |zone| {
        let user = Part { anchor: Some("net".into()), gate: Some("net".into()), ..Part::plain("vm") };
        Design::of([Part { zone, delete_first: true, ..Part::plain("net") }, user])
    };
    let mut world = World::default();
    world.converge(&design(0));
    world.approve(&design(1));
    ends(&mut world, Outcome::Complete);
}

#[test]
fn what_is_only_updated_in_or_behind_a_loop_does_not_go_first() {
    let anchored = |name: &str, anchor: &str| Part { anchor: Some(anchor.into()), ..Part::plain(name) };
    let design = |zone| {
        let first = Part { zone, delete_first: true, ..Part::new("first", Kind::Value) };
        let net = Part::plain("net").using("first");
        Design::of([first, net, anchored("l/x", "net").using("first"), anchored("vm", "l/x").using("first")])
    };
    let mut world = World::default();
    world.converge(&design(0));
    world.converge(&design(1));
    assert_eq!(world.calls("delete"), 1);
}

#[test]
fn what_uses_the_outputs_of_a_stack_that_is_deleted_first_is_shown_to_go_with_it() {
    let design = |zone| {
        let pool = Part { zone, delete_first: true, ..Part::stack("pool", []).using("net") };
        Design::of([Part::plain("net"), pool, Part { anchor: Some("pool".into()), ..Part::plain("vm") }])
    };
    let mut world = World::default();
    world.converge(&design(0));
    assert!(world.approve(&design(1)).limit.may_delete_first("vm"));
    ends(&mut world, Outcome::Complete);
}
