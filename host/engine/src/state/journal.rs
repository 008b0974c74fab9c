//! What readers see of a root stack without loading it: its head, reports, changes and events.

mod upkeep;

use std::sync::Arc;

use sinter_model::Time;
use sinter_model::commit::Write;
use sinter_model::id::RequestId;
use sinter_model::provider::Build;

use crate::limits;
use crate::record::event::{Announcement, Event, EventKind, Life};
use crate::record::footprint::Footprint;
use crate::record::head::Head;
use crate::record::key::{self, Kind, Occasion};
use crate::record::report::{Entry, Report};
use crate::record::revision::{Author, Shift};
use crate::record::row::encode;

/// A row per event would double the rows that a large traversal writes.
const EVENTS_PER_ROW: usize = 512;

pub(crate) struct Journal {
    head: Head,
    stored_head: Head,
    kept_events: u64,
    now: Time,
    author: Author,
    events: Vec<Event>,
    entries: Vec<(RequestId, Vec<Entry>)>,
    writes: Vec<Write>,
    announcements: Vec<Vec<u8>>,
}

impl Journal {
    pub fn new(name: Arc<str>) -> Self {
        Self::resume(Head::unused(name))
    }

    pub fn resume(head: Head) -> Self {
        Self {
            stored_head: head.clone(),
            head,
            kept_events: limits::KEPT_EVENTS,
            now: Time(0),
            author: Author::default(),
            events: Vec::new(),
            entries: Vec::new(),
            writes: Vec::new(),
            announcements: Vec::new(),
        }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Sets the time of the events that follow, which have no author yet.
    pub fn set_time(&mut self, now: Time) {
        (self.now, self.author) = (now, Author::default());
    }

    /// Names the author of the request that is published next.
    pub fn sign(&mut self, author: Author) {
        self.author = author;
    }

    pub fn note_shift(&mut self, occasion: Occasion, shift: &Shift) {
        self.writes.push(Write::Put(key::shift_key(self.head.latest, occasion), encode(shift)));
    }

    pub fn keep_events(&mut self, count: u64) {
        self.kept_events = count.max(1);
    }

    pub fn next_id(&mut self) -> u64 {
        self.head.last_id += 1;
        self.head.last_id
    }

    pub fn emit(&mut self, path: Arc<str>, kind: EventKind) {
        if let (Some(Event { kind: EventKind::Kept(count), .. }), EventKind::Kept(more)) =
            (self.events.last_mut(), &kind)
        {
            *count += more;
            return;
        }
        self.head.last_event += 1;
        self.head.updated = self.now;
        let (sequence, request) = (self.head.last_event, self.head.latest);
        self.events.push(Event::new(sequence, self.now, request, path, kind));
    }

    pub fn note_change(&mut self, entry: Entry) {
        match self.entries.last_mut() {
            Some((request, entries)) if *request == self.head.latest => entries.push(entry),
            _ => self.entries.push((self.head.latest, vec![entry])),
        }
    }

    pub fn begin_life(&mut self, id: Arc<str>) {
        self.head.id = id;
        self.set_life(Life::Alive);
    }

    pub fn set_life(&mut self, life: Life) {
        self.head.life = life;
        let Head { id, name, .. } = &self.head;
        self.announcements.push(encode(&Announcement::new(id.clone(), name.clone(), life)));
    }

    pub fn set_suspended(&mut self, suspended: bool) {
        self.head.suspended = suspended;
    }

    pub fn set_partial(&mut self, partial: bool) {
        self.head.partial = partial;
    }

    pub fn footprint_mut(&mut self) -> &mut Footprint {
        &mut self.head.footprint
    }

    pub fn set_reads(&mut self, stacks: impl IntoIterator<Item = Arc<str>>) {
        self.head.reads = stacks.into_iter().collect();
    }

    /// Has the store keep a component that an operation needs.
    pub fn need_build(&mut self, build: Build) {
        if !self.head.builds.contains(&build) {
            self.head.builds.push(build);
        }
    }

    pub fn need_only(&mut self, builds: impl IntoIterator<Item = Build>) {
        self.head.builds = builds.into_iter().collect();
    }

    pub fn publish(&mut self, report: &Report) {
        if report.request != self.head.latest && self.author != Author::default() {
            let author = std::mem::take(&mut self.author);
            self.writes.push(Write::Put(key::author_key(report.request), encode(&author)));
        }
        self.head.latest = report.request;
        self.head.outcome = report.outcome;
        self.follow(report);
        self.writes.push(Write::Put(key::report_key(report.request), encode(report)));
    }

    /// Drops every row of the root.
    pub fn purge(&mut self) {
        *self = Self {
            kept_events: self.kept_events,
            now: self.now,
            announcements: std::mem::take(&mut self.announcements),
            ..Self::new(self.head.name.clone())
        };
        self.writes.push(Write::DeleteRange(key::ALL.start.to_vec()..key::ALL.end.to_vec()));
    }

    /// Gives the announcements that go with the writes.
    pub fn flush(&mut self, resources: usize, writes: &mut Vec<Write>) -> Vec<Vec<u8>> {
        self.head.resources = resources as u64;
        writes.append(&mut self.writes);
        for (request, entries) in std::mem::take(&mut self.entries) {
            let key = key::numbered(Kind::Changes, &[request.0, self.next_id()]);
            writes.push(Write::Put(key, encode(&entries)));
        }
        let mut events = std::mem::take(&mut self.events).into_iter();
        while events.len() > 0 {
            let row: Vec<_> = events.by_ref().take(EVENTS_PER_ROW).collect();
            let last = row.last().map_or(0, |event| event.sequence);
            writes.push(Write::Put(key::numbered(Kind::Events, &[last]), encode(&row)));
        }
        self.drop_old_history(writes);
        if self.head != self.stored_head {
            self.stored_head = self.head.clone();
            writes.push(Write::Put(key::HEAD.to_vec(), encode(&self.head)));
        }
        std::mem::take(&mut self.announcements)
    }

    fn drop_old_history(&mut self, writes: &mut Vec<Write>) {
        let mut drop_rows = |kind, first: &[u64], last: u64| {
            writes.push(Write::DeleteRange(key::numbered(kind, first)..key::numbered(kind, &[last + 1])));
        };
        let head = &mut self.head;
        let [aged_before, aged] =
            [&self.stored_head, &*head].map(|it| it.latest.0.saturating_sub(limits::KEPT_REQUESTS));
        if aged > aged_before {
            let (repeats, told) = (&mut head.upkeep.repeats, [Kind::Report, Kind::Changes, Kind::Author]);
            let dropped = repeats.trim(head.latest.0);
            told.into_iter().chain([Kind::Shift]).for_each(|kind| drop_rows(kind, &[], dropped));
            // Its shifts stay, since they lead back to the requests before it.
            for repeat in (aged_before + 1..=aged).filter(|number| repeats.has(*number)) {
                told.into_iter().for_each(|kind| drop_rows(kind, &[repeat], repeat));
            }
        }
        // The slack spares most commits a range deletion.
        if head.last_event - head.dropped_events > self.kept_events.saturating_add(self.kept_events / 8) {
            head.dropped_events = head.last_event - self.kept_events;
            drop_rows(Kind::Events, &[], head.dropped_events);
        }
    }
}
