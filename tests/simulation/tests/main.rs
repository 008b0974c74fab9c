//! Seeds and stories on the model cloud. Besides what each story asserts, its world checks every invariant
//! at every step, and that each run which ends well has left exactly its design.

mod cascades;
mod crashes;
mod guards;
mod imports;
mod moves;
mod pauses;
mod plans;
mod records;
mod replacement;
mod reports;
mod scale;
mod seeds;
mod selection;
mod servers;
mod superseding;
mod upserts;
mod workshop;

use std::sync::Arc;

use sinter_engine::report::{Outcome, Report};
use sinter_engine::request::Options;
use sinter_simulation::{Kind, Pace, Part, World};

const FOR_EVER: Pace = Pace { polls: u32::MAX, deferred: false, reticent: false };

fn with_rollback() -> Options {
    Options { rollback: true, ..Options::default() }
}

fn labelled(name: &str, kind: Kind, label: u32) -> Part {
    Part { label, ..Part::new(name, kind) }
}

fn id(world: &World, path: &str) -> Arc<str> {
    world.object(path).unwrap_or_else(|| panic!("there is no object at {path}")).id.clone()
}

#[track_caller]
fn ends(world: &mut World, outcome: Outcome) -> Report {
    let report = world.settle();
    assert_eq!(report.outcome, Some(outcome), "{:?}", report.reason);
    report
}

#[track_caller]
fn fails_with(world: &mut World, words: &str) {
    let reason = ends(world, Outcome::Failed).reason.unwrap_or_default();
    assert!(reason.contains(words), "{reason}");
}

#[track_caller]
fn is_deleted(world: &mut World) {
    world.delete(Options::default()).unwrap();
    ends(world, Outcome::Complete);
    assert_eq!(world.cloud.managed().count(), 0);
}
