//! What the database has acknowledged, by which a host notices that it has gone back in time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::connection::Connection;
use crate::{Result, hold};

/// A point in the history of a root. Later ones are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    /// Counts leases.
    pub epoch: i64,
    /// The commits of that lease, by which one that is tried again takes effect once.
    pub commits: i64,
}

/// What is left of a root of which the database has lost commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// It has work under way. To carry that on could make objects a second time.
    Running,
    /// It is at rest, or gone.
    Idle,
}

impl Loss {
    pub const REASON: &str = "the database has lost commits of this stack that it had acknowledged, as in a \
        failover to a replica that lagged. Objects that were made meanwhile are in no state, and the next `up` \
        makes them again: look for them first, and adopt them with `sinter import` or remove them";
}

/// The position of each of the roots that the database has, and whether it is running.
pub(super) type Stored = HashMap<String, (Position, bool)>;

pub(super) async fn read(connection: &Connection, roots: &[Arc<str>]) -> Result<Stored> {
    let names: Vec<&str> = roots.iter().map(|root| &**root).collect();
    let text = "SELECT name, epoch, commits, running IS TRUE FROM sinter_roots WHERE name = ANY ($1)";
    let rows = connection.query(text, &[&names]).await?;
    let position = |row: &tokio_postgres::Row| Position { epoch: row.get(1), commits: row.get(2) };
    Ok(rows.iter().map(|row| (row.get(0), (position(row), row.get(3)))).collect())
}

/// Whether the database has less of `root` than `known`.
pub(super) fn is_behind(stored: &Stored, root: &str, known: Position) -> bool {
    stored.get(root).is_none_or(|(stored, _)| *stored < known)
}

/// It outlasts leases, since a whole run may fit in a replica's lag.
#[derive(Default)]
pub(super) struct Ledger {
    /// The last commit of each root to which this host was the last to commit.
    acknowledged: Mutex<HashMap<Arc<str>, Position>>,
    /// Those that nobody has been told of yet.
    losses: Mutex<HashMap<Arc<str>, Loss>>,
}

impl Ledger {
    pub fn acknowledge(&self, root: &Arc<str>, position: Position) {
        hold(&self.acknowledged).insert(root.clone(), position);
    }

    /// For a root that is deleted, or that another host has written to and may delete.
    pub fn forget(&self, root: &str) {
        hold(&self.acknowledged).remove(root);
    }

    pub fn roots(&self) -> Vec<Arc<str>> {
        hold(&self.acknowledged).keys().cloned().collect()
    }

    /// `stored` must cover all of [`Self::roots`], with no commit of this host since it was read.
    pub fn compare(&self, stored: &Stored) {
        let mut acknowledged = hold(&self.acknowledged);
        for (root, _) in acknowledged.extract_if(|root, known| is_behind(stored, root, *known)) {
            tracing::error!(stack = &*root, "{}", Loss::REASON);
            let is_running = stored.get(&*root).is_some_and(|(_, is_running)| *is_running);
            hold(&self.losses).insert(root, if is_running { Loss::Running } else { Loss::Idle });
        }
    }

    pub fn losses(&self, kind: Loss) -> Vec<Arc<str>> {
        hold(&self.losses).iter().filter(|(_, loss)| **loss == kind).map(|(root, _)| root.clone()).collect()
    }

    pub fn take_loss(&self, root: &str, kind: Loss) -> bool {
        let mut losses = hold(&self.losses);
        losses.get(root) == Some(&kind) && losses.remove(root).is_some()
    }
}
