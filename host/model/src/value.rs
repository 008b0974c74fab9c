//! JSON data that knows which of its parts are secret, and which are not known yet.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Ingredients, Number, pointer};

/// What stands in for a secret wherever one would be shown.
pub const MASK: &str = "(secret)";

/// Keeps the order in which keys were written, and ignores it in comparisons.
pub type Map = IndexMap<Arc<str>, Value>;

/// Cheap to clone. Its serde form is the stored one, with marks: use [`Value::masked`] or
/// [`Value::revealed`] for plain JSON. `Debug` masks secrets.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(Arc<Vec<Value>>),
    Map(Arc<Map>),
    Secret(Arc<Value>, Ingredients),
    /// Known only once something else has converged.
    Unknown,
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Self::List(Arc::new(items.into_iter().collect()))
    }

    pub fn map<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(Arc::new(entries.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    pub fn empty_map() -> Self {
        Self::Map(Arc::default())
    }

    /// Marks the whole value as secret.
    #[must_use]
    pub fn into_secret(self) -> Self {
        Ingredients::default().seal(self)
    }

    /// Looks through an outer secret mark. The caller must mark whatever it derives from the result.
    pub fn exposed(&self) -> &Self {
        match self {
            Self::Secret(inner, _) => inner.exposed(),
            plain => plain,
        }
    }

    /// The entry of a map, or the item of a list. A part of a secret is secret, and a part of an
    /// unknown is unknown.
    pub fn get(&self, key: &str) -> Option<Self> {
        match self {
            Self::Map(entries) => entries.get(key).cloned(),
            Self::List(items) => items.get(key.parse::<usize>().ok()?).cloned(),
            Self::Secret(inner, ingredients) => inner.get(key).map(|part| ingredients.seal(part)),
            Self::Unknown => Some(Self::Unknown),
            _ => None,
        }
    }

    /// Follows a JSON Pointer, as [`Value::get`] follows one key.
    pub fn at(&self, pointer: &str) -> Option<Self> {
        pointer::keys(pointer).try_fold(self.clone(), |value, key| value.get(&key))
    }

    pub fn has_secret(&self) -> bool {
        self.any(&|part| matches!(part, Self::Secret(..)))
    }

    pub fn has_unknown(&self) -> bool {
        self.any(&|part| matches!(part, Self::Unknown))
    }

    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(items) => items.iter().any(|item| item.any(test)),
                Self::Map(entries) => entries.values().any(|value| value.any(test)),
                Self::Secret(inner, _) => inner.any(test),
                _ => false,
            }
    }

    /// Equality that ignores secret marks. An unknown equals nothing.
    pub fn same_data(&self, other: &Self) -> bool {
        match (self.exposed(), other.exposed()) {
            (Self::Unknown, _) => false,
            (Self::List(left), Self::List(right)) => {
                left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| a.same_data(b))
            }
            (Self::Map(left), Self::Map(right)) => {
                left.len() == right.len()
                    && left.iter().all(|(key, a)| right.get(key).is_some_and(|b| a.same_data(b)))
            }
            (left, right) => left == right,
        }
    }

    /// Plain JSON with each secret replaced by [`MASK`]. An unknown becomes null.
    pub fn masked(&self) -> serde_json::Value {
        self.to_json(false)
    }

    /// Plain JSON with secrets in the clear. An unknown becomes null.
    pub fn revealed(&self) -> serde_json::Value {
        self.to_json(true)
    }

    fn to_json(&self, reveal: bool) -> serde_json::Value {
        match self {
            Self::Null | Self::Unknown => serde_json::Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(number) => number.to_json(),
            Self::String(text) => (&**text).into(),
            Self::List(items) => items.iter().map(|item| item.to_json(reveal)).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| (&**key, value.to_json(reveal))).collect()
            }
            Self::Secret(inner, _) if reveal => inner.to_json(reveal),
            Self::Secret(..) => MASK.into(),
        }
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(flag) => Self::Bool(*flag),
            serde_json::Value::Number(number) => Self::Number(number.into()),
            serde_json::Value::String(text) => text.as_str().into(),
            serde_json::Value::Array(items) => Self::list(items.iter().map(Self::from)),
            serde_json::Value::Object(entries) => {
                Self::map(entries.iter().map(|(key, value)| (key.as_str(), value.into())))
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => formatter.write_str("(unknown)"),
            known => write!(formatter, "{}", known.masked()),
        }
    }
}
