//! Values as a provider sees them, and their ways to and from templates and the wire.

mod decimal;
mod encoding;
mod reading;
mod writing;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::schema::{Form, Type};
use decimal::Decimal;
pub use reading::{check, configuration, pointer_to};
pub use writing::{Detail, attributes, observed, property};

/// Two are equal if Terraform takes them to be, as long as nothing in them is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    Bool(bool),
    Number(Decimal),
    String(Arc<str>),
    /// A list or a tuple, or a set, which is then in the order that [`Data::set`] gives.
    List(Vec<Data>),
    /// A map, or an object, which then has all its fields.
    Map(BTreeMap<Arc<str>, Data>),
    /// Where the schema allows any type: the one that it has, as JSON.
    Typed(Arc<str>, Box<Data>),
    Unknown,
    #[default]
    Null,
}

static NULL: Data = Data::Null;

impl Data {
    pub fn set(mut items: Vec<Self>) -> Self {
        items.sort();
        items.dedup_by(|one, other| one == other && !one.has_unknown());
        Self::List(items)
    }

    /// The field, entry or item with this key. What is not there is null, and a part of an unknown is unknown.
    pub fn get(&self, key: &str) -> &Self {
        match self {
            Self::Map(entries) => entries.get(key).unwrap_or(&NULL),
            Self::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)).unwrap_or(&NULL),
            Self::Typed(_, inner) => inner.get(key),
            Self::Unknown => self,
            _ => &NULL,
        }
    }

    pub fn at(&self, keys: &[String]) -> &Self {
        keys.iter().fold(self, |data, key| data.get(key))
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn has_unknown(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Map(entries) => entries.values().any(Self::has_unknown),
            Self::Typed(_, inner) => inner.has_unknown(),
            other => *other == Self::Unknown,
        }
    }

    /// Null, or what Terraform's older SDK cannot tell from null.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(flag) => !flag,
            Self::Number(decimal) => decimal.number().as_str() == "0",
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            Self::Typed(..) | Self::Unknown => false,
        }
    }

    /// Equality that takes null for any other blank.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, rest) | (rest, Self::Null) => rest.is_blank(),
            (Self::List(ours), Self::List(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(one, other)| one.is_like(other))
            }
            (Self::Map(ours), Self::Map(theirs)) => {
                ours.keys().eq(theirs.keys()) && ours.iter().all(|(key, one)| one.is_like(other.get(key)))
            }
            _ => self == other,
        }
    }

    /// What a field is when nothing is said of it.
    fn absent(of: &Type, form: Form) -> Self {
        match (form, of) {
            (Form::Block { .. }, Type::List(_) | Type::Set(_)) => Self::List(Vec::new()),
            (Form::Block { .. }, Type::Map(_)) => Self::Map(BTreeMap::new()),
            (Form::Group, _) => Self::Map(
                of.fields().map(|(name, it)| (name.clone(), Self::absent(&it.of, it.form))).collect(),
            ),
            _ => Self::Null,
        }
    }
}
