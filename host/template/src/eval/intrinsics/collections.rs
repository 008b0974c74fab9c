//! The functions of lists and maps.

use std::collections::HashSet;
use std::sync::Arc;

use sinter_model::{Map, Value};

use super::call::mismatch;
use super::{Call, Outcome};
use crate::ir::{Semantics, spelling};

/// Heat passes over any empty or false value where it expects a list.
pub(super) fn is_blank(call: &Call, value: &Value) -> Outcome<bool> {
    Ok(match call.open(value)? {
        Value::Null => true,
        Value::List(items) => items.is_empty(),
        _ if !call.semantics.python => false,
        Value::Map(entries) => entries.is_empty(),
        Value::String(text) => text.is_empty(),
        Value::Number(number) => number.as_f64() == 0.0,
        other => *other == Value::Bool(false),
    })
}

pub(super) fn equals(call: &Call, argument: &Value) -> Outcome {
    let [left, right] = call.arguments(argument)?;
    Ok(Value::Bool(call.identity(left)? == call.identity(right)?))
}

pub(super) fn contains(call: &Call, argument: &Value) -> Outcome {
    let [wanted, within] = call.arguments(argument)?;
    Ok(Value::Bool(match call.open(within)? {
        Value::String(text) => {
            call.spend_on_search(text)?;
            text.contains(&**call.text(wanted, "what is sought in text")?)
        }
        Value::List(items) => identities(call, items)?.contains(&call.identity(wanted)?),
        other => return Err(mismatch("the second argument", "a list", other)),
    }))
}

fn identities(call: &Call, items: &[Value]) -> Outcome<HashSet<String>> {
    items.iter().map(|item| call.identity(item)).collect()
}

/// The items whose identity passes the test.
fn retain(call: &Call, items: &[Value], mut test: impl FnMut(String) -> bool) -> Outcome {
    let mut kept = Vec::new();
    for item in items {
        if test(call.identity(item)?) {
            kept.push(item.clone());
        }
    }
    Ok(Value::list(kept))
}

pub(super) fn filter(call: &Call, argument: &Value) -> Outcome {
    let [unwanted, source] = call.arguments(argument)?;
    if is_blank(call, source)? {
        return Ok(source.clone());
    }
    let items = call.list(source, "the second argument")?;
    if is_blank(call, unwanted)? {
        return Ok(source.clone());
    }
    let unwanted = identities(call, call.list(unwanted, "the first argument")?)?;
    retain(call, items, |item| !unwanted.contains(&item))
}

fn concatenated(call: &Call, argument: &Value) -> Outcome<Vec<Value>> {
    let lists = operands(call, argument)?.iter().map(|list| call.list(list, "each argument"));
    Ok(lists.collect::<Outcome<Vec<_>>>()?.concat())
}

fn operands<'v>(call: &Call, argument: &'v Value) -> Outcome<&'v [Value]> {
    match call.open(argument)? {
        Value::Null => Err(mismatch("the argument", "a list", argument)),
        _ => call.list(argument, "the argument"),
    }
}

pub(super) fn list_concat(call: &Call, argument: &Value) -> Outcome {
    Ok(Value::list(concatenated(call, argument)?))
}

pub(super) fn list_concat_unique(call: &Call, argument: &Value) -> Outcome {
    let mut seen = HashSet::new();
    retain(call, &concatenated(call, argument)?, |item| seen.insert(item))
}

pub(super) fn map_merge(call: &Call, argument: &Value) -> Outcome {
    let mut merged = Map::new();
    for map in operands(call, argument)? {
        merged
            .extend(call.map(map, "each argument")?.iter().map(|(key, value)| (key.clone(), value.clone())));
    }
    Ok(Value::Map(Arc::new(merged)))
}

pub(super) fn map_replace(call: &Call, argument: &Value) -> Outcome {
    let [source, replacements] = call.arguments(argument)?;
    let source = call.map(source, "the first argument")?;
    let replacements = call.map(replacements, "the second argument")?;
    if let Some(key) = replacements.keys().find(|key| !matches!(&***key, "keys" | "values")) {
        return Err(format!("expected `keys` or `values`, not {}", call.quote(key)).into());
    }
    let table = |name| call.map(replacements.get(name).unwrap_or(&Value::Null), &format!("`{name}`"));
    let (keys, values) = (table("keys")?, table("values")?);

    let mut replaced = Map::new();
    for (key, value) in source.iter() {
        let new_key = match keys.get(key).map(|new_key| call.open(new_key)).transpose()? {
            None | Some(Value::Null) => key.clone(),
            Some(other @ (Value::List(_) | Value::Map(_))) => {
                return Err(mismatch("a new key", "text", other));
            }
            Some(scalar) => spelling::text(scalar, Semantics::PLAIN),
        };
        if new_key != *key && (source.contains_key(&new_key) || replaced.contains_key(&new_key)) {
            return Err(format!("the new key {} collides with another key", call.quote(&new_key)).into());
        }
        let new_value = match value.exposed() {
            Value::List(_) | Value::Map(_) => None,
            _ if values.is_empty() => None,
            _ => values.get(&spelling::text(call.read(value)?, Semantics::PLAIN)),
        };
        replaced.insert(new_key, new_value.unwrap_or(value).clone());
    }
    Ok(Value::Map(Arc::new(replaced)))
}
