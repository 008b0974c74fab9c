//! Validations and previews.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::plan::{PlanRequest, PlannedStep};
use sinter_engine::request::DesiredState;
use sinter_model::Value;
use sinter_template::{Bundle, File};

use super::{Secrecy, Service, StackName};
use crate::api::{
    Approval, Change, Fault, Outcome, PlannedProperty, PlannedResource, Preview, Problem, ProblemKind, Up,
    Validation,
};
use crate::planning::{self, Advisor, LookUps, Planned};

impl Service {
    /// Checks a template as for a new stack, with no look-up, and counts the resources that are known.
    pub async fn validate(&self, up: Up) -> Result<Validation, Problem> {
        up.options()?;
        let request = PlanRequest { replace: Vec::new(), ..self.plan_request(up)? };
        let (nothing, advisor) =
            (Tree::load("validation", [], [0; 32])?, Advisor::new(&self.runtime, LookUps::Skipped));
        let Planned { plan, warnings } = planning::up(nothing, advisor, request).await?;
        let warnings = warnings.into_iter().map(Fault::from).collect();
        let resources = plan.steps.iter().filter(|step| !step.tentative).count() as u64;
        Ok(Validation { valid: true, resources, warnings })
    }

    pub async fn preview(&self, stack: &StackName, up: Up, secrecy: Secrecy) -> Result<Preview, Problem> {
        up.options()?;
        let planned = planning::up(self.tree(stack).await?, self.advisor(), self.plan_request(up)?).await?;
        Ok(present(stack, &planned, secrecy))
    }

    pub async fn preview_delete(&self, stack: &StackName) -> Result<Preview, Problem> {
        let plan = planning::delete(self.tree(stack).await?, self.advisor()).await?;
        let preview = present(stack, &Planned { plan, warnings: Vec::new() }, Secrecy::Masked);
        Ok(Preview { warnings: self.readers_of(stack).await, ..preview })
    }

    pub(super) fn advisor(&self) -> Advisor {
        Advisor::new(&self.runtime, LookUps::Made(self.visible.prefixes()))
    }

    pub(super) fn plan_request(&self, mut up: Up) -> Result<PlanRequest, Problem> {
        let replace = up.replace.drain(..).map(Arc::from).collect();
        Ok(PlanRequest {
            desired: DesiredState { readable: self.visible.prefixes(), ..desired_state(up)? },
            replace,
        })
    }
}

fn desired_state(up: Up) -> Result<DesiredState, Problem> {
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
    Ok(DesiredState::new(bundle, parameters))
}

pub fn present(stack: &str, Planned { plan, warnings }: &Planned, secrecy: Secrecy) -> Preview {
    let changes = plan.steps.iter().map(|step| (step.path.to_string(), step.change.into()));
    let (nested_changes, changes) = changes.partition(|(path, _)| path.contains('/'));
    let details = plan.steps.iter().filter_map(|step| Some((step.path.to_string(), step.detail?.into())));
    let (mut outputs, mut output_errors) = (crate::api::Object::new(), BTreeMap::new());
    for (name, output) in &plan.outputs {
        outputs
            .insert(name.to_string(), output.as_ref().map(|value| secrecy.json(value)).unwrap_or_default());
        output_errors.extend(output.as_ref().err().map(|why| (name.to_string(), why.to_string())));
    }
    let notable = |step: &&PlannedStep| Change::from(step.change) != Change::Kept || !step.notes.is_empty();
    let traversal = (plan.basis.0 > 0).then(|| plan.basis.to_string());
    let paths = |paths: &BTreeSet<Arc<str>>| paths.iter().map(ToString::to_string).collect();
    let (destroys, deletes_first) =
        (paths(&plan.limit.destroys), plan.limit.deletes_first.as_ref().map(paths));
    Preview {
        stack: stack.into(),
        traversal: traversal.clone(),
        outcome: Outcome::Complete,
        reason: None,
        outputs,
        changes,
        nested_changes,
        details: details.collect(),
        output_errors,
        resources: plan.steps.iter().filter(notable).map(|step| planned(step, secrecy)).collect(),
        approval: Approval { traversal, destroys, deletes_first },
        warnings: warnings.iter().cloned().map(Fault::from).collect(),
    }
}

fn planned(resource: &PlannedStep, secrecy: Secrecy) -> PlannedResource {
    let json = |value: &Option<Value>| value.as_ref().map(|value| secrecy.json(value)).unwrap_or_default();
    let properties = resource.differences.iter().map(|difference| PlannedProperty {
        property: difference.pointer.clone(),
        old: json(&difference.old),
        new: json(&difference.new),
        known_later: difference.new.as_ref().is_some_and(Value::has_unknown),
        forces_replacement: difference.forces_replacement,
    });
    PlannedResource {
        name: resource.path.to_string(),
        resource_type: resource.resource_type.to_string(),
        change: resource.change.into(),
        detail: resource.detail.map(Into::into),
        properties: properties.collect(),
        delete_first: resource.delete_first,
        tentative: resource.tentative,
        notes: resource.notes.clone(),
    }
}
