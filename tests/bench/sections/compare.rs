//! The same graphs under sinter, under OpenTofu, and with no engine at all.

use std::time::Duration;

use sinter_harness::{project, repository};

use crate::bench::Bench;
use crate::measure::{Life, Measure};
use crate::shape::{Graph, Shape};
use crate::targets::Table;
use crate::tools::sinter_up;
use crate::{chart, floor};

/// Each with how many times faster than OpenTofu its phases must be.
const GRAPHS: [(Shape, usize, [Option<f64>; 4]); 5] = [
    (Shape::Wide, 1000, [Some(10.0), None, None, Some(10.0)]),
    (Shape::Wide, 10_000, [Some(45.0), Some(30.0), Some(30.0), Some(25.0)]),
    (Shape::Layers, 5000, [Some(25.0), None, None, Some(25.0)]),
    (Shape::Chain, 500, [None; 4]),
    (Shape::Nested, 2000, [None; 4]),
];

pub fn graphs(bench: &mut Bench) {
    let (wide, chain) = (bench.graph(Shape::Wide, 10_000), bench.graph(Shape::Chain, 500));
    for (graph, factor, levels) in [(wide, 1.5, 1), (chain, 2.0, chain.size)] {
        let (ours, floor) = (bench.life(graph).create, floor::measure(levels, graph.size / levels));
        bench.targets.within(format!("create {graph}, against the floor"), factor, ours, floor);
    }
    let (mut table, mut bars) =
        (Table::new(["sinter / OpenTofu"].into_iter().chain(Life::PHASES)), Vec::new());
    for (shape, size, factors) in GRAPHS {
        let graph = bench.graph(shape, size);
        let (ours, theirs) = (bench.life(graph), bench.tofu.as_ref().map(|tofu| tofu.life(graph)));
        let mut row = vec![graph.to_string()];
        for (index, phase) in Life::PHASES.into_iter().enumerate() {
            let (ours, theirs) = (ours.phases()[index], theirs.map(|life| life.phases()[index]));
            row.push(theirs.map_or_else(|| ours.to_string(), |theirs| format!("{ours} / {theirs}")));
            if let Some(factor) = factors[index] {
                bench.targets.faster(format!("{phase}, {graph}"), factor, ours, theirs);
                bars.extend(theirs.map(|theirs| (format!("{phase}, {graph}"), ours, theirs)));
            }
        }
        table.add(row);
    }
    println!("{table}");
    if bench.is_full_size() && !bars.is_empty() {
        std::fs::write(repository().join("docs/performance.svg"), chart::svg(&bars))
            .expect("docs is writable");
    }
}

pub fn one_loop(bench: &mut Bench) {
    let graph = bench.graph(Shape::Loop, 10_000);
    let ours = Measure::of(3, || create(graph));
    // OpenTofu's time grows with the square of the keys, so it runs only until the target is decided.
    let limit = Duration::from_secs_f64(60.0 * ours.seconds);
    let theirs = bench.tofu.as_ref().map(|tofu| tofu.within(limit).create(graph));
    bench.targets.faster(format!("create, {graph}"), 45.0, ours, theirs);
}

pub fn small(bench: &mut Bench) {
    let one = Graph::new(Shape::Wide, 0);
    let ours = Measure::of(15, || create(one));
    let theirs = bench.tofu.as_ref().map(|tofu| Measure::of(15, || tofu.create(one)));
    bench.targets.faster("`up` of one resource".into(), 1.0, ours, theirs);
    bench.targets.memory("`up` of one resource, memory".into(), 50.0, ours.megabytes);
}

fn create(graph: Graph) -> Measure {
    sinter_up(&project!(), graph, 0, "created", graph.size)
}
