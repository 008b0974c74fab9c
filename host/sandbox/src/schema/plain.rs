//! Accepts the usual value of the usual schema without building a validator.
//!
//! It never rejects anything: for a keyword that it does not know, or any doubt, the validator decides.

use serde_json::{Map, Value as Json};
use sinter_model::Value;

use super::view::resolve;

/// References and alternatives followed on the way to one place in a value.
const MAX_HOPS: usize = 6;

pub fn surely_valid(root: &Json, schema: &Json, value: &Value, hops: usize) -> bool {
    let value = value.exposed();
    match schema {
        Json::Bool(allowed) => *allowed,
        _ if matches!(value, Value::Unknown) => true,
        Json::Object(keywords) if hops <= MAX_HOPS => {
            keywords.iter().all(|(keyword, operand)| holds(root, keywords, keyword, operand, value, hops))
        }
        _ => false,
    }
}

fn holds(
    root: &Json,
    keywords: &Map<String, Json>,
    keyword: &str,
    operand: &Json,
    value: &Value,
    hops: usize,
) -> bool {
    let operands = || operand.as_array().map_or(std::slice::from_ref(operand), Vec::as_slice).iter();
    let inner = |schema, value| surely_valid(root, schema, value, 0);
    let count = |count: usize| operand.as_u64().map(|limit| (count as u64).cmp(&limit));
    match (keyword, value) {
        ("title" | "description" | "default" | "examples" | "writeOnly" | "readOnly" | "deprecated", _) => {
            true
        }
        ("$defs" | "definitions" | "$comment", _) => true,
        ("$schema", _) => operand == "https://json-schema.org/draft/2020-12/schema",
        // Only older drafts assert formats, and they have been turned away by `$schema`.
        ("format", _) => true,
        ("$ref", _) => {
            resolve(root, operand).is_some_and(|target| surely_valid(root, target, value, hops + 1))
        }
        ("anyOf", _) => operands().any(|branch| surely_valid(root, branch, value, hops + 1)),
        ("type", _) => operands().any(|name| name.as_str().is_some_and(|name| has_type(value, name))),
        ("enum", Value::String(text)) => operands().any(|option| option == &**text),
        ("properties", Value::Map(entries)) => {
            entries.iter().all(|(key, item)| operand.get(&**key).is_none_or(|schema| inner(schema, item)))
        }
        ("additionalProperties", Value::Map(entries)) => {
            let declared = |key: &str| {
                keywords.get("properties").is_some_and(|properties| properties.get(key).is_some())
            };
            entries.iter().all(|(key, item)| declared(key) || inner(operand, item))
        }
        ("required", Value::Map(entries)) => {
            operands().all(|key| key.as_str().is_some_and(|key| entries.contains_key(key)))
        }
        ("items", Value::List(items)) => items.iter().all(|item| inner(operand, item)),
        ("minItems", Value::List(items)) => count(items.len()).is_some_and(|order| order.is_ge()),
        ("maxItems", Value::List(items)) => count(items.len()).is_some_and(|order| order.is_le()),
        ("minLength", Value::String(text)) => count(text.chars().count()).is_some_and(|order| order.is_ge()),
        ("maxLength", Value::String(text)) => count(text.chars().count()).is_some_and(|order| order.is_le()),
        ("minimum", Value::Number(number)) => {
            number.as_i64().zip(operand.as_i64()).is_some_and(|(a, b)| a >= b)
        }
        ("maximum", Value::Number(number)) => {
            number.as_i64().zip(operand.as_i64()).is_some_and(|(a, b)| a <= b)
        }
        // These say nothing of a value of another type.
        ("properties" | "additionalProperties" | "required" | "items" | "minItems" | "maxItems", _) => true,
        ("minLength" | "maxLength" | "minimum" | "maximum", _) => true,
        _ => keyword.starts_with("x-"),
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && number.as_i64().is_some()),
        Value::String(_) => name == "string",
        Value::List(_) => name == "array",
        Value::Map(_) => name == "object",
        Value::Secret(..) | Value::Unknown => false,
    }
}
