//! Measures of `sinter serve`, timed from the clients' side.

use std::thread;
use std::time::Instant;

use serde_json::{Value, json};
use sinter_harness::{Postgres, Project, Server, project};

use crate::measure::Measure;
use crate::shape::{self, Graph, Shape};

const KEY: &str = "YSBrZXkgZm9yIHRoZSBiZW5jaG1hcmssIG5vIG1vcmU=";

pub fn project_on(postgres: &Postgres) -> Project {
    project!().env("SINTER_STATE", postgres.database()).env("SINTER_KEY", KEY)
}

fn put(server: &Server, stack: &str, template: &str) {
    let response = server.put(&format!("/v1/stacks/{stack}")).json(&json!({"template": template})).send();
    assert_eq!(response.expect("an answer").status(), 202);
}

fn wait(server: &Server, stack: &str) {
    let response = server.get(&format!("/v1/stacks/{stack}?wait=60s")).send();
    let stack: Value = response.and_then(|response| response.json()).expect("an answer");
    assert_eq!(stack["outcome"], "complete");
}

fn since(began: Instant) -> Measure {
    Measure { seconds: began.elapsed().as_secs_f64(), megabytes: 0.0 }
}

/// Each client submits its share of the stacks, and waits for one before it submits the next.
pub fn submit(clients: usize, stacks: usize, size: usize) -> Measure {
    let project = project!();
    let server = project.serve("");
    let template = Graph::new(Shape::Wide, size - 1).root(&shape::SINTER, 0);
    let began = Instant::now();
    thread::scope(|scope| {
        for client in 0..clients {
            let (server, template) = (&server, &template);
            scope.spawn(move || {
                for stack in (client..stacks).step_by(clients).map(|index| format!("s{index}")) {
                    put(server, &stack, template);
                    wait(server, &stack);
                }
            });
        }
    });
    since(began)
}

/// Includes up to half a second for which the resource is pending.
pub fn take_over(postgres: &Postgres) -> Measure {
    let project = project_on(postgres);
    let (mut doomed, heir) = (project.serve(""), project.serve(""));
    put(&doomed, "left", "resources: {slow: {type: test::Resource, properties: {delay: 500ms}}}");
    doomed.process.kill();
    let began = Instant::now();
    wait(&heir, "left");
    since(began)
}
