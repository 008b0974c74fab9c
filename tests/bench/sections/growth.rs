//! What ten times as many resources cost.

use sinter_harness::project;

use crate::bench::Bench;
use crate::measure::{Life, Measure};
use crate::shape::{Graph, Shape, grouped};
use crate::targets::Table;
use crate::tools::sinter_up;

/// In megabytes.
const GIB: f64 = (1 << 30) as f64 / 1e6;

pub fn scale(bench: &mut Bench) {
    let wide = bench.graph(Shape::Wide, 100_000);
    let Life { create, one_change, .. } = bench.life(wide);
    bench.targets.share(format!("one change in {wide}, against creating them"), 10.0, one_change, create);
    grow(bench, &[Shape::Wide, Shape::Layers, Shape::FanIn, Shape::Nested]);
}

pub fn chain(bench: &mut Bench) {
    grow(bench, &[Shape::Chain]);
}

/// Only two phases, since a whole life of each graph would double the time of a run.
pub fn million(bench: &mut Bench) {
    for shape in [Shape::Wide, Shape::Nested] {
        let (small, large) = (bench.graph(shape, 100_000), bench.graph(shape, 1_000_000));
        let (before, project) = (bench.life(small), project!());
        let create = sinter_up(&project, large, 0, "created", large.size);
        eprintln!("{large}: create in {create} and {:.0} MB", create.megabytes);
        let one_change = sinter_up(&project, large, 1, "updated", 1);
        eprintln!("{large}: one change in {one_change} and {:.0} MB", one_change.megabytes);
        let phases = [("create", (before.create, create)), ("one change", (before.one_change, one_change))];
        judge(bench, small, large, &phases, 3.0 * GIB);
    }
}

fn grow(bench: &mut Bench, shapes: &[Shape]) {
    let sizes = format!("{} → {}", grouped(bench.size(10_000)), grouped(bench.size(100_000)));
    let mut table = Table::new([sizes.as_str()].into_iter().chain(Life::PHASES).chain(["peak"]));
    for &shape in shapes {
        let (small, large) = (bench.graph(shape, 10_000), bench.graph(shape, 100_000));
        let (before, after) = (bench.life(small), bench.life(large));
        let pairs = before.phases().into_iter().zip(after.phases());
        let cells = pairs.clone().map(|(before, after)| format!("{before} → {after}"));
        table.add([shape.name().into()].into_iter().chain(cells).chain([format!("{:.0} MB", after.peak())]));
        judge(bench, small, large, &Life::PHASES.into_iter().zip(pairs).collect::<Vec<_>>(), GIB);
    }
    println!("{table}");
}

/// A phase, with its measures of the small graph and of the large one.
type Phase = (&'static str, (Measure, Measure));

fn judge(bench: &mut Bench, small: Graph, large: Graph, phases: &[Phase], megabytes: f64) {
    let growth = |(_, (before, after)): &Phase| after.seconds / before.seconds;
    let worst = phases.iter().max_by(|left, right| growth(left).total_cmp(&growth(right)));
    let &(phase, (before, after)) = worst.expect("there are phases");
    let what = format!("{large}, against {} (worst phase: {phase})", grouped(small.size));
    bench.targets.within(what, 12.0, after, before);
    let peak = phases.iter().map(|(_, (_, after))| after.megabytes).fold(0.0, f64::max);
    bench.targets.memory(format!("{large}, memory"), megabytes, peak);
}
