//! The type of a parameter that has parts: `list(string)`, `map(object({…}))`.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use sinter_model::{Map, Value, nearest};

use super::{Origin, Semantics, Type, spelling};

pub(crate) enum DataType {
    Any,
    Scalar(Type),
    List(Box<DataType>),
    /// A list, from which repeats are dropped.
    Set(Box<DataType>),
    Map(Box<DataType>),
    Object(IndexMap<Arc<str>, Field>),
}

pub(crate) struct Field {
    pub data_type: DataType,
    /// What stands in where it is left out or null. Without one it must be given.
    pub default: Option<Value>,
}

/// Where in a value a type is checked. Inside a secret not even keys are shown.
#[derive(Clone, Copy)]
struct Place<'a> {
    parent: Option<(&'a Place<'a>, &'a dyn std::fmt::Display)>,
    is_secret: bool,
}

impl DataType {
    /// Converts scalars and fills in defaults. The error finishes the sentence "the parameter…".
    pub fn conform(&self, value: &Value) -> Result<Value, String> {
        let value = self.at(value, Place { parent: None, is_secret: false })?;
        value.weigh().map_err(|_| "is too large with its defaults")?;
        Ok(value)
    }

    fn at(&self, value: &Value, place: Place) -> Result<Value, String> {
        let item = |data_type: &Self, key: &dyn std::fmt::Display, item: &Value| {
            data_type.at(item, Place { parent: Some((&place, key)), ..place })
        };
        let list = |data_type: &Self, items: &[Value]| -> Result<Vec<Value>, String> {
            items.iter().enumerate().map(|(index, it)| item(data_type, &index, it)).collect()
        };
        let converted = match (self, value) {
            (Self::Any, _) | (_, Value::Unknown) => Some(value.clone()),
            (_, Value::Secret(inner, ingredients)) => {
                Some(ingredients.seal(self.at(inner, Place { is_secret: true, ..place })?))
            }
            (_, Value::Null) => None,
            (Self::Scalar(kind), _) => kind.convert(value, Origin::Written, Semantics::PLAIN),
            (Self::List(of), Value::List(items)) => Some(Value::list(list(of, items)?)),
            // Which items are repeats tells something of each.
            (Self::Set(_), Value::List(_)) if value.has_unknown() => Some(Value::Unknown),
            (Self::Set(of), Value::List(items)) => {
                let (mut items, mut seen) = (list(of, items)?, HashSet::new());
                items.retain(|item| seen.insert(spelling::identity(item, Semantics::PLAIN)));
                Some(if value.has_secret() { Value::list(items).into_secret() } else { Value::list(items) })
            }
            (Self::Map(of), Value::Map(entries)) => {
                let entries = entries.iter().map(|(key, it)| Ok((key.clone(), item(of, key, it)?)));
                Some(Value::Map(Arc::new(entries.collect::<Result<Map, String>>()?)))
            }
            (Self::Object(fields), Value::Map(entries)) => {
                if let Some(key) = entries.keys().find(|key| !fields.contains_key(*key)) {
                    return Err(unknown_field(key, fields, place));
                }
                let field = |(name, field): (&Arc<str>, &Field)| match (entries.get(name), &field.default) {
                    (given, Some(default)) if given.is_none_or(|it| *it.exposed() == Value::Null) => {
                        Ok((name.clone(), default.clone()))
                    }
                    (Some(given), _) => Ok((name.clone(), item(&field.data_type, name, given)?)),
                    (None, _) => Err(format!("lacks the field `{name}`{}", place.describe())),
                };
                Some(Value::Map(Arc::new(fields.iter().map(field).collect::<Result<Map, String>>()?)))
            }
            _ => None,
        };
        converted.ok_or_else(|| {
            let found =
                if place.is_secret { spelling::kind(value).to_owned() } else { spelling::quoted(value) };
            format!("must be {}{}, not {found}", self.expectation(), place.describe())
        })
    }

    fn expectation(&self) -> &'static str {
        match self {
            Self::Scalar(kind) => kind.expectation(),
            Self::List(_) | Self::Set(_) => "a list",
            _ => "a map",
        }
    }
}

fn unknown_field(key: &str, fields: &IndexMap<Arc<str>, Field>, place: Place) -> String {
    if place.is_secret {
        return "has a field that its type lacks".to_owned();
    }
    let hint =
        nearest(key, fields.keys().map(|name| &**name)).map(|near| format!("; did you mean `{near}`?"));
    format!(
        "has the unknown field {}{}{}",
        spelling::quoted(&key.into()),
        place.describe(),
        hint.unwrap_or_default()
    )
}

impl Place<'_> {
    fn describe(&self) -> String {
        let steps = std::iter::successors(self.parent, |(parent, _)| parent.parent);
        let mut keys: Vec<_> =
            steps.filter(|(parent, _)| !parent.is_secret).map(|(_, key)| key.to_string()).collect();
        keys.reverse();
        if keys.is_empty() {
            String::new()
        } else {
            format!(" at {}", spelling::quoted(&keys.join(".").as_str().into()))
        }
    }
}
