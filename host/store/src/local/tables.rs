//! The tables in the redb file, and how they are read and written.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use redb::{ReadTransaction, ReadableTable, ReadableTableMetadata, TableDefinition, WriteTransaction};
use sinter_model::commit::Write;
use sinter_model::provider::Build;

use crate::backend::{Entry, FORMAT, Numbered, join_builds, row_key, split_builds};
use crate::batch::Part;
use crate::key::KeyId;
use crate::{ANNOUNCEMENTS_KEPT, Root, Row, SPARE_COMPONENTS};

pub(super) type Result<T> = std::result::Result<T, redb::Error>;

/// `format` and `key`. Every release keeps this table as it is, so that an older one can refuse clearly.
const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");
/// Whether each root is running, and its builds.
const ROOTS: TableDefinition<&str, (bool, &[u8])> = TableDefinition::new("roots");
const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");
const ANNOUNCEMENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("announcements");
const COMPONENTS: TableDefinition<[u8; 32], &[u8]> = TableDefinition::new("components");
/// The order in which the components were stored.
const ARRIVALS: TableDefinition<[u8; 32], u64> = TableDefinition::new("arrivals");

pub(super) struct Reader(pub ReadTransaction);

impl Reader {
    pub fn format(&self) -> Result<u32> {
        self.meta("format").map(u32::from_be_bytes)
    }

    pub fn key_id(&self) -> Result<KeyId> {
        self.meta("key")
    }

    fn meta<const N: usize>(&self, name: &str) -> Result<[u8; N]> {
        let value = self.0.open_table(META)?.get(name)?.and_then(|value| value.value().try_into().ok());
        value.ok_or_else(|| redb::Error::Corrupted(format!("it does not give its {name}")))
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.0.open_table(ROOTS)?.is_empty()?)
    }

    pub fn rows(&self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        let table = self.0.open_table(ROWS)?;
        let rows = table.range(keys)?.take(limit);
        rows.map(|row| Ok(row.map(|(key, value)| (key.value().to_vec(), value.value().to_vec()))?)).collect()
    }

    pub fn roots(&self, after: &str, only_running: bool, limit: usize) -> Result<Vec<Root>> {
        let table = self.0.open_table(ROOTS)?;
        let roots = table.range((Bound::Excluded(after), Bound::Unbounded))?.map(|entry| {
            let (name, state) = entry?;
            let (running, builds) = state.value();
            Ok(Root { name: name.value().to_owned(), running, builds: split_builds(builds) })
        });
        roots
            .filter(|root| !only_running || !matches!(root, Ok(Root { running: false, .. })))
            .take(limit)
            .collect()
    }

    pub fn heads(&self, key: &[u8], after: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        let (roots, rows) = (self.0.open_table(ROOTS)?, self.0.open_table(ROWS)?);
        let heads = roots.range((Bound::Excluded(after), Bound::Unbounded))?.map(|entry| {
            let name = entry?.0.value().to_owned();
            Ok(rows.get(&row_key(&name, key)[..])?.map(|value| (name, value.value().to_vec())))
        });
        heads.filter_map(Result::transpose).take(limit).collect()
    }

    pub fn last_announcement(&self) -> Result<u64> {
        Ok(self.0.open_table(ANNOUNCEMENTS)?.last()?.map_or(0, |(cursor, _)| cursor.value()))
    }

    pub fn announcements(&self, after: u64, limit: usize) -> Result<Vec<Numbered>> {
        let table = self.0.open_table(ANNOUNCEMENTS)?;
        let entries = table.range((Bound::Excluded(after), Bound::Unbounded))?.take(limit);
        entries
            .map(|entry| Ok(entry.map(|(cursor, value)| (cursor.value(), value.value().to_vec()))?))
            .collect()
    }

    pub fn has_component(&self, build: Build) -> Result<bool> {
        Ok(self.0.open_table(ARRIVALS)?.get(build.0)?.is_some())
    }

    pub fn component(&self, build: Build) -> Result<Option<Vec<u8>>> {
        Ok(self.0.open_table(COMPONENTS)?.get(build.0)?.map(|bytes| bytes.value().to_vec()))
    }
}

pub(super) struct Writer(pub WriteTransaction);

impl Writer {
    /// Leaves the tables of an empty store.
    pub fn reset(&self, key: &KeyId) -> Result<()> {
        for table in self.0.list_tables()?.collect::<Vec<_>>() {
            self.0.delete_table(table)?;
        }
        self.raise_format()?;
        self.0.open_table(META)?.insert("key", &key[..])?;
        self.0.open_table(ROOTS)?;
        self.0.open_table(ROWS)?;
        self.0.open_table(ANNOUNCEMENTS)?;
        self.0.open_table(COMPONENTS)?;
        self.0.open_table(ARRIVALS)?;
        Ok(())
    }

    pub fn raise_format(&self) -> Result<()> {
        Ok(self.0.open_table(META)?.insert("format", &FORMAT.to_be_bytes()[..]).map(drop)?)
    }

    /// Numbers the announcements from `cursor + 1`, and returns the last number.
    pub fn apply(&self, parts: &[Part], mut cursor: u64) -> Result<u64> {
        let mut rows = self.0.open_table(ROWS)?;
        for part in parts {
            for write in &part.writes {
                match write {
                    Write::Put(key, value) => drop(rows.insert(&key[..], &value[..])?),
                    Write::Delete(key) => drop(rows.remove(&key[..])?),
                    Write::DeleteRange(keys) if keys.is_empty() => {}
                    Write::DeleteRange(keys) => {
                        rows.retain_in(&keys.start[..]..&keys.end[..], |_, _| false)?
                    }
                }
            }
            if let Some((running, builds)) = &part.state {
                let (start, end) = (row_key(&part.root, &[]), [part.root.as_bytes(), &[1]].concat());
                if !running && rows.range(&start[..]..&end[..])?.next().is_none() {
                    self.0.open_table(ROOTS)?.remove(&*part.root)?;
                } else {
                    self.put_root(&part.root, *running, builds)?;
                }
            }
            for announcement in &part.announcements {
                cursor += 1;
                self.announce(cursor, announcement)?;
            }
        }
        Ok(cursor)
    }

    pub fn insert(&self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Root(root) => self.put_root(&root.name, root.running, &root.builds),
            Entry::Row(key, value) => Ok(self.0.open_table(ROWS)?.insert(&key[..], &value[..]).map(drop)?),
            Entry::Announcement(cursor, value) => self.announce(*cursor, value),
            Entry::Component(build, bytes) => self.put_component(*build, bytes),
        }
    }

    fn put_root(&self, name: &str, running: bool, builds: &[Build]) -> Result<()> {
        let mut roots = self.0.open_table(ROOTS)?;
        let state = (running, &join_builds(builds)[..]);
        // Most commits leave it as it is, and each table that changes is more pages to sync.
        if roots.get(name)?.is_none_or(|stored| stored.value() != state) {
            roots.insert(name, state)?;
        }
        Ok(())
    }

    fn announce(&self, cursor: u64, value: &[u8]) -> Result<()> {
        let mut log = self.0.open_table(ANNOUNCEMENTS)?;
        log.insert(cursor, value)?;
        if let Some(expired) = cursor.checked_sub(ANNOUNCEMENTS_KEPT) {
            log.remove(expired)?;
        }
        Ok(())
    }

    pub fn put_component(&self, build: Build, bytes: &[u8]) -> Result<()> {
        let order = self.arrivals()?.last().map_or(0, |(order, _)| order + 1);
        self.0.open_table(ARRIVALS)?.insert(build.0, order)?;
        self.0.open_table(COMPONENTS)?.insert(build.0, bytes)?;
        Ok(())
    }

    /// Drops the components that neither a root nor `in_use` names, but for the newest few.
    pub fn collect_components(&self, mut in_use: BTreeSet<Build>) -> Result<()> {
        for entry in self.0.open_table(ROOTS)?.iter()? {
            in_use.extend(split_builds(entry?.1.value().1));
        }
        let unused = self.arrivals()?.into_iter().rev().filter(|(_, build)| !in_use.contains(build));
        for (_, build) in unused.skip(SPARE_COMPONENTS) {
            self.0.open_table(ARRIVALS)?.remove(build.0)?;
            self.0.open_table(COMPONENTS)?.remove(build.0)?;
        }
        Ok(())
    }

    fn arrivals(&self) -> Result<BTreeSet<(u64, Build)>> {
        let table = self.0.open_table(ARRIVALS)?;
        let arrivals = table.iter()?;
        arrivals.map(|entry| Ok(entry.map(|(build, order)| (order.value(), Build(build.value())))?)).collect()
    }
}
