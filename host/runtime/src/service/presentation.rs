//! A plan as the API gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_engine::plan::{Difference, PlannedStep};
use sinter_model::catalog::ChildGrant;
use sinter_model::{Value, pointer};

use super::Secrecy;
use super::edits::{Allowance, Comparer, Sides, concealed, output_edits};
use crate::api::{Approval, Edit, Fault, Outcome, PlannedProperty, PlannedResource, Preview};
use crate::planning::Planned;

/// Of the built-in groups and chains: they only say how to make the members, whose own steps show the result.
const INTERNAL: [&str; 2] = ["/hot", "/index_var"];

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
    let notable = |step: &&PlannedStep| !step.is_idle() || !step.remarks.is_empty();
    let traversal = (plan.basis.0 > 0).then(|| plan.basis.to_string());
    let paths = |paths: &BTreeSet<Arc<str>>| paths.iter().map(ToString::to_string).collect();
    let (destroys, deletes_first) =
        (paths(&plan.limit.destroys), plan.limit.deletes_first.as_ref().map(paths));
    let mut allowance = Allowance::default();
    let resources = plan.steps.iter().filter(notable).map(|step| planned(step, secrecy, &mut allowance));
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
        output_edits: output_edits(plan, secrecy),
        resources: resources.collect(),
        approval: Approval { traversal, destroys, deletes_first, ..Approval::default() },
        plan: None,
        warnings: warnings.iter().cloned().map(Fault::from).collect(),
    }
}

fn planned(resource: &PlannedStep, secrecy: Secrecy, allowance: &mut Allowance) -> PlannedResource {
    let is_internal = |it: &Difference| {
        it.info.provider.child_stacks == ChildGrant::Inherited && INTERNAL.contains(&it.pointer.as_str())
    };
    let differences = resource.differences.iter().filter(|it| !is_internal(it));
    let is_followed = allowance.covers(differences.clone().flat_map(|it| it.old.iter().chain(&it.new)));
    let json = |own: &Option<Value>, other: &Option<Value>| {
        own.as_ref().map(|own| secrecy.json(&concealed(own, other.as_ref()))).unwrap_or_default()
    };
    let properties = differences.clone().map(|difference| PlannedProperty {
        property: difference.pointer.clone(),
        old: json(&difference.old, &difference.new),
        new: json(&difference.new, &difference.old),
        known_later: difference.new.as_ref().is_some_and(Value::has_unknown),
        forces_replacement: difference.forces_replacement,
    });
    PlannedResource {
        name: resource.path.to_string(),
        resource_type: resource.resource_type.to_string(),
        change: resource.change.into(),
        detail: resource.detail.map(Into::into),
        moved_from: resource.moved_from.as_deref().map(String::from),
        properties: properties.collect(),
        edits: differences
            .filter(|_| is_followed)
            .flat_map(|difference| edits(difference, secrecy))
            .collect(),
        delete_first: resource.delete_first,
        tentative: resource.tentative,
        idle: resource.is_idle(),
        notes: [&resource.notes[..], &resource.remarks[..]].concat(),
    }
}

fn edits(Difference { info, pointer, old, new, forcing, .. }: &Difference, secrecy: Secrecy) -> Vec<Edit> {
    let comparer = Comparer { info, sides: Sides::RecordAndTemplate, secrecy };
    let mut edits = comparer.edits(pointer, old.as_ref(), new.as_ref());
    let is_near =
        |one: &str, other: &str| pointer::rest_of(one, other).or(pointer::rest_of(other, one)).is_some();
    let forces = |edit: &Edit| forcing.iter().any(|forced| is_near(forced, &edit.property));
    // A provider names an item by its position, which an insertion before it shifts.
    let blames_all = !forcing.is_empty() && !edits.iter().any(forces);
    for edit in &mut edits {
        edit.forces_replacement = blames_all || forces(edit);
    }
    edits
}
