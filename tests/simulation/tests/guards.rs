//! `--no-destroy`, and `protect` on a stack.

use sinter_engine::report::Outcome;
use sinter_engine::request::Options;
use sinter_simulation::{Design, Mishap, Part, World};

use crate::{ends, fails_with, id, with_rollback};

fn no_destroy() -> Options {
    Options { no_destroy: true, ..Options::default() }
}

#[test]
fn no_destroy_stops_at_a_replacement_that_only_the_update_tells_of() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    let (original, reshaped) = (id(&world, "db"), Design::of([Part { shape: 1, ..Part::plain("db") }]));
    assert_eq!(world.preview(&reshaped).unwrap().check_harmless(), Ok(()));
    world.up_with(&reshaped, no_destroy());
    fails_with(&mut world, "db: it would be replaced, which --no-destroy forbids");
    assert_eq!((id(&world, "db"), world.cloud.made()), (original, 1));
}

#[test]
fn no_destroy_keeps_what_an_earlier_run_has_replaced() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    let design = Design::of([Part { zone: 1, ..Part::plain("db") }, Part::plain("app").using("db")]);
    world.spoil("create", "app", Mishap::Refused);
    world.reach(&design);
    assert!(world.preview(&design).unwrap().check_harmless().is_err());
    world.up_with(&design, no_destroy());
    fails_with(&mut world, "--no-destroy");
    assert_eq!(world.calls("delete"), 0);
}

#[test]
fn a_rollback_under_no_destroy_removes_only_what_its_own_run_made() {
    let design = |first: &str| Design::of([Part::plain(first), Part::plain("app").using(first)]);
    let options = Options { no_destroy: true, ..with_rollback() };
    let mut world = World::default();
    world.spoil("create", "app", Mishap::Refused);
    world.up_with(&design("own"), options.clone());
    ends(&mut world, Outcome::RolledBack);

    (0..2).for_each(|_| world.spoil("create", "app", Mishap::Refused));
    world.reach(&design("older"));
    world.up_with(&design("older"), options);
    fails_with(&mut world, "older: it would be deleted, which --no-destroy forbids");
}

#[test]
fn a_protected_stack_protects_its_members_at_every_depth_until_a_run_lifts_that() {
    let design = |protect, members: &[Part]| {
        Design::of([Part { protect, ..Part::stack("outer", [Part::stack("inner", members.to_vec())]) }])
    };
    let (db, replaced) = ([Part::plain("db")], [Part { zone: 1, ..Part::plain("db") }]);
    let mut world = World::default();
    world.converge(&design(true, &db));
    for loss in [design(true, &[]), design(true, &replaced), design(false, &[])] {
        assert!(world.preview(&loss).unwrap_err().to_string().contains("is protected"));
        world.up(&loss);
        fails_with(&mut world, "outer/inner/db: it is protected");
    }
    world.converge(&design(false, &db));
    world.converge(&design(false, &[]));
    assert_eq!(world.calls("delete"), 1);
}
