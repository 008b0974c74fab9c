//! The only ways in which a user's text gets into a statement.

use std::borrow::Cow;
use std::fmt;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use schemars::{Schema, SchemaGenerator, json_schema};
use sinter_sdk::prelude::*;

/// A name in the server's catalogs. It displays as a quoted identifier.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn literal(&self) -> String {
        literal(&self.0)
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    /// The server would cut a longer name short, and so act on an object that was not named.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        if (1..=63).contains(&name.len()) && !name.contains('\0') {
            Ok(Self(name))
        } else {
            Err("a name in PostgreSQL has 1 to 63 bytes, and no NUL")
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&escape_identifier(&self.0))
    }
}

impl JsonSchema for Name {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Name".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "minLength": 1, "maxLength": 63})
    }
}

pub fn literal(text: &str) -> String {
    escape_literal(text)
}

/// ` KEYWORD value`, or nothing.
pub fn clause(keyword: &str, value: Option<impl fmt::Display>) -> String {
    value.map(|value| format!(" {keyword} {value}")).unwrap_or_default()
}

/// The items, with commas between them.
pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
