//! The functions of JSON and CSV.

use std::collections::HashSet;

use sinter_model::weight::{check_items, json_items};
use sinter_model::{Value, limits};

use super::Row;
use crate::eval::call::{Call, Halt, Outcome};
use crate::eval::conversion::number;

pub(super) const ROWS: &[Row] = &[
    ("jsonencode", 1..=1, |call, args| call.made(json(call, &args[0])?)),
    ("jsondecode", 1..=1, |call, args| {
        let text = source(call, &args[0])?;
        check_items(json_items(text.as_bytes()))?;
        let json: serde_json::Value =
            serde_json::from_str(&text).map_err(|error| invalid(call, "JSON", error))?;
        canonical(call, call.read(&Value::from(&json))?)
    }),
    ("csvdecode", 1..=1, csv),
];

/// Text to parse, paid for by what it may come to.
pub(super) fn source(call: &Call, text: &Value) -> Outcome<String> {
    let text = call.string(text)?;
    call.spend(4 * text.len())?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A parser's reason may quote the text.
pub(super) fn invalid(call: &Call, format: &str, reason: impl std::fmt::Display) -> Halt {
    let reason = if call.has_read_secret() { String::new() } else { format!(": {reason}") };
    format!("the text is not valid {format}{reason}").into()
}

/// With sorted keys, plain numbers and no marks. Only for what [`Call::read`] has read.
pub(super) fn canonical(call: &Call, value: &Value) -> Outcome {
    match value.exposed() {
        plain @ Value::Number(_) => Ok(number(&call.number(plain)?)),
        Value::List(items) => call.collect(items.iter().map(|item| canonical(call, item))),
        plain @ Value::Map(_) => {
            let entries =
                call.sorted_entries(plain)?.into_iter().map(|(key, it)| Ok((key, canonical(call, &it)?)));
            Ok(Value::map(entries.collect::<Outcome<Vec<_>>>()?))
        }
        scalar => Ok(scalar.clone()),
    }
}

/// As Go writes it, which is safe inside HTML.
pub(super) fn json(call: &Call, value: &Value) -> Outcome<String> {
    let text = canonical(call, call.read(value)?)?.revealed().to_string();
    let escape = |text: String, letter: char| text.replace(letter, &format!("\\u{:04x}", letter as u32));
    Ok(['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(text, escape))
}

fn csv(call: &Call, args: &[Value]) -> Outcome {
    let text = source(call, &args[0])?.replace("\r\n", "\n");
    if text.matches('"').count() % 2 == 1 {
        return Err(invalid(call, "CSV", "a `\"` is never closed"));
    }
    let mut records =
        csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
    let header =
        records.next().ok_or("the text has no header line")?.map_err(|error| invalid(call, "CSV", error))?;
    let mut seen = HashSet::new();
    if let Some(name) = header.iter().find(|name| !seen.insert(*name)) {
        return Err(format!("the header has {} twice", call.quote(name)).into());
    }
    call.collect(records.map(|record| {
        let record = record.map_err(|error| invalid(call, "CSV", error))?;
        call.spend(header.as_slice().len() + header.len() * limits::ITEM_WEIGHT)?;
        Ok(Value::map(header.iter().zip(record.iter().map(Value::from))))
    }))
}
