//! What the sections of one run share, so that nothing is measured twice.

use std::collections::BTreeMap;

use sinter_harness::{project, require};

use crate::measure::Life;
use crate::shape::{Graph, Shape};
use crate::targets::Targets;
use crate::tools::{Tofu, sinter_life};

pub struct Bench {
    pub tofu: Option<Tofu>,
    pub targets: Targets,
    divisor: usize,
    lives: BTreeMap<Graph, Life>,
}

impl Bench {
    pub fn new(alone: bool, divisor: usize) -> Self {
        let tofu = (!alone).then(|| require("tofu").expect("OpenTofu is installed; `--alone` does without"));
        let tofu = tofu.map(|program| Tofu::new(program, Graph::new(Shape::Wide, 1000 / divisor)));
        Self { tofu, targets: Targets::default(), divisor, lives: BTreeMap::new() }
    }

    /// Whether the sizes are those that the targets are for.
    pub fn is_full_size(&self) -> bool {
        self.divisor == 1
    }

    pub fn size(&self, full: usize) -> usize {
        full.div_ceil(self.divisor)
    }

    pub fn graph(&self, shape: Shape, full: usize) -> Graph {
        Graph::new(shape, self.size(full).next_multiple_of(shape.unit()))
    }

    /// Sinter's, on redb. A life that takes long varies little, and is run once.
    pub fn life(&mut self, graph: Graph) -> Life {
        let longest_repeated = if graph.shape == Shape::Chain { 1000 } else { 10_000 };
        let runs = if graph.size <= self.size(longest_repeated) { 3 } else { 1 };
        *self.lives.entry(graph).or_insert_with(|| Life::of(runs, || sinter_life(&project!(), graph)))
    }
}
