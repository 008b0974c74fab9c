//! Words the validator's errors for a template's author, without any part of a secret.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value as Json;
use sinter_model::catalog::PropertyError;
use sinter_model::{Value, pointer};

use super::view::View;
use crate::text::{printable, suggestion};

const MAX_FAULTS: usize = 50;
/// A longer value is not quoted in a message.
const MAX_QUOTED: usize = 60;

pub fn find(validator: &Validator, root: &View, value: &Value) -> Vec<PropertyError> {
    let data = value.revealed();
    let mut finder = Finder { root, value, data: &data, faults: Vec::new() };
    for error in validator.iter_errors(&data) {
        if finder.faults.len() >= MAX_FAULTS {
            break;
        }
        finder.add(&error);
    }
    finder.faults
}

struct Finder<'a> {
    root: &'a View<'a>,
    value: &'a Value,
    data: &'a Json,
    faults: Vec<PropertyError>,
}

impl Finder<'_> {
    fn add(&mut self, error: &ValidationError) {
        let pointer = error.instance_path().as_str();
        let found = self.value.at(pointer).unwrap_or_default();
        if self.may_yet_pass(error) {
            return;
        }
        let view = self.root.at(pointer, self.data);
        match error.kind() {
            Kind::AdditionalProperties { .. } | Kind::UnevaluatedProperties { .. }
                if matches!(found, Value::Secret(..)) =>
            {
                self.fault(pointer, "has a key that is not allowed".into());
            }
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                unexpected.iter().for_each(|key| self.unknown_key(pointer, key, &view));
            }
            // This is how the validator reports keys where no properties are declared at all.
            Kind::FalseSchema if error.schema_path().as_str().ends_with("/additionalProperties") => {
                match &found {
                    Value::Map(entries) => {
                        entries.keys().for_each(|key| self.unknown_key(pointer, key, &view))
                    }
                    _ => self.fault(pointer, "has a key that is not allowed".into()),
                }
            }
            Kind::Required { property } => {
                let name = self.name(&pointer::child(pointer, property.as_str().unwrap_or_default()));
                self.of_value(pointer, format!("the required property {name} is missing"));
            }
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                // Where just one alternative is for this type of value, its own errors say the most.
                let mistyped = |error: &ValidationError| {
                    matches!(error.kind(), Kind::Type { .. }) && error.instance_path().as_str() == pointer
                };
                let fitting: Vec<_> = context.iter().filter(|errors| !errors.iter().any(mistyped)).collect();
                match fitting[..] {
                    [] => self.mistyped(pointer, &view, &found),
                    [errors] => errors.iter().for_each(|error| self.add(error)),
                    _ => {
                        let options =
                            fitting.iter().copied().flatten().flat_map(|error| match error.kind() {
                                Kind::Constant { expected_value } => std::slice::from_ref(&**expected_value),
                                Kind::Enum { options } => options.as_array().map_or(&[][..], Vec::as_slice),
                                _ => &[],
                            });
                        self.not_among(pointer, &options.collect::<Vec<_>>(), &found);
                    }
                }
            }
            Kind::Type { .. } => self.mistyped(pointer, &view, &found),
            Kind::Enum { options } => {
                self.not_among(pointer, &options.as_array().into_iter().flatten().collect::<Vec<_>>(), &found)
            }
            _ if found.has_secret() && matches!(found.exposed(), Value::Map(_) | Value::List(_)) => {
                self.fault(pointer, format!("does not meet the schema's `{}`", error.kind().keyword()));
            }
            _ => self.fault(pointer, format!("is not valid: {}", error.masked_with(quoted(&found)))),
        }
    }

    /// Whether the error could go away once the unknown parts, which stand as null, are known.
    fn may_yet_pass(&self, error: &ValidationError) -> bool {
        let found = self.value.at(error.instance_path().as_str()).unwrap_or_default();
        match error.kind() {
            _ if matches!(found, Value::Unknown) => true,
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                context.iter().any(|errors| errors.iter().all(|error| self.may_yet_pass(error)))
            }
            // Which of these applies may itself depend on an unknown part.
            _ if ["/then/", "/else/"].iter().any(|branch| error.schema_path().as_str().contains(branch)) => {
                self.value.has_unknown()
            }
            Kind::Type { .. }
            | Kind::Required { .. }
            | Kind::AdditionalProperties { .. }
            | Kind::FalseSchema => false,
            Kind::MinItems { .. }
            | Kind::MaxItems { .. }
            | Kind::MinProperties { .. }
            | Kind::MaxProperties { .. } => false,
            _ => found.has_unknown(),
        }
    }

    fn unknown_key(&mut self, parent: &str, key: &str, view: &View) {
        let pointer = pointer::child(parent, key);
        let message = format!("unknown property `{}`{}", dotted(&pointer), suggestion(key, view.keys()));
        // A misspelt key has no mark, though its value is as secret as that of the key that was meant.
        let meant = sinter_model::nearest(key, view.keys());
        let secret =
            self.has_secret(&pointer) || meant.is_some_and(|key| view.property(key).flag("x-secret"));
        self.push(PropertyError { pointer, in_key: true, secret, message });
    }

    fn mistyped(&mut self, pointer: &str, view: &View, found: &Value) {
        let mut types = view.types();
        if types.len() > 1 {
            types.retain(|name| *name != "null");
        }
        let expected: Vec<&str> = types.into_iter().map(type_name).collect();
        let actual = type_name(match found.exposed() {
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::List(_) => "array",
            Value::Map(_) => "object",
            _ => "null",
        });
        match expected.is_empty() {
            true => self.fault(pointer, format!("cannot be {actual}")),
            false => self.fault(pointer, format!("must be {}, not {actual}", expected.join(" or "))),
        }
    }

    fn not_among(&mut self, pointer: &str, options: &[&Json], found: &Value) {
        if options.is_empty() {
            return self.fault(pointer, "has none of the forms that are allowed".into());
        }
        let listed = options.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let nearest = match found {
            Value::String(text) => {
                sinter_model::nearest(text, options.iter().filter_map(|option| option.as_str()))
            }
            _ => None,
        };
        let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
        self.fault(pointer, format!("must be one of {listed}, not {}{hint}", quoted(found)));
    }

    /// A pointer as far as the first secret, since the keys inside one are part of it.
    fn public_part<'p>(&self, pointer: &'p str) -> &'p str {
        let mut ancestors = pointer.match_indices('/').map(|(end, _)| &pointer[..end]);
        ancestors
            .find(|ancestor| matches!(self.value.at(ancestor), Some(Value::Secret(..))))
            .unwrap_or(pointer)
    }

    fn name(&self, pointer: &str) -> String {
        match self.public_part(pointer) {
            "" => "the properties".into(),
            public if public == pointer => format!("`{}`", dotted(public)),
            public => format!("inside `{}`", dotted(public)),
        }
    }

    fn fault(&mut self, pointer: &str, complaint: String) {
        let subject = match self.public_part(pointer) {
            "" => "",
            public if self.has_secret(public) => "the secret property ",
            _ => "the property ",
        };
        self.of_value(pointer, format!("{subject}{} {complaint}", self.name(pointer)));
    }

    fn has_secret(&self, pointer: &str) -> bool {
        self.value.at(pointer).is_some_and(|found| found.has_secret())
    }

    fn of_value(&mut self, pointer: &str, message: String) {
        let pointer = self.public_part(pointer);
        let secret = self.has_secret(pointer);
        self.push(PropertyError { pointer: pointer.into(), in_key: false, secret, message });
    }

    fn push(&mut self, mut fault: PropertyError) {
        fault.message = printable(&fault.message).replace('\n', " ");
        if self.faults.len() < MAX_FAULTS && !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}

fn dotted(pointer: &str) -> String {
    pointer::keys(pointer).collect::<Vec<_>>().join(".")
}

fn quoted(value: &Value) -> String {
    let text = value.masked().to_string();
    match value {
        _ if value.has_secret() => "the secret value".into(),
        _ if text.len() > MAX_QUOTED => "the value".into(),
        _ => text,
    }
}

fn type_name(name: &str) -> &'static str {
    match name {
        "boolean" => "a boolean",
        "integer" => "an integer",
        "number" => "a number",
        "string" => "a string",
        "array" => "a list",
        "object" => "a map",
        _ => "null",
    }
}
