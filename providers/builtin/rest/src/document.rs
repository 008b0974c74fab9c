//! Reading and editing the JSON that an API answers with.

use sinter_sdk::prelude::*;

/// A field by its name, or by a path such as `status.phase`, `items.0.id` or `/status/phase`.
pub fn field<'a>(document: &'a Json, path: &str) -> Option<&'a Json> {
    document.get(path).or_else(|| document.pointer(&pointer(path))).filter(|value| !value.is_null())
}

pub fn pointer(path: &str) -> String {
    if path.starts_with('/') {
        return path.to_owned();
    }
    path.split('.').fold(String::new(), |parent, key| sinter_sdk::pointer_to(&parent, key))
}

/// A string or number as text.
pub fn text(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Equality, with `1.0` equal to `1`.
pub fn same(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => a == b,
    }
}

pub fn one_or_many(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Whether it is what APIs show in a secret's place.
pub fn is_mask(value: &Json) -> bool {
    value.as_str().is_some_and(|text| text.contains("***") || text.contains("•••"))
}

/// Whether a value withholds what another answer may have given.
pub fn is_blank(value: &Json) -> bool {
    value.is_null() || value == "" || is_mask(value)
}

/// A part of one document, and what another has in its place.
pub struct Place<'a> {
    pub pointer: String,
    pub ours: &'a Json,
    pub theirs: Option<&'a Json>,
}

/// The parts of `ours`, as deep as both documents are objects.
pub fn places<'a>(ours: &'a Json, theirs: &'a Json) -> Vec<Place<'a>> {
    fn descend<'a>(place: Place<'a>, found: &mut Vec<Place<'a>>) {
        let (Json::Object(ours), Some(Json::Object(theirs))) = (place.ours, place.theirs) else {
            return found.push(place);
        };
        for (name, part) in ours {
            let pointer = sinter_sdk::pointer_to(&place.pointer, name);
            descend(Place { pointer, ours: part, theirs: theirs.get(name) }, found);
        }
    }
    let (mut found, theirs) = (Vec::new(), Some(theirs));
    let theirs = theirs.filter(|theirs| theirs.is_object() == ours.is_object() && !theirs.is_null());
    match (ours, theirs) {
        (Json::Object(fields), None) => found.extend(fields.iter().map(|(name, ours)| Place {
            pointer: sinter_sdk::pointer_to("", name),
            ours,
            theirs: None,
        })),
        _ => descend(Place { pointer: String::new(), ours, theirs }, &mut found),
    }
    found
}

/// Puts a value at a JSON Pointer, or with `None` removes it, if the document has the place's parent.
pub fn put(document: &mut Json, pointer: &str, value: Option<Json>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return *document = value.unwrap_or_default() };
    let key = key.replace("~1", "/").replace("~0", "~");
    match (document.pointer_mut(parent), value) {
        (Some(Json::Object(fields)), Some(value)) => _ = fields.insert(key, value),
        (Some(Json::Object(fields)), None) => _ = fields.shift_remove(&key),
        (Some(Json::Array(items)), Some(value)) => {
            if let Some(item) = key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                *item = value;
            }
        }
        _ => {}
    }
}

/// Lays `newer` over `base`, but for its blanks.
pub fn overlay(base: &mut Json, newer: &Json) {
    match (base, newer) {
        (Json::Object(fields), Json::Object(newer)) => {
            for (name, value) in newer {
                overlay(fields.entry(name).or_insert(Json::Null), value);
            }
        }
        (base, _) if is_blank(newer) && !base.is_null() => {}
        (base, _) => *base = newer.clone(),
    }
}

/// A JSON merge patch (RFC 7396) that sets all of `new` and removes what only `old` had.
pub fn merge_patch(old: &Json, new: &Json) -> Json {
    let (Json::Object(old), Json::Object(new)) = (old, new) else { return new.clone() };
    let set = new
        .iter()
        .map(|(name, value)| (name.clone(), merge_patch(old.get(name).unwrap_or(&Json::Null), value)));
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Json::Null));
    set.chain(removed).collect::<Object>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_removes_what_was_dropped_at_any_depth() {
        let patch = merge_patch(&json!({"a": 1, "b": {"c": 1, "d": 1}}), &json!({"b": {"c": 2}}));
        assert_eq!(patch, json!({"a": null, "b": {"c": 2, "d": null}}));
    }
}
