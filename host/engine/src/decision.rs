//! What it takes to bring a resource to its desired properties. These functions are pure, and a preview
//! uses them too, so that it agrees with the run.

use std::fmt::Write as _;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::{ResourceType, State, Step, Verb};
use sinter_model::{Value, pointer};
use sinter_template::Resolved;

use crate::inventory::{Resource, Version};

/// A digest of a type and its `x-identity` properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity([u8; 16]);

/// `None` if the type has no identity, or if these properties leave it out or unknown.
pub fn identity(resource_type: &ResourceType, info: &TypeInfo, properties: &Value) -> Option<Identity> {
    let parts: Vec<_> =
        info.identity.iter().map(|pointer| properties.at(pointer).unwrap_or_default()).collect();
    if parts.iter().all(|part| *part == Value::Null) || parts.iter().any(Value::has_unknown) {
        return None;
    }
    let text = format!("{resource_type} {}", canonical(&Value::list(parts), "", &[]));
    Sha256::digest(text).first_chunk().copied().map(Identity)
}

/// The versions that could become what is desired, best first: one that already is, then the current
/// one, then the newest. The first that needs no replacement is used, which is how a rollback reuses
/// old objects.
pub fn candidates<'a>(
    resource: &'a Resource,
    resource_type: &ResourceType,
    properties: &Value,
) -> Vec<&'a Version> {
    let usable = |version: &&Version| {
        version.resource_type == *resource_type
            && version.state.is_some()
            && version.external.is_none()
            && !version.condemned
            && resource.may_switch_to(version.id)
    };
    let mut found: Vec<_> = resource.versions.iter().rev().filter(usable).collect();
    found.sort_by_key(|version| {
        let matches = version.unfinished.is_none() && version.properties.same_data(properties);
        (!matches, resource.current != Some(version.id))
    });
    found
}

/// The desired properties, with those in `ignore_changes` as the object has them. Each is a property's
/// name, or a JSON Pointer.
pub fn ignoring(desired: &Value, old: &Value, ignored: &[Arc<str>]) -> Value {
    ignored.iter().fold(desired.clone(), |desired, place| {
        let keys: Vec<_> =
            if place.starts_with('/') { pointer::keys(place).collect() } else { vec![place.to_string()] };
        graft(Some(desired), Some(old.clone()), &keys).unwrap_or_default()
    })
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

/// The step for a candidate, or `None` if the provider's `plan` must be asked.
pub fn step(info: &TypeInfo, old: &Version, properties: &Value) -> Option<Step> {
    let same = equivalent(info, "", &old.properties, properties);
    // Its files may have changed, and a failure alone never replaces it.
    if old.child.is_some() && same {
        return Some(Step::Update);
    }
    if info.plans {
        return None;
    }
    let broken = old.child.is_none() && matches!(old.unfinished, Some(Verb::Create | Verb::Delete));
    Some(if broken || !forcing(info, &old.properties, properties).is_empty() {
        Step::ReplaceCreateFirst
    } else if same && old.unfinished.is_none() {
        Step::Keep
    } else {
        Step::Update
    })
}

/// The step for a candidate, from what `plan` proposed. It is never `Create`.
pub fn accept(old: &Version, proposed: Step) -> Step {
    match proposed {
        Step::Keep if old.child.is_some() => Step::Update,
        Step::Create => Step::ReplaceCreateFirst,
        step => step,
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

/// What the schemas tell of an object before it is made, or before the one with state `updated` is changed.
pub fn predict(info: &TypeInfo, updated: Option<&State>, properties: &Value) -> Resolved {
    let attribute = |name: &Arc<str>| match info.echoes.iter().find(|(echo, _)| echo == name) {
        Some((_, pointer)) => properties.at(pointer).unwrap_or_default(),
        None => updated
            .filter(|_| info.stable.contains(name))
            .and_then(|state| state.attributes.get(name))
            .unwrap_or(Value::Unknown),
    };
    let attributes = match &info.attributes {
        Some(names) => Value::map(names.iter().map(|name| (name.clone(), attribute(name)))),
        None => Value::Unknown,
    };
    Resolved {
        reference: updated.map_or(Value::Unknown, State::reference_value),
        attributes,
        members: info.members,
    }
}

/// Why the configured provider cannot be trusted with this version, if it cannot.
pub fn mismatch(info: &TypeInfo, version: &Version) -> Option<String> {
    let (provider, now) = (&version.resource_type.provider, &info.provider.manifest_name);
    if version.manifest_name != *now {
        Some(format!(
            "it was made by the provider {:?}, and [providers.{provider}] now points at {now:?}: point it back, \
             or drop the record with `sinter resolve --forget`",
            version.manifest_name
        ))
    } else if version.state_version > info.state_version {
        Some(format!(
            "its state has version {}, and this build of provider {provider} knows only {}: use a newer build",
            version.state_version, info.state_version
        ))
    } else {
        None
    }
}

/// The immutable parameters whose values differ.
pub fn changed_immutables(old: &Value, new: &Value) -> Vec<Arc<str>> {
    let Value::Map(new) = new else { return Vec::new() };
    let changed = |name: &str, value: &Value| {
        !value.has_unknown() && old.get(name).is_some_and(|old| !old.same_data(value))
    };
    new.iter().filter(|(name, value)| changed(name, value)).map(|(name, _)| name.clone()).collect()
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
