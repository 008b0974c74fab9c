//! How long the engine waits, and what it says when time is up.

use std::time::Duration;

use sinter_engine::limits::MAX_FAILED_CALLS;
use sinter_engine::request::Options;
use sinter_simulation::{Design, Mishap, Part, World};

use crate::fails_with;

fn always(mishap: Mishap, path: &str) -> World {
    let mut world = World::default();
    (0..100).for_each(|_| world.spoil("create", path, mishap));
    world
}

#[test]
fn a_failure_that_asks_for_no_pause_is_counted_and_backed_off() {
    let mut world = always(Mishap::Rebuffed, "db");
    let start = world.host.now;
    world.up(&Design::of([Part::plain("db")]));
    fails_with(&mut world, "try later (tried 8 times)");
    assert_eq!(world.calls("create"), u64::from(MAX_FAILED_CALLS));
    assert_eq!(world.host.now.since(start), Duration::from_millis(12_700));
}

#[test]
fn a_request_that_times_out_names_the_last_answer() {
    let mut world = always(Mishap::Throttled, "db");
    let options = Options { timeout: Some(Duration::from_secs(90)), ..Options::default() };
    world.up_with(&Design::of([Part::plain("db")]), options);
    fails_with(&mut world, "timed out after 1m 30s, waiting for db (try later)");
}

#[test]
fn a_request_that_has_timed_out_does_not_wait_for_a_create_in_doubt_that_is_throttled() {
    let mut world = World::default();
    world.spoil("create", "db", Mishap::Interrupted);
    (0..7).for_each(|_| world.spoil("create", "db", Mishap::Throttled));
    let (design, start, timeout) = (Design::of([Part::plain("db")]), world.host.now, Duration::from_secs(90));
    world.up_with(&design, Options { timeout: Some(timeout), ..Options::default() });
    fails_with(&mut world, "waiting for db (try later)");
    assert_eq!(world.host.now.since(start), timeout);

    world.converge(&design);
    assert_eq!(world.cloud.made(), 1);
}

#[test]
fn a_stack_that_times_out_names_the_last_answer_of_its_member() {
    let mut world = always(Mishap::Throttled, "pool/vm");
    world.up(&Design::of([Part { times_out: true, ..Part::stack("pool", [Part::plain("vm")]) }]));
    fails_with(&mut world, "pool: the create timed out after 1m: waiting for pool/vm (try later)");
}
