//! A template's parameters: their types, and how a given value becomes one of that type.

use std::sync::Arc;

use sinter_model::weight::{check_items, json_items};
use sinter_model::{Number, Value, limits};

use super::{Constraint, DataType, Expression, Matcher, Semantics, spelling};
use crate::syntax::Position;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    String,
    Number,
    Boolean,
    List,
    Json,
}

pub(crate) const TYPES: [(&str, Type); 5] = [
    ("string", Type::String),
    ("number", Type::Number),
    ("boolean", Type::Boolean),
    ("comma_delimited_list", Type::List),
    ("json", Type::Json),
];

/// Where a value comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A person wrote it, as a default, in an environment or in the request.
    Written,
    /// The parent stack passes it. Unless the template coerces, it is not parsed again.
    Passed,
}

pub(crate) struct Parameter {
    pub at: Position,
    /// `None` once a wrong type has been reported.
    pub kind: Option<Type>,
    pub default: Option<(Value, Position)>,
    pub hidden: bool,
    pub immutable: bool,
    pub constraints: Vec<Constraint>,
    /// What a value of the type `Json` must further be.
    pub data_type: Option<DataType>,
    pub requirements: Vec<Requirement>,
}

/// A constraint that is a condition, checked once every parameter has its value.
pub(crate) struct Requirement {
    pub condition: Expression,
    pub description: Option<Arc<str>>,
}

impl Parameter {
    /// Converts a value to the parameter's type and checks its constraints. The error says what the
    /// value must be, and holds no part of a secret.
    pub fn accept(
        &self,
        given: &Value,
        origin: Origin,
        semantics: Semantics,
        matcher: Matcher,
    ) -> Result<Value, String> {
        let Some(kind) = self.kind.filter(|_| *given.exposed() != Value::Unknown) else {
            return Ok(Value::Unknown);
        };
        let secret = self.hidden || matches!(given, Value::Secret(..));
        let mark = |value: Value| if secret { given.secrets().seal(value) } else { value };
        let kind = match (&self.data_type, given.exposed()) {
            (Some(DataType::List(_) | DataType::Set(_)), Value::String(text))
                if origin == Origin::Written && !text.trim_start().starts_with('[') =>
            {
                Type::List
            }
            _ => kind,
        };
        let value = kind.convert(given.exposed(), origin, semantics).map(mark).ok_or_else(|| {
            if kind.would_swell(given.exposed(), origin, semantics) {
                return format!(
                    "must weigh no more than the limit of {} MiB",
                    limits::VALUE_WEIGHT / limits::MIB
                );
            }
            let found = if secret {
                format!("but the secret is {}", spelling::kind(given))
            } else {
                format!("not {}", spelling::quoted(given))
            };
            format!("must be {}, {found}", kind.expectation())
        })?;
        let value = self.data_type.as_ref().map_or_else(|| Ok(value.clone()), |it| it.conform(&value))?;
        self.constraints.iter().try_for_each(|constraint| constraint.check(&value, semantics, matcher))?;
        Ok(value)
    }
}

impl Type {
    pub fn name(self) -> &'static str {
        TYPES.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }

    pub(super) fn expectation(self) -> &'static str {
        match self {
            Self::String => "text",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::List => "a list, or text with commas",
            Self::Json => "valid JSON",
        }
    }

    /// What Heat passes to a child for a null.
    pub fn empty(self) -> Value {
        match self {
            Self::String => "".into(),
            Self::Number => Value::Number(0.into()),
            Self::Boolean => Value::Bool(false),
            Self::List => Value::list([]),
            Self::Json => Value::empty_map(),
        }
    }

    /// Whether converting would read more items out of text than a value may have.
    fn would_swell(self, value: &Value, origin: Origin, semantics: Semantics) -> bool {
        let parts = |value: &Value| if let Value::String(text) = value { text.split(',').count() } else { 0 };
        let items = match (self, value) {
            (Self::List, Value::List(items)) if semantics.coerces && origin == Origin::Passed => {
                items.iter().map(parts).sum()
            }
            (Self::List, _) => parts(value),
            (Self::Json, Value::String(text)) if semantics.coerces || origin == Origin::Written => {
                json_items(text.as_bytes())
            }
            _ => 0,
        };
        check_items(items).is_err()
    }

    /// `value` must have no outer mark.
    pub fn convert(self, value: &Value, origin: Origin, semantics: Semantics) -> Option<Value> {
        let loose = semantics.coerces;
        // Heat checks what a parent passes as a property first, and hands a list on as text.
        let as_property = loose && origin == Origin::Passed;
        let as_text = |value: &Value| {
            let text = Value::String(spelling::text(value, semantics));
            match value {
                _ if value.has_unknown() => Value::Unknown,
                _ if value.has_secret() => value.secrets().seal(text),
                _ => text,
            }
        };
        Some(match (self, value) {
            _ if self.would_swell(value, origin, semantics) => return None,
            (Self::String, Value::List(_) | Value::Map(_)) if !loose || origin == Origin::Passed => {
                return None;
            }
            (Self::String, Value::Number(number)) if as_property && !number.is_integer() => return None,
            (Self::String, _) => as_text(value),
            (Self::Number, Value::Number(_)) => value.clone(),
            (Self::Number, Value::Bool(_)) if loose => value.clone(),
            (Self::Number, Value::String(text)) => Value::Number(number(text, semantics)?),
            (Self::Boolean, _) if as_property => {
                Value::Bool(spelling::text(value, semantics).to_lowercase().parse().ok()?)
            }
            (Self::Boolean, _) => Value::Bool(truth(value)?),
            (Self::List, Value::String(text)) if text.is_empty() => Value::list([]),
            (Self::List, Value::String(text)) => Value::list(text.split(',').map(Value::from)),
            (Self::List, Value::List(_)) if !loose && origin == Origin::Passed => value.clone(),
            (Self::List, Value::List(items)) if as_property => {
                Value::list(items.iter().flat_map(|item| match item {
                    Value::Null => vec!["".into()],
                    Value::String(text) => text.split(',').map(Value::from).collect(),
                    _ => vec![as_text(item)],
                }))
            }
            (Self::List, Value::List(items)) => Value::list(items.iter().map(|item| match item {
                Value::List(_) | Value::Map(_) if !loose => item.clone(),
                _ => as_text(item),
            })),
            (Self::Json, Value::String(text)) if !text.is_empty() && (loose || origin == Origin::Written) => {
                Some(Value::from(&text.parse::<serde_json::Value>().ok()?))
                    .filter(|json| json.weigh().is_ok())?
            }
            (Self::Json, _) => value.clone(),
            (Self::Number | Self::List, _) => return None,
        })
    }
}

fn number(text: &Arc<str>, semantics: Semantics) -> Option<Number> {
    if !semantics.python {
        return Number::from_decimal(text.trim());
    }
    // Python allows one underscore between digits.
    let text = text.trim();
    let is_digit = |character: char| character.is_ascii_digit();
    let spaced = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    let digits = text.match_indices('_').all(spaced).then(|| text.replace('_', ""))?;
    Number::from_decimal(&digits).map(Number::into_python)
}

/// The spellings of true and false that Heat knows.
pub(crate) fn truth(value: &Value) -> Option<bool> {
    let text = match value {
        Value::Bool(flag) => return Some(*flag),
        Value::Number(number) => number.as_str(),
        Value::String(text) => text,
        _ => return None,
    };
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "t" | "true" | "on" | "y" | "yes" => Some(true),
        "0" | "f" | "false" | "off" | "n" | "no" => Some(false),
        _ => None,
    }
}
