//! What the targets do with a template once they have one.

use std::sync::Arc;

use sinter_model::{Diagnostics, Members, Value};
use sinter_template::{Blueprint, Bundle, Decisions, File, Instance, Library, Resolved, Scope};

/// Every resource is a group of one, with an attribute of each kind.
struct Everything;

impl Scope for Everything {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        let value = Value::map([("a", Value::list([Value::from("text").into_secret(), Value::Unknown]))]);
        let attributes = Value::map([("value", value), ("refs_map", Value::map([("0", Value::Null)]))]);
        let members = if path.len() == 1 { Members::Spread } else { Members::Hidden };
        Some(Resolved { reference: "id".into(), attributes, members })
    }
}

pub fn expand(template: &str, environments: &[&str]) {
    let file = |name: &str, text: &str| File { name: name.into(), text: text.into() };
    let library = Library::new(Bundle {
        template: file("template.yaml", template),
        files: [("child.yaml".into(), template.into())].into(),
        environments: environments.iter().map(|text| file("env.yaml", text)).collect(),
    });
    let (instance, mut decisions) =
        (Instance::root("stack", "id".into(), Value::empty_map()), Decisions::new());
    loop {
        let examination = match library.examine(&instance, decisions, &Default::default()) {
            Ok(examination) => examination,
            Err(faults) => return render(&faults),
        };
        render(&examination.faults);
        let blueprint = examination.blueprint;
        evaluate(&blueprint);
        let decide = |gate: &Arc<str>| Some((gate.clone(), blueprint.decide(gate, &Everything).ok()??));
        decisions = blueprint.gates().filter_map(decide).collect();
        if decisions.is_empty() {
            return;
        }
        assert!(decisions.keys().all(|gate| !blueprint.decisions().contains_key(gate)));
        decisions.extend(blueprint.decisions().clone());
    }
}

pub fn evaluate(blueprint: &Blueprint) {
    assert_eq!(blueprint.order().len(), blueprint.resources.len());
    let parts = |name| [blueprint.properties(name, &Everything), blueprint.facade(name, &Everything)];
    let outputs = blueprint.outputs(&Everything).into_iter().map(|(_, output)| output);
    for result in blueprint.resources.keys().flat_map(|name| parts(name)).chain(outputs) {
        match result {
            Ok(value) => drop(value.revealed()),
            Err(fault) => render(&fault.into()),
        }
    }
}

/// No error may steer a terminal.
pub fn render(faults: &Diagnostics) {
    assert!(!faults.render().contains(|character: char| character.is_control() && character != '\n'));
}
