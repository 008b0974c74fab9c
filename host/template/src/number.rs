//! Numbers that keep every digit.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A number, held as its JSON text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Number(Arc<str>);

impl Number {
    /// Reads a number as JSON spells it.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<serde_json::Number>().ok().map(|number| Self::from(&number))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.0.parse().map_or(serde_json::Value::Null, serde_json::Value::Number)
    }
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        Self(number.as_str().into())
    }
}

impl From<i64> for Number {
    fn from(number: i64) -> Self {
        Self(number.to_string().into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
