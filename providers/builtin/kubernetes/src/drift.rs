//! What has changed among the declared fields.
//!
//! The server fills in defaults, drops empty values and respells others (`1000m` becomes `1`). So the object is
//! not compared with its manifest but with a baseline: what the server made of that manifest when it was applied.

use sinter_sdk::prelude::*;

/// `declared`, with the present value wherever that differs from the baseline. `None` if it has been removed.
pub fn observed(declared: &Json, baseline: &Json, actual: &Json) -> Option<Json> {
    Some(match (declared, actual) {
        _ if actual == baseline || actual == declared => declared.clone(),
        (Json::Object(fields), Json::Object(_) | Json::Null) => {
            let field = |(name, value): (&String, _)| {
                Some((name.clone(), observed(value, &baseline[name], &actual[name])?))
            };
            fields.iter().filter_map(field).collect::<Object>().into()
        }
        (Json::Null, _) => Json::Null,
        (_, Json::Null) => return None,
        // Others may add to a list of named items, such as containers, and the server may order it.
        (Json::Array(items), Json::Array(_)) if have_names(items) => {
            let item = |item: &Json| {
                let found = Some(namesake(actual, item)).filter(|found| !found.is_null())?;
                observed(item, namesake(baseline, item), found)
            };
            items.iter().filter_map(item).collect()
        }
        (Json::Array(items), Json::Array(found)) if items.len() == found.len() => items
            .iter()
            .enumerate()
            .filter_map(|(at, item)| observed(item, &baseline[at], &found[at]))
            .collect(),
        _ => actual.clone(),
    })
}

fn have_names(items: &[Json]) -> bool {
    let names: std::collections::BTreeSet<_> =
        items.iter().filter_map(|item| item["name"].as_str()).collect();
    !items.is_empty() && names.len() == items.len()
}

fn namesake<'a>(list: &'a Json, item: &Json) -> &'a Json {
    list.as_array()
        .and_then(|list| list.iter().find(|other| other["name"] == item["name"]))
        .unwrap_or(&Json::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_respellings_and_additions_are_no_drift() {
        let declared = json!({"paused": false, "containers": [{"name": "a", "cpu": "1000m"}]});
        let baseline = json!({"replicas": 1, "containers": [{"name": "a", "cpu": "1", "pull": "Always"}]});
        let actual = json!({"replicas": 3, "containers": [{"name": "proxy"}, {"name": "a", "cpu": "1"}]});
        assert_eq!(observed(&declared, &baseline, &actual), Some(declared));
    }

    #[test]
    fn a_changed_or_removed_field_is_drift() {
        let declared = json!({"data": {"a": "1", "b": "2", "c": "3"}});
        let actual = json!({"data": {"a": "1", "b": "9"}});
        assert_eq!(observed(&declared, &declared, &actual), Some(actual));
    }
}
