//! Privileges as a template spells them.

use std::collections::BTreeSet;

use sinter_sdk::prelude::*;

/// As the catalogs spell them. The right to pass one on is an entry of its own, which ends in [`GRANTABLE`].
pub type Privileges = BTreeSet<String>;

pub const GRANTABLE: &str = " WITH GRANT OPTION";
const ALL: &str = "ALL";

/// A list of privileges in which `ALL` is not yet spelt out, since that depends on the server and the object.
#[derive(PartialEq)]
pub struct Words(Privileges);

impl Words {
    /// Lets through only the words in `known`, so they are safe in a statement.
    pub fn parse(words: &[String], known: &[&str]) -> Result<Self> {
        let mut privileges = Privileges::new();
        for (index, word) in words.iter().enumerate() {
            let word = word.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_uppercase();
            let (base, option) = split(&word);
            let base = match base {
                "ALL PRIVILEGES" => ALL,
                "TEMP" => "TEMPORARY",
                base => base,
            };
            if base != ALL && !known.contains(&base) {
                let message = format!("expected ALL or one of {}", known.join(", "));
                return Err(Failure::permanent(message).at(format!("/privileges/{index}")));
            }
            privileges.extend([base.to_owned(), format!("{base}{option}")]);
        }
        Ok(Self(privileges))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With `all` in place of `ALL`.
    pub fn spell_out(&self, all: &Privileges) -> Privileges {
        let each = |word: &String| match split(word) {
            (ALL, option) => all.iter().map(|privilege| format!("{privilege}{option}")).collect(),
            _ => vec![word.clone()],
        };
        self.0.iter().flat_map(each).collect()
    }
}

/// The privilege itself, and [`GRANTABLE`] or nothing.
pub fn split(word: &str) -> (&str, &str) {
    word.strip_suffix(GRANTABLE).map_or((word, ""), |base| (base, GRANTABLE))
}
