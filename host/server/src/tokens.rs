//! The bearer tokens that a server accepts.

use std::path::Path;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use sinter_runtime::service::StackFilter;
use subtle::ConstantTimeEq;
use toml::Spanned;

use super::access::Access;

/// Holds digests, which all take the same time to compare.
#[derive(Default)]
pub struct Tokens(Vec<([u8; 32], Access)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokensFile {
    #[serde(default)]
    token: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    /// Of any type, so that no error of the parser's quotes it.
    secret: Spanned<toml::Value>,
    access: Mode,
    prefixes: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    ReadOnly,
    ReadWrite,
}

impl Tokens {
    /// `first` may do everything.
    pub fn load(first: Option<&str>, file: Option<&Path>) -> Result<Self, String> {
        let mut tokens = Self::default();
        if let Some(secret) = first.map(str::trim).filter(|secret| !secret.is_empty()) {
            tokens.add(secret, Access::full("SINTER_TOKEN")).map_err(|why| format!("SINTER_TOKEN: {why}"))?;
        }
        if let Some(file) = file {
            let name = file.display();
            let text = std::fs::read_to_string(file).map_err(|why| format!("cannot read {name}: {why}"))?;
            tokens.parse(text.trim_start_matches('\u{feff}')).map_err(|why| format!("{name}:{why}"))?;
        }
        Ok(tokens)
    }

    fn parse(&mut self, text: &str) -> Result<(), String> {
        let located = |offset: usize, why: &str| {
            let before = text.get(..offset).unwrap_or(text);
            let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
            format!("{}:{column}: {why}", before.matches('\n').count() + 1)
        };
        let file: TokensFile = toml::from_str(text)
            .map_err(|error| located(error.span().map_or(0, |span| span.start), error.message()))?;
        if file.token.is_empty() {
            return Err(located(0, "the file has no [[token]] table"));
        }
        for entry in file.token {
            let access = Access {
                name: entry.name.into(),
                writes: entry.access == Mode::ReadWrite,
                visible: entry
                    .prefixes
                    .map_or(StackFilter::All, |prefixes| StackFilter::Prefixes(prefixes.into())),
            };
            let secret = entry.secret.get_ref().as_str().ok_or("a token is a string");
            secret
                .and_then(|secret| self.add(secret, access))
                .map_err(|why| located(entry.secret.span().start, why))?;
        }
        Ok(())
    }

    fn add(&mut self, secret: &str, access: Access) -> Result<(), &'static str> {
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a token is one or more printable ASCII characters, with no spaces");
        }
        if self.find(secret).is_some() {
            return Err("another token has the same secret");
        }
        self.0.push((Sha256::digest(secret).into(), access));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn find(&self, secret: &str) -> Option<&Access> {
        let digest: [u8; 32] = Sha256::digest(secret).into();
        self.0.iter().find(|(known, _)| known.ct_eq(&digest).into()).map(|(_, access)| access)
    }
}
