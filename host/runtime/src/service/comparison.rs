//! Compares an object's properties as they were read with those that its last operation left.

use std::sync::Arc;

use sinter_engine::plan::properties;
use sinter_model::catalog::TypeInfo;
use sinter_model::{Value, pointer};

pub struct Difference {
    pub pointer: String,
    pub expected: Value,
    pub actual: Value,
    /// `actual` with only the secret marks that it came with.
    pub as_read: Value,
}

/// The properties to record, which are `expected` but for the parts that have drifted, and those parts.
/// `ignored` is the resource's `ignore_changes`.
pub fn compare(
    info: &TypeInfo,
    ignored: &[Arc<str>],
    expected: &Value,
    actual: &Value,
) -> (Value, Vec<Difference>) {
    let mut comparison = Comparison { info, differences: Vec::new() };
    let merged = comparison.merge("", expected, &properties::ignoring(actual, expected, ignored));
    (merged, comparison.differences)
}

struct Comparison<'a> {
    info: &'a TypeInfo,
    differences: Vec<Difference>,
}

impl Comparison<'_> {
    fn merge(&mut self, pointer: &str, expected: &Value, actual: &Value) -> Value {
        if properties::reads_back(self.info, pointer, expected, actual) {
            return expected.clone();
        }
        let (Value::Map(before), Value::Map(after)) = (expected, actual) else {
            // Whatever has taken a secret's place is secret too.
            let recorded = if expected.has_secret() { actual.clone().into_secret() } else { actual.clone() };
            let (pointer, expected, as_read) = (pointer.to_owned(), expected.clone(), actual.clone());
            self.differences.push(Difference { pointer, expected, actual: recorded.clone(), as_read });
            return recorded;
        };
        let mut merged = (**before).clone();
        for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
            let (old, new) = (expected.get(key).unwrap_or_default(), actual.get(key).unwrap_or_default());
            let part = self.merge(&pointer::child(pointer, key), &old, &new);
            if part == old {
                continue;
            }
            match after.contains_key(key) {
                true => merged.insert(key.clone(), part),
                false => merged.shift_remove(key),
            };
        }
        Value::Map(Arc::new(merged))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;
    use sinter_model::catalog::{ChildGrant, ProviderInfo};
    use sinter_model::provider::Build;

    use super::*;

    pub fn plain() -> TypeInfo {
        TypeInfo::plain(Arc::new(ProviderInfo {
            manifest_name: "any".into(),
            build: Build([0; 32]),
            parallel: 1,
            child_stacks: ChildGrant::Denied,
        }))
    }

    #[test]
    fn what_cannot_be_read_back_or_has_no_order_is_no_drift_and_stays_recorded() {
        let info = TypeInfo {
            write_only: vec!["/password".into(), "/users/*/key".into()],
            unordered: vec!["/users".into()],
            ..plain()
        };
        let users = json!([{"name": "a", "key": "1"}, {"name": "b", "key": "2"}]);
        let expected = Value::from(&json!({"password": "p", "users": users, "size": 1, "a/b": 1}));
        let drift = |actual: serde_json::Value| {
            let (recorded, differences) = compare(&info, &[], &expected, &Value::from(&actual));
            (recorded.revealed(), differences.into_iter().map(|found| found.pointer).collect::<Vec<_>>())
        };

        let (recorded, pointers) =
            drift(json!({"users": [{"name": "b"}, {"name": "a"}], "size": 2, "new": 1}));
        assert_eq!(pointers, ["/size", "/a~1b", "/new"]);
        assert_eq!(recorded, json!({"password": "p", "users": users, "size": 2, "new": 1}));
        assert_eq!(drift(json!({"users": [{"name": "b"}], "size": 1, "a/b": 1})).1, ["/users"]);
    }

    #[test]
    fn that_holds_inside_lists_and_maps_too() {
        let info = TypeInfo {
            write_only: vec!["/list/*/key".into(), "/map/*/key".into()],
            unordered: vec!["/list/*/ports".into(), "/map/*/ports".into()],
            ..plain()
        };
        let holding = |rule: serde_json::Value| Value::from(&json!({"list": [rule], "map": {"web": rule}}));
        let expected = holding(json!({"ports": [80, 443], "key": "k", "steps": [1, 2]}));
        let drift = |actual| {
            compare(&info, &[], &expected, &holding(actual))
                .1
                .into_iter()
                .map(|it| it.pointer)
                .collect::<Vec<_>>()
        };
        assert_eq!(drift(json!({"ports": [443, 80], "steps": [1, 2]})), [""; 0]);
        assert_eq!(drift(json!({"ports": [443, 80], "steps": [2, 1]})), ["/list", "/map/web/steps"]);
    }
}
