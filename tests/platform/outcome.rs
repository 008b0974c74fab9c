//! Short ways to run a stack named `s` from resources written in the test.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sinter_harness::{Finished, Project, Running};

pub trait Scenario {
    fn start(&self, resources: Value) -> Running;

    #[track_caller]
    fn attempt(&self, resources: Value) -> Finished {
        self.start(resources).wait()
    }

    /// An `up` that must complete.
    #[track_caller]
    fn converge(&self, resources: Value) -> Value {
        self.attempt(resources).succeeds().json()
    }

    /// Each resource that has drifted, with `deleted` or the properties that differ.
    fn drift(&self) -> BTreeMap<String, String>;

    /// The value of a reference such as `key.pem`, secret or not, once `resources` have converged.
    fn evaluate(&self, resources: Value, references: &[&str]) -> Vec<Value>;
}

impl Scenario for Project {
    #[track_caller]
    fn start(&self, resources: Value) -> Running {
        self.write("stack.json", json!({"resources": resources}).to_string());
        self.spawn("up s -t stack.json --json --yes")
    }

    #[track_caller]
    fn drift(&self) -> BTreeMap<String, String> {
        let describe = |resource: &Value| {
            let differences = resource["differences"].as_array().unwrap().iter();
            let properties: Vec<_> = differences.map(|difference| text(&difference["property"])).collect();
            assert_ne!(resource["status"], "unreadable", "{resource}");
            let what = if resource["status"] == "deleted" { "deleted".into() } else { properties.join(" ") };
            (text(&resource["name"]), what)
        };
        self.json("drift s")["resources"].as_array().unwrap().iter().map(describe).collect()
    }

    #[track_caller]
    fn evaluate(&self, resources: Value, references: &[&str]) -> Vec<Value> {
        let output =
            |(index, reference)| (format!("o{index}"), json!({"value": format!("${{{reference}}}")}));
        let outputs: serde_json::Map<_, _> = references.iter().enumerate().map(output).collect();
        self.write("stack.json", json!({"resources": resources, "outputs": outputs}).to_string());
        let report = self.json("up s -t stack.json --show-secrets");
        outputs.keys().map(|name| report["outputs"][name].clone()).collect()
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// Every change in a report but `kept`, nested ones too, as `path:change` in order of path.
pub fn changes(report: &Value) -> Vec<String> {
    let all = ["changes", "nested_changes"].into_iter().filter_map(|key| report[key].as_object()).flatten();
    let mut changes: Vec<_> = all
        .filter(|(_, change)| *change != "kept")
        .map(|(path, change)| format!("{path}:{}", text(change)))
        .collect();
    changes.sort();
    changes
}
