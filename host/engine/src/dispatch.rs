//! Admits provider calls within the request's and the providers' limits, and routes their answers.
//!
//! The limits are kept here and not in the runtime, since a call that has been committed may have been
//! made. Those that wait for a permit can be dropped by a cancel, and are not in doubt after a crash.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use sinter_model::id::{CallId, ResourceId, TraversalId};
use sinter_model::provider::{Answer, Build, Call, Method, ResourceType};

use crate::event::EventKind;
use crate::graph::NodeRef;
use crate::inventory::Version;
use crate::query::Topic;
use crate::traversal::{Flow, Halt};
use crate::tree::{Effect, Engine};

pub(crate) enum Caller {
    Operation(ResourceId),
    Query { traversal: TraversalId, node: NodeRef, topic: Topic },
}

/// What waits for a permit.
pub(crate) enum Want {
    Call(ResourceId),
    Node(NodeRef),
}

/// The object that a call is about.
pub(crate) struct Subject {
    pub resource_type: ResourceType,
    pub path: Arc<str>,
    pub unique_name: Arc<str>,
}

struct Lane {
    limit: usize,
    busy: usize,
    queue: VecDeque<Want>,
}

struct Outstanding {
    caller: Caller,
    provider: Arc<str>,
    path: Arc<str>,
    method: &'static str,
}

pub(crate) struct Dispatcher {
    lanes: BTreeMap<Arc<str>, Lane>,
    calls: BTreeMap<CallId, Outstanding>,
    last_call: u64,
    draining: bool,
}

impl Dispatcher {
    /// Ids start anywhere, so that a late answer to an earlier load of the tree matches no call.
    pub fn new(entropy: [u8; 32]) -> Self {
        let last_call = entropy.first_chunk().copied().map_or(0, u64::from_be_bytes) >> 1;
        Self { lanes: BTreeMap::new(), calls: BTreeMap::new(), last_call, draining: false }
    }

    pub fn drain(&mut self) {
        self.draining = true;
    }

    pub fn under_way(&self) -> usize {
        self.calls.len()
    }

    pub fn has_queue(&self) -> bool {
        self.lanes.values().any(|lane| !lane.queue.is_empty())
    }
}

impl Engine<'_> {
    fn lane(&mut self, resource_type: &ResourceType) -> &mut Lane {
        let catalog = self.catalog;
        self.dispatcher.lanes.entry(resource_type.provider.clone()).or_insert_with(|| Lane {
            limit: catalog.describe(resource_type).map_or(64, |info| info.provider.parallel.max(1)),
            busy: 0,
            queue: VecDeque::new(),
        })
    }

    fn has_room(&self) -> bool {
        let limit =
            self.run().and_then(|run| run.options.parallel).map_or(usize::MAX, |limit| limit.max(1) as usize);
        !self.dispatcher.draining && self.dispatcher.calls.len() < limit
    }

    pub fn enqueue(&mut self, resource_type: &ResourceType, want: Want) {
        self.lane(resource_type).queue.push_back(want);
    }

    /// Holds the node back until a call to this provider could be made at once.
    pub fn permit(&mut self, resource_type: &ResourceType, node: &NodeRef) -> Flow<()> {
        let room = self.has_room();
        let lane = self.lane(resource_type);
        if room && lane.busy < lane.limit {
            return Ok(());
        }
        lane.queue.push_back(Want::Node(node.clone()));
        Err(Halt::Wait)
    }

    /// Gives a free permit to the first that waits for one.
    pub fn admit_next(&mut self) -> bool {
        if !self.has_room() {
            return false;
        }
        let free = self
            .dispatcher
            .lanes
            .values_mut()
            .filter(|lane| lane.busy < lane.limit && !lane.queue.is_empty());
        match free.min_by_key(|lane| lane.busy).and_then(|lane| lane.queue.pop_front()) {
            Some(Want::Call(resource)) => self.make_call(resource),
            Some(Want::Node(node)) => self.wake_first(node),
            None => return false,
        }
        true
    }

    pub fn subject(&self, version: &Version) -> Subject {
        Subject {
            resource_type: version.resource_type.clone(),
            path: self.inventory.path(version.id.resource),
            unique_name: version.unique_name.clone(),
        }
    }

    pub fn send(&mut self, caller: Caller, subject: Subject, build: Option<Build>, method: Method) {
        let Subject { resource_type, path, unique_name } = subject;
        let root = &self.head().name;
        let (stack, resource_name) = match path.rsplit_once('/') {
            Some((parent, name)) => (format!("{root}/{parent}").into(), name.into()),
            None => (root.clone(), path.clone()),
        };
        self.lane(&resource_type).busy += 1;
        self.dispatcher.last_call += 1;
        let id = CallId(self.dispatcher.last_call);
        let outstanding =
            Outstanding { caller, provider: resource_type.provider.clone(), path, method: method.name() };
        self.dispatcher.calls.insert(id, outstanding);
        self.effects
            .push(Effect::Call(id, Call { resource_type, build, stack, resource_name, unique_name, method }));
    }

    pub fn answered(&mut self, call: CallId, answer: Answer) {
        let Some(Outstanding { caller, provider, .. }) = self.dispatcher.calls.remove(&call) else { return };
        if let Some(lane) = self.dispatcher.lanes.get_mut(&provider) {
            lane.busy -= 1;
        }
        match caller {
            Caller::Operation(resource) => self.progress(resource, answer),
            Caller::Query { traversal, node, topic } if self.is_current(node.stack, traversal) => {
                self.query_answered(node, topic, answer);
            }
            Caller::Query { .. } => {}
        }
    }

    pub fn audited(&mut self, call: CallId, entries: Vec<String>) {
        if let Some(Outstanding { path, method, .. }) = self.dispatcher.calls.get(&call) {
            self.emit(path.clone(), EventKind::Audit { method: (*method).into(), entries });
        }
    }
}
