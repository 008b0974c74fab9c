//! The bearer tokens that a server accepts.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use sinter_model::look_alike::toml_hint;
use sinter_model::tenant::Tenant;
use sinter_runtime::service::StackFilter;
use tokio_util::sync::CancellationToken;
use toml::Spanned;

use super::access::Access;

/// As a token's `tenant`. No tenant can have this name.
const ALL: &str = "*";

/// By their digests, so that the time of a search tells nothing of a secret.
#[derive(Default)]
pub struct Tokens(HashMap<[u8; 32], Token>);

#[derive(Clone)]
pub(crate) struct Token {
    pub access: Access,
    /// A reload has revoked it, or changed what it allows.
    pub outdated: CancellationToken,
}

/// The tokens that are in force. Its clones share them.
#[derive(Clone, Default)]
pub struct Keyring(Arc<RwLock<Arc<Tokens>>>);

/// The config's tenants, by name.
type Tenants<'a> = BTreeMap<&'a str, &'a Arc<Tenant>>;

impl Keyring {
    pub(crate) fn current(&self) -> Arc<Tokens> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn replace(&self, mut tokens: Tokens) {
        let mut in_force = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for (digest, old) in &in_force.0 {
            match tokens.0.get_mut(digest).filter(|new| new.access.allows_the_same(&old.access)) {
                Some(new) => new.outdated = old.outdated.clone(),
                None => old.outdated.cancel(),
            }
        }
        *in_force = Arc::new(tokens);
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokensFile {
    #[serde(default)]
    token: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    /// Of any type, so that no error of the parser's quotes it.
    secret: Spanned<toml::Value>,
    access: Mode,
    prefixes: Option<Vec<String>>,
    tenant: Option<Spanned<String>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    ReadOnly,
    ReadWrite,
}

impl Tokens {
    /// `first` may do everything.
    pub fn load(first: Option<&str>, file: Option<&Path>, tenants: &[Arc<Tenant>]) -> Result<Self, String> {
        let tenants = tenants.iter().map(|tenant| (&*tenant.name, tenant)).collect();
        let mut tokens = Self::default();
        if let Some(secret) = first.map(str::trim).filter(|secret| !secret.is_empty()) {
            tokens.add(secret, Access::full("SINTER_TOKEN")).map_err(|why| format!("SINTER_TOKEN: {why}"))?;
        }
        if let Some(file) = file {
            let name = file.display();
            let text = std::fs::read_to_string(file).map_err(|why| format!("cannot read {name}: {why}"))?;
            tokens
                .parse(text.trim_start_matches('\u{feff}'), &tenants)
                .map_err(|why| format!("{name}:{why}"))?;
        }
        Ok(tokens)
    }

    fn parse(&mut self, text: &str, tenants: &Tenants) -> Result<(), String> {
        let located = |offset: usize, why: &str| {
            let before = text.get(..offset).unwrap_or(text);
            let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
            format!("{}:{column}: {why}", before.matches('\n').count() + 1)
        };
        let file: TokensFile = toml::from_str(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.split('\n').nth(text.get(..offset).unwrap_or(text).matches('\n').count());
            located(offset, &format!("{}{}", error.message(), toml_hint(line.unwrap_or_default())))
        })?;
        if file.token.is_empty() {
            return Err(located(0, "the file has no [[token]] table"));
        }
        for entry in file.token {
            let visible = match (entry.prefixes, entry.tenant) {
                (None, None) if tenants.is_empty() => StackFilter::All,
                // A line that was forgotten must not give one tenant all the others.
                (None, None) => {
                    let why = format!(
                        "the config has tenants, so token {:?} needs a `tenant` or `prefixes`; to let it reach all \
                         stacks, write `tenant = \"{ALL}\"`",
                        entry.name.get_ref()
                    );
                    return Err(located(entry.name.span().start, &why));
                }
                (None, Some(name)) if name.get_ref() == ALL => StackFilter::All,
                (Some(prefixes), None) => StackFilter::Prefixes(prefixes.into()),
                (None, Some(name)) => StackFilter::Tenant(
                    find_tenant(tenants, name.get_ref()).map_err(|why| located(name.span().start, &why))?,
                ),
                (Some(_), Some(name)) => {
                    return Err(located(name.span().start, "a token has `prefixes` or a `tenant`, not both"));
                }
            };
            let (name, writes) = (entry.name.into_inner().into(), entry.access == Mode::ReadWrite);
            let access = Access { name, writes, visible };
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
        self.0.insert(Sha256::digest(secret).into(), Token { access, outdated: CancellationToken::new() });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn find(&self, secret: &str) -> Option<&Token> {
        self.0.get(&<[u8; 32]>::from(Sha256::digest(secret)))
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.0.values().map(|token| &token.access)
    }
}

fn find_tenant(tenants: &Tenants, name: &str) -> Result<Arc<Tenant>, String> {
    tenants.get(name).map(|tenant| Arc::clone(tenant)).ok_or_else(|| {
        let nearest = sinter_model::nearest(name, tenants.keys().copied());
        let hint = nearest.map(|nearest| format!("; did you mean {nearest:?}?")).unwrap_or_default();
        format!("the config has no tenant {name:?}{hint}")
    })
}
