//! The journal's transitions of a stack's [`Upkeep`], and what it tells the feed.

use sinter_model::id::VersionId;

use crate::limits;
use crate::record::event::{Announcement, EventKind, Life};
use crate::record::listing::Listing;
use crate::record::news::{Findings, News, Subject};
use crate::record::report::{Outcome, Report, RequestKind};
use crate::record::row::encode;
use crate::record::upkeep::{Labels, NextTry, Upkeep};
use crate::state::journal::Journal;

impl Journal {
    /// A request has begun or ended.
    pub(super) fn follow(&mut self, report: &Report) {
        use RequestKind::*;
        let upkeep = &mut self.head.upkeep;
        let Some(outcome) = report.outcome else {
            upkeep.next_try = None;
            // No check has this digest, so the next one tells whether the request has ended the drift.
            upkeep.drift = upkeep.drift.map(|_| [0; 32]);
            match report.kind {
                Up | Program | Delete | Rollback => {
                    (upkeep.retries, upkeep.goes_back, upkeep.replacing) = Default::default();
                }
                Repair => upkeep.repeats.note(report.request.0),
                _ => {}
            }
            return;
        };
        match (outcome, &report.kind) {
            (Outcome::Failed, Act(_) | Import | Resolve) => upkeep.next_try = Some(NextTry::Pointless),
            (_, Act(_) | Import | Resolve)
            | (Outcome::Failed | Outcome::Cancelled | Outcome::Superseded, _) => {}
            _ => (upkeep.retries, upkeep.goes_back, upkeep.replacing) = Default::default(),
        }
        let reason = report.reason.as_deref().map(|reason| shortened(reason, limits::FEED_REASON_BYTES));
        self.tell(Subject::Ended { kind: report.kind.clone(), outcome, reason });
        if self.head.life == Life::Dead {
            let Upkeep { listing, repeats, .. } = std::mem::take(&mut self.head.upkeep);
            self.head.upkeep = Upkeep { listing, repeats, ..Upkeep::default() };
        }
    }

    pub fn tell_of_drift(&mut self, findings: Findings) {
        if findings.are_news(&self.head.upkeep) {
            self.head.upkeep.drift = findings.digest();
            self.tell(Subject::Checked(findings));
        }
    }

    fn tell(&mut self, subject: Subject) {
        let head = &self.head;
        let news = News { time: self.now, request: head.latest, labels: head.upkeep.labels.clone(), subject };
        let announcement = Announcement::new(head.id.clone(), head.name.clone(), head.life);
        self.announcements.push(encode(&Announcement { news: Some(Box::new(news)), ..announcement }));
    }

    pub fn set_labels(&mut self, labels: Labels) {
        self.head.upkeep.labels = labels;
    }

    pub fn set_next_try(&mut self, next: NextTry) {
        self.head.upkeep.next_try = Some(next);
    }

    /// The request that has just begun is a retry, of whatever kind.
    pub fn set_retries(&mut self, retries: u32) {
        self.head.upkeep.repeats.note(self.head.latest.0);
        self.head.upkeep.retries = retries;
    }

    pub fn set_replacing(&mut self, versions: Vec<VersionId>) {
        self.head.upkeep.replacing = versions;
    }

    pub fn turn_back(&mut self) {
        (self.head.upkeep.goes_back, self.head.upkeep.replacing) = (true, Vec::new());
    }

    pub fn begin_check(&mut self, repairs: bool) {
        self.head.upkeep.checked = Some(self.now);
        if repairs {
            self.head.upkeep.repaired = Some(self.now);
        }
    }

    /// Whether a request has ended since the last flush, and no other has begun.
    pub fn has_come_to_rest(&self) -> bool {
        let (head, stored) = (&self.head, &self.stored_head);
        head.outcome.is_some() && (head.latest, head.outcome) != (stored.latest, stored.outcome)
    }

    pub fn set_listing(&mut self, listing: Option<Listing>) {
        self.head.upkeep.listing = listing;
    }

    /// Gives a call's log to the first event after `sequence` that tells of a failure at `path`, unless that only
    /// repeats the reason for a retry.
    pub fn attach_log(&mut self, sequence: u64, path: &str, last_reason: Option<&str>, log: Vec<String>) {
        let first = self.events.partition_point(|event| event.sequence <= sequence);
        let mut since = self.events[first..].iter_mut();
        if let Some(event) = since.find(|event| *event.path == *path && event.kind.is_failure())
            && !matches!(&event.kind, EventKind::Retrying { reason } if Some(reason.as_str()) == last_reason)
        {
            event.log = log;
        }
    }
}

fn shortened(text: &str, bytes: usize) -> String {
    match text.len() > bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(bytes)]),
        false => text.to_owned(),
    }
}
