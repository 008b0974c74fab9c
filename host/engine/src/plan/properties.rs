//! Compares properties as their type's schema says to.

use std::fmt::Write as _;
use std::sync::Arc;

use sinter_model::catalog::TypeInfo;
use sinter_model::{Value, pointer};

/// The desired properties, with those in `ignore_changes` as the object has them. Each is a property's
/// name, or a JSON Pointer.
pub fn ignoring(desired: &Value, old: &Value, ignored: &[Arc<str>]) -> Value {
    ignored.iter().fold(desired.clone(), |desired, place| take_from(desired, old, &as_pointer(place)))
}

/// The recorded properties, with those in `ignore_changes` as they have been read, as far as they can be.
pub(crate) fn with_live(info: &TypeInfo, recorded: &Value, live: &Value, ignored: &[Arc<str>]) -> Value {
    let merged = ignored.iter().map(|place| as_pointer(place)).fold(recorded.clone(), |merged, pointer| {
        let [written, read] = [recorded, live].map(|whole| whole.at(&pointer).unwrap_or_default());
        if reads_back(info, &pointer, &written, &read) {
            merged
        } else if written.has_secret() {
            // Whatever has taken a secret's place is secret too.
            take_from(merged, &live.clone().into_secret(), &pointer)
        } else {
            take_from(merged, live, &pointer)
        }
    });
    info.write_only.iter().fold(merged, |merged, pointer| take_from(merged, recorded, pointer))
}

fn as_pointer(place: &str) -> String {
    if place.starts_with('/') { place.to_owned() } else { pointer::child("", place) }
}

fn take_from(whole: Value, source: &Value, pointer: &str) -> Value {
    let keys: Vec<_> = pointer::keys(pointer).collect();
    graft(Some(whole), Some(source.clone()), &keys).unwrap_or_default()
}

/// `desired`, with what `old` has at `keys`. `None` stands for a part that is absent.
fn graft(desired: Option<Value>, old: Option<Value>, keys: &[String]) -> Option<Value> {
    let Some((key, deeper)) = keys.split_first() else { return old };
    let kept = old.as_ref().and_then(|old| old.get(key));
    match desired {
        Some(Value::Secret(inner, ingredients)) => {
            graft(Some((*inner).clone()), old, keys).map(|whole| ingredients.seal(whole))
        }
        Some(Value::Map(mut entries)) => {
            match graft(entries.get(key.as_str()).cloned(), kept, deeper) {
                Some(part) => Arc::make_mut(&mut entries).insert(key.as_str().into(), part),
                None => Arc::make_mut(&mut entries).shift_remove(key.as_str()),
            };
            Some(Value::Map(entries))
        }
        Some(Value::List(mut items)) => {
            if let Some(item) =
                key.parse().ok().and_then(|index: usize| Arc::make_mut(&mut items).get_mut(index))
                && let Some(part) = graft(Some(item.clone()), kept, deeper)
            {
                *item = part;
            }
            Some(Value::List(items))
        }
        None if matches!(old.as_ref().map(Value::exposed), Some(Value::Map(_))) => {
            graft(None, kept, deeper).map(|part| Value::map([(key.as_str(), part)]))
        }
        other => other,
    }
}

/// The `x-replace` properties that differ, or may.
pub fn forcing(info: &TypeInfo, old: &Value, new: &Value) -> Vec<String> {
    let differs = |pointer: &&String| {
        !equivalent(info, pointer, &old.at(pointer).unwrap_or_default(), &new.at(pointer).unwrap_or_default())
    };
    info.replace.iter().filter(differs).cloned().collect()
}

/// Whether two values of the property at `pointer` are the same, but for marks and `x-unordered` lists.
pub fn equivalent(info: &TypeInfo, pointer: &str, old: &Value, new: &Value) -> bool {
    old.same_data(new)
        || (!info.unordered.is_empty()
            && !new.has_unknown()
            && canonical(old, pointer, &info.unordered) == canonical(new, pointer, &info.unordered))
}

/// Whether a value that is partly unknown may turn out to be `known`.
pub(crate) fn may_become(partial: &Value, known: &Value) -> bool {
    match (partial.exposed(), known.exposed()) {
        (Value::Unknown, _) => true,
        (Value::List(partial), Value::List(known)) => {
            partial.len() == known.len()
                && partial.iter().zip(known.iter()).all(|(item, other)| may_become(item, other))
        }
        // An entry that turns out to be null may be left out.
        (Value::Map(partial), Value::Map(known)) => {
            known.keys().all(|key| partial.contains_key(key))
                && partial
                    .iter()
                    .all(|(key, entry)| may_become(entry, known.get(key).unwrap_or(&Value::Null)))
        }
        (partial, known) => partial.same_data(known),
    }
}

/// Whether the property at `pointer` was read as it was written, but for what is `writeOnly` or has no order.
pub fn reads_back(info: &TypeInfo, pointer: &str, written: &Value, read: &Value) -> bool {
    let readable = |value| readable(info, pointer, value).unwrap_or_default();
    equivalent(info, pointer, &readable(written), &readable(read))
}

/// The value without its `writeOnly` parts.
fn readable(info: &TypeInfo, pointer: &str, value: &Value) -> Option<Value> {
    let mut below = info.write_only.iter().filter_map(|hidden| pointer::rest_of(hidden, pointer));
    if below.clone().any(str::is_empty) {
        return None;
    }
    let part = |key: &str, part| readable(info, &pointer::child(pointer, key), part);
    Some(match value.exposed() {
        _ if below.next().is_none() => value.clone(),
        Value::List(items) => Value::list(items.iter().filter_map(|item| part("*", item))),
        Value::Map(entries) => {
            Value::map(entries.iter().filter_map(|(key, entry)| Some((key.clone(), part(key, entry)?))))
        }
        scalar => scalar.clone(),
    })
}

/// One spelling for all equivalent values.
fn canonical(value: &Value, pointer: &str, unordered: &[String]) -> String {
    let below = |key: &str, value| canonical(value, &pointer::child(pointer, key), unordered);
    let (mut parts, sorted, open): (Vec<_>, _, _) = match value.exposed() {
        Value::List(items) => {
            let parts = items.iter().map(|item| below("*", item)).collect();
            (parts, pointer::is_among(pointer, unordered), "[")
        }
        Value::Map(entries) => {
            (entries.iter().map(|(key, value)| format!("{key:?}:{}", below(key, value))).collect(), true, "{")
        }
        scalar => return scalar.revealed().to_string(),
    };
    if sorted {
        parts.sort_unstable();
    }
    let mut text = String::from(open);
    for part in parts {
        let _ = write!(text, "{part},");
    }
    text + ")"
}
