//! A run keeps to its plan. The world checks that of every story that has no faults.

use sinter_engine::report::{Change, Outcome};
use sinter_engine::request::{Command, Limit, Options};
use sinter_simulation::{Design, Kind, Mishap, Part, World};

use crate::{ends, fails_with, id, is_deleted, labelled};

#[test]
fn an_up_asks_each_question_once_and_expands_each_stack_once() {
    let mut world = World::default();
    let planned = |name: &str, size| Part { size, ..Part::new(name, Kind::Planned) };
    for size in [1, 2, 2] {
        world.converge(&Design::of([planned("a", size), Part::stack("pool", [planned("b", size)])]));
    }
    // Only what the runs did is counted, and their plans had done all of it.
    assert_eq!((world.calls("plan"), world.calls("blueprint reused")), (0, 6));
}

#[test]
fn a_provider_is_asked_again_once_what_the_object_depends_on_has_changed() {
    let design = |size| {
        Design::of([Part { size, ..Part::plain("db") }, Part::new("schema", Kind::Planned).using("db")])
    };
    let mut world = World::default();
    world.converge(&design(1));
    let before = world.calls("plan");
    world.converge(&design(2));
    assert_eq!(world.calls("plan"), before + 1);
}

#[test]
fn a_replacement_that_only_the_update_tells_of_stops_an_approved_run_with_the_way_on() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    let approved = Options { limit: Some(Limit::default()), ..Options::default() };
    world.up_with(&Design::of([Part { shape: 1, ..Part::plain("db") }]), approved);
    fails_with(&mut world, "the shape is fixed. To replace it, add `--replace db`");
    assert_eq!(world.cloud.made(), 1);
}

#[test]
fn a_stack_that_both_used_and_is_used_by_a_neighbour_is_deleted_in_one_run() {
    let mut world = World::default();
    let old = Part::stack("pool", [Part::plain("old").using("input")]).using("net");
    world.converge(&Design::of([Part::plain("net"), old]));
    world.spoil("create", "late", Mishap::Refused);
    let net = Part::plain("net").using("pool");
    world.up(&Design::of([Part::stack("pool", [Part::plain("new")]), net, Part::plain("late").using("net")]));
    ends(&mut world, Outcome::Failed);
    // `pool/old` uses `net`, which uses `pool/new`. The world fails the test at any delete that comes early.
    is_deleted(&mut world);
}

#[test]
fn a_dependent_that_is_replaced_with_what_goes_first_is_shown_to_go_first() {
    let design = |zone| {
        let user = Part { anchor: Some("a".into()), ..Part::plain("b") };
        Design::of([Part { zone, delete_first: true, ..Part::plain("a") }, user])
    };
    let mut world = World::default();
    world.converge(&design(0));
    let plan = world.approve(&design(1));
    assert!(plan.steps.iter().all(|step| step.change == Change::Replaced && step.delete_first), "{plan:?}");
    ends(&mut world, Outcome::Complete);
}

#[test]
fn an_object_that_is_half_deleted_and_wanted_again_is_shown_to_go_first() {
    let design = Design::of([Part::plain("db")]);
    let mut world = World::default();
    world.converge(&design);
    world.spoil("delete", "db", Mishap::UndecidableBefore);
    world.up(&Design::default());
    fails_with(&mut world, "who knows");
    assert!(world.approve(&design).steps[0].delete_first);
    ends(&mut world, Outcome::Complete);
}

#[test]
fn what_an_undecided_create_turns_out_to_have_made_is_within_the_plan() {
    let mut world = World::default();
    (0..3).for_each(|_| world.spoil("create", "db", Mishap::TrappedAfter));
    world.up(&Design::of([labelled("db", Kind::Named, 1)]));
    fails_with(&mut world, "undecided");
    let plan = world.approve(&Design::of([Part { zone: 1, ..labelled("db", Kind::Named, 1) }]));
    let notes = plan.steps[0].notes.join("; ");
    assert!(notes.contains("undecided") && notes.contains("may be deleted first"), "{notes}");
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_name_that_an_unseen_child_stack_may_take_is_shown_to_be_at_risk() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("old", Kind::Named, 1), Part::plain("other")]));
    let pool = Part { kind: Kind::Composite, ..Part::stack("pool", [labelled("new", Kind::Named, 1)]) };
    let plan = world.approve(&Design::of([pool]));
    assert_eq!(["old", "other"].map(|path| plan.limit.may_delete_first(path)), [true, false]);
    ends(&mut world, Outcome::Complete);
}

#[test]
fn an_approved_change_of_a_stack_that_no_plan_can_see_into_is_warned_of_and_goes_through() {
    let pool = |zone| {
        Design::of([Part {
            kind: Kind::Composite,
            ..Part::stack("pool", [Part { zone, ..Part::plain("vm") }])
        }])
    };
    let mut world = World::default();
    world.converge(&pool(0));
    let plan = world.approve(&pool(1));
    assert!(plan.steps[0].notes.iter().any(|note| note.contains("may be replaced or deleted")), "{plan:?}");
    ends(&mut world, Outcome::Complete);
}

#[test]
fn an_object_that_was_imported_into_a_stack_whose_create_is_undecided_is_kept() {
    let mut world = World::default();
    (0..3).for_each(|_| world.spoil("create", "pool", Mishap::TrappedAfter));
    world.up(&Design::of([Part::stack("pool", [])]));
    fails_with(&mut world, "undecided");
    world.import("pool/db");
    let imported = id(&world, "pool/db");
    world.approve(&Design::of([Part::stack("pool", [Part::plain("db")])]));
    ends(&mut world, Outcome::Complete);
    assert_eq!((id(&world, "pool/db"), world.calls("delete")), (imported, 0));
}

#[test]
fn a_switch_to_another_version_that_turns_on_an_unknown_value_is_shown_as_a_replacement() {
    let design = |size| {
        let value = Part { size, ..Part::new("value", Kind::Value) };
        Design::of([value, Part { shape: size.min(1), ..Part::plain("db").using("value") }])
    };
    let mut world = World::default();
    world.converge(&design(0));
    // The replacement is made for a request that has been cancelled, and so does not become current.
    world.hold("create", "db");
    world.up(&design(1));
    world.run();
    world.ask(Command::Cancel { rollback: false }).unwrap();
    world.release();
    ends(&mut world, Outcome::Cancelled);

    assert_eq!(world.approve(&design(2)).steps[1].change, Change::Replaced);
    ends(&mut world, Outcome::Complete);
    assert_eq!(world.cloud.made(), 3);
}

#[test]
fn an_object_that_an_undecided_create_may_have_overwritten_is_not_shown_as_kept() {
    let design = |zone| Design::of([Part { zone, ..labelled("db", Kind::Upsert, 1) }]);
    let mut world = World::default();
    world.converge(&design(0));
    (0..3).for_each(|_| world.spoil("create", "db", Mishap::TrappedAfter));
    world.up(&design(1));
    fails_with(&mut world, "undecided");
    assert_eq!(world.approve(&design(0)).steps[0].change, Change::Updated);
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_delete_first_does_not_take_what_the_plan_keeps_for_want_of_a_value_even_after_a_restart() {
    let design = |zone, stack: &str| {
        let after = vec!["net".into()];
        let pool = Part { after, ..Part::stack(stack, [labelled("db", Kind::Named, 2)]) };
        let app = Part { anchor: Some(stack.into()), ..Part::plain("app") };
        Design::of([Part { zone, ..labelled("net", Kind::Named, 1) }, pool, app])
    };
    for restarts in [false, true] {
        let mut world = World::default();
        world.converge(&design(0, "pool"));
        let (original, renamed) = (id(&world, "app"), design(1, "tier"));
        assert!(!world.preview(&renamed).unwrap().limit.may_destroy("app"));
        world.up(&renamed);
        if restarts {
            world.restart();
        }
        ends(&mut world, Outcome::Complete);
        assert_eq!(id(&world, "app"), original);
    }
}

#[test]
fn an_approved_run_goes_on_with_an_undecided_create_that_turns_out_to_have_the_same_object() {
    let design = Design::of([labelled("db", Kind::Upsert, 1)]);
    let mut world = World::default();
    world.converge(&design);
    (0..3).for_each(|_| world.spoil("create", "db", Mishap::TrappedAfter));
    let (replace, options) = (vec!["db".into()], Options::default());
    world.ask(Command::Up { desired: design.desired(), replace, options }).unwrap();
    fails_with(&mut world, "undecided");
    assert!(!world.approve(&design).limit.may_destroy("db"));
    ends(&mut world, Outcome::Complete);
    assert_eq!(world.calls("delete"), 0);
}
