//! Takes a graph through its life with each tool, and checks that the tool did the work.

use std::path::PathBuf;

use serde_json::Value;
use sinter_harness::{Project, project};

use crate::measure::{Life, Measure, timed};
use crate::shape::{self, Graph, Language, Shape};

fn write(project: &Project, language: &Language, graph: Graph, edit: u32) {
    project.write(format!("child/main.{}", language.extension), Graph::child(language));
    project.write(format!("main.{}", language.extension), graph.root(language, edit));
}

/// Runs a command that must give at least `count` resources this change.
pub fn sinter(project: &Project, line: &str, change: &str, count: usize) -> Measure {
    let (measure, output) = timed(project, project.binary(), &format!("{line} --yes --json"));
    let result: Value = serde_json::from_str(&output).expect("sinter prints JSON");
    let changes =
        ["changes", "nested_changes"].into_iter().filter_map(|key| result[key].as_object()).flatten();
    let found = changes.filter(|(_, found)| *found == change).count();
    assert!(found >= count, "`{line}` gave {found} resources as {change}, not {count}");
    measure
}

pub fn sinter_life(project: &Project, graph: Graph) -> Life {
    let up = |edit, change, count| {
        write(project, &shape::SINTER, graph, edit);
        sinter(project, "up bench -t main.yaml", change, count)
    };
    Life {
        create: up(0, "created", graph.size),
        no_change: up(0, "kept", graph.size),
        one_change: up(1, "updated", 1),
        delete: sinter(project, "delete bench", "deleted", graph.size),
    }
}

pub struct Tofu {
    program: PathBuf,
    pub parallelism: u32,
}

impl Tofu {
    /// Finds the `-parallelism` at which OpenTofu creates 1,000 resources fastest.
    pub fn tuned(program: PathBuf) -> Self {
        let tries = [2, 10, 100].map(|parallelism| {
            let tofu = Self { program: program.clone(), parallelism };
            (tofu.create(Graph::new(Shape::Wide, 1000)).1.seconds, tofu)
        });
        tries.into_iter().min_by(|left, right| left.0.total_cmp(&right.0)).expect("there were tries").1
    }

    pub fn create(&self, graph: Graph) -> (Project, Measure) {
        let project = project!();
        write(&project, &shape::TOFU, graph, 0);
        timed(&project, &self.program, "init -input=false");
        let measure = self.run(&project, "apply", &format!("{} added", graph.size + 1));
        (project, measure)
    }

    pub fn life(&self, graph: Graph) -> Life {
        let (project, create) = self.create(graph);
        let no_change = self.run(&project, "apply", "0 added, 0 changed");
        write(&project, &shape::TOFU, graph, 1);
        let one_change = self.run(&project, "apply", "0 added, 1 changed");
        let delete = self.run(&project, "destroy", &format!("{} destroyed", graph.size + 1));
        Life { create, no_change, one_change, delete }
    }

    fn run(&self, project: &Project, command: &str, summary: &str) -> Measure {
        let line =
            format!("{command} -auto-approve -input=false -no-color -parallelism={}", self.parallelism);
        let (measure, output) = timed(project, &self.program, &line);
        assert!(output.contains(summary), "`tofu {line}` did not say \"{summary}\"");
        measure
    }
}
