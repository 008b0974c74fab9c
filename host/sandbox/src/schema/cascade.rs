//! `x-cascade`, as a provider writes it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;
use sinter_model::Value;
use sinter_model::catalog::Cascade;

use super::Schema;

/// Each rule costs a pass over a stack's records.
const MAX_RULES: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    #[serde(default, rename = "if")]
    condition: BTreeMap<String, Json>,
    types: Vec<String>,
    same: BTreeMap<String, String>,
    #[serde(default)]
    below: BTreeMap<String, String>,
}

impl Schema {
    /// Records are dropped on the strength of these rules, so a slip in one is an error.
    pub(crate) fn cascades(&self, is_type: impl Fn(&str) -> bool) -> Result<Vec<Cascade>, String> {
        let Some(written) = self.json.get("x-cascade") else { return Ok(Vec::new()) };
        let rules = Vec::<Rule>::deserialize(written).map_err(|error| error.to_string());
        let cascades = rules.and_then(|rules| match rules.len() {
            0..=MAX_RULES => rules.into_iter().map(|rule| rule.check(&is_type)).collect(),
            _ => Err(format!("there are more rules than the limit of {MAX_RULES}")),
        });
        cascades.map_err(|fault| format!("in `x-cascade`, {fault}"))
    }
}

impl Rule {
    fn check(self, is_type: impl Fn(&str) -> bool) -> Result<Cascade, String> {
        let pairs = self.same.iter().chain(&self.below).flat_map(|(theirs, own)| [theirs, own]);
        if let Some(text) = pairs.chain(self.condition.keys()).find(|text| !text.starts_with('/')) {
            return Err(format!("{text:?} is not a JSON Pointer, such as \"/name\""));
        } else if let Some(name) = self.types.iter().find(|name| !is_type(name)) {
            return Err(format!("the provider has no type {name:?}"));
        } else if self.same.is_empty() {
            return Err("`same` is empty".into());
        }
        Ok(Cascade {
            condition: self
                .condition
                .into_iter()
                .map(|(pointer, value)| (pointer, Value::from(&value)))
                .collect(),
            types: self.types.into_iter().map(Into::into).collect(),
            same: self.same.into_iter().collect(),
            below: self.below.into_iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_a_rule_is_named() {
        let read = |rules: &str| {
            Schema::parse(&format!(r#"{{"x-cascade": {rules}}}"#))?.cascades(|name| name == "A")
        };
        assert_eq!(
            read(r#"[{"types": ["A"], "same": {"/a": "/b"}}]"#).unwrap()[0].same,
            [("/a".into(), "/b".into())]
        );
        for (rules, fault) in [
            ("true", "expected a sequence"),
            (r#"[{"types": ["A"], "same": {}}]"#, "`same` is empty"),
            (r#"[{"types": ["B"], "same": {"/a": "/b"}}]"#, "no type \"B\""),
            (r#"[{"types": ["A"], "same": {"/a": "b"}}]"#, "not a JSON Pointer"),
            (r#"[{"types": ["A"], "same": {"/a": "/b"}, "when": {}}]"#, "unknown field `when`"),
        ] {
            let said = read(rules).unwrap_err();
            assert!(said.contains(fault), "{said}");
        }
    }
}
