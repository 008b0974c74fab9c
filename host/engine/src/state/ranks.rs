//! The rank of each version.
//!
//! A version that is only kept gets a new rank too. So ranks are stored apart from the versions, as a log with one row
//! for each commit, which is started afresh once it has outgrown them.

use std::collections::BTreeMap;

use sinter_model::commit::Write;
use sinter_model::id::VersionId;

use crate::record::RecordError;
use crate::record::key::{self, Key, Kind};
use crate::record::rank::Rank;
use crate::record::row::{decode_message, encode};

/// What a row costs beside its entries, in entries.
const ROW_WEIGHT: usize = 16;

/// `None` ends a rank.
type Entry = (VersionId, Option<Rank>);

#[derive(Default)]
pub(crate) struct Ranks {
    ranks: BTreeMap<VersionId, Rank>,
    last_sequence: u64,
    unwritten: Vec<Entry>,
    /// They are numbered from 0.
    rows: u64,
    /// Of the stored rows.
    weight: usize,
}

impl Ranks {
    /// Takes the stored rows in their order.
    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        if u64::read(key) != Some(self.rows) {
            return Err(RecordError::damaged("a row of ranks before it is missing"));
        }
        let entries: Vec<Entry> = decode_message(value)?;
        (self.rows, self.weight) = (self.rows + 1, self.weight + ROW_WEIGHT + entries.len());
        for (version, rank) in entries {
            self.last_sequence = self.last_sequence.max(rank.map_or(0, |rank| rank.sequence));
            match rank {
                Some(rank) => self.ranks.insert(version, rank),
                None => self.ranks.remove(&version),
            };
        }
        Ok(())
    }

    /// A request that `has_ended` leaves few rows, so that the next does not pay for its many commits.
    pub fn flush(&mut self, writes: &mut Vec<Write>, has_ended: bool) {
        let mut entries = std::mem::take(&mut self.unwritten);
        let is_outgrown = !entries.is_empty() && self.weight + entries.len() >= 2 * self.ranks.len();
        if is_outgrown || (has_ended && self.rows > 1) {
            entries = self.ranks.iter().map(|(version, rank)| (*version, Some(*rank))).collect();
            let unused = u64::from(!entries.is_empty())..self.rows;
            writes.extend(unused.map(|row| Write::Delete(key::numbered(Kind::Ranks, &[row]))));
            (self.rows, self.weight) = (0, 0);
        }
        if !entries.is_empty() {
            writes.push(Write::Put(key::numbered(Kind::Ranks, &[self.rows]), encode(&entries)));
            (self.rows, self.weight) = (self.rows + 1, self.weight + ROW_WEIGHT + entries.len());
        }
    }

    /// `None` if it has never converged, so that nothing can be using it.
    pub fn get(&self, version: VersionId) -> Option<Rank> {
        self.ranks.get(&version).copied()
    }

    /// Its dependents may take its values from now on. Within one epoch the first rank stands, as the
    /// dependents that an earlier batch of a rolling update has converged must stay ahead of it.
    pub fn converged(&mut self, version: VersionId, epoch: u64) {
        self.last_sequence += 1;
        let new = Rank { epoch, sequence: self.last_sequence };
        let rank = self.ranks.entry(version).or_insert(new);
        if *rank == new || rank.epoch != epoch {
            *rank = new;
            self.unwritten.push((version, Some(new)));
        }
    }

    pub fn forget(&mut self, version: VersionId) {
        self.unwritten.extend(self.ranks.remove(&version).map(|_| (version, None)));
    }
}
