//! A watcher of the event log, which checks that it is ordered, has no gaps and agrees with the records.

use std::collections::BTreeMap;

use sinter_engine::Tree;
use sinter_engine::event::{Event, EventKind, Life};
use sinter_engine::record;
use sinter_model::commit::{Commit, Write};

#[derive(Default)]
pub struct Watch {
    cursor: u64,
    lives: BTreeMap<u64, Life>,
}

impl Watch {
    /// The events of a commit that is durable.
    pub fn read(&mut self, commit: &Commit) -> Vec<Event> {
        let unread = record::events_after(self.cursor);
        let mut events = Vec::new();
        for write in &commit.writes {
            if let Write::Put(key, value) = write
                && unread.contains(key)
            {
                events.extend(record::decode::<Vec<Event>>(value).expect("events decode"));
            }
        }
        for event in &events {
            self.cursor += 1;
            assert_eq!(event.sequence, self.cursor, "the event log has a gap");
            if let EventKind::Life { id, life } = event.kind {
                let before = self.lives.insert(id, life);
                assert!(before < Some(life), "the life of {} went from {before:?} to {life:?}", event.path);
            }
        }
        events
    }

    pub fn agrees_with(&self, tree: &Tree) {
        assert_eq!(tree.head().last_event, self.cursor, "events were lost");
        for resource in tree.inventory().resources() {
            assert_eq!(
                self.lives.get(&resource.life_id),
                Some(&resource.life),
                "a watch is wrong about {}",
                resource.name
            );
        }
        let living = self.lives.values().filter(|life| **life != Life::Dead).count();
        assert_eq!(living, tree.inventory().resources().count(), "a watch holds a resource that is gone");
    }
}
