//! Reads a root stack's head, reports and events from one snapshot, without loading its tree.

use std::ops::{ControlFlow, Range};

use sinter_engine::Head;
use sinter_engine::event::Event;
use sinter_engine::record::{self, Message, Row};
use sinter_engine::report::{Entry, Report};
use sinter_model::id::RequestId;
use sinter_store::{Snapshot, Store};

use super::{Service, StackFilter, StackName};
use crate::api::Problem;

const ROWS_PER_READ: usize = 256;
/// Most prefixes have few stacks.
const FIRST_HEADS: usize = 32;

pub struct History(Snapshot);

impl Service {
    /// Runs `read` on a thread that may block.
    pub(super) async fn history<T: Send + 'static>(
        &self,
        stack: &StackName,
        read: impl FnOnce(&History) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let stack = stack.clone();
        self.runtime.read(move |store| read(&History::of(store, &stack)?)).await
    }
}

impl History {
    pub fn of(store: &Store, stack: &str) -> Result<Self, Problem> {
        Ok(Self(store.snapshot(stack)?))
    }

    pub fn row<T: Row>(&self, key: &[u8]) -> Result<Option<T>, Problem> {
        Ok(self.0.get(key)?.map(|row| record::decode(&row)).transpose()?)
    }

    pub fn bytes(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Problem> {
        Ok(self.0.get(key)?)
    }

    pub fn keys(&self, keys: Range<Vec<u8>>) -> Result<Vec<Vec<u8>>, Problem> {
        Ok(self.0.range(&keys.start..&keys.end, usize::MAX)?.into_iter().map(|(key, _)| key).collect())
    }

    /// The rows of a table that format 1 did not have.
    pub fn messages<T: Message>(&self, keys: Range<Vec<u8>>) -> Result<Vec<T>, Problem> {
        let rows = self.0.range(&keys.start..&keys.end, usize::MAX)?;
        Ok(rows.into_iter().map(|(_, row)| record::decode_message(&row)).collect::<Result<_, _>>()?)
    }

    /// A deleted stack has one until it is purged.
    pub fn head(&self) -> Result<Option<Head>, Problem> {
        self.row(record::HEAD)
    }

    pub fn report(&self, request: RequestId) -> Result<Option<Report>, Problem> {
        self.row(&record::report_key(request))
    }

    pub fn entries(&self, request: RequestId) -> Result<Vec<Entry>, Problem> {
        let mut entries = Vec::new();
        self.scan(record::changes_range(request), ROWS_PER_READ, |entry: Entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        Ok(entries)
    }

    /// Visits the events that are kept, from the one after `sequence`.
    pub fn events_after(
        &self,
        sequence: u64,
        mut visit: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<(), Problem> {
        self.scan(record::events_after(sequence), ROWS_PER_READ, |event: Event| {
            if event.sequence > sequence { visit(event) } else { ControlFlow::Continue(()) }
        })
    }

    /// The oldest event after `sequence` that is kept.
    pub fn event_after(&self, sequence: u64) -> Result<Option<Event>, Problem> {
        let mut found = None;
        self.scan(record::events_after(sequence), 1, |event: Event| {
            if event.sequence <= sequence {
                return ControlFlow::Continue(());
            }
            found = Some(event);
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// Visits the items of rows that each hold a list.
    fn scan<T>(
        &self,
        Range { mut start, end }: Range<Vec<u8>>,
        rows_per_read: usize,
        mut visit: impl FnMut(T) -> ControlFlow<()>,
    ) -> Result<(), Problem>
    where
        Vec<T>: Row,
    {
        loop {
            let rows = self.0.range(&start..&end, rows_per_read)?;
            for (_, row) in &rows {
                if record::decode::<Vec<T>>(row)?.into_iter().try_for_each(&mut visit).is_break() {
                    return Ok(());
                }
            }
            let Some((last, _)) = rows.get(rows_per_read - 1) else { return Ok(()) };
            start = [last, &[0][..]].concat();
        }
    }
}

/// Visits the heads of these stacks, in the order of their names.
pub fn heads(
    store: &Store,
    stacks: &StackFilter,
    visit: impl FnMut(Head) -> ControlFlow<()>,
) -> Result<(), Problem> {
    heads_from(store, stacks, "", None, visit)
}

/// As [`heads`], of those that begin with `prefix` and come after `after`. What it costs, and whether it fails, does
/// not depend on other stacks.
pub fn heads_from(
    store: &Store,
    stacks: &StackFilter,
    prefix: &str,
    after: Option<String>,
    mut visit: impl FnMut(Head) -> ControlFlow<()>,
) -> Result<(), Problem> {
    let reached = stacks.prefixes();
    let related = reached.iter().filter(|stem| stem.starts_with(prefix) || prefix.starts_with(&***stem));
    let mut stems: Vec<&str> = related.map(|stem| prefix.max(&**stem)).collect();
    stems.retain(|stem| stem.is_empty() || stem.parse::<StackName>().is_ok());
    stems.sort_unstable();
    stems.dedup_by(|stem, wider| stem.starts_with(*wider));
    for stem in stems {
        let (mut after, mut count) = (after.clone().max(just_before(stem)), FIRST_HEADS);
        loop {
            let mut rows = store.heads(record::HEAD, after.as_deref(), count)?;
            rows.retain(|(name, _)| name.starts_with(stem));
            for (_, row) in rows.iter().filter(|(name, _)| stacks.covers(name)) {
                if visit(record::decode(row)?).is_break() {
                    return Ok(());
                }
            }
            if rows.len() < count {
                break;
            }
            (after, count) = (rows.pop().map(|(name, _)| name), ROWS_PER_READ);
        }
    }
    Ok(())
}

/// Sorts before all names that begin with `prefix`, and after all others that sort before it.
fn just_before(prefix: &str) -> Option<String> {
    let (last, rest) = prefix.as_bytes().split_last()?;
    String::from_utf8([rest, &[last - 1, b'~']].concat()).ok()
}
