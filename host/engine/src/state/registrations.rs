//! The resources that a program has registered in the current request.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::commit::Write;

use crate::record::RecordError;
use crate::record::key::Kind;
use crate::record::traversal::Registration;
use crate::state::table::Table;

pub(crate) struct Registrations(Table<Arc<str>, Registration>);

impl Registrations {
    pub fn new() -> Self {
        Self(Table::new(Kind::Registration))
    }

    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.0.load(key, value)
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        self.0.flush(writes);
    }

    pub fn get(&self, name: &Arc<str>) -> Option<&Registration> {
        self.0.get(name)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Each name and text, in the order in which they came.
    pub fn in_order(&self) -> Vec<(Arc<str>, Arc<str>)> {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|(_, row)| row.order);
        rows.into_iter().map(|(name, row)| (name.clone(), row.json.clone())).collect()
    }

    pub fn add(&mut self, name: Arc<str>, json: Arc<str>) {
        self.0.insert(name, Registration { order: self.count() as u64, json, result: None });
    }

    /// The first result stands.
    pub fn answer(&mut self, name: &Arc<str>, result: Result<(Value, Value), String>) {
        if let Some(row) = self.0.edit(name) {
            row.result.get_or_insert(result);
        }
    }

    /// The resource will never start.
    pub fn skip(&mut self, name: &Arc<str>, failed: &str) {
        self.answer(name, Err(format!("not started, as it depends on {failed}, which failed")));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
