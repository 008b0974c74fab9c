//! Bounds what a provider's schema can cost the host.
//!
//! Validation runs outside the sandbox and cannot be interrupted, and a few references can make it take
//! exponential time or overflow the stack. So the most that it could do is counted first.

use serde_json::{Map, Value as Json};
use sinter_model::Value;

use super::view::resolve;

const MAX_REFERENCES: usize = 4096;
/// How many subschemas may be applied one within another.
const MAX_DEPTH: usize = 320;
/// How often a subschema may be applied to a part of a value, besides twice for each unit of its weight.
const SPARE_STEPS: usize = 1_000_000;

/// Refuses a schema whose references might lead the validator elsewhere than they lead [`check`].
pub fn admit(root: &Json) -> Result<(), String> {
    let (mut references, mut rebased) =
        (0, root["$schema"].as_str().is_some_and(|it| it.contains("draft-04")));
    let mut unvisited = vec![root];
    while let Some(json) = unvisited.pop() {
        let has = |keyword| json.get(keyword).is_some_and(Json::is_string);
        references += usize::from(has("$ref"));
        rebased |= !std::ptr::eq(json, root) && (has("$id") || has("$schema"));
        unvisited.extend(json.as_array().into_iter().flatten());
        unvisited.extend(json.as_object().into_iter().flat_map(Map::values));
    }
    match references {
        0 => Ok(()),
        1..=MAX_REFERENCES if rebased => {
            Err("with `$ref`, it must be of draft 6 or later, and have `$id` and `$schema` only at its top"
                .into())
        }
        1..=MAX_REFERENCES => Ok(()),
        _ => Err(format!("it has more than {MAX_REFERENCES} references")),
    }
}

/// Fails if validating `value` might pass a limit.
pub fn check(root: &Json, value: &Value) -> Result<(), String> {
    let steps_left = SPARE_STEPS + 2 * value.weigh().unwrap_or_default();
    Count { root, steps_left }.apply(root, value, Place { depth: 0, repeats: 1 })
}

struct Count<'a> {
    root: &'a Json,
    steps_left: usize,
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// How often the validator may come here for each time that this count does.
    repeats: usize,
}

impl Count<'_> {
    /// Takes every branch, and every subschema that might apply to an item.
    fn apply(&mut self, schema: &Json, value: &Value, place: Place) -> Result<(), String> {
        self.spend(1, place)?;
        let Some(keywords) = schema.as_object() else { return Ok(()) };
        if place.depth == MAX_DEPTH {
            return Err(format!("its subschemas apply more than {MAX_DEPTH} deep"));
        }
        // Finding what has been evaluated means evaluating it again.
        let again =
            keywords.contains_key("unevaluatedProperties") || keywords.contains_key("unevaluatedItems");
        let place = Place { depth: place.depth + 1, repeats: place.repeats * if again { 3 } else { 1 } };
        let value = value.exposed();
        self.spend(keywords.len(), place)?;
        keywords.iter().try_for_each(|entry| self.keyword(keywords, entry, value, place))
    }

    fn keyword(
        &mut self,
        keywords: &Map<String, Json>,
        (keyword, operand): (&String, &Json),
        value: &Value,
        place: Place,
    ) -> Result<(), String> {
        let listed = operand.as_array().map_or(std::slice::from_ref(operand), Vec::as_slice);
        let mut named = operand.as_object().into_iter().flat_map(Map::values);
        match (keyword.as_str(), value) {
            ("$ref", _) if let Some(target) = resolve(self.root, operand) => self.apply(target, value, place),
            ("$ref" | "$dynamicRef" | "$recursiveRef", _) => {
                Err("a reference must be a `$ref` with a JSON Pointer, such as `#/$defs/name`".into())
            }
            ("allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else", _) => {
                listed.iter().try_for_each(|schema| self.apply(schema, value, place))
            }
            ("dependentSchemas" | "dependencies", _) => {
                named.try_for_each(|schema| self.apply(schema, value, place))
            }
            // A comparison costs far less than a subschema does.
            ("enum" | "required", _) => self.spend(listed.len() / 16, place),
            ("properties", Value::Map(entries)) => entries.iter().try_for_each(|(key, entry)| {
                self.apply(operand.get(&**key).unwrap_or(&Json::Null), entry, place)
            }),
            ("patternProperties", Value::Map(entries)) => {
                named.try_for_each(|schema| self.apply_to_each(schema, entries.values(), place))
            }
            ("additionalProperties", Value::Map(entries)) => {
                let declared = |key: &str| keywords.get("properties").is_some_and(|it| it.get(key).is_some());
                self.apply_to_each(
                    operand,
                    entries.iter().filter(|(key, _)| !declared(key)).map(|(_, it)| it),
                    place,
                )
            }
            ("unevaluatedProperties", Value::Map(entries)) => {
                self.apply_to_each(operand, entries.values(), place)
            }
            ("propertyNames", Value::Map(entries)) => {
                self.apply_to_each(operand, entries.keys().map(|_| &Value::Null), place)
            }
            ("prefixItems" | "items", Value::List(items)) if operand.is_array() => {
                listed.iter().zip(items.iter()).try_for_each(|(schema, item)| self.apply(schema, item, place))
            }
            ("items" | "additionalItems" | "unevaluatedItems" | "contains", Value::List(items)) => {
                self.apply_to_each(operand, items.iter(), place)
            }
            _ => Ok(()),
        }
    }

    fn apply_to_each<'v>(
        &mut self,
        schema: &Json,
        mut values: impl Iterator<Item = &'v Value>,
        place: Place,
    ) -> Result<(), String> {
        self.spend(1, place)?;
        values.try_for_each(|value| self.apply(schema, value, place))
    }

    fn spend(&mut self, steps: usize, place: Place) -> Result<(), String> {
        let left = self.steps_left.checked_sub(steps.saturating_mul(place.repeats));
        self.steps_left = left.ok_or("its subschemas apply too many times over")?;
        Ok(())
    }
}
