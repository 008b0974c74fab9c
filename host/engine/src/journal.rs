//! What readers see of a root stack without loading it: its head, reports, changes and events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::Time;
use sinter_model::commit::Write;
use sinter_model::id::RequestId;
use sinter_model::provider::Build;

use crate::event::{Announcement, Event, EventKind, Life};
use crate::limits;
use crate::record::{self, Kind};
use crate::report::{Entry, Outcome, Report};

/// A row per event would double the rows that a large traversal writes.
const EVENTS_PER_ROW: usize = 512;

/// A root stack's summary. It outlives the stack, so that numbers are not used again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub name: Arc<str>,
    /// New each time that a stack of this name is made.
    pub id: Arc<str>,
    pub life: Life,
    pub latest: RequestId,
    /// Of the latest request. `None` while it runs.
    pub outcome: Option<Outcome>,
    pub suspended: bool,
    /// In the whole tree.
    pub resources: u64,
    /// When the latest event happened.
    pub updated: Time,
    /// A cursor below this has expired.
    pub dropped_events: u64,
    pub last_event: u64,
    pub(crate) builds: Vec<Build>,
    pub(crate) last_id: u64,
}

pub(crate) struct Journal {
    pub head: Head,
    pub kept_events: u64,
    stored_head: Head,
    events: Vec<Event>,
    entries: Vec<(RequestId, Vec<Entry>)>,
    writes: Vec<Write>,
    pub announcements: Vec<Vec<u8>>,
}

impl Journal {
    pub fn new(name: Arc<str>) -> Self {
        Self::resume(Head {
            name,
            id: Arc::default(),
            life: Life::Dead,
            latest: RequestId(0),
            outcome: None,
            suspended: false,
            resources: 0,
            updated: Time(0),
            dropped_events: 0,
            last_event: 0,
            builds: Vec::new(),
            last_id: 0,
        })
    }

    pub fn resume(head: Head) -> Self {
        Self {
            stored_head: head.clone(),
            head,
            kept_events: limits::KEPT_EVENTS,
            events: Vec::new(),
            entries: Vec::new(),
            writes: Vec::new(),
            announcements: Vec::new(),
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.head.last_id += 1;
        self.head.last_id
    }

    pub fn emit(&mut self, time: Time, path: Arc<str>, kind: EventKind) {
        if let (Some(Event { kind: EventKind::Kept(count), .. }), EventKind::Kept(more)) =
            (self.events.last_mut(), &kind)
        {
            *count += more;
            return;
        }
        self.head.last_event += 1;
        self.head.updated = time;
        self.events.push(Event {
            sequence: self.head.last_event,
            time,
            request: self.head.latest,
            path,
            kind,
        });
    }

    pub fn note_change(&mut self, entry: Entry) {
        match self.entries.last_mut() {
            Some((request, entries)) if *request == self.head.latest => entries.push(entry),
            _ => self.entries.push((self.head.latest, vec![entry])),
        }
    }

    pub fn set_life(&mut self, life: Life) {
        self.head.life = life;
        let Head { id, name, .. } = &self.head;
        self.announcements.push(record::encode(&Announcement { id: id.clone(), name: name.clone(), life }));
    }

    pub fn publish(&mut self, report: &Report) {
        self.head.latest = report.request;
        self.head.outcome = report.outcome;
        self.writes.push(Write::Put(record::report_key(report.request), record::encode(report)));
    }

    /// Drops every row of the root.
    pub fn purge(&mut self) {
        *self = Self {
            kept_events: self.kept_events,
            announcements: std::mem::take(&mut self.announcements),
            ..Self::new(self.head.name.clone())
        };
        self.writes.push(Write::DeleteRange(record::ALL.start.to_vec()..record::ALL.end.to_vec()));
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        writes.append(&mut self.writes);
        for (request, entries) in std::mem::take(&mut self.entries) {
            let key = record::key(Kind::Changes, &[request.0, self.next_id()]);
            writes.push(Write::Put(key, record::encode(&entries)));
        }
        for events in std::mem::take(&mut self.events).chunks(EVENTS_PER_ROW) {
            let last = events.last().map_or(0, |event| event.sequence);
            writes.push(Write::Put(record::key(Kind::Events, &[last]), record::encode(&events)));
        }
        self.drop_old_history(writes);
        if self.head != self.stored_head {
            self.stored_head = self.head.clone();
            writes.push(Write::Put(record::HEAD.to_vec(), record::encode(&self.head)));
        }
    }

    fn drop_old_history(&mut self, writes: &mut Vec<Write>) {
        let mut drop_through = |kind, last: u64| {
            writes.push(Write::DeleteRange(record::key(kind, &[])..record::key(kind, &[last + 1])));
        };
        let head = &mut self.head;
        if head.latest != self.stored_head.latest && head.latest.0 > limits::KEPT_REQUESTS {
            drop_through(Kind::Report, head.latest.0 - limits::KEPT_REQUESTS);
            drop_through(Kind::Changes, head.latest.0 - limits::KEPT_REQUESTS);
        }
        // The slack spares most commits a range deletion.
        if head.last_event - head.dropped_events > self.kept_events.saturating_add(self.kept_events / 8) {
            head.dropped_events = head.last_event - self.kept_events;
            drop_through(Kind::Events, head.dropped_events);
        }
    }
}
