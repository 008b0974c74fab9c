//! The provider calls that are out, and those that wait for a permit.
//!
//! The limits are kept here and not in the runtime, since a call that has been committed may have been
//! made. Those that wait for a permit can be dropped by a cancel, and are not in doubt after a crash.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use sinter_model::catalog::Catalog;
use sinter_model::id::{CallId, ResourceId, TraversalId};
use sinter_model::provider::ResourceType;

use crate::record::node::NodeRef;
use crate::state::answers::{Question, Subject};

/// The limit of a provider that cannot be used. Its calls fail at once.
const UNKNOWN_LIMIT: usize = 64;

pub(crate) enum Caller {
    Operation(ResourceId),
    Query { traversal: TraversalId, node: NodeRef, question: Box<Question> },
}

/// What waits for a permit.
pub(crate) enum Waiter {
    Call(ResourceId),
    Node(NodeRef),
}

pub(crate) struct Outstanding {
    pub caller: Caller,
    pub subject: Subject,
    pub method: &'static str,
}

struct Lane {
    limit: usize,
    busy: usize,
    queue: VecDeque<Waiter>,
}

pub(crate) struct Calls {
    lanes: BTreeMap<Arc<str>, Lane>,
    out: BTreeMap<CallId, Outstanding>,
    last_id: u64,
    draining: bool,
}

impl Calls {
    /// Ids start anywhere, so that a late answer to an earlier load of the tree matches no call.
    pub fn new(entropy: [u8; 32]) -> Self {
        let last_id = entropy.first_chunk().copied().map_or(0, u64::from_be_bytes) >> 1;
        Self { lanes: BTreeMap::new(), out: BTreeMap::new(), last_id, draining: false }
    }

    /// Gives no more permits.
    pub fn drain(&mut self) {
        self.draining = true;
    }

    pub fn is_draining(&self) -> bool {
        self.draining
    }

    pub fn under_way(&self) -> usize {
        self.out.len()
    }

    pub fn has_queue(&self) -> bool {
        self.lanes.values().any(|lane| !lane.queue.is_empty())
    }

    pub fn get(&self, id: CallId) -> Option<&Outstanding> {
        self.out.get(&id)
    }

    /// Whether a call could be made at once. `parallel` is the request's limit.
    pub fn has_permit(
        &mut self,
        catalog: &dyn Catalog,
        resource_type: &ResourceType,
        parallel: usize,
    ) -> bool {
        let has_room = self.has_room(parallel);
        let lane = self.lane(catalog, resource_type);
        has_room && lane.busy < lane.limit
    }

    pub fn enqueue(&mut self, catalog: &dyn Catalog, resource_type: &ResourceType, waiter: Waiter) {
        self.lane(catalog, resource_type).queue.push_back(waiter);
    }

    /// For an operation's first call, whose node has had its turn. Behind the others, it would let each node that
    /// waits begin an operation on the same free permit.
    pub fn put_first(&mut self, catalog: &dyn Catalog, resource_type: &ResourceType, waiter: Waiter) {
        self.lane(catalog, resource_type).queue.push_front(waiter);
    }

    /// The first that waits for a permit which is free.
    pub fn admit(&mut self, parallel: usize) -> Option<Waiter> {
        if !self.has_room(parallel) {
            return None;
        }
        let free = self.lanes.values_mut().filter(|lane| lane.busy < lane.limit && !lane.queue.is_empty());
        free.min_by_key(|lane| lane.busy)?.queue.pop_front()
    }

    pub fn send(&mut self, catalog: &dyn Catalog, call: Outstanding) -> CallId {
        self.lane(catalog, &call.subject.resource_type).busy += 1;
        self.last_id += 1;
        self.out.insert(CallId(self.last_id), call);
        CallId(self.last_id)
    }

    /// Frees the call's permit. `None` if this load of the tree did not make it.
    pub fn answer(&mut self, id: CallId) -> Option<Outstanding> {
        let call = self.out.remove(&id)?;
        let lane = self.lanes.get_mut(&call.subject.resource_type.provider)?;
        lane.busy -= 1;
        if lane.busy == 0 && lane.queue.is_empty() {
            // Its limit is read again, since the config may have been reloaded.
            self.lanes.remove(&call.subject.resource_type.provider);
        }
        Some(call)
    }

    fn has_room(&self, parallel: usize) -> bool {
        !self.draining && self.out.len() < parallel
    }

    fn lane(&mut self, catalog: &dyn Catalog, resource_type: &ResourceType) -> &mut Lane {
        self.lanes.entry(resource_type.provider.clone()).or_insert_with(|| Lane {
            limit: catalog
                .describe(resource_type)
                .or_else(|_| catalog.describe_look_up(resource_type))
                .map_or(UNKNOWN_LIMIT, |info| info.provider.parallel.max(1)),
            busy: 0,
            queue: VecDeque::new(),
        })
    }
}
