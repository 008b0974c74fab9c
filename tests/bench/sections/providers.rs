//! Components that are slower than `test::Value`.

use sinter_harness::{project, tool_path};

use crate::bench::Bench;
use crate::measure::Measure;
use crate::shape::{Shape, grouped};
use crate::tools::sinter;

fn resources(count: usize, definition: &str) -> String {
    (0..count).fold(String::from("resources:\n"), |text, index| text + &format!("  r{index}: {definition}\n"))
}

pub fn waiting(bench: &mut Bench) {
    let (project, count) = (project!(), bench.size(10_000));
    project.write("main.yaml", resources(count, "{type: test::Resource, properties: {delay: 5s}}"));
    let up = sinter(&project, "up bench -t main.yaml", "created", count);
    let what = format!("{} operations pending for 5 s each, done in {up}", grouped(count));
    bench.targets.memory(what, 300.0, up.megabytes);
}

pub fn python(bench: &mut Bench) {
    let (project, graph) = (project!().env("PATH", tool_path()), bench.graph(Shape::Wide, 1000));
    project.run("provider new greeter --lang python").succeeds();
    let built = project.command().args(["provider", "build"]).current_dir(project.path("greeter")).output();
    assert!(
        built.as_ref().is_ok_and(|output| output.status.success()),
        "the Python provider did not build: {built:?}"
    );
    project.write("main.yaml", resources(graph.size, "{type: greeter::Greeting, properties: {name: world}}"));
    project.run("validate -t main.yaml --config greeter/sinter.toml").succeeds();
    let ours = Measure::median((0..3).map(|run| {
        let line = format!("up bench -t main.yaml --config greeter/sinter.toml --state state-{run}");
        sinter(&project, &line, "created", graph.size)
    }));
    let theirs = bench.tofu.as_ref().map(|tofu| Measure::of(3, || tofu.create(graph)));
    bench.targets.faster(format!("{} of a Python provider", grouped(graph.size)), 1.0, ours, theirs);
}
