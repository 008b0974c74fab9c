//! Finds the objects in a text.

use sinter_sdk::prelude::*;

use crate::yaml;

const MAX_OBJECTS: usize = 2000;

/// An object that has an `apiVersion`, a `kind` and a `metadata.name`.
pub struct Document {
    pub line: usize,
    pub object: Json,
}

pub fn fault(message: impl Into<String>) -> Failure {
    Failure::permanent(message).at("/yaml")
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for (line, value) in yaml::read(text).map_err(fault)? {
        unpack(line, value, &mut documents)?;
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

fn unpack(line: usize, mut object: Json, documents: &mut Vec<Document>) -> Result<()> {
    let list_of = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    if let Some(kind) = list_of
        && let Some(items @ (Json::Array(_) | Json::Null)) = object.get_mut("items")
    {
        for mut item in items.as_array_mut().map(std::mem::take).unwrap_or_default() {
            // The server leaves these out of the items of a list of one kind.
            if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                (item["apiVersion"], item["kind"]) = (object["apiVersion"].clone(), kind.as_str().into());
            }
            unpack(line, item, documents)?;
        }
        return Ok(());
    }
    let lacks = |field: &str| {
        fault(format!("the document at line {line} has an object with no text as its `{field}`"))
    };
    for field in ["apiVersion", "kind", "metadata.name"] {
        if field.split('.').fold(&object, |part, key| &part[key]).as_str().is_none_or(str::is_empty) {
            return Err(lacks(field));
        }
    }
    if !matches!(object["metadata"]["namespace"], Json::Null | Json::String(_)) {
        return Err(lacks("metadata.namespace"));
    }
    documents.push(Document { line, object });
    Ok(())
}
