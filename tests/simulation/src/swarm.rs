//! What one seed draws from. Each has only some features and faults, and so meets those more often than
//! it would if it had them all.

use fastrand::Rng;

use crate::design::Kind;
use crate::edit::Edit;
use crate::provider::{Mishap, Pace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    DeleteFirst,
    Timeouts,
    IgnoreChanges,
    Moves,
    Protect,
    Retain,
    External,
    Import,
    Repair,
    Replace,
    Approvals,
    Upgrades,
    Actions,
    Programs,
    Drain,
    Secrets,
    Trespass,
    Gates,
    Loops,
    LookUps,
    SilentMoves,
    Selections,
    SavedPlans,
    NoDestroy,
    Imports,
    Retries,
}

#[derive(Debug)]
pub struct Swarm {
    pub kinds: Vec<Kind>,
    /// Some come twice, and are twice as likely.
    pub edits: Vec<Edit>,
    features: u32,
}

impl Swarm {
    pub fn draw(rng: &mut Rng) -> Self {
        let kinds = Kind::ALL.into_iter().filter(|kind| *kind == Kind::Plain || rng.u8(..3) == 0).collect();
        let few = |rng: &mut Rng| (0..3).filter_map(|_| rng.choice(Edit::MIX)).collect();
        let edits = if rng.bool() { Edit::MIX.into() } else { few(rng) };
        let mut swarm = Self { kinds, edits, features: rng.u32(..) & rng.u32(..) };
        if swarm.has(Feature::SilentMoves) {
            swarm.kinds.extend([Kind::Named, Kind::Renamable]);
        }
        swarm
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features & (1 << feature as u32) != 0
    }
}

/// How often things go wrong or slowly, in percent. The default is never.
#[derive(Debug, Default)]
pub struct Weather {
    /// Of commits.
    pub crashes: u8,
    /// Of the calls on their way when a host dies.
    pub dropped_calls: u8,
    pub late_answers: u8,
    /// Of inputs, that share their commit with the next.
    pub batching: u8,
    /// Of steps, where a timer fires while calls are out.
    pub haste: u8,
    /// Each `up` that has a plan is held to its limit, as if a person had approved it.
    pub approvals: bool,
    slowness: u8,
    failures: u8,
    mishaps: Vec<Mishap>,
}

impl Weather {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut one_of = |rates: &[u8]| rates[rng.usize(..rates.len())];
        Self {
            crashes: one_of(&[0, 0, 3, 12]),
            dropped_calls: 50,
            late_answers: one_of(&[0, 30, 60]),
            batching: one_of(&[0, 30, 70]),
            haste: one_of(&[0, 2, 10]),
            approvals: one_of(&[0, 0, 1]) == 1,
            slowness: one_of(&[0, 15, 50]),
            failures: one_of(&[0, 4, 12, 40]),
            mishaps: Mishap::ALL.into_iter().filter(|_| rng.u8(..3) == 0).collect(),
        }
    }

    /// Stops the faults. Calls are still slow, late and batched.
    pub fn clear(&mut self) {
        (self.crashes, self.failures, self.haste, self.approvals) = (0, 0, 0, false);
    }

    pub fn mishap(&self, rng: &mut Rng) -> Option<Mishap> {
        (rng.u8(..100) < self.failures).then(|| rng.choice(&self.mishaps).copied())?
    }

    pub fn pace(&self, rng: &mut Rng) -> Pace {
        if rng.u8(..100) < self.slowness {
            Pace { polls: rng.u32(1..3), deferred: rng.u8(..3) == 0, reticent: rng.u8(..3) == 0 }
        } else {
            Pace::default()
        }
    }
}
