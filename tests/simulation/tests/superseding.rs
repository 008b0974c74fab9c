use sinter_engine::Input;
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options};
use sinter_simulation::{Design, Pace, Part, World};

use crate::{FOR_EVER, ends, fails_with, id, is_deleted};

fn db(size: u32) -> Design {
    Design::of([Part { size, times_out: true, ..Part::plain("db") }])
}

#[test]
fn a_rollback_waiting_on_a_lock_wakes_when_the_update_needs_replacement() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db"), Part::plain("app").using("db")]));
    let original = id(&world, "db");

    world.hold("update", "db");
    world.up(&Design::of([Part { shape: 1, ..Part::plain("db") }, Part::plain("app").using("db")]));
    world.run();
    world.ask(Command::Cancel { rollback: true }).unwrap();
    world.run();
    assert!(world.host.tree.is_running(), "the rollback waits for the update's lock");

    world.release();
    world.run();
    assert!(!world.host.tree.is_running(), "the answer alone wakes it, with no timer");
    ends(&mut world, Outcome::RolledBack);
    assert_eq!((id(&world, "db"), world.cloud.made(), world.calls("update")), (original, 2, 1));
}

#[test]
fn an_update_that_waits_for_a_resource_wakes_when_the_one_before_it_times_out() {
    let mut world = World::default();
    world.converge(&db(0));
    world.slow("db", FOR_EVER);
    world.hold("update", "db");
    let first = world.up(&db(1));
    world.run();
    world.up(&db(2));
    world.run();

    assert!(world.tick(), "the first update's deadline passes");
    world.release();
    world.step();
    world.slow("db", Pace::default());
    ends(&mut world, Outcome::Complete);
    assert_eq!(world.host.report(first).outcome, Some(Outcome::Superseded));
    assert_eq!(world.object("db").unwrap().settings.size, 2);
}

#[test]
fn a_resource_whose_delete_finishes_after_it_is_wanted_again_is_made_again() {
    let mut world = World::default();
    world.converge(&db(0));
    let original = id(&world, "db");
    world.hold("delete", "db");
    world.up(&Design::default());
    world.run();
    world.up(&db(0));
    world.run();

    world.release();
    ends(&mut world, Outcome::Complete);
    assert_ne!(id(&world, "db"), original);
}

#[test]
fn a_replacement_can_be_superseded_after_any_commit() {
    let design = |zone| Design::of([Part { zone, ..Part::plain("db") }, Part::plain("app").using("db")]);
    for next_zone in 0..3 {
        for steps in 0.. {
            let mut world = World::default();
            world.converge(&design(0));
            world.up(&design(1));
            let interrupted = (0..steps).all(|_| world.step());
            world.converge(&design(next_zone));
            assert_eq!(world.cloud.managed().count(), 2);
            if !interrupted {
                assert!(steps > 3);
                break;
            }
        }
    }
}

#[test]
fn a_second_delete_supersedes_one_that_is_stuck() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    world.slow("db", FOR_EVER);
    let first = world.delete(Options::default()).unwrap().request;
    world.run();

    world.delete(Options { timeout: Some(std::time::Duration::from_secs(1)), ..Options::default() }).unwrap();
    assert_eq!(world.host.report(first).outcome, Some(Outcome::Superseded));
    fails_with(&mut world, "timed out after 1s, waiting for db");
    world.slow("db", Pace::default());
    is_deleted(&mut world);
}

#[test]
fn a_cancelled_create_is_carried_on_by_the_next_up() {
    let mut world = World::default();
    world.slow("db", Pace { polls: 5, ..Pace::default() });
    world.up(&db(0));
    world.run();
    world.ask(Command::Cancel { rollback: false }).unwrap();
    ends(&mut world, Outcome::Cancelled);

    world.converge(&db(0));
    assert_eq!((world.calls("create"), world.calls("delete")), (1, 0));
}

#[test]
fn a_fault_in_the_host_fails_the_stack_with_its_reason_and_loses_no_answer() {
    let mut world = World::default();
    world.hold("create", "db");
    world.up(&db(0));
    world.run();
    world.input(Input::Fault("a worker panicked".into()));
    world.release();
    fails_with(&mut world, "a worker panicked");

    world.converge(&db(0));
    assert_eq!(world.cloud.made(), 1);
}
