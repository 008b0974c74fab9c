//! The runtime's part: one tree over an in-memory store, which is all that survives a restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_engine::record;
use sinter_engine::report::{self, Change, Detail, Entry, Report};
use sinter_engine::request::{Receipt, Refusal, Request};
use sinter_engine::{Input, Tree};
use sinter_model::Time;
use sinter_model::commit::{Commit, Write};
use sinter_model::id::RequestId;

use crate::catalog::Providers;

pub(crate) const STACK: &str = "sim";

pub struct Host {
    pub tree: Tree,
    pub now: Time,
    pub(crate) providers: Providers,
    rows: BTreeMap<Vec<u8>, Vec<u8>>,
    loads: u64,
}

impl Host {
    /// `parallel` is each provider's limit.
    pub fn new(parallel: usize) -> Self {
        let rows = BTreeMap::new();
        Self { tree: load(&rows, 0), now: Time(1), providers: Providers::new(0, parallel), rows, loads: 0 }
    }

    pub fn submit(&mut self, request: Request) -> Result<Receipt, Refusal> {
        self.providers.loaded.extend(request.providers());
        self.tree.submit(&self.providers, self.now, request)
    }

    pub fn apply(&mut self, input: Input) {
        if let Input::Expanded(expanded) = &input {
            self.providers.loaded.extend(expanded.providers().iter().cloned());
        }
        self.tree.apply(&self.providers, self.now, input);
    }

    pub fn store(&mut self, commit: Commit) {
        for write in commit.writes {
            match write {
                Write::Put(key, value) => drop(self.rows.insert(key, value)),
                Write::Delete(key) => drop(self.rows.remove(&key)),
                Write::DeleteRange(range) => self.rows.retain(|key, _| !range.contains(key)),
            }
        }
    }

    /// Gives the tree that was in memory.
    pub(crate) fn reload(&mut self) -> Tree {
        self.loads += 1;
        let tree = load(&self.rows, self.loads);
        self.providers.loaded = tree.providers();
        std::mem::replace(&mut self.tree, tree)
    }

    pub fn report(&self, request: RequestId) -> Report {
        let row = self.rows.get(&record::report_key(request));
        record::decode(row.unwrap_or_else(|| panic!("request {request} has no report")))
            .expect("a report decodes")
    }

    /// What the request did at each path, and how, where that was without touching an object.
    pub fn changes(&self, request: RequestId) -> Vec<(Arc<str>, Change, Option<Detail>)> {
        let rows = self.rows.range(record::changes_range(request));
        let entries: Vec<_> =
            rows.flat_map(|(_, row)| record::decode::<Vec<Entry>>(row).expect("changes decode")).collect();
        let mut details = report::details(&entries);
        report::changes(entries)
            .into_iter()
            .map(|(path, change)| (path.clone(), change, details.remove(&path)))
            .collect()
    }

    /// Ranks share their rows, which count only once no version is left to need one.
    pub(crate) fn working_rows(&self) -> usize {
        let needs_ranks = self.tree.inventory().versions().next().is_some();
        working(&self.rows)
            .filter(|(key, _)| !(needs_ranks && record::RANKS.contains(&key.as_slice())))
            .count()
    }
}

fn working(rows: &BTreeMap<Vec<u8>, Vec<u8>>) -> impl Iterator<Item = (&Vec<u8>, &Vec<u8>)> {
    rows.iter().take_while(|(key, _)| record::WORKING.contains(&key.as_slice()))
}

fn load(rows: &BTreeMap<Vec<u8>, Vec<u8>>, serial: u64) -> Tree {
    let mut entropy = [0; 32];
    fastrand::Rng::with_seed(serial).fill(&mut entropy);
    let rows = working(rows).map(|(key, value)| (key.clone(), value.clone()));
    Tree::load(STACK, rows, entropy).expect("every commit leaves rows that load")
}
