//! Which stacks look up the outputs of which. One scan of the heads builds the index, and the log of
//! announcements keeps it up to date with every host's work.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use sinter_engine::Head;
use sinter_engine::event::Life;
use sinter_model::Diagnostic;
use sinter_store::Store;

use super::feed::ended_after;
use super::history::{History, heads};
use super::{Service, StackFilter, StackName};
use crate::api::{Fault, Problem};

/// How many readers a warning names.
const NAMED: usize = 10;

#[derive(Default)]
pub(super) struct Readers(Mutex<Option<Index>>);

struct Index {
    position: u64,
    /// For each stack, those that have read it at some time. Their heads say whether they still do.
    readers: HashMap<Arc<str>, BTreeSet<Arc<str>>>,
}

impl Index {
    fn build(store: &Store) -> Result<Self, Problem> {
        let mut index = Self { position: store.announcements(0, 0)?.last, readers: HashMap::new() };
        heads(store, &StackFilter::All, |head| {
            index.note(head);
            ControlFlow::Continue(())
        })?;
        Ok(index)
    }

    /// A head's reads change only when a request ends.
    fn catch_up(mut self, store: &Store) -> Result<Self, Problem> {
        let ended = ended_after(store, &mut self.position)?;
        for name in BTreeSet::from_iter(ended.into_iter().map(|(name, _)| name)) {
            History::of(store, &name)?.head()?.into_iter().for_each(|head| self.note(head));
        }
        Ok(self)
    }

    fn note(&mut self, head: Head) {
        for read in head.reads {
            self.readers.entry(read).or_default().insert(head.name.clone());
        }
    }
}

impl Readers {
    /// In the order of their names. This blocks.
    fn of(&self, store: &Store, stack: &str) -> Result<Vec<Arc<str>>, Problem> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let current = kept.take().and_then(|index| index.catch_up(store).ok());
        let index = kept.insert(current.map_or_else(|| Index::build(store), Ok)?);
        let Some(known) = index.readers.get_mut(stack) else { return Ok(Vec::new()) };
        let mut readers = Vec::new();
        for name in known.iter() {
            let reads = |head: &Head| head.life != Life::Dead && head.reads.iter().any(|it| **it == *stack);
            readers.extend(History::of(store, name)?.head()?.filter(reads).map(|head| head.name));
        }
        *known = readers.iter().cloned().collect();
        Ok(readers)
    }
}

impl Service {
    /// A warning, if other stacks look up the outputs of this one.
    pub(super) async fn readers_of(&self, stack: &StackName) -> Vec<Fault> {
        let (name, index) = (stack.clone(), self.readers.clone());
        let warning = match self.runtime.read(move |store| index.of(store, &name)).await {
            Ok(readers) if readers.is_empty() => return Vec::new(),
            Ok(readers) => {
                let visible = readers.iter().filter(|name| self.visible.covers(name));
                let mut named: Vec<_> = visible.take(NAMED).map(|name| format!("`{name}`")).collect();
                named.extend((named.len() < readers.len()).then(|| "other stacks".into()));
                Diagnostic::new(format!("the outputs of `{stack}` are read by {}", named.join(", ")))
                    .with_hint("once it is deleted, their next `up` fails")
            }
            // Another stack's damaged row must not keep this one from being deleted.
            Err(why) => Diagnostic::new(format!("cannot tell whether other stacks read its outputs: {why}")),
        };
        vec![warning.into()]
    }
}
