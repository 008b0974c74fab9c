//! An ordered map that remembers which of its rows must be written.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::RecentTexts;
use sinter_model::commit::Write;

use crate::record::RecordError;
use crate::record::key::{Key, Kind};
use crate::record::row::{self, Row};
use crate::state::shared::Shared;

#[derive(Clone)]
pub(crate) struct Table<K, V> {
    kind: Kind,
    /// A clone of the table shares each row until that is changed.
    rows: Shared<BTreeMap<K, Arc<V>>>,
    /// The keys changed since the last flush, and whether the store has each. A row that comes and
    /// goes between two flushes is never written.
    changed: BTreeMap<K, bool>,
}

impl<K: Key, V: Row + Clone> Table<K, V> {
    pub fn new(kind: Kind) -> Self {
        Self { kind, rows: Shared::default(), changed: BTreeMap::new() }
    }

    /// Takes a stored row, whose key has lost its first byte.
    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.load_sharing(key, value, &mut RecentTexts::default())
    }

    pub fn load_sharing(
        &mut self,
        key: &[u8],
        value: &[u8],
        texts: &mut RecentTexts,
    ) -> Result<(), RecordError> {
        let value = Arc::new(row::decode_sharing(value, texts)?);
        let key = K::read(key).ok_or_else(|| RecordError::damaged("its key is malformed"))?;
        self.rows.insert(key, value);
        Ok(())
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.rows.get(key).map(Arc::as_ref)
    }

    pub fn edit(&mut self, key: &K) -> Option<&mut V> {
        let row = self.rows.get_mut(key)?;
        self.changed.entry(key.clone()).or_insert(true);
        Some(Arc::make_mut(row))
    }

    pub fn edit_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.changed.entry(key.clone()).or_insert(self.rows.contains_key(&key));
        Arc::make_mut(self.rows.entry(key).or_default())
    }

    /// For a change that need not be written, as loading the stored row leads to the same.
    pub fn edit_unstored(&mut self, key: &K) -> Option<&mut V> {
        self.rows.get_mut(key).map(Arc::make_mut)
    }

    pub fn insert(&mut self, key: K, value: V) {
        let existed = self.rows.insert(key.clone(), Arc::new(value)).is_some();
        self.changed.entry(key).or_insert(existed);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let row = self.rows.remove(key)?;
        self.changed.entry(key.clone()).or_insert(true);
        Some(Arc::unwrap_or_clone(row))
    }

    pub fn clear(&mut self) {
        for key in std::mem::take(&mut *self.rows).into_keys() {
            self.changed.entry(key).or_insert(true);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.rows.iter().map(|(key, row)| (key, &**row))
    }

    pub fn keys(&self) -> Vec<K> {
        self.rows.keys().cloned().collect()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        for (key, stored) in std::mem::take(&mut self.changed) {
            let mut bytes = Vec::with_capacity(32);
            bytes.push(self.kind as u8);
            key.write(&mut bytes);
            match self.rows.get(&key) {
                Some(value) => writes.push(Write::Put(bytes, row::encode(&**value))),
                None if stored => writes.push(Write::Delete(bytes)),
                None => {}
            }
        }
    }
}
