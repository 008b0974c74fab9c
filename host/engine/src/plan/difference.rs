//! Which parts of a resource's properties change.

use sinter_model::catalog::TypeInfo;
use sinter_model::{Value, pointer};

use crate::plan::properties;

/// A property, or a part of one, that changes or may.
#[derive(Debug, PartialEq)]
pub struct Difference {
    pub pointer: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub forces_replacement: bool,
}

/// `forcing` holds the pointers whose change needs a new object.
pub(crate) fn between(info: &TypeInfo, old: &Value, new: &Value, forcing: &[String]) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(info, String::new(), Some(old), Some(new), &mut found);
    let within = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    for difference in &mut found {
        let pointer = &difference.pointer;
        difference.forces_replacement =
            forcing.iter().any(|forced| within(forced, pointer) || within(pointer, forced));
    }
    found
}

fn compare(
    info: &TypeInfo,
    pointer: String,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<Difference>,
) {
    match (old, new) {
        (Some(Value::Map(old)), Some(Value::Map(new))) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                compare(info, pointer::child(&pointer, key), old.get(key), new.get(key), found);
            }
        }
        (Some(old), Some(new)) if properties::equivalent(info, &pointer, old, new) => {}
        _ => {
            // What stands where a secret does was one, or is about to be, whether it is marked or not.
            let shown = |own: Option<&Value>, other: Option<&Value>| match own {
                Some(own)
                    if !own.has_secret() && !own.has_unknown() && other.is_some_and(Value::has_secret) =>
                {
                    Some(own.clone().into_secret())
                }
                own => own.cloned(),
            };
            found.push(Difference {
                pointer,
                old: shown(old, new),
                new: shown(new, old),
                forces_replacement: false,
            });
        }
    }
}
