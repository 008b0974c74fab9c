//! A JSON Schema of templates, for completion in editors.

use serde_json::{Map, Value as Json, json};
use sinter_model::description::{DescribedType, Description};
use sinter_template::grammar;

const COMPUTED: &str = "#/definitions/computed";

/// For these providers, each with the name that templates use.
pub fn of(providers: Vec<(String, Description)>) -> Json {
    let (mut types, mut look_ups) = (Vec::new(), Vec::new());
    for (provider, described) in providers {
        for (all, declared, prefix) in
            [(&mut types, described.types, "type"), (&mut look_ups, described.look_ups, "lookUp")]
        {
            for DescribedType { name, description, properties, .. } in declared {
                let (name, definition) = (format!("{provider}::{name}"), format!("{prefix}{}", all.len()));
                all.push(Type { name, definition, description, properties });
            }
        }
    }
    template(&types, &look_ups)
}

struct Type {
    name: String,
    /// The key of its properties in the schema's `definitions`.
    definition: String,
    description: String,
    properties: Json,
}

/// Draft 7 is the newest that editors support in full.
fn template(types: &[Type], look_ups: &[Type]) -> Json {
    let named = |item: Json| json!({"type": ["object", "null"], "additionalProperties": item});
    let composed = json!({"type": "string", "pattern": r"^(list|set|map|object)\("});
    let parameter_type = json!({"anyOf": [{"enum": grammar::PARAMETER_TYPES}, composed]});
    let parameter = record(grammar::PARAMETER_KEYS, json!({"type": parameter_type}));
    let sections = json!({
        "parameters": named(parameter),
        "locals": named(json!({})),
        "resources": named(resource(types)),
        "data": named(typed(look_ups, grammar::LOOK_UP_KEYS, None, json!({}))),
        "outputs": named(record(grammar::OUTPUT_KEYS, json!({}))),
        "moved": named(json!({"type": "string"})),
    });
    let mut call = record(&grammar::functions().collect::<Vec<_>>(), json!({}));
    (call["minProperties"], call["maxProperties"]) = (1.into(), 1.into());

    let mut schema = record(grammar::SECTIONS, sections);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A sinter template".into();
    schema["definitions"] = json!({"computed": {"anyOf": [{"type": "string", "pattern": r"\$\{"}, call]}});
    for Type { definition, properties, .. } in types.iter().chain(look_ups) {
        schema["definitions"][definition] = loosen(properties, &format!("#/definitions/{definition}"));
    }
    schema
}

/// A map with just these keys. Those that `known` says nothing of take any value.
fn record(keys: &[&str], known: Json) -> Json {
    let properties: Map<_, _> =
        keys.iter().map(|&key| (key.into(), known.get(key).cloned().unwrap_or(json!({})))).collect();
    json!({"type": "object", "additionalProperties": false, "properties": properties})
}

fn resource(types: &[Type]) -> Json {
    let known = json!({
        "depends_on": {"type": ["string", "array"], "items": {"type": "string"}},
        "protect": or_computed(json!({"type": "boolean"})),
        "ignore_changes": {"type": "array", "items": {"type": "string"}},
    });
    let of_heat = json!({"type": "string", "pattern": r"^OS::|\.(yaml|yml|json)$"});
    typed(types, grammar::RESOURCE_KEYS, Some(of_heat), known)
}

/// A [`record`] whose `type`, one of `types` or an `other`, decides what its `properties` are.
fn typed(types: &[Type], keys: &[&str], other: Option<Json>, mut known: Json) -> Json {
    let names = types.iter().map(|kind| json!({"const": kind.name, "description": kind.description}));
    let names: Vec<Json> = names.chain(other).collect();
    if names.is_empty() {
        return false.into();
    }
    known["type"] = json!({"anyOf": names});
    let by_type = types.iter().map(|kind| {
        let properties = or_computed(json!({"$ref": format!("#/definitions/{}", kind.definition)}));
        let mut then = json!({"properties": {"properties": properties}});
        if kind.properties["required"].as_array().is_some_and(|required| !required.is_empty()) {
            then["required"] = json!(["properties"]);
        }
        json!({"if": {"required": ["type"], "properties": {"type": {"const": kind.name}}}, "then": then})
    });
    let mut entry = record(keys, known);
    (entry["required"], entry["allOf"]) = (json!(["type"]), by_type.collect());
    entry
}

fn or_computed(schema: Json) -> Json {
    let description = schema.get("description").cloned();
    let mut either = json!({"anyOf": [schema, {"$ref": COMPUTED}]});
    description.into_iter().for_each(|description| either["description"] = description);
    either
}

/// Lets a function or a `${…}` stand for any part of a value, and moves the schema to `base`.
fn loosen(schema: &Json, base: &str) -> Json {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let same_place = |schema: &Json| loosen(schema, base);
    let part =
        |schema: &Json| if schema.is_object() { or_computed(loosen(schema, base)) } else { schema.clone() };
    let entries = keywords.iter().filter_map(|(keyword, operand)| {
        let each = |change: &dyn Fn(&Json) -> Json| match operand {
            Json::Object(named) => {
                named.iter().map(|(name, schema)| (name.as_str(), change(schema))).collect()
            }
            other => other.as_array().into_iter().flatten().map(change).collect(),
        };
        let operand = match keyword.as_str() {
            "properties" | "patternProperties" => each(&part),
            "$defs" | "definitions" | "allOf" | "anyOf" => each(&same_place),
            // A computed part fits every alternative.
            "oneOf" => return Some(("anyOf", each(&same_place))),
            "items" | "additionalProperties" => part(operand),
            "$ref" => {
                // Only a whole definition is still where it was.
                let target =
                    operand.as_str()?.strip_prefix('#').filter(|target| !target.contains("/properties/"))?;
                format!("{base}{target}").into()
            }
            "$schema" | "$id" | "if" | "then" | "else" | "not" | "contains" | "prefixItems"
            | "uniqueItems" => return None,
            _ => operand.clone(),
        };
        Some((keyword.as_str(), operand))
    });
    entries.collect()
}
