//! Takes a graph through its life with each tool, and checks that the tool did the work.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use sinter_harness::{Project, project};

use crate::measure::{Life, Measure, timed, timed_within};
use crate::shape::{self, Graph, Language};

pub const APPLY: &str = "apply -auto-approve";

/// The part of sinter's result that is checked.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Changes {
    changes: HashMap<String, String>,
    nested_changes: HashMap<String, String>,
}

fn write(project: &Project, language: &Language, graph: Graph, edit: u32) {
    project.write(format!("child/main.{}", language.extension), Graph::child(language));
    project.write(format!("main.{}", language.extension), graph.root(language, edit));
}

/// Runs a command that must give at least `count` resources this change.
pub fn sinter(project: &Project, line: &str, change: &str, count: usize) -> Measure {
    let (measure, output) = timed(project, project.binary(), &format!("{line} --yes --json"));
    let Changes { changes, nested_changes } = serde_json::from_str(&output).expect("sinter prints JSON");
    let found = changes.values().chain(nested_changes.values()).filter(|found| *found == change).count();
    assert!(found >= count, "`{line}` gave {found} resources as {change}, not {count}");
    measure
}

pub fn sinter_up(project: &Project, graph: Graph, edit: u32, change: &str, count: usize) -> Measure {
    write(project, &shape::SINTER, graph, edit);
    sinter(project, "up bench -t main.yaml", change, count)
}

pub fn sinter_life(project: &Project, graph: Graph) -> Life {
    Life {
        create: sinter_up(project, graph, 0, "created", graph.size),
        no_change: sinter_up(project, graph, 0, "kept", graph.size),
        one_change: sinter_up(project, graph, 1, "updated", 1),
        delete: sinter(project, "delete bench", "deleted", graph.size),
    }
}

/// The `-parallelism` at which a run of OpenTofu's is fastest, and that run.
pub fn fastest(what: &str, mut run: impl FnMut(u32) -> Measure) -> (u32, Measure) {
    let tries = [2, 10, 100].map(|parallelism| (parallelism, run(parallelism)));
    let best = tries.into_iter().min_by(|left, right| left.1.seconds.total_cmp(&right.1.seconds));
    let (parallelism, measure) = best.expect("there were tries");
    println!("For {what}, OpenTofu was fastest with `-parallelism={parallelism}`.\n");
    (parallelism, measure)
}

#[derive(Clone)]
pub struct Tofu {
    program: PathBuf,
    /// All graphs run at the parallelism that is best for creating this one.
    sample: Graph,
    parallelism: OnceCell<u32>,
    limit: Option<Duration>,
}

impl Tofu {
    pub fn new(program: PathBuf, sample: Graph) -> Self {
        Self { program, sample, parallelism: OnceCell::new(), limit: None }
    }

    /// One whose runs are cut short at the limit.
    pub fn within(&self, limit: Duration) -> Self {
        Self { parallelism: self.parallelism().into(), limit: Some(limit), ..self.clone() }
    }

    pub fn create(&self, graph: Graph) -> Measure {
        self.create_in(&project!(), graph, self.parallelism())
    }

    pub fn life(&self, graph: Graph) -> Life {
        let (project, parallelism) = (project!(), self.parallelism());
        let run = |command, summary: &str| self.run(&project, command, parallelism, summary);
        let create = self.create_in(&project, graph, parallelism);
        let no_change = run(APPLY, " 0 added, 0 changed");
        write(&project, &shape::TOFU, graph, 1);
        let one_change = run(APPLY, " 0 added, 1 changed");
        let delete = run("destroy -auto-approve", &format!(" {} destroyed", graph.size + 1));
        Life { create, no_change, one_change, delete }
    }

    pub fn init(&self, project: &Project, options: &str) {
        timed(project, &self.program, &format!("init -input=false {options}"));
    }

    /// Runs a command whose output must hold `summary`.
    pub fn run(&self, project: &Project, command: &str, parallelism: u32, summary: &str) -> Measure {
        let line = format!("{command} -input=false -no-color -parallelism={parallelism}");
        let (measure, output) = timed_within(self.limit, project, &self.program, &line);
        let end = &output[output.floor_char_boundary(output.len().saturating_sub(4000))..];
        assert!(
            measure.is_cut_short || output.contains(summary),
            "`tofu {line}` did not say \"{summary}\", but ended with: {end}"
        );
        measure
    }

    fn parallelism(&self) -> u32 {
        let create = |parallelism| self.create_in(&project!(), self.sample, parallelism);
        *self.parallelism.get_or_init(|| fastest("`terraform_data`", create).0)
    }

    fn create_in(&self, project: &Project, graph: Graph, parallelism: u32) -> Measure {
        write(project, &shape::TOFU, graph, 0);
        self.init(project, "");
        self.run(project, APPLY, parallelism, &format!(" {} added", graph.size + 1))
    }
}
