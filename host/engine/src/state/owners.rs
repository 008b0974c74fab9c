//! All the state of one tree, and how it comes from rows and goes to them.

use sinter_model::RecentTexts;
use sinter_model::commit::Commit;

use crate::record::key::{self, Kind};
use crate::record::{FORMAT, RecordError, row};
use crate::state::answers::Cache;
use crate::state::calls::Calls;
use crate::state::dependencies::Dependencies;
use crate::state::inventory::Inventory;
use crate::state::journal::Journal;
use crate::state::listing;
use crate::state::operations::Operations;
use crate::state::registrations::Registrations;
use crate::state::run::RunState;
use crate::state::timer::Timers;
use crate::state::tokens::Tokens;
use crate::state::traversals::Traversals;

pub(crate) struct Owners {
    pub journal: Journal,
    pub run: RunState,
    pub inventory: Inventory,
    pub dependencies: Dependencies,
    pub operations: Operations,
    pub traversals: Traversals,
    pub registrations: Registrations,
    // The rest store nothing.
    pub calls: Calls,
    pub timers: Timers,
    pub cache: Cache,
    pub tokens: Tokens,
}

impl Owners {
    fn new(journal: Journal, entropy: [u8; 32]) -> Self {
        Self {
            journal,
            run: RunState::new(),
            inventory: Inventory::new(),
            dependencies: Dependencies::default(),
            operations: Operations::new(),
            traversals: Traversals::new(),
            registrations: Registrations::new(),
            calls: Calls::new(entropy),
            timers: Timers::default(),
            cache: Cache::default(),
            tokens: Tokens::new(entropy),
        }
    }

    /// The records of an idle tree, but for the ranks, which no plan uses. It takes no time, as the rows are shared.
    pub fn copy(&self, entropy: [u8; 32]) -> Self {
        let empty = Self::new(Journal::resume(self.journal.head().clone()), entropy);
        Self { run: self.run.clone(), inventory: self.inventory.clone(), ..empty }
    }

    pub fn load(
        name: &str,
        rows: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
        entropy: [u8; 32],
    ) -> Result<Self, RecordError> {
        let mut owners = Self::new(Journal::new(name.into()), entropy);
        let (mut has_ranks, mut texts) = (false, RecentTexts::remembering());
        for (key, value) in rows {
            has_ranks |=
                value.first() == Some(&FORMAT) && (key == key::HEAD || key::RANKS.contains(&&key[..]));
            owners.load_row(&key, &value, &mut texts)?;
        }
        owners.inventory.index();
        if !has_ranks {
            owners.dependencies.estimate(&owners.inventory);
        }
        Ok(owners)
    }

    fn load_row(&mut self, key: &[u8], value: &[u8], texts: &mut RecentTexts) -> Result<(), RecordError> {
        let (table, key) = key.split_first().ok_or_else(|| RecordError::damaged("it has no key"))?;
        match Kind::working(*table) {
            Some(Kind::Head) => row::decode(value).map(|head| self.journal = Journal::resume(head)),
            Some(Kind::Control) => self.run.load_control(key, value),
            Some(Kind::Desired) => self.run.load_desired(key, value),
            Some(Kind::Stack) => self.inventory.load_stack(key, value),
            Some(Kind::Resource) => self.inventory.load_resource(key, value, texts),
            Some(Kind::Operation) => self.operations.load(key, value),
            Some(Kind::Traversal) => self.traversals.load_traversal(key, value),
            Some(Kind::Arrival) => self.traversals.load_arrival(key, value),
            Some(Kind::Registration) => self.registrations.load(key, value),
            Some(Kind::Ranks) => self.dependencies.ranks.load(key, value),
            _ => Err(RecordError::NewerPart { of: "table", tag: (*table).into() }),
        }
    }

    /// All that has changed since the last flush.
    pub fn flush(&mut self) -> Option<Commit> {
        let mut writes = Vec::new();
        let has_ended = self.journal.has_come_to_rest();
        if has_ended {
            let stored = self.journal.head().upkeep.listing;
            self.journal.set_listing(listing::update(&self.inventory, stored, &mut writes));
        }
        let announcements = self.journal.flush(self.inventory.count(), &mut writes);
        self.run.flush(&mut writes);
        self.inventory.flush(&mut writes);
        self.operations.flush(&mut writes);
        self.traversals.flush(&mut writes);
        self.registrations.flush(&mut writes);
        // Estimated ranks alone are no reason to write to a stack that an older release can still read.
        if writes.is_empty() {
            return None;
        }
        self.dependencies.ranks.flush(&mut writes, has_ended);
        let head = self.journal.head();
        let (root, builds) = (head.name.clone(), head.builds.clone());
        Some(Commit { root, writes, running: self.run.current().is_some(), builds, announcements })
    }
}
