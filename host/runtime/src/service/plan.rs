//! Validations and previews.

use std::collections::BTreeMap;

use sinter_engine::Tree;
use sinter_engine::request::Desired;
use sinter_model::Value;
use sinter_template::{Bundle, File};

use super::{Secrecy, Service, StackName};
use crate::api::{
    Approval, Change, Outcome, PlannedProperty, PlannedResource, Preview, Problem, ProblemKind, Up,
    Validation,
};
use crate::preview::{self, Desire};

impl Service {
    pub async fn validate(&self, up: Up) -> Result<Validation, Problem> {
        up.options()?;
        let resources = preview::validate(self.runtime.providers(), desire(up)?).await?;
        Ok(Validation { valid: true, resources })
    }

    pub async fn preview(&self, stack: &StackName, up: Up, secrecy: Secrecy) -> Result<Preview, Problem> {
        up.options()?;
        let tree = self.tree(stack).await?;
        let basis = Basis::of(&tree);
        Ok(basis.present(&preview::up(self.runtime.providers(), tree, desire(up)?).await?, secrecy))
    }

    pub async fn preview_delete(&self, stack: &StackName) -> Result<Preview, Problem> {
        let tree = self.tree(stack).await?;
        let basis = Basis::of(&tree);
        Ok(basis.present(&preview::delete(self.runtime.providers(), tree).await?, Secrecy::Masked))
    }
}

pub fn desire(up: Up) -> Result<Desire, Problem> {
    if up.environment_names.len() > up.environments.len() {
        return Err(ProblemKind::Malformed.because("there are more `environment_names` than `environments`"));
    }
    let mut names = up.environment_names.into_iter();
    let environments = up.environments.into_iter().enumerate().map(|(index, text)| {
        let name = names.next().unwrap_or_else(|| format!("environments[{index}]"));
        File { name: name.into(), text: text.into() }
    });
    let name = up.template_name.as_deref().unwrap_or("template.yaml").into();
    let bundle = Bundle {
        template: File { name, text: up.template.into() },
        files: up.files.into_iter().map(|(name, text)| (name.into(), text.into())).collect(),
        environments: environments.collect(),
    };
    let parameters = Value::from(&serde_json::Value::Object(up.parameters));
    Ok(Desire { desired: Desired::new(bundle, parameters), replace: up.replace })
}

/// The paths that a preview would delete or replace.
pub fn destroyed(found: &preview::Preview) -> impl Iterator<Item = &str> {
    let destroys = |change| matches!(Change::from(change), Change::Deleted | Change::Replaced);
    found.resources.iter().filter(move |resource| destroys(resource.change)).map(|resource| &*resource.path)
}

/// The state that a preview was made against.
pub struct Basis {
    stack: String,
    traversal: Option<String>,
}

impl Basis {
    pub fn of(tree: &Tree) -> Self {
        let head = tree.head();
        Self { stack: head.name.to_string(), traversal: (head.latest.0 > 0).then(|| head.latest.to_string()) }
    }

    pub fn present(&self, found: &preview::Preview, secrecy: Secrecy) -> Preview {
        let changes = found.resources.iter().map(|resource| (resource.path.clone(), resource.change.into()));
        let (nested_changes, changes) = changes.partition(|(path, _)| path.contains('/'));
        let (mut outputs, mut output_errors) = (crate::api::Object::new(), BTreeMap::new());
        for (name, output) in &found.outputs {
            outputs.insert(
                name.to_string(),
                output.as_ref().map(|value| secrecy.json(value)).unwrap_or_default(),
            );
            output_errors.extend(output.as_ref().err().map(|why| (name.to_string(), why.to_string())));
        }
        let notable = |found: &&preview::Resource| {
            Change::from(found.change) != Change::Kept || !found.notes.is_empty()
        };
        let destroys = destroyed(found).map(str::to_owned).collect();
        Preview {
            stack: self.stack.clone(),
            traversal: self.traversal.clone(),
            outcome: Outcome::Complete,
            reason: None,
            outputs,
            changes,
            nested_changes,
            output_errors,
            resources: found.resources.iter().filter(notable).map(|found| planned(found, secrecy)).collect(),
            approval: Approval { traversal: self.traversal.clone(), destroys },
        }
    }
}

fn planned(resource: &preview::Resource, secrecy: Secrecy) -> PlannedResource {
    let json = |value: &Option<Value>| value.as_ref().map(|value| secrecy.json(value)).unwrap_or_default();
    let properties = resource.differences.iter().map(|difference| PlannedProperty {
        property: difference.pointer.clone(),
        old: json(&difference.old),
        new: json(&difference.new),
        known_later: difference.new.as_ref().is_some_and(Value::has_unknown),
        forces_replacement: difference.forces_replacement,
    });
    PlannedResource {
        name: resource.path.clone(),
        resource_type: resource.resource_type.to_string(),
        change: resource.change.into(),
        properties: properties.collect(),
        delete_first: resource.delete_first,
        notes: resource.notes.clone(),
    }
}
