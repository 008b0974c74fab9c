//! Marks what the state knows to be secret, and the schemas do not.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use sinter_model::{Secrets, Value};

use super::Object;
use super::links::{NAMING, each_text};

/// A shorter secret, such as `true` or `prod`, says nothing of a value in another object that equals it.
const SHORTEST_SHARED: usize = 8;

/// Gives the secrets that are looked for in every object.
pub fn spread(objects: &mut [Object], outputs: &BTreeMap<String, Value>) -> Secrets {
    for Object { instance, existing, .. } in &mut *objects {
        for keys in &instance.sensitive {
            conceal(&mut existing.properties, keys);
            conceal(&mut existing.state.attributes, keys);
        }
    }
    // A parameter store calls every value sensitive, even another object's name.
    let attributes = objects.iter().map(|object| &object.existing.state.attributes);
    let names =
        attributes.clone().flat_map(|attributes| NAMING.iter().filter_map(|name| attributes.get(name)));
    let names: HashSet<_> =
        names.filter_map(|it| if let Value::String(text) = it { Some(text) } else { None }).collect();
    let mut secrets = Secrets::default();
    let stored = objects.iter().flat_map(|object| &object.instance.secrets);
    for value in attributes.chain(stored).chain(outputs.values()) {
        each_text(value, "", false, &mut |text, _, is_secret| {
            if is_secret && text.len() >= SHORTEST_SHARED && !names.contains(text) {
                secrets.extend(&Value::String(text.clone()).into_secret());
            }
        });
    }
    for Object { existing, .. } in objects {
        for object in [&mut existing.properties, &mut existing.state.attributes] {
            // The names of the fields are the schema's.
            if let Value::Map(fields) = object {
                Arc::make_mut(fields).values_mut().for_each(|field| *field = secrets.mark(field.clone()));
            }
        }
        existing.state.secret_id |= secrets.contains(&existing.state.id);
    }
    secrets
}

fn conceal(value: &mut Value, keys: &[String]) {
    match (&mut *value, keys.split_first()) {
        (Value::Null, _) => {}
        (Value::Map(entries), Some((key, deeper))) => match Arc::make_mut(entries).get_mut(key.as_str()) {
            Some(entry) => conceal(entry, deeper),
            // A block of at most one is written as a map.
            None if key == "0" => conceal(value, deeper),
            None => {}
        },
        (Value::List(items), Some((key, deeper))) => {
            if let Some(item) = key.parse().ok().and_then(|index: usize| Arc::make_mut(items).get_mut(index))
            {
                conceal(item, deeper);
            }
        }
        _ => *value = std::mem::take(value).into_secret(),
    }
}
