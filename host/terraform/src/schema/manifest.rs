//! The schemas as a component would give them, for people and their editors. Nothing is checked against these.

use indexmap::IndexSet;
use serde_json::{Map, Value as Json, json};
use sinter_model::provider::Build;
use sinter_sandbox::native::printable;
use sinter_sandbox::{Manifest, Schema, TypeManifest};

use super::{Field, Form, Role, Schemas, Type, TypeSchema};

impl Schemas {
    /// Only the types that are `detailed` get their descriptions and schemas.
    pub fn manifest(
        &self,
        version: &str,
        build: Build,
        detailed: &dyn Fn(&str) -> bool,
    ) -> Result<Manifest, String> {
        let blank = TypeSchema {
            name: String::new(),
            version: 0,
            description: String::new(),
            of: Type::Dynamic,
            info: Default::default(),
        };
        let describe = |role| {
            let described = self.of_role(role).iter().map(|(name, entry)| {
                let read =
                    detailed(name).then(|| TypeSchema::read(&entry.encoded, self.protocol)).transpose()?;
                Ok((name.to_string(), type_manifest(read.as_ref().unwrap_or(&blank))?))
            });
            described.collect::<Result<_, String>>()
        };
        Ok(Manifest {
            name: self.name(),
            version: version.into(),
            build,
            config: json_schema(&self.config, Side::Properties)?,
            needs: Vec::new(),
            types: describe(Role::Resource)?,
            look_ups: describe(Role::LookUp)?,
            plans: true,
            reads: true,
            upgrades: true,
        })
    }
}

fn type_manifest(schema: &TypeSchema) -> Result<TypeManifest, String> {
    Ok(TypeManifest {
        description: printable(&schema.description),
        properties: json_schema(&schema.of, Side::Properties)?,
        attributes: json_schema(&schema.of, Side::Attributes)?,
        state_version: schema.version,
        repeatable_create: true,
        actions: Vec::new(),
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Properties,
    /// Those that the provider sets. The properties can be read as attributes too.
    Attributes,
}

/// Each distinct nested object is written once, since some types repeat theirs thousands of times.
struct Writer {
    side: Side,
    definitions: IndexSet<Json>,
}

fn json_schema(of: &Type, side: Side) -> Result<Schema, String> {
    let mut writer = Writer { side, definitions: IndexSet::new() };
    let mut schema = writer.object(of, |field| side == Side::Properties || field.computed);
    for (index, mut definition) in writer.definitions.into_iter().enumerate() {
        if definition["type"].is_array() {
            definition["items"] = reference(index);
        }
        schema["$defs"][format!("o{index}")] = definition;
    }
    Schema::parse(&schema.to_string())
}

fn reference(index: usize) -> Json {
    json!({"$ref": format!("#/$defs/o{index}")})
}

impl Writer {
    fn object(&mut self, of: &Type, is_shown: impl Fn(&Field) -> bool) -> Json {
        let is_input = self.side == Side::Properties;
        let fields =
            || of.fields().filter(|(_, field)| is_shown(field) && (field.is_writable() || !is_input));
        let properties: Map<_, _> =
            fields().map(|(name, field)| (name.to_string(), self.field(field))).collect();
        let mut schema = json!({"type": "object", "properties": properties});
        if is_input {
            let required = fields().filter(|(_, field)| field.required).map(|(name, _)| &**name);
            (schema["required"], schema["additionalProperties"]) = (required.collect(), false.into());
        }
        schema
    }

    fn field(&mut self, field: &Field) -> Json {
        let mut schema = self.value(&field.of, matches!(field.form, Form::Block { .. } | Form::Group));
        if !field.description.is_empty() {
            schema["description"] = field.description.as_str().into();
        }
        let flags = [
            ("x-secret", field.sensitive),
            ("x-unordered", matches!(field.of, Type::Set(_))),
            ("writeOnly", field.write_only),
            ("deprecated", field.deprecated),
        ];
        for (keyword, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
            schema[keyword] = true.into();
        }
        schema
    }

    fn value(&mut self, of: &Type, is_block: bool) -> Json {
        let is_input = self.side == Side::Properties;
        match of {
            Type::Bool => json!({"type": "boolean"}),
            Type::Number => json!({"type": "number"}),
            Type::String => json!({"type": "string"}),
            Type::Dynamic => json!({}),
            Type::Tuple(_) => json!({"type": "array"}),
            Type::List(item) | Type::Set(item) if is_input && matches!(**item, Type::Object(_)) => {
                self.value(item, true)
            }
            Type::List(item) | Type::Set(item) => json!({"type": "array", "items": self.value(item, false)}),
            Type::Map(item) => json!({"type": "object", "additionalProperties": self.value(item, is_block)}),
            Type::Object(_) => {
                let mut object = self.object(of, |_| true);
                if is_input && is_block {
                    object["type"] = json!(["object", "array"]);
                }
                reference(self.definitions.insert_full(object).0)
            }
        }
    }
}
