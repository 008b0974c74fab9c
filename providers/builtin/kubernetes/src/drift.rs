//! What has changed among the declared fields.
//!
//! The server fills in defaults, drops empty values and respells others (`1000m` becomes `1`). So the object is
//! not compared with its manifest but with a baseline: what the server made of that manifest when it was applied.

use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;

use crate::manifest::{Manifest, is_terminating, uid};

/// The manifest, with the `live` object's value wherever that differs from the baseline.
pub fn observed(manifest: &Manifest, baseline: &Json, live: &Json) -> Json {
    let declared = json!(manifest);
    let managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let place = Place {
        owned: managers.map(|manager| &manager["fieldsV1"]).collect(),
        // That of an imported object may be its bare manifest.
        has_defaults: !uid(baseline).is_empty(),
    };
    let mut found =
        place.compare(&declared, baseline, &manifest.comparable(live.clone())).unwrap_or_default();
    for pointer in manifest.filled_in().chain(["/status", "/apiVersion"]) {
        if let Some((parent, key)) = pointer.rsplit_once('/')
            && let Some((value, Json::Object(fields))) =
                declared.pointer(pointer).zip(found.pointer_mut(parent))
        {
            fields.insert(key.replace("~1", "/"), value.clone());
        }
    }
    if is_terminating(live) {
        found["metadata"]["deletionTimestamp"] = live["metadata"]["deletionTimestamp"].clone();
    }
    found
}

/// A place in an object. What its managers own there tells how the server merges it.
struct Place<'a> {
    owned: Vec<&'a Json>,
    has_defaults: bool,
}

impl<'a> Place<'a> {
    fn parts(&self) -> impl Iterator<Item = (&'a String, &'a Json)> {
        self.owned.iter().filter_map(|set| set.as_object()).flatten()
    }

    fn below(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let owned = self.parts().filter(|(key, _)| is_wanted(key)).map(|(_, set)| set).collect();
        Self { owned, has_defaults: self.has_defaults }
    }

    /// `None` if it has been removed.
    fn compare(&self, declared: &Json, baseline: &Json, actual: &Json) -> Option<Json> {
        // It is owned as a whole, so whoever adds to it has replaced what was declared.
        let is_atomic = self.has_defaults && !self.owned.is_empty() && self.parts().next().is_none();
        Some(match (declared, actual) {
            _ if actual == baseline || actual == declared => declared.clone(),
            (Json::Object(fields), Json::Object(_)) if is_atomic && !fields.is_empty() => actual.clone(),
            (Json::Object(fields), Json::Object(_) | Json::Null) => {
                let field = |(name, value): (&String, _)| {
                    let place = self.below(|key| key.strip_prefix("f:") == Some(name));
                    Some((name.clone(), place.compare(value, &baseline[name], &actual[name])?))
                };
                fields.iter().filter_map(field).collect::<Object>().into()
            }
            (Json::Null, _) => Json::Null,
            (_, Json::Null) => return None,
            (Json::Array(items), Json::Array(found)) if !is_atomic => match self.item_keys() {
                Some(keys) => {
                    items.iter().filter_map(|item| self.item(&keys, item, baseline, actual)).collect()
                }
                None if self.parts().any(|(key, _)| key.starts_with("v:")) => {
                    items.iter().filter(|item| found.contains(item)).cloned().collect()
                }
                None if items.len() == found.len() => {
                    let place = self.below(|_| false);
                    let item = |(at, item): (usize, _)| place.compare(item, &baseline[at], &found[at]);
                    items.iter().enumerate().filter_map(item).collect()
                }
                None => actual.clone(),
            },
            _ => actual.clone(),
        })
    }

    /// The fields that tell the items apart, in a list that others may add to, such as `containers`.
    fn item_keys(&self) -> Option<Vec<String>> {
        self.parts().find_map(|(key, _)| Some(item_key(key)?.keys().cloned().collect()))
    }

    fn item(&self, keys: &[String], declared: &Json, baseline: &Json, actual: &Json) -> Option<Json> {
        let find = |list: &Json, item: &Json| {
            let is_it = |other: &&Json| keys.iter().all(|key| item[key].is_null() || other[key] == item[key]);
            list.as_array()?.iter().find(is_it).cloned()
        };
        let baseline = find(baseline, declared).unwrap_or_default();
        let actual = find(actual, if baseline.is_null() { declared } else { &baseline })?;
        let place =
            self.below(|key| item_key(key).is_some_and(|key| key.iter().all(|(k, v)| actual[k] == *v)));
        place.compare(declared, &baseline, &actual)
    }
}

fn item_key(key: &str) -> Option<Object> {
    serde_json::from_str(key.strip_prefix("k:")?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(owned: Json, declared: &Json, baseline: &Json, actual: &Json) -> Json {
        Place { owned: vec![&owned], has_defaults: true }.compare(declared, baseline, actual).unwrap()
    }

    #[test]
    fn defaults_respellings_and_additions_are_no_drift() {
        let owned = json!({"f:containers": {r#"k:{"name":"a"}"#: {"f:cpu": {}}}, "f:tags": {r#"v:"x""#: {}}});
        let declared = json!({"paused": false, "containers": [{"name": "a", "cpu": "1000m"}], "tags": ["x"]});
        let baseline = json!({"containers": [{"name": "a", "cpu": "1", "pull": "Always"}], "tags": ["x"]});
        let actual =
            json!({"containers": [{"name": "proxy"}, {"name": "a", "cpu": "1"}], "tags": ["y", "x"]});
        assert_eq!(compare(owned, &declared, &baseline, &actual), declared);
    }

    #[test]
    fn a_changed_or_removed_field_is_drift() {
        let declared = json!({"data": {"a": "1", "b": "2", "c": "3"}});
        let actual = json!({"data": {"a": "1", "b": "9"}});
        assert_eq!(compare(json!({"f:data": {"f:a": {}}}), &declared, &declared, &actual), actual);
    }

    #[test]
    fn an_addition_to_what_is_owned_as_a_whole_is_drift() {
        let declared = json!({"subjects": [{"name": "a"}], "selector": {"app": "a"}});
        let actual = json!({"subjects": [{"name": "a"}, {"name": "b"}], "selector": {"app": "a", "x": "y"}});
        assert_eq!(
            compare(json!({"f:subjects": {}, "f:selector": {}}), &declared, &declared, &actual),
            actual
        );
    }
}
