//! Reading and comparing the JSON that an API answers with.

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

/// `actual`, as far as `declared` speaks of it. What the server adds is no drift, and nor is what it does not
/// give back, such as a password, or a list's order unless `ordered` says that it matters.
pub fn project(declared: &Json, actual: &Json, place: &str, ordered: &[String]) -> Json {
    match (declared, actual) {
        (Json::Object(fields), Json::Object(found)) => {
            let projected = |(name, value): (&String, &Json)| {
                let place = sinter_sdk::pointer_to(place, name);
                (
                    name.clone(),
                    found.get(name).map_or(value.clone(), |found| project(value, found, &place, ordered)),
                )
            };
            fields.iter().map(projected).collect::<Object>().into()
        }
        (Json::Array(items), Json::Array(found)) if items.len() == found.len() => {
            let matches = |item: &Json, found: &Json| project(item, found, place, ordered) == *item;
            let unchanged = if ordered.iter().any(|path| pointer(path) == place) {
                items.iter().zip(found).all(|(item, found)| matches(item, found))
            } else {
                let mut left: Vec<_> = found.iter().rev().collect();
                items.iter().all(|item| {
                    left.iter().rposition(|found| matches(item, found)).map(|at| left.remove(at)).is_some()
                })
            };
            if unchanged { declared } else { actual }.clone()
        }
        _ if same(declared, actual) => declared.clone(),
        _ => actual.clone(),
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
    fn what_the_server_adds_hides_or_reorders_is_no_drift() {
        let declared = json!({"password": "p", "size": 1, "rules": [{"port": 1}, {"port": 2}]});
        let actual = json!({"id": 7, "size": 1.0, "rules": [{"port": 2, "id": "b"}, {"port": 1, "id": "a"}]});
        assert_eq!(project(&declared, &actual, "", &[]), declared);
        assert_eq!(project(&declared, &actual, "", &["rules".into()])["rules"], actual["rules"]);
    }

    #[test]
    fn a_changed_item_is_drift_even_where_another_repeats() {
        assert_eq!(project(&json!([1, 1, 2]), &json!([1, 2, 2]), "", &[]), json!([1, 2, 2]));
    }

    #[test]
    fn a_patch_removes_what_was_dropped_at_any_depth() {
        let patch = merge_patch(&json!({"a": 1, "b": {"c": 1, "d": 1}}), &json!({"b": {"c": 2}}));
        assert_eq!(patch, json!({"a": null, "b": {"c": 2, "d": null}}));
    }
}
