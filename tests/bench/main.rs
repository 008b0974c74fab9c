//! Measures the release binary beside OpenTofu and the floor, and prints the tables of docs/performance.md.
//!
//! `scripts/bench.sh [SECTION]...` runs it. With `--alone` it leaves OpenTofu out.

mod chart;
mod floor;
mod hosts;
mod measure;
mod shape;
mod targets;
mod tools;

use sinter_harness::{Postgres, project, repository, require};

use measure::{Life, Measure};
use shape::{Graph, Shape};
use targets::Targets;
use tools::{Tofu, sinter, sinter_life};

type Section = fn(Option<&Tofu>, &mut Targets);

const SECTIONS: [(&str, Section); 7] = [
    ("compare", compare),
    ("scale", scale),
    ("small", small),
    ("waiting", waiting),
    ("python", python),
    ("sidecar", sidecar),
    ("postgres", postgres),
];

const WIDE_1K: Graph = Graph::new(Shape::Wide, 1000);
const WIDE_10K: Graph = Graph::new(Shape::Wide, 10_000);
const LAYERS_5K: Graph = Graph::new(Shape::Layers, 5000);
const CHAIN: Graph = Graph::new(Shape::Chain, 500);
const NESTED: Graph = Graph::new(Shape::Nested, 2000);

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, levels, width] = &arguments[..]
        && flag == "--floor"
    {
        return floor::run(levels.parse().expect("a number"), width.parse().expect("a number"));
    }
    let (flags, chosen): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| *argument == "--alone");
    for name in &chosen {
        assert!(SECTIONS.iter().any(|(known, _)| known == name), "there is no section {name}");
    }
    // Fills the cache of compiled components.
    sinter_life(&project!(), Graph::new(Shape::Nested, 100));
    let tofu = flags.is_empty().then(|| require("tofu")).flatten().map(Tofu::tuned);
    if let Some(tofu) = &tofu {
        println!("OpenTofu ran with `-parallelism={}`.\n", tofu.parallelism);
    }
    let mut targets = Targets::default();
    for (name, section) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|chosen| *chosen == name) {
            eprintln!("measuring {name}");
            section(tofu.as_ref(), &mut targets);
        }
    }
    print!("{targets}");
}

fn compare(tofu: Option<&Tofu>, targets: &mut Targets) {
    println!("| sinter / OpenTofu | {} |\n|---|---|---|---|---|", Life::PHASES.join(" | "));
    let mut bars = Vec::new();
    for graph in [WIDE_1K, WIDE_10K, LAYERS_5K, CHAIN, NESTED] {
        let ours = Life::of(5, || sinter_life(&project!(), graph));
        let floor = match graph {
            WIDE_10K => Some(floor::measure(1, graph.size)),
            CHAIN => Some(floor::measure(graph.size, 1)),
            _ => None,
        };
        if let Some(floor) = floor {
            targets.within(format!("create {graph}, against the floor"), 2.0, ours.create, floor);
        }
        let theirs = tofu.map(|tofu| tofu.life(graph).phases());
        let mut row = format!("| {graph} |");
        for (index, (phase, ours)) in Life::PHASES.into_iter().zip(ours.phases()).enumerate() {
            let Some(theirs) = theirs.map(|theirs| theirs[index]) else {
                row += &format!(" {ours} |");
                continue;
            };
            row += &format!(" {ours} / {theirs} |");
            let factor = match (graph, phase) {
                (WIDE_1K, "create" | "delete") => 10.0,
                (WIDE_10K | LAYERS_5K, "create" | "delete") => 25.0,
                (WIDE_10K, _) => 30.0,
                _ => continue,
            };
            targets.faster(format!("{phase}, {graph}"), factor, ours, theirs);
            bars.push((format!("{phase}, {graph}"), ours, theirs));
        }
        println!("{row}");
    }
    println!();
    if !bars.is_empty() {
        std::fs::write(repository().join("docs/performance.svg"), chart::svg(&bars))
            .expect("docs is writable");
    }
}

fn scale(_: Option<&Tofu>, targets: &mut Targets) {
    println!("| 10,000 → 100,000 | {} | peak |\n|---|---|---|---|---|---|", Life::PHASES.join(" | "));
    for shape in [Shape::Wide, Shape::Layers, Shape::FanIn, Shape::Nested, Shape::Chain] {
        let (small, large) = (Graph::new(shape, 10_000), Graph::new(shape, 100_000));
        let runs = if shape == Shape::Chain { 1 } else { 3 };
        let before = Life::of(runs, || sinter_life(&project!(), small));
        let after = sinter_life(&project!(), large);
        let pairs: Vec<_> = before.phases().into_iter().zip(after.phases()).collect();
        let cells: Vec<_> = pairs.iter().map(|(before, after)| format!("{before} → {after}")).collect();
        println!("| {} | {} | {:.0} MB |", shape.name(), cells.join(" | "), after.peak());
        let growth = |(_, (before, after)): &(&str, (Measure, Measure))| after.seconds / before.seconds;
        let worst =
            Life::PHASES.into_iter().zip(pairs).max_by(|left, right| growth(left).total_cmp(&growth(right)));
        let (phase, (before, after_worst)) = worst.expect("there are phases");
        targets.within(format!("{large}, against 10,000 (worst phase: {phase})"), 12.0, after_worst, before);
        targets.memory(format!("{large}, memory"), 1074.0, after.peak());
    }
    println!();
}

fn small(tofu: Option<&Tofu>, targets: &mut Targets) {
    let one = Graph::new(Shape::Wide, 0);
    let ours = Life::of(15, || sinter_life(&project!(), one)).create;
    match tofu {
        Some(tofu) => {
            targets.faster("`up` of one resource".into(), 1.0, ours, Measure::of(15, || tofu.create(one).1))
        }
        None => println!("`up` of one resource: {ours}\n"),
    }
    targets.memory("`up` of one resource, memory".into(), 50.0, ours.megabytes);
}

fn resources(count: usize, definition: &str) -> String {
    (0..count).fold(String::from("resources:\n"), |text, index| text + &format!("  r{index}: {definition}\n"))
}

fn waiting(_: Option<&Tofu>, targets: &mut Targets) {
    let project = project!();
    project.write("main.yaml", resources(10_000, "{type: test::Resource, properties: {delay: 5s}}"));
    let up = sinter(&project, "up bench -t main.yaml", "created", 10_000);
    targets.memory(format!("10,000 operations pending for 5 s each, done in {up}"), 300.0, up.megabytes);
}

fn python(tofu: Option<&Tofu>, targets: &mut Targets) {
    let project = project!().env("PATH", sinter_harness::tool_path());
    project.run("provider new greeter --lang python").succeeds();
    let built = project.command().args(["provider", "build"]).current_dir(project.path("greeter")).output();
    assert!(
        built.as_ref().is_ok_and(|output| output.status.success()),
        "the Python provider did not build: {built:?}"
    );
    project.write("main.yaml", resources(1000, "{type: greeter::Greeting, properties: {name: world}}"));
    project.run("validate -t main.yaml --config greeter/sinter.toml").succeeds();
    let mut runs = 0..;
    let ours = Measure::of(3, || {
        let state = runs.next().unwrap_or_default();
        let line = format!("up bench -t main.yaml --config greeter/sinter.toml --state state-{state}");
        sinter(&project, &line, "created", 1000)
    });
    match tofu {
        Some(tofu) => {
            targets.faster(
                "1,000 of a Python provider".into(),
                1.0,
                ours,
                Measure::of(3, || tofu.create(WIDE_1K).1),
            );
        }
        None => println!("1,000 of a Python provider: {ours}\n"),
    }
}

fn sidecar(_: Option<&Tofu>, targets: &mut Targets) {
    let many = Measure::of(3, || hosts::submit(50, 1000, 10));
    let one = Measure::of(3, || hosts::submit(1, 1, 10_000));
    targets.within(
        "sidecar, 1,000 stacks of 10 from 50 clients, against one of 10,000".into(),
        2.0,
        many,
        one,
    );
}

fn postgres(_: Option<&Tofu>, targets: &mut Targets) {
    let Some(server) = Postgres::start() else { return };
    let on_redb = Life::of(3, || sinter_life(&project!(), WIDE_10K));
    let on_postgres = Life::of(3, || sinter_life(&hosts::project_on(&server), WIDE_10K));
    for (phase, (ours, redb)) in
        Life::PHASES.into_iter().zip(on_postgres.phases().into_iter().zip(on_redb.phases()))
    {
        targets.within(format!("{phase}, {WIDE_10K}, PostgreSQL against redb"), 3.0, ours, redb);
    }
    targets.seconds(
        "from a host's death until another has finished its stack".into(),
        15.0,
        hosts::take_over(&server),
    );
}
