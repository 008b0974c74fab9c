//! What a call reached, and what it was denied.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use sinter_model::Secrets;

use crate::text::presentable_line;

/// The most entries that one call records of what it reached, and again of what it was denied.
const MAX_ENTRIES: usize = 64;
/// A longer target is left out whole, since a cut could leave part of a secret unrecognised.
const MAX_TARGET: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capability {
    Http,
    Tcp,
    Dirs,
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Http => "http",
            Self::Tcp => "tcp",
            Self::Dirs => "dirs",
        })
    }
}

/// One thing that a call asked for. Free of secrets and control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub capability: Capability,
    /// Such as `POST http://127.0.0.1:8080/disks`, `127.0.0.1:5432` or `write /index.html`.
    pub target: String,
    pub count: u32,
    /// Why it was denied, and what in `sinter.toml` would allow it.
    pub denial: Option<String>,
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.denial.is_some() { "denied" } else { "reached" };
        write!(formatter, "{verdict} {} {}", self.capability, self.target)?;
        if self.count > 1 {
            write!(formatter, " ({} times)", self.count)?;
        }
        self.denial.iter().try_for_each(|reason| write!(formatter, ": {reason}"))
    }
}

/// Shared by a call and the tasks that it starts.
#[derive(Clone, Default)]
pub struct Audit(Arc<Mutex<Vec<Access>>>);

impl Audit {
    pub fn reached(&self, capability: Capability, target: String) {
        self.record(Access { capability, target, count: 1, denial: None });
    }

    pub fn denied(&self, capability: Capability, target: String, reason: String) {
        self.record(Access { capability, target, count: 1, denial: Some(reason) });
    }

    /// Takes back one [`Audit::reached`], for something that turned out to be out of reach.
    pub fn withdraw(&self, target: &str) {
        self.entries().retain_mut(|entry| {
            entry.count -= u32::from(entry.denial.is_none() && entry.target == target);
            entry.count > 0
        });
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Access>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, mut access: Access) {
        let mut entries = self.entries();
        let alike = entries.iter().filter(|entry| entry.denial.is_some() == access.denial.is_some()).count();
        if access.target.len() > MAX_TARGET
            || (alike >= MAX_ENTRIES && !entries.iter().any(|entry| same(entry, &access)))
        {
            access.target = "others".into();
            access.denial = access.denial.map(|_| "too many or too long to list".into());
        }
        match entries.iter_mut().find(|entry| same(entry, &access)) {
            Some(entry) => entry.count = entry.count.saturating_add(1),
            None => entries.push(access),
        }
    }

    pub fn finish(&self, secrets: &Secrets) -> Vec<Access> {
        let present = |text: &str| presentable_line(text, secrets);
        let mut entries = std::mem::take(&mut *self.entries());
        for entry in &mut entries {
            entry.target = present(&entry.target);
            entry.denial = entry.denial.as_deref().map(present);
        }
        entries
    }
}

fn same(left: &Access, right: &Access) -> bool {
    left.capability == right.capability && left.target == right.target && left.denial == right.denial
}
