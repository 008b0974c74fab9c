use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Resolution};
use sinter_simulation::{Design, Kind, Mishap, Pace, Part, World};

use crate::{ends, is_deleted};

#[test]
fn creates_that_finished_before_a_kill_are_not_repeated() {
    let mut world = World::default();
    let done = (0..50).map(|n| Part::new(format!("r{n}"), Kind::Fragile));
    world.hold("create", "last");
    world.up(&Design::of(done.chain([Part::plain("last")])));
    world.run();
    assert_eq!(world.calls("create"), 50);

    world.restart();
    world.release();
    ends(&mut world, Outcome::Complete);
    assert_eq!((world.calls("create"), world.cloud.made()), (52, 51), "only the call in doubt is repeated");
}

#[test]
fn a_host_that_dies_while_it_waits_goes_on_polling_the_same_object() {
    let mut world = World::default();
    world.slow("db", Pace { polls: 3, ..Pace::default() });
    world.up(&Design::of([Part::new("db", Kind::Fragile)]));
    world.run();
    world.restart();
    ends(&mut world, Outcome::Complete);
    assert_eq!((world.calls("create"), world.calls("check-complete")), (1, 3));
}

#[test]
fn a_create_whose_answer_died_with_the_host_is_repeated_under_its_key() {
    let mut world = World::default();
    world.hold("create", "db");
    world.up(&Design::of([Part::plain("db")]));
    world.run();
    world.restart();
    assert_eq!(world.cloud.made(), 1, "the call reached the cloud");

    world.release();
    ends(&mut world, Outcome::Complete);
    assert_eq!((world.calls("create"), world.cloud.made()), (2, 1));
}

#[test]
fn a_lost_create_that_cannot_be_repeated_stops_only_its_branch_until_it_is_resolved() {
    let design =
        Design::of([Part::new("db", Kind::Fragile), Part::plain("app").using("db"), Part::plain("other")]);
    let mut world = World::default();
    world.hold("create", "db");
    world.hold("create", "other");
    world.up(&design);
    world.run();
    world.restart();
    world.release();
    let faults = ends(&mut world, Outcome::Failed).faults;
    assert_eq!(
        faults.iter().map(|fault| (&*fault.path, fault.undecided)).collect::<Vec<_>>(),
        [("db", true)]
    );
    assert!(world.object("other").is_some() && world.object("app").is_none());

    let found = world.cloud.managed().find(|object| object.kind == Kind::Fragile).unwrap().state(0);
    world.ask(Command::Resolve { path: "db".into(), resolution: Resolution::Adopt(found) }).unwrap();
    world.converge(&design);
    assert_eq!(world.cloud.made(), 3);
}

#[test]
fn nobody_has_to_unlock_what_a_killed_host_held() {
    let db = |size| Design::of([Part { size, ..Part::plain("db") }]);
    let mut world = World::default();
    world.converge(&db(0));
    world.hold("update", "db");
    world.up(&db(1));
    world.run();
    world.restart();
    world.release();

    world.converge(&db(2));
    assert_eq!((world.object("db").unwrap().settings.size, world.cloud.made()), (2, 1));
}

#[test]
fn every_commit_of_a_run_that_goes_on_past_an_error_leaves_a_state_that_later_commands_accept() {
    let design = |zone| {
        let pool = Part::stack("pool", [Part { zone, ..Part::plain("vm").using("input") }]).using("net");
        Design::of([
            Part { zone, ..Part::plain("net") },
            Part { zone, ..Part::plain("db").using("net") },
            pool,
        ])
    };
    for goes_on in [true, false] {
        for steps in 0.. {
            let mut world = World::default();
            world.converge(&design(0));
            world.spoil("create", "db", Mishap::FailedAfter);
            world.up(&design(1));
            let interrupted = (0..steps).all(|_| world.step());
            world.restart();
            if goes_on {
                world.settle();
                world.converge(&design(1));
            }
            is_deleted(&mut world);
            if !interrupted {
                assert!(steps > 6);
                break;
            }
        }
    }
}
