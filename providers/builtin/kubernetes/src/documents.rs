//! Reads manifests from text, as kubectl does.

use serde_saphyr::{DuplicateKeyPolicy, Spanned};
use sinter_sdk::prelude::*;

/// The objects must fit in one answer to the host.
const MAX_BYTES: usize = 8 << 20;
const MAX_OBJECTS: usize = 2000;
const MAX_DEPTH: usize = 90;

/// An object that has an `apiVersion`, a `kind` and a `metadata.name`.
pub struct Document {
    pub line: u64,
    pub object: Json,
}

pub fn fault(message: impl Into<String>) -> Failure {
    Failure::permanent(message).at("/yaml")
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    if text.len() > MAX_BYTES {
        return Err(fault(format!("the text is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // The lines around a fault may hold a Secret's data.
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_documents: 10 * MAX_OBJECTS },
    };
    let parsed: Vec<Spanned<Json>> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| fault(format!("invalid YAML: {error}")))?;
    let mut documents = Vec::new();
    for Spanned { mut value, referenced, .. } in parsed {
        drop_zero_fractions(&mut value);
        unpack(referenced.line(), value, &mut documents)?;
    }
    match documents.len() {
        // As when the command that was to write it has failed. To go on would delete every object.
        0 => Err(fault("the text holds no object")),
        count if count > MAX_OBJECTS => {
            Err(fault(format!("{count} objects are more than the limit of {MAX_OBJECTS}")))
        }
        _ => Ok(documents),
    }
}

fn unpack(line: u64, mut object: Json, documents: &mut Vec<Document>) -> Result<()> {
    let list_of = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    if let Some(kind) = list_of
        && let Some(items @ (Json::Array(_) | Json::Null)) = object.get_mut("items").map(Json::take)
    {
        for mut item in items.as_array().cloned().unwrap_or_default() {
            // The server leaves these out of the items of a list of one kind.
            if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                (item["apiVersion"], item["kind"]) = (object["apiVersion"].clone(), kind.as_str().into());
            }
            unpack(line, item, documents)?;
        }
        return Ok(());
    }
    for field in ["apiVersion", "kind", "metadata.name"] {
        if field.split('.').fold(&object, |part, key| &part[key]).as_str().is_none_or(str::is_empty) {
            return Err(fault(format!(
                "the document at line {line} has an object with no text as its `{field}`"
            )));
        }
    }
    documents.push(Document { line, object });
    Ok(())
}

/// kubectl sends `2.0` and `1e3` as integers, and a field that takes one refuses any other spelling.
fn drop_zero_fractions(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Json::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Json::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e18) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
