//! An API that keeps saying "later".

use serde_json::json;
use sinter_harness::rest::{Fault, Match};

use crate::world::{World, named};

#[test]
fn a_retry_after_of_zero_is_backed_off_and_the_time_out_names_the_answer() {
    let world = World::new();
    world.resources(json!({"first": named("first")})).up();
    world.rest.inject(Match::new("POST", "/things"), Fault::Throttle(0), usize::MAX);
    world.resources(json!({"db": named("db")}));
    world
        .run("up web -t stack.json --timeout 3s")
        .exits(1)
        .says("timed out after 3s, waiting for db (")
        .says("429");
    // Eight failures in a row end an operation, however long they take.
    assert!(world.rest.count(&Match::new("POST", "/things").with("name", "db")) <= 8);
}
