//! Per-resource locks. A lock is the row of the operation that holds it, so it is never left behind.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::id::ResourceId;

use crate::graph::NodeRef;
use crate::operation::Operation;
use crate::record::Kind;
use crate::table::Table;
use crate::traversal::Halt;
use crate::tree::Engine;

pub(crate) struct Locks {
    pub operations: Table<ResourceId, Operation>,
    waiters: BTreeMap<ResourceId, BTreeSet<NodeRef>>,
}

impl Locks {
    pub fn new() -> Self {
        Self { operations: Table::new(Kind::Operation), waiters: BTreeMap::new() }
    }

    pub fn holder(&self, resource: ResourceId) -> Option<&Operation> {
        self.operations.get(&resource)
    }

    pub fn forget_waiters(&mut self) {
        self.waiters.clear();
    }
}

impl Engine<'_> {
    /// The node is woken when the resource's lock is released, its fate is decided, or its child stack ends.
    pub fn wait_on(&mut self, resource: ResourceId, node: &NodeRef) -> Halt {
        self.locks.waiters.entry(resource).or_default().insert(node.clone());
        Halt::Wait
    }

    /// Waits for a lock that is held, and abandons its holder unless the current traversal wants it.
    pub fn wait_for_lock(&mut self, resource: ResourceId, node: &NodeRef) -> Halt {
        let halt = self.wait_on(resource, node);
        self.abandon_unless_claimed(resource);
        halt
    }

    pub fn wake_waiters(&mut self, resource: ResourceId) {
        for node in self.locks.waiters.remove(&resource).unwrap_or_default() {
            self.wake(node);
        }
    }
}
