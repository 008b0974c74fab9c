//! A host that does one thing at a time, in order, and can be killed between any two.

use std::collections::{BTreeMap, VecDeque};

use futures::FutureExt;
use sinter_engine::plan::{Plan, PlanRequest};
use sinter_engine::report::{self, Entry, Outcome, Report};
use sinter_engine::request::{Command, DesiredState, Options, Request};
use sinter_engine::{Effect, Input, Tree, record};
use sinter_model::commit::Write;
use sinter_model::{Time, Value};
use sinter_template::{Bundle, File};

use crate::cloud::{Cloud, path_of};

pub struct Rig {
    pub tree: Tree,
    pub cloud: Cloud,
    /// The calls for this path wait.
    pub held: Option<&'static str>,
    rows: BTreeMap<Vec<u8>, Vec<u8>>,
    effects: VecDeque<Effect>,
    loads: u8,
}

pub fn desired(template: &str) -> DesiredState {
    let template = File { name: "stack.yaml".into(), text: template.into() };
    DesiredState::new(
        Bundle { template, files: BTreeMap::new(), environments: Vec::new() },
        Value::empty_map(),
    )
}

impl Rig {
    pub fn new() -> Self {
        let (cloud, held, rows, effects, loads) = Default::default();
        Self { tree: Tree::load("web", [], [0; 32]).unwrap(), cloud, held, rows, effects, loads }
    }

    /// With the template converged, and nothing in the log.
    pub fn with(template: &str) -> Self {
        let mut rig = Self::new();
        rig.converge(template);
        rig.log();
        rig
    }

    pub fn plan(&mut self, template: &str) -> Result<Plan, String> {
        let request = PlanRequest { desired: desired(template), replace: Vec::new() };
        let planned = self.tree.planner(Box::new(self.cloud.clone())).up(&request).now_or_never().unwrap();
        planned.map_err(|faults| faults.to_string())
    }

    /// Each step's path and change, with a `?` if it is tentative.
    pub fn preview(&mut self, template: &str) -> Vec<String> {
        let steps = self.plan(template).unwrap().steps.into_iter();
        steps
            .map(|it| format!("{} {:?}{}", it.path, it.change, if it.tentative { "?" } else { "" }))
            .collect()
    }

    /// The run is held to its plan.
    pub fn send(&mut self, template: &str, rollback: bool) {
        let plan = self.plan(template).unwrap();
        let (desired, Plan { limit, cache, .. }) = (plan.amend(desired(template)), plan);
        let options = Options { limit: Some(limit), rollback, ..Options::default() };
        let command = Command::Up { desired, replace: Vec::new(), options };
        self.submit(Request { cache: Some(cache), ..command.into() });
    }

    /// As for a request whose plan cannot know what the one before it will yet do.
    pub fn send_unapproved(&mut self, template: &str) {
        let (replace, options) = Default::default();
        self.submit(Command::Up { desired: desired(template), replace, options }.into());
    }

    pub fn submit(&mut self, request: Request) {
        self.tree.submit(&self.cloud, Time(1), request).unwrap();
        self.commit();
    }

    /// False if nothing can happen.
    pub fn step(&mut self) -> bool {
        let is_free =
            |effect: &Effect| !matches!(effect, Effect::Call(_, call) if Some(&*path_of(call)) == self.held);
        let input = match self.effects.iter().position(is_free).and_then(|index| self.effects.remove(index)) {
            Some(Effect::Expand(expansion)) => expansion.run(),
            Some(Effect::Call(id, call)) => Input::Answer(id, self.cloud.serve(&call)),
            None if self.tree.next_wake() == Some(Time(1)) => Input::Tick,
            None => return false,
        };
        self.apply(input);
        true
    }

    pub fn run(&mut self) {
        while self.step() {}
    }

    pub fn kill(&mut self) {
        self.loads += 1;
        let rows = self.rows.clone().into_iter().filter(|(key, _)| record::WORKING.contains(&key.as_slice()));
        self.tree = Tree::load("web", rows, [self.loads; 32]).unwrap();
        self.effects.clear();
        self.apply(Input::Resume);
    }

    #[track_caller]
    pub fn end(&mut self, outcome: Outcome) -> Report {
        self.run();
        let report: Report =
            record::decode(&self.rows[&record::report_key(self.tree.head().latest)]).unwrap();
        assert_eq!(report.outcome, Some(outcome), "{:?}", report.reason);
        report
    }

    /// Gives the outputs.
    #[track_caller]
    pub fn converge(&mut self, template: &str) -> serde_json::Value {
        self.send(template, false);
        self.end(Outcome::Complete).outputs.values.revealed()
    }

    /// What the latest request reports.
    pub fn changes(&self) -> Vec<String> {
        let rows = self.rows.range(record::changes_range(self.tree.head().latest));
        let entries = rows.flat_map(|(_, row)| record::decode::<Vec<Entry>>(row).unwrap());
        report::changes(entries).iter().map(|(path, change)| format!("{path} {change:?}")).collect()
    }

    /// The paths of the cloud's objects.
    pub fn objects(&self) -> Vec<String> {
        let mut paths: Vec<_> =
            self.cloud.0.lock().unwrap().all.values().map(|(path, _)| path.clone()).collect();
        paths.sort();
        paths
    }

    /// The calls since it was last asked.
    pub fn log(&self) -> Vec<String> {
        std::mem::take(&mut self.cloud.0.lock().unwrap().log)
    }

    fn apply(&mut self, input: Input) {
        self.tree.apply(&self.cloud, Time(1), input);
        self.commit();
    }

    fn commit(&mut self) {
        let (commit, effects) = self.tree.flush();
        for write in commit.into_iter().flat_map(|commit| commit.writes) {
            match write {
                Write::Put(key, value) => drop(self.rows.insert(key, value)),
                Write::Delete(key) => drop(self.rows.remove(&key)),
                Write::DeleteRange(range) => self.rows.retain(|key, _| !range.contains(key)),
            }
        }
        self.effects.extend(effects);
    }
}

#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
