//! How a plan changes its stack's outputs, on which other stacks may depend.

use std::collections::HashSet;
use std::sync::Arc;

use sinter_engine::plan::Plan;
use sinter_model::catalog::{ChildGrant, ProviderInfo, TypeInfo};
use sinter_model::provider::Build;
use sinter_model::{Value, pointer};

use super::{Allowance, Comparer, Place, Sides, concealed, kind};
use crate::api::Edit;
use crate::service::Secrecy;

/// One that is known only later may well stay the same, and the resource that it waits for is shown.
pub fn output_edits(plan: &Plan, secrecy: Secrecy) -> Vec<Edit> {
    let Some(Value::Map(former)) = &plan.former_outputs else { return Vec::new() };
    let planned: HashSet<_> = plan.outputs.iter().map(|(name, _)| name).collect();
    let known = plan.outputs.iter().filter_map(|(name, value)| {
        let value = value.as_ref().ok().filter(|value| !value.has_unknown())?;
        (!former.get(name).is_some_and(|old| old.same_data(value))).then_some((name, Some(value)))
    });
    let dropped = former.keys().filter(|name| !planned.contains(name)).map(|name| (name, None));
    let comparer = Comparer { info: &schemaless(), sides: Sides::RecordAndTemplate, secrecy };
    let (mut allowance, mut edits) = (Allowance::default(), Vec::new());
    for (name, new) in known.chain(dropped) {
        let old = former.get(name);
        if allowance.covers(old.into_iter().chain(new)) {
            edits.extend(comparer.edits(&pointer::child("", name), old, new));
        } else {
            let json = |own: Option<&Value>, other: Option<&Value>| {
                own.map(|own| secrecy.json(&concealed(own, other)))
            };
            let [old_json, new_json] = [json(old, new), json(new, old)].map(Option::unwrap_or_default);
            edits.push(Edit {
                old: old_json,
                new: new_json,
                ..Place::default().entry(name).edit(kind(old, new))
            });
        }
    }
    edits
}

fn schemaless() -> TypeInfo {
    TypeInfo::plain(Arc::new(ProviderInfo {
        manifest_name: Arc::default(),
        build: Build([0; 32]),
        parallel: 1,
        child_stacks: ChildGrant::Denied,
    }))
}
