//! What a resource remembers, so that it takes back only what it gave.

use std::collections::BTreeMap;

use sinter_sdk::prelude::*;

use super::target::{Access, Scope, Target};
use super::words::Privileges;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// What it may have granted.
    pub given: Privileges,
    /// What the role held from elsewhere, by object. `None` in a state from 0.1.0, which only left it out of
    /// `given`.
    pub had: Option<BTreeMap<String, Privileges>>,
    /// What it may have taken out of the server's own default privileges, for its delete to put back.
    pub taken: Privileges,
    /// What a check for drift found added, for the repair to revoke.
    pub stray: Privileges,
    /// Whether the role is `PUBLIC`. `None` in a state from 0.1.0, where each spelling of that word was.
    pub everyone: Option<bool>,
    /// The oid of the database, by which it is found after a change of name.
    pub database: Option<u64>,
}

impl Record {
    pub fn of<R: Resource>(state: &State<R>) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Given(Privileges),
            Whole(Record),
        }
        Ok(match state.private()? {
            Stored::Given(given) => Self { given, ..Self::default() },
            Stored::Whole(record) => record,
        })
    }

    pub fn had(&self, target: &Target, access: &Access) -> Privileges {
        self.had.as_ref().and_then(|had| had.get(key(target, access))).cloned().unwrap_or_default()
    }

    /// Notes for each object what `had` says of it.
    pub fn note(&mut self, target: &Target, lists: &[Access], had: impl Fn(&Self, &Access) -> Privileges) {
        let entries = lists.iter().map(|access| (key(target, access).to_owned(), had(self, access)));
        self.had = Some(entries.filter(|(_, privileges)| !privileges.is_empty()).collect());
    }
}

/// A lone object needs no name, and a database's may change.
fn key<'a>(target: &Target, access: &'a Access) -> &'a str {
    if matches!(target.scope, Scope::Every { .. }) { &access.object } else { "" }
}
