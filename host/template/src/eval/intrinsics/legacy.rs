//! CloudFormation's functions, which the first versions of HOT have.

use std::collections::BTreeMap;

use sinter_model::Value;
use sinter_model::weight::{check_items, json_items};

use super::call::mismatch;
use super::text::{Strictness, substitute};
use super::{Call, Outcome, position};

/// Heat leaves the text as it is, for the resource to encode.
pub(super) fn base64(call: &Call, argument: &Value) -> Outcome {
    Ok(Value::String(call.text(argument, "the argument")?.clone()))
}

pub(super) fn replace(call: &Call, argument: &Value) -> Outcome {
    let [replacements, template] = call.arguments(argument)?;
    let replacements = call.map(replacements, "the first argument")?;
    substitute(call, call.text(template, "the second argument")?, &replacements, Strictness::Lax)
}

pub(super) fn select(call: &Call, argument: &Value) -> Outcome {
    let [key, source] = call.arguments(argument)?;
    let source = match call.open(source)? {
        Value::String(json) if !json.is_empty() => {
            call.spend(json.len())?;
            check_items(json_items(json.as_bytes()))?;
            let json: serde_json::Value = serde_json::from_str(json).map_err(|_| "the text is not JSON")?;
            Value::from(&json)
        }
        other => other.clone(),
    };
    let found = match &source {
        Value::Map(entries) => entries.get(call.text(key, "the key")?),
        Value::List(items) => {
            let index = call.index(key)?.ok_or("the index must be an integer")?;
            position(index, items.len()).map(|position| &items[position])
        }
        Value::Null | Value::String(_) => None,
        other => return Err(mismatch("the second argument", "a list or a map", other)),
    };
    Ok(found.cloned().unwrap_or_else(|| "".into()))
}

/// Reads items such as `.member.0.Name=key` and `.member.0.Value=door`.
pub(super) fn member_list_to_map(call: &Call, argument: &Value) -> Outcome {
    let [key_name, value_name, items] = call.arguments(argument)?;
    let (key_name, value_name) = (call.text(key_name, "a name")?, call.text(value_name, "a name")?);
    let mut members: BTreeMap<&str, BTreeMap<&str, &str>> = BTreeMap::new();
    for item in call.list(items, "the third argument")? {
        let item = call.text(call.read(item)?, "an item")?;
        let (field, value) = item.split_once('=').ok_or("an item lacks its `=`")?;
        if let Some((index, name)) = field.strip_prefix(".member.").and_then(|field| field.split_once('.')) {
            members.entry(index).or_default().insert(name, value);
        }
    }
    let pair = |fields: &BTreeMap<&str, &str>| {
        Some((fields.get(&**key_name)?.to_string(), Value::from(*fields.get(&**value_name)?)))
    };
    Ok(Value::map(members.values().filter_map(pair)))
}
