use sinter_engine::report::Outcome;
use sinter_engine::request::{Limit, Options};
use sinter_simulation::{Design, Kind, Mishap, Part, World};

use crate::{ends, fails_with, is_deleted};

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
