//! Drops the properties that only show another resource's work, such as a route table's `route` beside an
//! `aws_route`. If they were written out, the two resources would undo each other's changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use sinter_model::provider::{Answer, Method, Step};
use sinter_model::{Providers, Value};

use super::links::NAMING;
use super::{Object, call};

/// A text of this length, such as a policy, is not the same in two objects by chance.
const LONG: usize = 64;

pub async fn drop_all(providers: &dyn Providers, stack: &str, objects: &mut [Object]) {
    for (index, name) in suspects(objects) {
        let Object { instance, resource_type, existing } = &mut objects[index];
        let Value::Map(mut entries) = existing.properties.clone() else { continue };
        Arc::make_mut(&mut entries).shift_remove(&name);
        let (old, properties) = (Some(existing.clone()), Value::Map(entries));
        let method = Method::Plan { old, properties: properties.clone(), child: None };
        let answered = providers.call(call(stack, instance, resource_type, method), Box::pin(async {})).await;
        if matches!(answered.answer, Answer::Proposal(proposal) if proposal.step == Step::Keep) {
            existing.properties = properties;
        }
    }
}

/// Each object's properties of which a part is all in an object that depends on it and holds its name.
fn suspects(objects: &[Object]) -> BTreeSet<(usize, Arc<str>)> {
    let mut named = HashMap::new();
    for (index, Object { instance, existing, .. }) in objects.iter().enumerate() {
        for name in NAMING.iter().filter_map(|name| existing.state.attributes.get(name)) {
            named.extend(scalars(&name).into_iter().map(|text| ((&instance.block, text), index)));
        }
    }
    let mut found = BTreeSet::new();
    for Object { instance, existing, .. } in objects {
        let held = scalars(&existing.properties);
        let pairs =
            instance.dependencies.iter().flat_map(|block| held.iter().map(move |it| (block, it.clone())));
        for &owner in pairs.filter_map(|pair| named.get(&pair)) {
            let Value::Map(properties) = &objects[owner].existing.properties else { continue };
            let is_held = |part: &Value| {
                let parts = scalars(part);
                (parts.len() > 1 || parts.iter().any(|text| text.len() >= LONG)) && parts.is_subset(&held)
            };
            for (name, property) in properties.iter() {
                let is_suspect = || match property {
                    Value::List(items) => {
                        items.iter().any(|item| matches!(item, Value::Map(_)) && is_held(item))
                    }
                    Value::String(text) => text.starts_with('{') && is_held(property),
                    _ => false,
                };
                if !found.contains(&(owner, name.clone())) && is_suspect() {
                    found.insert((owner, name.clone()));
                }
            }
        }
    }
    found
}

/// The strings and numbers in a value, but for blanks.
fn scalars(value: &Value) -> HashSet<Arc<str>> {
    match value.exposed() {
        Value::String(text) if !text.is_empty() => [text.clone()].into(),
        Value::Number(number) if number.as_str() != "0" => [number.as_str().into()].into(),
        Value::List(items) => items.iter().flat_map(scalars).collect(),
        Value::Map(entries) => entries.values().flat_map(scalars).collect(),
        _ => HashSet::new(),
    }
}
