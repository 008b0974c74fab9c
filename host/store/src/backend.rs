//! What redb and PostgreSQL each provide. A backend sees only encrypted values.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::provider::Build;

use crate::batch::Part;
use crate::key::KeyId;
use crate::{Error, Result};

/// The version of the tables, of the encryption and of a backup. It rises with that of the engine's records too, so
/// that an older release refuses the whole state. A store gets it with the first write, and never by being read.
pub(crate) const FORMAT: u32 = 2;

/// How many of the latest announcements a store keeps.
pub const ANNOUNCEMENTS_KEPT: u64 = 65_536;

/// How many components that no root uses are kept, so that each run need not write its providers again.
pub const SPARE_COMPONENTS: usize = 8;

/// The context in which announcements are sealed. No row's key equals it, since each holds a zero byte.
pub(crate) const ANNOUNCEMENT: &[u8] = b"announcement";

/// A key and its value.
pub type Row = (Vec<u8>, Vec<u8>);

/// An announcement and its cursor.
pub type Numbered = (u64, Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    pub name: String,
    /// It has work that a host must carry on.
    pub running: bool,
    /// The builds that its operations use.
    pub builds: Vec<Build>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcements {
    /// Cursors count from 1, with no gaps.
    pub entries: Vec<Numbered>,
    /// The newest cursor in the log, or 0.
    pub last: u64,
    /// The cursor that was asked for is older than the log, or ahead of it.
    pub expired: bool,
}

/// A piece of a store's whole content. This is the record of a backup, so it changes only with that format.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    Root(Root),
    Row(Vec<u8>, Vec<u8>),
    Announcement(u64, Vec<u8>),
    Component(Build, Vec<u8>),
}

pub(crate) type Sink<'a> = &'a mut dyn FnMut(Entry) -> Result<()>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Replace {
    /// The store must be empty.
    Nothing,
    /// No host may be using the store.
    Everything,
}

pub(crate) trait Backend: Send + Sync {
    /// Writes all the parts durably and returns nothing, or writes none and returns the roots whose lease
    /// this host has lost. After an error the outcome is unknown, and the same parts may be given again.
    fn commit(&self, parts: &[Part]) -> Result<Vec<Arc<str>>>;

    /// Fails if it is known, without a write, that none would last.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn view(&self) -> Result<Box<dyn View>>;

    /// A view that has every commit to `root`, if this host holds its lease.
    fn view_of(&self, _root: &str) -> Result<Box<dyn View>> {
        self.view()
    }

    /// Stores a component if it is absent, and then drops the oldest that nothing uses.
    fn keep_component(&self, build: Build, bytes: &[u8]) -> Result<()>;

    /// In one transaction, makes the content what `fill` gives, and the key `key`. `fill` may take a view,
    /// which shows the content from before.
    fn replace(&self, what: Replace, key: KeyId, fill: &mut dyn FnMut(Sink) -> Result<()>) -> Result<()>;

    fn close(&self);
}

/// The store as one commit left it.
pub(crate) trait View: Send + Sync {
    fn rows(&self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>>;

    fn roots(&self, after: &str, only_running: bool, limit: usize) -> Result<Vec<Root>>;

    /// The row `key` of each root that has it.
    fn heads(&self, key: &[u8], after: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>>;

    /// The newest cursor, and the entries after `after`.
    fn announcements(&self, after: u64, limit: usize) -> Result<(u64, Vec<Numbered>)>;

    fn component(&self, build: Build) -> Result<Option<Vec<u8>>>;
}

/// Where a root's row is among those of all roots. A root's name holds no zero byte.
pub(crate) fn row_key(root: &str, key: &[u8]) -> Vec<u8> {
    [root.as_bytes(), &[0], key].concat()
}

pub(crate) fn join_builds(builds: &[Build]) -> Vec<u8> {
    builds.iter().flat_map(|build| build.0).collect()
}

pub(crate) fn split_builds(bytes: &[u8]) -> Vec<Build> {
    bytes.as_chunks().0.iter().copied().map(Build).collect()
}

pub(crate) fn require_format(place: &str, found: u32) -> Result<()> {
    if found > FORMAT {
        return Err(Error::Newer { place: format!("the state in {place}"), found, supported: FORMAT });
    }
    Ok(())
}

pub(crate) fn not_empty(place: &str) -> Error {
    Error::Refused(format!(
        "the state in {place} already holds stacks, and a restore never overwrites any: \
         give --state a new folder or an empty database"
    ))
}
