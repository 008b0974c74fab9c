//! `sinter serve`, timed from the clients' side, and a state that several hosts can share.

use std::thread;
use std::time::Instant;

use serde_json::{Value, json};
use sinter_harness::{Postgres, Project, Server, project};

use crate::bench::Bench;
use crate::measure::{Life, Measure};
use crate::shape::{self, Graph, Shape, grouped};
use crate::tools::{sinter_life, sinter_up};

const KEY: &str = "YSBrZXkgZm9yIHRoZSBiZW5jaG1hcmssIG5vIG1vcmU=";

pub fn sidecar(bench: &mut Bench) {
    let stacks = bench.size(1000);
    let many = Measure::of(3, || submit(50, stacks, 10));
    let one = Measure::of(3, || submit(1, 1, 10 * stacks));
    let (stacks, all) = (grouped(stacks), grouped(10 * stacks));
    let what = format!("sidecar, {stacks} stacks of 10 from 50 clients, against one of {all}");
    bench.targets.within(what, 2.0, many, one);
}

pub fn page(bench: &mut Bench) {
    let (large, length) = (bench.size(100_000), bench.size(100));
    let of_large = middle_page(large, length);
    // The first is read whole for each page, and the second as a large one is.
    for small in [bench.size(1000), bench.size(2000)] {
        let what =
            format!("a page of {length} resources at {}, against one at {}", grouped(large), grouped(small));
        bench.targets.within(what, 2.0, of_large, middle_page(small, length));
    }
}

pub fn postgres(bench: &mut Bench) {
    let (server, graph) =
        (Postgres::start().expect("PostgreSQL is installed"), bench.graph(Shape::Wide, 10_000));
    let (on_redb, on_postgres) =
        (bench.life(graph), Life::of(3, || sinter_life(&project_on(&server), graph)));
    for (phase, (ours, redb)) in
        Life::PHASES.into_iter().zip(on_postgres.phases().into_iter().zip(on_redb.phases()))
    {
        bench.targets.within(format!("{phase}, {graph}, PostgreSQL against redb"), 3.0, ours, redb);
    }
    let what = "from a host's death until another has finished its stack";
    bench.targets.seconds(what.into(), 15.0, take_over(&server));
}

fn project_on(postgres: &Postgres) -> Project {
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
    Measure { seconds: began.elapsed().as_secs_f64(), megabytes: 0.0, is_cut_short: false }
}

/// Each client submits its share of the stacks, and waits for one before it submits the next.
fn submit(clients: usize, stacks: usize, size: usize) -> Measure {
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

/// Of a stack at rest, so that neither what lies before the page nor what lies after it may cost anything.
fn middle_page(size: usize, length: usize) -> Measure {
    let project = project!();
    sinter_up(&project, Graph::new(Shape::Wide, size), 0, "created", size);
    let server = project.serve("");
    let read = |query: &str, expected: usize| {
        let began = Instant::now();
        let response = server.get(&format!("/v1/stacks/bench/resources?{query}")).send();
        let body = response.and_then(|response| response.error_for_status()?.bytes()).expect("a page");
        let measure = since(began);
        let page: Value = serde_json::from_slice(&body).expect("a page is JSON");
        assert_eq!(page["resources"].as_array().map(Vec::len), Some(expected));
        (measure, page)
    };
    let (_, first_half) = read(&format!("limit={}", size / 2), size / 2);
    let cursor = first_half["next"].as_str().expect("there is a second half");
    Measure::of(51, || read(&format!("limit={length}&after={cursor}"), length).0)
}

/// Includes up to half a second for which the resource is pending.
fn take_over(postgres: &Postgres) -> Measure {
    let project = project_on(postgres);
    let (mut doomed, heir) = (project.serve(""), project.serve(""));
    put(&doomed, "left", "resources: {slow: {type: test::Resource, properties: {delay: 500ms}}}");
    doomed.process.kill();
    let began = Instant::now();
    wait(&heir, "left");
    since(began)
}
