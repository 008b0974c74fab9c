//! Which parts of a resource's properties change.

use std::sync::Arc;

use sinter_model::catalog::TypeInfo;
use sinter_model::{Value, limits, pointer};

use crate::plan::properties;

/// A property, or a part of one, that changes or may. Each side has only its own secret marks: whoever shows it
/// must hide what stands in the place of the other's secrets.
#[derive(Debug)]
pub struct Difference {
    /// The type, by whose schema the two were compared.
    pub info: Arc<TypeInfo>,
    pub pointer: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub forces_replacement: bool,
    /// The pointers, at, above or below this one, whose change needs a new object.
    pub forcing: Vec<String>,
}

/// What they take beside their values, which are shared.
pub(crate) fn weight(differences: &[Difference]) -> usize {
    let own = |it: &Difference| it.pointer.len() + it.forcing.iter().map(String::len).sum::<usize>();
    differences.iter().map(|it| size_of::<Difference>() + own(it)).sum()
}

/// `forcing` holds the pointers whose change needs a new object.
pub(crate) fn between(info: &Arc<TypeInfo>, old: &Value, new: &Value, forcing: &[String]) -> Vec<Difference> {
    let mut found = Vec::with_capacity(1);
    compare(info, String::new(), Some(old), Some(new), &mut found);
    let within = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    for difference in &mut found {
        let pointer = &difference.pointer;
        let near = forcing.iter().filter(|forced| within(forced, pointer) || within(pointer, forced));
        difference.forcing = near.cloned().collect();
        difference.forces_replacement = !difference.forcing.is_empty();
    }
    found
}

fn compare(
    info: &Arc<TypeInfo>,
    pointer: String,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<Difference>,
) {
    match (old, new) {
        (Some(Value::Map(old)), Some(Value::Map(new))) if pointer.len() <= limits::POINTER_BYTES => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                compare(info, pointer::child(&pointer, key), old.get(key), new.get(key), found);
            }
        }
        (Some(old), Some(new)) if properties::equivalent(info, &pointer, old, new) => {}
        _ => {
            let (info, old, new) = (info.clone(), old.cloned(), new.cloned());
            found.push(Difference {
                info,
                pointer,
                old,
                new,
                forces_replacement: false,
                forcing: Vec::new(),
            });
        }
    }
}
