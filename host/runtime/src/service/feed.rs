//! The feed: the outcomes and the drift of all stacks, from the store's one log.
//!
//! An entry is committed with what it tells of. So none is lost or made twice, whichever host stops when.

use std::ops::ControlFlow;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use sinter_engine::event::Announcement;
use sinter_engine::record::news::{self, Finding, Findings, News, Subject};
use sinter_engine::request::chore::Chore;
use sinter_engine::request::{Command, Request};
use sinter_engine::{Head, record, report};
use sinter_store::{ANNOUNCEMENTS_KEPT, Store};
use tokio::time::{Instant, sleep, timeout_at};

use super::events::request_name;
use super::filter::{Filter, Standing};
use super::waiting::{REST, deadline};
use super::{Service, StackFilter, labels, page_size, timestamp};
use crate::SubmitError;
use crate::api::{
    Drift, DriftFinding, DriftFindings, DriftStatus, DriftedResource, FeedEntry, FeedPage, FeedQuery,
    FilterQuery, Problem, ProblemKind,
};

const ENTRIES_PER_READ: usize = 1024;
const RESOURCES_TOLD: usize = 20;
const PROPERTIES_TOLD: usize = 10;
const POINTER_CHARACTERS: usize = 128;

#[derive(Clone, Copy)]
enum Start {
    Oldest,
    Now,
    After(Cursor),
}

/// The place after an entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Cursor {
    pub position: u64,
    /// Of the entry. Positions are used again after a restore, and this tells an old cursor from a new one.
    pub digest: u32,
}

impl Service {
    pub async fn feed(&self, query: FeedQuery, filter: &FilterQuery) -> Result<FeedPage, Problem> {
        let (size, deadline) = (page_size(query.limit)?, deadline(query.wait.as_deref())?);
        let reader =
            Reader { visible: self.visible.clone(), filter: Filter::new(filter, Standing::Drift)?, size };
        let mut start = match query.after.as_deref().unwrap_or_default() {
            "" => Start::Oldest,
            "now" => Start::Now,
            text => Start::After(Cursor::parse(text)?),
        };
        let mut commits = self.runtime.watch_announcements();
        loop {
            let reader = reader.clone();
            let (page, cursor) =
                self.runtime.read(move |store| reader.page(store, start)).await.map_err(advised)?;
            if !page.entries.is_empty() || deadline <= Instant::now() {
                return Ok(page);
            }
            start = Start::After(cursor);
            sleep(REST).await;
            timeout_at(deadline, self.changed(&mut commits)).await.unwrap_or(Ok(()))?;
        }
    }

    /// Puts what a check has found in the feed, unless the check before found the same. `head` is what the objects
    /// were compared with. Only a server does so, since a command that looks must leave the state as it is.
    pub(super) async fn tell_of_drift(&self, head: &Head, drift: &Drift) -> Result<(), Problem> {
        let findings = Findings {
            resources: drift.resources.iter().take(RESOURCES_TOLD).map(finding).collect(),
            count: drift.resources.len() as u64,
            drifted: drift.drifted,
        };
        if !(self.runtime.serves() && findings.are_news(&head.upkeep)) {
            return Ok(());
        }
        let command = Command::Chore(Chore::TellOfDrift(findings));
        match self.runtime.submit(&head.name, Request { expect: Some(head.latest), ..command.into() }).await {
            // A request has come since, so the findings are out of date.
            Ok(_) | Err(SubmitError::Refused(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Visits the log's entries after `position`, each with its bytes, and moves that past those that it goes on from.
pub(super) fn visit_log(
    store: &Store,
    position: &mut u64,
    mut visit: impl FnMut(u64, &[u8], Announcement) -> ControlFlow<()>,
) -> Result<(), Problem> {
    loop {
        let log = store.announcements(*position, ENTRIES_PER_READ)?;
        if log.expired {
            return Err(expired());
        }
        for (next, bytes) in &log.entries {
            if visit(*next, bytes, record::decode(bytes)?).is_break() {
                return Ok(());
            }
            *position = *next;
        }
        if log.entries.is_empty() || *position >= log.last {
            return Ok(());
        }
    }
}

/// The stack and the outcome of each request that has ended after `position`, which moves to the log's end.
pub(super) fn ended_after(
    store: &Store,
    position: &mut u64,
) -> Result<Vec<(Arc<str>, report::Outcome)>, Problem> {
    let mut ended = Vec::new();
    visit_log(store, position, |_, _, Announcement { name, news, .. }| {
        if let Some(Subject::Ended { outcome, .. }) = news.map(|news| news.subject) {
            ended.push((name, outcome));
        }
        ControlFlow::Continue(())
    })?;
    Ok(ended)
}

pub(super) fn expired() -> Problem {
    ProblemKind::Expired.because("the log no longer reaches back to this cursor: start again without it")
}

/// Without its cursor, a reader of the feed would get the entries that it has had again.
fn advised(problem: Problem) -> Problem {
    match problem.kind {
        ProblemKind::Expired => ProblemKind::Expired.because(
            "the feed no longer reaches back to this cursor, so entries may have been missed: take a new one with \
             `after=now`, list the stacks, and go on from it",
        ),
        _ => problem,
    }
}

#[derive(Clone)]
struct Reader {
    visible: StackFilter,
    filter: Filter,
    size: usize,
}

impl Reader {
    fn page(&self, store: &Store, start: Start) -> Result<(FeedPage, Cursor), Problem> {
        let last = || store.announcements(0, 0).map(|log| log.last);
        match start {
            Start::Now => self.page_after(store, Cursor::at(store, last()?)?),
            Start::After(cursor) if Cursor::at(store, cursor.position)? == cursor => {
                self.page_after(store, cursor)
            }
            Start::After(_) => Err(expired()),
            Start::Oldest => loop {
                let position = last()?.saturating_sub(ANNOUNCEMENTS_KEPT);
                match self.page_after(store, Cursor { position, digest: 0 }) {
                    // A commit has dropped the oldest entry meanwhile.
                    Err(problem) if problem.kind == ProblemKind::Expired => {}
                    page => return page,
                }
            },
        }
    }

    fn page_after(&self, store: &Store, mut cursor: Cursor) -> Result<(FeedPage, Cursor), Problem> {
        let (mut entries, mut more, mut position) = (Vec::new(), false, cursor.position);
        visit_log(store, &mut position, |position, bytes, Announcement { name, news, .. }| {
            let news = news.filter(|news| self.admits(&name, news));
            more = news.is_some() && entries.len() == self.size;
            if more {
                return ControlFlow::Break(());
            }
            cursor = Cursor::of(position, bytes);
            entries.extend(news.map(|news| entry(cursor, &name, *news)));
            ControlFlow::Continue(())
        })?;
        let next = more.then(|| cursor.text());
        Ok((FeedPage { entries, next, cursor: cursor.text(), warnings: Vec::new() }, cursor))
    }

    fn admits(&self, stack: &str, news: &News) -> bool {
        let standing = match news.subject {
            Subject::Ended { outcome, .. } => Standing::Ended(outcome),
            Subject::Checked(_) => Standing::Drift,
        };
        self.visible.covers(stack) && self.filter.admits(stack, &news.labels, standing)
    }
}

impl Cursor {
    pub fn of(position: u64, entry: &[u8]) -> Self {
        Self { position, digest: Sha256::digest(entry).first_chunk().copied().map_or(0, u32::from_be_bytes) }
    }

    pub fn at(store: &Store, position: u64) -> Result<Self, Problem> {
        let Some(before) = position.checked_sub(1) else { return Ok(Self::default()) };
        let entry = store.announcements(before, 1)?.entries.pop();
        entry.map(|(position, bytes)| Self::of(position, &bytes)).ok_or_else(expired)
    }

    fn text(self) -> String {
        format!("{}-{:08x}", self.position, self.digest)
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let cursor = text.split_once('-').and_then(|(position, digest)| {
            Some(Self { position: position.parse().ok()?, digest: u32::from_str_radix(digest, 16).ok()? })
        });
        cursor.ok_or_else(|| {
            ProblemKind::Malformed.because("`after` is neither `now` nor a cursor of the feed")
        })
    }
}

fn entry(cursor: Cursor, stack: &str, news: News) -> FeedEntry {
    let entry = FeedEntry {
        id: cursor.text(),
        time: timestamp(news.time),
        stack: stack.into(),
        labels: labels::shown(&news.labels),
        traversal: news.request.to_string(),
        operation: None,
        outcome: None,
        reason: None,
        drift: None,
    };
    match news.subject {
        Subject::Ended { kind, outcome, reason } => FeedEntry {
            operation: Some(request_name(&kind).into()),
            outcome: Some(outcome.into()),
            reason,
            ..entry
        },
        Subject::Checked(Findings { resources, count, drifted }) => {
            let resources = resources.into_iter().map(DriftFinding::from).collect();
            FeedEntry { drift: Some(DriftFindings { drifted, count, resources }), ..entry }
        }
    }
}

fn finding(resource: &DriftedResource) -> Finding {
    let differences = resource.differences.iter().take(PROPERTIES_TOLD);
    Finding {
        path: resource.name.clone(),
        status: match resource.status {
            DriftStatus::Changed => news::DriftStatus::Changed,
            DriftStatus::Deleted => news::DriftStatus::Deleted,
            DriftStatus::Unreadable => news::DriftStatus::Unreadable,
        },
        properties: differences.map(|it| it.property.chars().take(POINTER_CHARACTERS).collect()).collect(),
    }
}

impl From<Finding> for DriftFinding {
    fn from(Finding { path, status, properties }: Finding) -> Self {
        let status = match status {
            news::DriftStatus::Changed => DriftStatus::Changed,
            news::DriftStatus::Deleted => DriftStatus::Deleted,
            news::DriftStatus::Unreadable => DriftStatus::Unreadable,
        };
        Self { name: path, status, properties }
    }
}
