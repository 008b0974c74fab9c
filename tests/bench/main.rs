//! Measures the release binary beside OpenTofu and the floor, and prints the tables of docs/performance.md.
//!
//! `scripts/bench.sh` runs it, and lists its arguments.

mod bench;
mod chart;
mod floor;
mod measure;
mod sections;
#[path = "../terraform/setup.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod setup;
mod shape;
mod targets;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use sinter_harness::project;

use bench::Bench;
use sections::{ON_REQUEST, USUAL};
use shape::{Graph, Shape};

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let (mut chosen, mut alone, mut divisor) = (Vec::new(), false, 1);
    while let Some(argument) = arguments.next() {
        let mut number = || {
            let number = arguments.next().and_then(|text| text.parse::<usize>().ok());
            number
                .filter(|number| *number > 0)
                .unwrap_or_else(|| panic!("{argument} needs a positive number"))
        };
        match argument.as_str() {
            "--bench" => {}
            "--alone" => alone = true,
            "--divide" => divisor = number(),
            "--floor" => {
                floor::run(number() as u64, number() as u64);
                return ExitCode::SUCCESS;
            }
            name => {
                let section = USUAL.into_iter().chain(ON_REQUEST).find(|(known, _)| *known == name);
                chosen.push(section.unwrap_or_else(|| panic!("there is no section {name}")));
            }
        }
    }
    if chosen.is_empty() {
        chosen = USUAL.into();
    }

    // Fills the cache of compiled components.
    tools::sinter_life(&project!(), Graph::new(Shape::Nested, 100));
    let (mut bench, mut failed) = (Bench::new(alone, divisor), Vec::new());
    for (name, section) in chosen {
        eprintln!("measuring {name}");
        let began = Instant::now();
        if catch_unwind(AssertUnwindSafe(|| section(&mut bench))).is_err() {
            failed.push(name);
        }
        eprintln!("{name} took {:.0} s", began.elapsed().as_secs_f64());
    }
    print!("{}", bench.targets);
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("these sections failed: {}", failed.join(", "));
    ExitCode::FAILURE
}
