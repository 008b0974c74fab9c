//! The roots that the writer has, in the order of their turns and of their timers.
//!
//! A round of the writer costs in proportion to the roots that changed, however many are loaded.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sinter_engine::{Input, Tree};
use sinter_model::Time;

use super::slot::{Job, Slot};
use crate::dispatch::Dispatcher;

#[derive(Default)]
pub(super) struct Roots {
    slots: HashMap<Arc<str>, Slot>,
    /// Those with jobs to apply, the next in turn first.
    ready: VecDeque<Arc<str>>,
    /// Those that have changed since the last review.
    changed: HashSet<Arc<str>>,
    /// When each tree must wake or, if it is idle, go.
    timers: BTreeSet<(Time, Arc<str>)>,
    expired: HashSet<Arc<str>>,
    idle: usize,
    outstanding: usize,
}

impl Roots {
    pub fn open(&mut self, root: Arc<str>, dispatcher: Dispatcher) {
        self.slots.insert(root, Slot::open(dispatcher));
    }

    /// The one way to change a slot, which keeps the queues and counts true. It does nothing without a slot.
    pub fn change<T: Default>(&mut self, root: &Arc<str>, change: impl FnOnce(&mut Slot) -> T) -> T {
        let Some(slot) = self.slots.get_mut(root) else { return T::default() };
        self.idle -= usize::from(slot.is_idle());
        self.outstanding -= slot.outstanding();
        let result = change(slot);
        self.idle += usize::from(slot.is_idle());
        self.outstanding += slot.outstanding();
        if slot.is_ready() && !slot.queued {
            slot.queued = true;
            self.ready.push_back(root.clone());
        }
        self.changed.insert(root.clone());
        result
    }

    pub fn remove(&mut self, root: &Arc<str>) -> Option<Slot> {
        let slot = self.slots.remove(root)?;
        self.idle -= usize::from(slot.is_idle());
        self.outstanding -= slot.outstanding();
        if slot.queued {
            self.ready.retain(|queued| queued != root);
        }
        if let Some(time) = slot.timer {
            self.timers.remove(&(time, root.clone()));
        }
        Some(slot)
    }

    /// The root whose turn it is. If it has jobs left after its next change, it queues again behind the others.
    pub fn next_in_turn(&mut self) -> Option<Arc<str>> {
        let root = self.ready.pop_front()?;
        self.slots.get_mut(&root)?.queued = false;
        Some(root)
    }

    pub fn drain(&mut self) {
        for root in self.names() {
            self.change(&root, Slot::drain);
        }
    }

    pub fn wake(&mut self, now: Time) {
        while self.next_timer().is_some_and(|time| time <= now)
            && let Some((_, root)) = self.timers.pop_first()
        {
            let was_idle = self.change(&root, |slot| {
                slot.timer = None;
                if !slot.is_idle() {
                    slot.push(Job::Input(Input::Tick));
                }
                slot.is_idle()
            });
            if was_idle {
                self.expired.insert(root);
            }
        }
    }

    /// Removes the changed roots that have no more to do, and sets the timers of the others.
    pub fn review(
        &mut self,
        now: Time,
        keep_idle: Option<Duration>,
        draining: bool,
    ) -> Vec<(Arc<str>, Slot)> {
        let mut removed = Vec::new();
        let expired = std::mem::take(&mut self.expired);
        for root in std::mem::take(&mut self.changed) {
            let Some(slot) = self.slots.get_mut(&root) else { continue };
            slot.lend();
            let keep_idle = keep_idle.filter(|_| !expired.contains(&root));
            let done = match slot.breakdown() {
                Some(_) => slot.outstanding() == 0,
                None if slot.is_idle() => keep_idle.is_none(),
                None => slot.is_at_rest() && (draining || !slot.carried || slot.leaving.is_some()),
            };
            if done {
                removed.extend(self.remove(&root).map(|slot| (root, slot)));
                continue;
            }
            let timer = if slot.is_idle() {
                keep_idle.map(|span| now + span)
            } else {
                slot.tree().and_then(Tree::next_wake)
            };
            if timer != slot.timer {
                if let Some(time) = std::mem::replace(&mut slot.timer, timer) {
                    self.timers.remove(&(time, root.clone()));
                }
                self.timers.extend(timer.map(|time| (time, root)));
            }
        }
        removed
    }

    pub fn get(&self, root: &str) -> Option<&Slot> {
        self.slots.get(root)
    }

    pub fn contains(&self, root: &str) -> bool {
        self.slots.contains_key(root)
    }

    pub fn names(&self) -> Vec<Arc<str>> {
        self.slots.keys().cloned().collect()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn running(&self) -> usize {
        self.slots.len() - self.idle
    }

    pub fn outstanding(&self) -> usize {
        self.outstanding
    }
}
