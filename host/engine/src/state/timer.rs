//! What must happen at a given time. Timers are set again from the rows when a tree resumes.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::Time;
use sinter_model::id::ResourceId;

use crate::record::node::NodeRef;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// The next call of the operation on this resource.
    Call(ResourceId),
    /// Another try of this node's query.
    Query(NodeRef),
    /// The program has been silent for too long.
    Silence,
    /// The tree has given way to others, with work left to do.
    Continue,
    // The deadlines come last, for `Timers::awaits_work`.
    Deadline(ResourceId),
    Run,
}

#[derive(Default)]
pub(crate) struct Timers {
    queue: BTreeSet<(Time, Timer)>,
    times: BTreeMap<Timer, Time>,
}

impl Timers {
    pub fn set(&mut self, timer: Timer, time: Time) {
        self.cancel(&timer);
        self.queue.insert((time, timer.clone()));
        self.times.insert(timer, time);
    }

    pub fn cancel(&mut self, timer: &Timer) {
        if let Some((timer, time)) = self.times.remove_entry(timer) {
            self.queue.remove(&(time, timer));
        }
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Whether any timer is set that is more than a deadline.
    pub fn awaits_work(&self) -> bool {
        self.times.keys().next().is_some_and(|timer| !matches!(timer, Timer::Deadline(_) | Timer::Run))
    }

    pub fn next(&self) -> Option<Time> {
        self.queue.first().map(|(time, _)| *time)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Timer> {
        self.next().filter(|time| *time <= now)?;
        let (_, timer) = self.queue.pop_first()?;
        self.times.remove(&timer);
        Some(timer)
    }
}
