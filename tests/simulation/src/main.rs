//! Runs as many seeds as asked, or shows the history of one.

use std::process::ExitCode;

use sinter_simulation::{replay, simulate};

const USAGE: &str = "usage: simulate [--seeds 10000] [--from 0] [--threads CORES] [--failures 1]
       simulate --replay SEED";

fn main() -> ExitCode {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (mut seeds, mut from, mut threads, mut failures, mut replayed) = (10_000, 0, cores, 1, None);
    let mut arguments = std::env::args().skip(1);
    while let Some(flag) = arguments.next() {
        match (flag.as_str(), arguments.next().and_then(|number| number.parse::<u64>().ok())) {
            ("--seeds", Some(number)) => seeds = number,
            ("--from", Some(number)) => from = number,
            ("--threads", Some(number @ 1..=1024)) => threads = number as usize,
            ("--failures", Some(number @ 1..)) => failures = number as usize,
            ("--replay", Some(seed)) => replayed = Some(seed),
            _ => {
                eprintln!("{USAGE}");
                return ExitCode::from(2);
            }
        }
    }
    // A broken invariant is a panic, and is reported below with its seed.
    std::panic::set_hook(Box::new(|_| {}));
    if let Some(seed) = replayed {
        let (history, failure) = replay(seed);
        println!("{}\nseed {seed}: {}", history.join("\n"), failure.as_deref().unwrap_or("passed"));
        return ExitCode::from(u8::from(failure.is_some()));
    }
    let tally = simulate(from..from.saturating_add(seeds), threads, failures);
    tally.counts.iter().for_each(|(name, count)| println!("{count:>12} {name}"));
    let Some((first, others)) = tally.failures.split_first() else { return ExitCode::SUCCESS };
    println!("\n{first}");
    others.iter().for_each(|failure| println!("seed {}: {}", failure.seed, failure.message));
    ExitCode::FAILURE
}
