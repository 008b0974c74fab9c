//! Expands and evaluates a stack in which each resource's attributes are its properties.

use std::collections::HashMap;

use serde_json::Value as Json;
use sinter_model::{Diagnostic, Diagnostics, Members, Value};
use sinter_template::{Blueprint, Bundle, File, Instance, Library, Resolved, Scope};

pub const HOT: &str = "heat_template_version: wallaby\n";

pub struct Stack {
    pub bundle: Bundle,
    parameters: Vec<(String, Value)>,
}

impl Stack {
    pub fn new(template: &str) -> Self {
        let template = File { name: "stack.yaml".into(), text: template.into() };
        let bundle = Bundle { template, files: Default::default(), environments: Vec::new() };
        Self { bundle, parameters: Vec::new() }
    }

    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.bundle.files.insert(name.into(), text.into());
        self
    }

    pub fn environment(mut self, name: &str, text: &str) -> Self {
        self.bundle.environments.push(File { name: name.into(), text: text.into() });
        self
    }

    pub fn given(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    pub fn instance(&self) -> Instance {
        Instance::root("web", "id-1".into(), Value::map(self.parameters.iter().cloned()))
    }

    pub fn library(&self) -> Library {
        Library::new(self.bundle.clone())
    }

    pub fn expand(&self) -> Result<Blueprint, Diagnostics> {
        self.library().expand(&self.instance())
    }

    pub fn faults(&self) -> Vec<String> {
        self.expand().expect_err("the template is faulty").iter().map(Diagnostic::to_string).collect()
    }

    /// The outputs, or the first fault on the way to them.
    pub fn outputs(&self) -> Result<Value, Diagnostics> {
        let blueprint = self.expand()?;
        let mut world = World::default();
        for &index in blueprint.order() {
            let (name, _) = blueprint.resources.get_index(index).unwrap();
            let attributes = blueprint.properties(name, &world)?;
            world.add(name, attributes, Members::Hidden);
        }
        let outputs = blueprint.outputs(&world).into_iter().map(|(name, value)| Ok((name, value?)));
        Ok(Value::map(outputs.collect::<Result<Vec<_>, Diagnostic>>()?))
    }

    /// The output `it`.
    pub fn it(&self) -> Value {
        self.outputs().unwrap_or_else(|faults| panic!("{}", faults.render())).get("it").unwrap()
    }

    /// All that a user would see of its faults.
    pub fn complaint(&self) -> String {
        self.outputs().expect_err("the template is faulty").render()
    }
}

#[derive(Default)]
pub struct World(HashMap<String, Resolved>);

impl World {
    pub fn add(&mut self, path: &str, attributes: Value, members: Members) {
        let reference = format!("id of {path}").as_str().into();
        self.0.insert(path.into(), Resolved { reference, attributes, members });
    }
}

impl Scope for World {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        self.0.get(&path.join("/")).cloned()
    }
}

/// An `outputs` section whose `it` is the expression.
pub fn output(expression: &str) -> String {
    format!("outputs:\n  it:\n    value: {expression}\n")
}

/// A stack whose output `it` is `${expression}`, after the sections in `before`.
pub fn computing(before: &str, expression: &str) -> Stack {
    Stack::new(&format!("{before}{}", output(&Json::from(format!("${{{expression}}}")).to_string())))
}

pub fn native(expression: &str) -> Json {
    Stack::new(&output(expression)).it().revealed()
}

pub fn hot(expression: &str) -> Json {
    Stack::new(&format!("{HOT}{}", output(expression))).it().revealed()
}

pub fn json(text: &str) -> Json {
    text.parse().unwrap()
}

#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
