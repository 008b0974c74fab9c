//! Lifecycle watches: a snapshot, and then what a log says has changed since.
//!
//! A watcher holds only its cursor. It reads when it is asked to, and then all the way to the log's
//! end, so a slow client gets each id's latest life and costs nothing while it stalls.

use std::ops::ControlFlow;

use indexmap::IndexMap;
use sinter_engine::Head;
use sinter_engine::event::{self, Announcement, EventKind};
use sinter_store::Store;
use tokio::time::{Instant, sleep_until};

use super::feed::{self, expired, visit_log};
use super::history::{History, heads};
use super::waiting::REST;
use super::{Service, StackFilter, StackName};
use crate::api::{Life, LifeChange, Problem, ProblemKind, WatchEvent};
use crate::{Watch, load_tree};

pub struct Watcher {
    service: Service,
    subject: Subject,
    commits: Watch,
    cursor: Cursor,
    unsent: Option<WatchEvent>,
    rested: Instant,
}

#[derive(Clone)]
enum Subject {
    Stacks(StackFilter),
    Resources(StackName),
}

/// A place in a log.
#[derive(Clone, Copy, Default)]
struct Cursor {
    sequence: u64,
    /// When that event of a stack happened, or the digest of that announcement. Numbers start again after a purge or
    /// a restore, and this tells an old cursor from a new one.
    mark: u64,
}

impl Service {
    pub async fn watch_stacks(&self, cursor: Option<&str>) -> Result<Watcher, Problem> {
        self.watch(Subject::Stacks(self.visible.clone()), self.runtime.watch_announcements(), cursor).await
    }

    /// The stack need not exist yet.
    pub async fn watch_resources(&self, stack: &StackName, cursor: Option<&str>) -> Result<Watcher, Problem> {
        self.watch(Subject::Resources(stack.clone()), self.runtime.watch(stack), cursor).await
    }

    async fn watch(
        &self,
        subject: Subject,
        commits: Watch,
        cursor: Option<&str>,
    ) -> Result<Watcher, Problem> {
        let (from, reader) = (cursor.map(Cursor::parse).transpose()?, subject.clone());
        let (cursor, changes) = self.runtime.read(move |store| reader.begin(store, from)).await?;
        let unsent = (from.is_none() || !changes.is_empty()).then_some(WatchEvent { changes });
        Ok(Watcher { service: self.clone(), subject, commits, cursor, unsent, rested: Instant::now() })
    }
}

impl Watcher {
    /// The next event, and the cursor that resumes after it.
    pub async fn next(&mut self) -> Result<(String, WatchEvent), Problem> {
        loop {
            if let Some(event) = self.unsent.take() {
                return Ok((self.cursor.text(), event));
            }
            sleep_until(self.rested).await;
            self.service.changed(&mut self.commits).await?;
            let (subject, from) = (self.subject.clone(), Some(self.cursor));
            let (cursor, changes) = self.service.runtime.read(move |store| subject.read(store, from)).await?;
            (self.cursor, self.rested) = (cursor, Instant::now() + REST);
            self.unsent = (!changes.is_empty()).then_some(WatchEvent { changes });
        }
    }
}

impl Subject {
    /// As [`Subject::read`], with a client's cursor. Release 0.1.0 gave those of the stacks no mark.
    fn begin(&self, store: &Store, from: Option<Cursor>) -> Result<(Cursor, Vec<LifeChange>), Problem> {
        if let (Self::Stacks(_), Some(Cursor { sequence, mark: mark @ 1.. })) = (self, from)
            && u64::from(feed::Cursor::at(store, sequence)?.digest) != mark
        {
            return Err(expired());
        }
        self.read(store, from)
    }

    /// With no cursor, every id. With one, those that have changed since.
    fn read(&self, store: &Store, from: Option<Cursor>) -> Result<(Cursor, Vec<LifeChange>), Problem> {
        let mut lives = Lives::default();
        let cursor = match (self, from) {
            (Self::Stacks(visible), None) => lives.all_stacks(store, visible)?,
            (Self::Stacks(visible), Some(from)) => lives.stacks_since(store, visible, from)?,
            (Self::Resources(stack), None) => lives.all_resources(store, stack)?,
            (Self::Resources(stack), Some(from)) => lives.resources_since(store, stack, from)?,
        };
        Ok((cursor, lives.0.into_values().collect()))
    }
}

/// Each id's furthest life.
#[derive(Default)]
struct Lives(IndexMap<String, LifeChange>);

impl Lives {
    fn note(&mut self, id: impl ToString, name: &str, life: event::Life) {
        let id = id.to_string();
        let life = self.0.get(&id).map_or(Life::Alive, |known| known.life).max(life.into());
        self.0.insert(id.clone(), LifeChange { id, name: name.into(), life });
    }

    fn all_stacks(&mut self, store: &Store, visible: &StackFilter) -> Result<Cursor, Problem> {
        let before = feed::Cursor::at(store, store.announcements(0, 0)?.last)?.into();
        heads(store, visible, |head| {
            self.note(&head.id, &head.name, head.life);
            ControlFlow::Continue(())
        })?;
        // The heads were read at different moments. The log brings them all to the same one.
        let cursor = self.stacks_since(store, visible, before)?;
        self.0.retain(|_, stack| stack.life != Life::Dead);
        Ok(cursor)
    }

    fn stacks_since(
        &mut self,
        store: &Store,
        visible: &StackFilter,
        mut cursor: Cursor,
    ) -> Result<Cursor, Problem> {
        let mut position = cursor.sequence;
        visit_log(store, &mut position, |position, bytes, Announcement { id, name, life, news }| {
            cursor = feed::Cursor::of(position, bytes).into();
            if news.is_none() && visible.covers(&name) {
                self.note(id, &name, life);
            }
            ControlFlow::Continue(())
        })?;
        Ok(cursor)
    }

    fn all_resources(&mut self, store: &Store, stack: &str) -> Result<Cursor, Problem> {
        let tree = load_tree(store, stack)?;
        for resource in tree.inventory().resources() {
            self.note(resource.life_id, &tree.inventory().path(resource.id), resource.life);
        }
        Ok(Cursor::at(tree.head()))
    }

    fn resources_since(&mut self, store: &Store, stack: &str, from: Cursor) -> Result<Cursor, Problem> {
        let history = History::of(store, stack)?;
        let Some(head) = history.head()? else {
            return if from.sequence == 0 { Ok(from) } else { Err(expired()) };
        };
        let genuine = match from.sequence.checked_sub(1) {
            None => true,
            Some(before) => history
                .event_after(before)?
                .is_some_and(|event| event.sequence == from.sequence && event.time.0 == from.mark),
        };
        if !genuine || from.sequence < head.dropped_events {
            return Err(expired());
        }
        history.events_after(from.sequence, |event| {
            if let EventKind::Life { id, life } = event.kind {
                self.note(id, &event.path, life);
            }
            ControlFlow::Continue(())
        })?;
        Ok(Cursor::at(&head))
    }
}

impl Cursor {
    fn at(head: &Head) -> Self {
        Self { sequence: head.last_event, mark: head.updated.0 }
    }

    fn text(self) -> String {
        match self.mark {
            0 => self.sequence.to_string(),
            mark => format!("{}-{mark:x}", self.sequence),
        }
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let (sequence, mark) = text.split_once('-').unwrap_or((text, "0"));
        match (sequence.parse(), u64::from_str_radix(mark, 16)) {
            (Ok(sequence), Ok(mark)) => Ok(Self { sequence, mark }),
            _ => Err(ProblemKind::Malformed.because(format!("{text:?} is not the id of a watch's event"))),
        }
    }
}

impl From<feed::Cursor> for Cursor {
    fn from(feed::Cursor { position, digest }: feed::Cursor) -> Self {
        Self { sequence: position, mark: digest.into() }
    }
}

impl From<event::Life> for Life {
    fn from(life: event::Life) -> Self {
        match life {
            event::Life::Alive => Self::Alive,
            event::Life::Dying => Self::Dying,
            event::Life::Dead => Self::Dead,
        }
    }
}
