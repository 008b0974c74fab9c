//! What one evaluation may use, and what it has met.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;
use sinter_model::weight::Excess;
use sinter_model::{Value, limits};

#[derive(Default)]
pub(crate) struct Meter {
    /// The weight that functions have built and read.
    weight: Cell<usize>,
    steps: Cell<usize>,
    /// The weight of whole values, which have limits of their own.
    weighed: Cell<usize>,
    depth: Cell<usize>,
    tally: Cell<Tally>,
    pub regexes: RefCell<HashMap<String, Rc<Searcher>>>,
}

pub(crate) struct Searcher {
    pub regex: Regex,
    /// The most that it costs to go through one byte, as a weight.
    pub cost: usize,
}

/// Counts that only grow. Two of them tell what the evaluation between them has depended on, even
/// if it ended in a fault.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub secrets: usize,
    pub unknowns: usize,
}

/// One level of nesting, until it is dropped.
pub(crate) struct Level<'a>(&'a Cell<usize>);

impl Meter {
    pub fn spend(&self, weight: usize) -> Result<(), Excess> {
        add(&self.weight, weight, limits::EVALUATION_WEIGHT).ok_or(Excess::Size)
    }

    pub fn step(&self, steps: usize) -> Result<(), Excess> {
        add(&self.steps, steps, limits::EVALUATION_STEPS).ok_or(Excess::Steps)
    }

    pub fn descend(&self) -> Result<Level<'_>, Excess> {
        let level = Level(&self.depth);
        add(&self.depth, 1, limits::EVALUATION_DEPTH).map(|()| level).ok_or(Excess::Recursion)
    }

    pub fn weigh(&self, value: &Value) -> Result<usize, Excess> {
        let weight = value.weigh();
        self.weighed.update(|sum| sum + weight.unwrap_or(limits::VALUE_WEIGHT));
        weight
    }

    /// All that has been used, in steps.
    pub fn used(&self) -> usize {
        self.building() + self.weighed.get() / limits::STEP_WEIGHT
    }

    /// The most that can have been added to memory. A value that is only passed on adds nothing.
    pub fn built(&self) -> usize {
        self.building() * limits::STEP_WEIGHT
    }

    fn building(&self) -> usize {
        self.steps.get().min(limits::EVALUATION_STEPS)
            + self.weight.get().min(limits::EVALUATION_WEIGHT) / limits::STEP_WEIGHT
    }

    pub fn tally(&self) -> Tally {
        self.tally.get()
    }

    pub fn note(&self, secret: bool, unknown: bool) {
        self.tally.update(|it| Tally {
            secrets: it.secrets + usize::from(secret),
            unknowns: it.unknowns + usize::from(unknown),
        });
    }
}

fn add(counter: &Cell<usize>, amount: usize, limit: usize) -> Option<()> {
    counter.update(|count| count.saturating_add(amount));
    (counter.get() <= limit).then_some(())
}

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.update(|depth| depth - 1);
    }
}
