//! Reads properties and settings, which are written as in Terraform's JSON syntax.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use sinter_model::catalog::PropertyError;
use sinter_model::{Map, Value, limits, pointer};
use sinter_sandbox::native::{printable, suggestion};

use super::{Data, Decimal};
use crate::schema::{Field, Fields, Form, Type};

/// The key under which that syntax has a comment.
const COMMENT: &str = "//";

/// The properties as they are written, with those that are sensitive or write-only marked as secret.
pub fn check(of: &Type, properties: Value) -> Result<Value, Vec<PropertyError>> {
    let properties = if properties == Value::Null { Value::empty_map() } else { mark(of, &properties) };
    configuration(of, &properties).map(|_| properties)
}

/// What the provider gets as its configuration.
pub fn configuration(of: &Type, properties: &Value) -> Result<Data, Vec<PropertyError>> {
    let mut reader = Reader { errors: Vec::new(), pointer: String::new(), secret: false };
    let data = reader.value(of, properties);
    if reader.errors.is_empty() { Ok(data) } else { Err(reader.errors) }
}

/// Where the attribute with these keys is written, or else the nearest thing around it that is.
pub fn pointer_to(properties: &Value, keys: &[String]) -> String {
    let (mut pointer, mut value) = (String::new(), properties.clone());
    for key in keys {
        let is_index = key.parse::<usize>().is_ok();
        if !is_index && matches!(value.exposed(), Value::List(items) if items.len() == 1) {
            pointer::push(&mut pointer, "0");
            value = value.get("0").unwrap_or_default();
        }
        match value.get(key) {
            Some(part) => {
                pointer::push(&mut pointer, key);
                value = part;
            }
            None if key == "0" => {}
            None => break,
        }
    }
    pointer
}

fn mark(of: &Type, value: &Value) -> Value {
    match (of, value) {
        (Type::List(item) | Type::Set(item), Value::Map(_)) => mark(item, value),
        (Type::List(item) | Type::Set(item), Value::List(items)) => {
            Value::list(items.iter().map(|it| mark(item, it)))
        }
        (Type::Object(_), Value::List(items)) => Value::list(items.iter().map(|it| mark(of, it))),
        (Type::Object(_) | Type::Map(_), Value::Map(entries)) => {
            Value::map(entries.iter().map(|(key, entry)| {
                let is_secret = of.field(key).is_some_and(|it| it.sensitive || it.write_only);
                match is_secret && *entry != Value::Null {
                    true => (key.clone(), entry.clone().into_secret()),
                    false => (key.clone(), mark(of.part(key), entry)),
                }
            }))
        }
        _ => value.clone(),
    }
}

struct Reader {
    errors: Vec<PropertyError>,
    pointer: String,
    /// Whether `pointer` leads into a secret, whose keys are secret too.
    secret: bool,
}

impl Reader {
    fn fault(&mut self, value: &Value, in_key: bool, message: &str) -> Data {
        if self.errors.len() < limits::DIAGNOSTICS {
            let (pointer, secret) = (self.pointer.clone(), self.secret || value.has_secret());
            self.errors.push(PropertyError { pointer, in_key, secret, message: printable(message) });
        }
        Data::Unknown
    }

    fn below<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.pointer.len();
        if !self.secret {
            pointer::push(&mut self.pointer, key);
        }
        let found = read(self);
        self.pointer.truncate(length);
        found
    }

    fn value(&mut self, of: &Type, value: &Value) -> Data {
        match (of, value) {
            (_, Value::Secret(inner, _)) => {
                let outer = std::mem::replace(&mut self.secret, true);
                let data = self.value(of, inner);
                self.secret = outer;
                data
            }
            (_, Value::Null) => Data::Null,
            (_, Value::Unknown) => Data::Unknown,
            (Type::Dynamic, _) => {
                let own = type_of(value);
                let data = self.value(&Type::from_json(&own).unwrap_or(Type::String), value);
                Data::Typed(own.to_string().into(), data.into())
            }
            (Type::Bool | Type::Number | Type::String, _) => {
                scalar(of, value).unwrap_or_else(|| self.mismatch(of, value))
            }
            (Type::List(item) | Type::Set(item), Value::Map(_)) if matches!(**item, Type::Object(_)) => {
                Data::List(vec![self.value(item, value)])
            }
            (Type::Tuple(types), Value::List(items)) if types.len() != items.len() => {
                self.mismatch(of, value)
            }
            (Type::List(_) | Type::Set(_) | Type::Tuple(_), Value::List(items)) => {
                let items = items.iter().enumerate().map(|(index, item)| {
                    let key = index.to_string();
                    self.below(&key, |reader| reader.value(of.part(&key), item))
                });
                let items = items.collect();
                if matches!(of, Type::Set(_)) { Data::set(items) } else { Data::List(items) }
            }
            (Type::Map(item), Value::Map(entries)) => {
                let entries = entries
                    .iter()
                    .map(|(key, it)| (key.clone(), self.below(key, |reader| reader.value(item, it))));
                Data::Map(entries.collect())
            }
            (Type::Object(fields), Value::Map(entries)) => self.object(fields, entries, value),
            (Type::Object(_), Value::List(items)) => match &items[..] {
                [] => Data::Null,
                [only] => self.below("0", |reader| reader.value(of, only)),
                _ => self.mismatch(of, value),
            },
            _ => self.mismatch(of, value),
        }
    }

    fn object(&mut self, fields: &Fields, entries: &Map, whole: &Value) -> Data {
        for (key, entry) in entries.iter().filter(|(key, _)| &***key != COMMENT) {
            let message = match fields.get(key) {
                Some(field) if field.is_writable() || *entry == Value::Null => continue,
                Some(_) => format!("`{key}` is set by the provider, and can only be read"),
                None if self.secret => "this secret has an unknown property".into(),
                None => {
                    let writable = fields.iter().filter(|(_, field)| field.is_writable());
                    format!("unknown property `{key}`{}", suggestion(key, writable.map(|(name, _)| &**name)))
                }
            };
            self.below(key, |reader| reader.fault(entry, true, &message));
        }
        let mut object = BTreeMap::new();
        for (name, field) in fields {
            let data = match entries.get(name).filter(|entry| *entry.exposed() != Value::Null) {
                Some(entry) => self.below(name, |reader| reader.field(field, entry)),
                None if field.required => {
                    self.fault(whole, false, &format!("the property `{name}` is required"))
                }
                None => Data::absent(&field.of, field.form),
            };
            object.insert(name.clone(), data);
        }
        Data::Map(object)
    }

    fn field(&mut self, field: &Field, value: &Value) -> Data {
        let data = self.value(&field.of, value);
        let (Form::Block { least, most }, Data::List(blocks)) = (field.form, &data) else {
            return if data == Data::Null { Data::absent(&field.of, field.form) } else { data };
        };
        if blocks.contains(&Data::Null) {
            self.fault(value, false, "a block cannot be null")
        } else if blocks.contains(&Data::Unknown) {
            // Providers expect that of all the blocks, and not of one.
            Data::Unknown
        } else if blocks.len() < least {
            self.fault(value, false, &format!("expected at least {least} of these, not {}", blocks.len()))
        } else if blocks.len() > most && !(matches!(field.of, Type::Set(_)) && data.has_unknown()) {
            self.fault(value, false, &format!("expected at most {most} of these, not {}", blocks.len()))
        } else {
            data
        }
    }

    fn mismatch(&mut self, of: &Type, value: &Value) -> Data {
        let expected = match of {
            Type::Bool => "true or false".into(),
            Type::Number => "a number".into(),
            Type::String => "a string".into(),
            Type::List(_) | Type::Set(_) => "a list".into(),
            Type::Tuple(types) => format!("a list of {} items", types.len()),
            Type::Map(_) | Type::Object(_) | Type::Dynamic => "a map".to_owned(),
        };
        let found = match value {
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a map".into(),
            _ if self.secret => "this secret".into(),
            scalar => format!("{:.80}", format!("{scalar:?}")),
        };
        self.fault(value, false, &format!("expected {expected}, not {found}"))
    }
}

fn scalar(of: &Type, value: &Value) -> Option<Data> {
    Some(match (of, value) {
        (Type::Bool, Value::Bool(flag)) => Data::Bool(*flag),
        (Type::Bool, Value::String(text)) if matches!(&**text, "true" | "1") => Data::Bool(true),
        (Type::Bool, Value::String(text)) if matches!(&**text, "false" | "0") => Data::Bool(false),
        (Type::Number, Value::Number(number)) => Data::Number(Decimal::parse(number.as_str())?),
        (Type::Number, Value::String(text)) => Data::Number(Decimal::parse(text)?),
        (Type::String, Value::String(text)) => Data::String(text.clone()),
        (Type::String, Value::Bool(flag)) => Data::String(flag.to_string().into()),
        (Type::String, Value::Number(number)) => {
            Data::String(Decimal::parse(number.as_str())?.number().as_str().into())
        }
        _ => return None,
    })
}

/// The type that a value has by the way it is written, in Terraform's notation.
fn type_of(value: &Value) -> Json {
    match value.exposed() {
        Value::Bool(_) => "bool".into(),
        Value::Number(_) => "number".into(),
        Value::String(_) => "string".into(),
        Value::List(items) => json!(["tuple", items.iter().map(type_of).collect::<Json>()]),
        Value::Map(entries) => {
            let fields: BTreeMap<&str, Json> =
                entries.iter().map(|(key, it)| (&**key, type_of(it))).collect();
            json!(["object", fields])
        }
        _ => "dynamic".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name, a password, an id that only the provider sets, and at most two rules.
    fn of() -> Type {
        let rule =
            Type::from_json(&json!(["set", ["object", {"port": "number", "note": "string"}]])).unwrap();
        let field = |of| Field { of, optional: true, ..Field::default() };
        Type::Object(Fields::from([
            ("name".into(), Field { required: true, ..field(Type::String) }),
            ("password".into(), Field { sensitive: true, ..field(Type::Number) }),
            ("id".into(), Field { computed: true, optional: false, ..field(Type::String) }),
            ("rule".into(), Field { form: Form::Block { least: 0, most: 2 }, ..field(rule) }),
        ]))
    }

    fn read(json: Json) -> Data {
        configuration(&of(), &(&json).into()).unwrap()
    }

    #[test]
    fn a_block_is_a_map_or_a_list_and_scalars_convert() {
        let listed = read(json!({"name": "8", "rule": [{"port": 80, "note": null}, {"port": 80.0}]}));
        assert_eq!(read(json!({"name": 8.0, "rule": {"port": "80"}, "//": "a comment"})), listed);
        let plain = json!({"id": null, "name": "a", "password": null, "rule": []});
        assert_eq!(read(json!({"name": "a"})).to_json(), plain);
    }

    #[test]
    fn each_fault_has_its_place_and_shows_no_secret() {
        let written =
            json!({"nam": 1, "id": "x", "password": "hunter2", "rule": [{"port": []}, {}, {"port": 1}]});
        let errors = check(&of(), (&written).into()).unwrap_err();
        let said: Vec<_> = errors.iter().map(|it| (it.pointer.as_str(), it.message.as_str())).collect();
        let expected = [
            ("/nam", "unknown property `nam`; did you mean `name`?"),
            ("/id", "`id` is set by the provider, and can only be read"),
            ("", "the property `name` is required"),
            ("/password", "expected a number, not this secret"),
            ("/rule/0/port", "expected a number, not a list"),
        ];
        assert_eq!(said, expected);
        assert!(errors[3].secret && !errors[4].secret);
        let many = json!({"name": "a", "rule": [{"port": 1}, {"port": 2}, {"port": 3}]});
        assert_eq!(
            check(&of(), (&many).into()).unwrap_err()[0].message,
            "expected at most 2 of these, not 3"
        );
    }

    #[test]
    fn a_path_leads_to_what_is_written_however_a_block_is_spelled() {
        let written = Value::from(&json!({"a": {"b": 1}, "c": [{"d": 1}]}));
        let to = |path: &str| pointer_to(&written, &path.split('.').map(String::from).collect::<Vec<_>>());
        assert_eq!(["a.0.b", "c.d", "c.0.d", "a.0.x", "x"].map(to), ["/a/b", "/c/0/d", "/c/0/d", "/a", ""]);
    }
}
