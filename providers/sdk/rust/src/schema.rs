//! Derives the schemas of a manifest. Only `describe` comes here.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};

use crate::Json;

pub(crate) fn of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    RecursiveTransform(tighten).transform(&mut schema);
    schema
}

fn tighten(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    // A misspelt property is an error, whether or not the author asked serde for that.
    let is_open =
        ["additionalProperties", "anyOf", "oneOf", "allOf"].iter().any(|key| keywords.contains_key(*key));
    if keywords.contains_key("properties") && !is_open {
        keywords.insert("additionalProperties".into(), false.into());
    }
    if keywords.get("default").is_some_and(Json::is_null) {
        keywords.shift_remove("default");
    }
    // Names such as `uint32` are Rust's, and mean nothing to a validator.
    let is_numeric =
        |format: &str| ["int", "uint", "float", "double"].iter().any(|kind| format.starts_with(kind));
    if keywords.get("format").and_then(Json::as_str).is_some_and(is_numeric) {
        keywords.shift_remove("format");
    }
    if let Some(Json::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
