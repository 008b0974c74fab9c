//! The resources in cases/, each with some edits, and the steps that OpenTofu plans for them.
//!
//! Round 0 changes nothing, and round N has each resource's Nth edit. An edit replaces the properties that it names,
//! and drops those that it sets to null. The first edit is one that is made in place and can be read back, or is empty.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Map, Value, json};
use sinter_harness::{Project, Running, repository};

use crate::setup;

/// Each resource's step in each round.
pub type Steps = BTreeMap<String, Vec<String>>;

pub struct Cases {
    name: &'static str,
    resources: Map<String, Value>,
}

pub fn folder() -> PathBuf {
    repository().join("tests/terraform/cases")
}

impl Cases {
    pub fn named(name: &'static str) -> Self {
        let text = fs::read_to_string(folder().join(format!("{name}.json"))).unwrap();
        Self {
            name,
            resources: serde_json::from_str(&text.replace("CASES", folder().to_str().unwrap())).unwrap(),
        }
    }

    /// These must refer to no others.
    pub fn only(mut self, names: &[&str]) -> Self {
        self.resources.retain(|name, _| names.contains(&name.as_str()));
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.resources.keys().map(String::as_str)
    }

    pub fn type_of(&self, name: &str) -> &str {
        self.resources[name]["type"].as_str().unwrap()
    }

    pub fn rounds(&self) -> std::ops::RangeInclusive<usize> {
        0..=self.resources.values().filter_map(|case| Some(case["edits"].as_array()?.len())).max().unwrap()
    }

    pub fn edit(&self, name: &str, round: usize) -> Option<&Map<String, Value>> {
        self.resources[name]["edits"][round.checked_sub(1)?].as_object().filter(|edit| !edit.is_empty())
    }

    fn properties(&self, name: &str, round: usize) -> Value {
        let mut properties = self.resources[name]["properties"].as_object().unwrap().clone();
        properties.extend(self.edit(name, round).cloned().unwrap_or_default());
        properties.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn template(&self, round: usize) -> String {
        let resource =
            |name| (name, json!({"type": self.type_of(name), "properties": self.properties(name, round)}));
        format!("{:#}", json!({"resources": self.names().map(resource).collect::<Value>()}))
    }

    fn steps_file(&self) -> PathBuf {
        folder().join(format!("{}.steps.json", self.name))
    }

    pub fn recorded(&self) -> Steps {
        serde_json::from_slice(&fs::read(self.steps_file()).unwrap()).unwrap()
    }

    /// Has OpenTofu make the resources, with these settings for its providers, and plan each round.
    pub fn record(&self, project: &Project, providers: &Value) {
        let tofu = |line: &str| {
            let mut command = setup::tofu(project).unwrap();
            Running::start(command.args(line.split(' '))).wait().succeeds()
        };
        let write = |round| project.write("main.tf.json", self.configuration(round, providers));
        write(0);
        tofu(&format!("init -plugin-dir={}", setup::plugins().unwrap().display()));
        tofu("apply -auto-approve -no-color");
        let mut steps = Steps::new();
        for round in self.rounds() {
            write(round);
            let lines = tofu("plan -json").json_lines();
            for name in self.names() {
                let mut planned = lines.iter().filter(|line| line["type"] == "planned_change");
                let change = planned.find(|line| line["change"]["resource"]["resource_name"] == name);
                let step = change.map_or("keep", |line| line["change"]["action"].as_str().unwrap());
                steps.entry(name.into()).or_default().push(step.into());
            }
        }
        let lines: Vec<_> = steps.iter().map(|(name, steps)| format!("  {name:?}: {steps:?}")).collect();
        fs::write(self.steps_file(), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    }

    fn configuration(&self, round: usize, providers: &Value) -> String {
        let mut module = json!({"provider": providers});
        for name in providers.as_object().unwrap().keys() {
            let source = format!("registry.terraform.io/hashicorp/{name}");
            module["terraform"]["required_providers"][name] = json!({"source": source});
        }
        let full_type = |name| self.type_of(name).replace("::", "_");
        for name in self.names() {
            module["resource"][full_type(name)][name] = self.properties(name, round);
        }
        self.names().fold(format!("{module:#}"), |text, name| {
            text.replace(&format!("${{{name}."), &format!("${{{}.{name}.", full_type(name)))
        })
    }
}
