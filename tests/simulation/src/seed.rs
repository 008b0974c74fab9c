//! One whole history from one seed, and many of them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use fastrand::Rng;
use sinter_engine::event::{EventKind, OperationResult};
use sinter_engine::report::{Outcome, RequestKind};
use sinter_model::MASK;

use crate::operator::Operator;
use crate::swarm::{Swarm, Weather};
use crate::world::World;

/// The lines of history that a failure shows, besides the requests before them.
const SHOWN: usize = 40;

pub struct Failure {
    pub seed: u64,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (history, _) = replay(self.seed);
        let (earlier, latest) = history.split_at(history.len().saturating_sub(SHOWN));
        let requests = earlier.iter().filter(|line| line.starts_with('>')).map(String::as_str);
        for line in
            requests.chain((!earlier.is_empty()).then_some("...")).chain(latest.iter().map(String::as_str))
        {
            writeln!(formatter, "{line}")?;
        }
        write!(formatter, "seed {}: {}", self.seed, self.message)
    }
}

#[derive(Default)]
pub struct Tally {
    /// In the order of their seeds.
    pub failures: Vec<Failure>,
    /// How often each kind of call, request, outcome and fault came up, and how many `seeds` ran.
    pub counts: BTreeMap<&'static str, u64>,
}

impl Tally {
    fn add(&mut self, counts: &BTreeMap<&'static str, u64>) {
        counts.iter().for_each(|(name, count)| *self.counts.entry(name).or_default() += count);
    }
}

/// Runs the seeds, and starts no more once `tolerated` have failed.
pub fn simulate(seeds: Range<u64>, threads: usize, tolerated: usize) -> Tally {
    let (next, failed) = (AtomicU64::new(seeds.start), AtomicUsize::new(0));
    let work = || {
        let mut tally = Tally::default();
        while failed.load(Ordering::Relaxed) < tolerated
            && let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| seeds.contains(seed))
        {
            let (world, message) = run(seed, false);
            tally.add(&world.counts);
            failed.fetch_add(message.iter().count(), Ordering::Relaxed);
            tally.failures.extend(message.map(|message| Failure { seed, message }));
        }
        tally
    };
    let mut total = Tally::default();
    std::thread::scope(|scope| {
        for worker in (0..threads).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            let tally = worker.join().expect("a seed's panic is caught");
            total.add(&tally.counts);
            total.failures.extend(tally.failures);
        }
    });
    total.failures.sort_by_key(|failure| failure.seed);
    total
}

/// A seed's whole history, and its failure if it has one.
pub fn replay(seed: u64) -> (Vec<String>, Option<String>) {
    let (mut world, message) = run(seed, true);
    (world.history.take().unwrap_or_default(), message)
}

fn run(seed: u64, with_history: bool) -> (World, Option<String>) {
    let mut rng = Rng::with_seed(seed);
    let (swarm, weather) = (Swarm::draw(&mut rng), Weather::draw(&mut rng));
    let parallel = [1, 2, 64, 64][rng.usize(..4)];
    let mut world = World::new(rng, parallel);
    (world.weather, world.history) = (weather, with_history.then(Vec::new));
    world.count("seeds");
    let result = catch_unwind(AssertUnwindSafe(|| {
        let mut operator = Operator::new(&mut world, swarm);
        operator.storm();
        operator.see_through();
    }));
    let message = result.err().map(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic.downcast_ref::<&str>().unwrap_or(&"a panic").to_string(),
    });
    (world, message)
}

/// The name that an event is counted under.
pub(crate) fn landmark(event: &EventKind) -> Option<&'static str> {
    Some(match event {
        EventKind::Accepted(RequestKind::Program) => "program",
        EventKind::Accepted(RequestKind::Repair) => "repair",
        EventKind::Accepted(RequestKind::Import) => "import",
        EventKind::Accepted(RequestKind::Resolve) => "resolve",
        EventKind::Ended { outcome, .. } => match outcome {
            Outcome::Complete => "complete",
            Outcome::Failed => "failed",
            Outcome::RolledBack => "rolled back",
            Outcome::Cancelled => "cancelled",
            Outcome::Superseded => "superseded",
        },
        EventKind::Finished { result, .. } => match result {
            OperationResult::NeedsReplacement => "needs replacement",
            OperationResult::Abandoned => "abandoned",
            OperationResult::Undecided(_) => "undecided",
            OperationResult::Failed(reason) if reason.contains("timed out") => "timed out",
            OperationResult::Failed(reason) if reason.contains(MASK) => "redacted",
            _ => return None,
        },
        EventKind::Failed { reason } if reason.contains("may not use") => "denied",
        EventKind::Failed { reason } if reason.contains("--no-destroy") => "destruction forbidden",
        EventKind::Accepted(RequestKind::Retry) => "retry",
        EventKind::Noted(note) if note.starts_with("moved") => "moved",
        _ => return None,
    })
}
