//! The operations under way, and who waits for them. A resource's lock is the row of the operation that
//! holds it, so it is never left behind.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::Time;
use sinter_model::commit::Write;
use sinter_model::id::{ResourceId, VersionId};
use sinter_model::provider::{Existing, Verb};

use crate::record::RecordError;
use crate::record::key::Kind;
use crate::record::node::NodeRef;
use crate::record::operation::{Abandonment, ChildEnd, Claim, Impact, Nesting, Next, Operation, Policy};
use crate::state::table::Table;

pub(crate) struct Operations {
    rows: Table<ResourceId, Operation>,
    paces: BTreeMap<ResourceId, Box<Pace>>,
    waiters: BTreeMap<ResourceId, BTreeSet<NodeRef>>,
    /// For each node that waits for many resources at once, those that have woken it since it last asked.
    wakers: BTreeMap<NodeRef, Vec<ResourceId>>,
}

/// What only the running host knows of an operation.
#[derive(Default)]
pub(crate) struct Pace {
    pub call: CallState,
    /// Failed calls in a row.
    pub failures: u32,
    pub polls: u32,
    /// The provider's latest note or passing failure.
    pub remark: Option<String>,
    /// The version's `requires` and `formerly` before this operation changed them.
    pub prior_dependencies: Option<Box<(Vec<VersionId>, Vec<VersionId>)>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CallState {
    #[default]
    Between,
    /// It waits for a permit.
    Queued,
    Out,
    /// The call that says `abandoned` is out.
    LastOut,
    /// That call has been answered.
    LastAnswered,
}

impl CallState {
    pub fn is_out(self) -> bool {
        matches!(self, Self::Out | Self::LastOut)
    }

    pub fn is_last(self) -> bool {
        matches!(self, Self::LastOut | Self::LastAnswered)
    }
}

impl Operations {
    pub fn new() -> Self {
        let (paces, waiters, wakers) = Default::default();
        Self { rows: Table::new(Kind::Operation), paces, waiters, wakers }
    }

    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.rows.load(key, value)
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        self.rows.flush(writes);
    }

    pub fn holder(&self, resource: ResourceId) -> Option<&Operation> {
        self.rows.get(&resource)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Operation> {
        self.rows.iter().map(|(_, operation)| operation)
    }

    pub fn locked(&self) -> Vec<ResourceId> {
        self.rows.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn call_state(&self, resource: ResourceId) -> CallState {
        self.paces.get(&resource).map(|pace| pace.call).unwrap_or_default()
    }

    pub fn remark(&self, resource: ResourceId) -> Option<&str> {
        self.paces.get(&resource)?.remark.as_deref()
    }

    /// Takes the lock, which must be free.
    pub fn begin(&mut self, operation: Operation, pace: Pace) {
        let resource = operation.version.resource;
        assert!(self.holder(resource).is_none(), "an operation began on a resource that is locked");
        self.paces.insert(resource, Box::new(pace));
        self.rows.insert(resource, operation);
    }

    /// Releases the lock.
    pub fn end(&mut self, resource: ResourceId) -> Option<(Operation, Box<Pace>)> {
        Some((self.rows.remove(&resource)?, self.paces.remove(&resource).unwrap_or_default()))
    }

    /// A node takes over what an earlier traversal began.
    pub fn adopt(
        &mut self,
        resource: ResourceId,
        claim: Option<Claim>,
        policy: Policy,
        nesting: Option<Nesting>,
    ) {
        if let Some(operation) = self.rows.edit(&resource) {
            (operation.claim, operation.policy, operation.nesting) = (claim, policy, nesting);
            operation.abandoned = None;
        }
    }

    pub fn abandon(&mut self, resource: ResourceId, why: Abandonment) {
        if let Some(operation) = self.rows.edit(&resource) {
            operation.abandoned = Some(why);
        }
    }

    pub fn set_deadline(&mut self, resource: ResourceId, deadline: Time) {
        if let Some(operation) = self.rows.edit(&resource) {
            operation.deadline = Some(deadline);
        }
    }

    /// The host that had the operation has stopped, perhaps with a call out.
    pub fn recover(&mut self, resource: ResourceId) {
        if let Some(operation) = self.rows.edit_unstored(&resource)
            && (operation.sent || matches!(operation.next, Next::Check { .. }))
        {
            (operation.sent, operation.impact) = (false, Impact::Uncertain);
        }
    }

    /// False if it is in the queue already.
    pub fn queue(&mut self, resource: ResourceId) -> bool {
        std::mem::replace(&mut self.pace(resource).call, CallState::Queued) != CallState::Queued
    }

    /// A call goes out. A poll needs no commit: after a restart it is taken to be in doubt anyway.
    pub fn call(&mut self, resource: ResourceId, is_last: bool) {
        self.pace(resource).call = if is_last { CallState::LastOut } else { CallState::Out };
        if self.holder(resource).is_some_and(|operation| operation.next == Next::Begin)
            && let Some(operation) = self.rows.edit(&resource)
        {
            operation.sent = true;
        }
    }

    pub fn answer(&mut self, resource: ResourceId) {
        let call = &mut self.pace(resource).call;
        *call = if call.is_last() { CallState::LastAnswered } else { CallState::Between };
    }

    /// An answer has brought a new state, in place of `before`.
    pub fn affect(&mut self, resource: ResourceId, before: Option<Existing>) {
        if let Some(operation) = self.rows.edit(&resource) {
            if operation.impact == Impact::Nothing {
                operation.impact = Impact::Something;
            }
            operation.old = operation.old.take().or(before.filter(|_| operation.verb != Verb::Create));
        }
    }

    /// An answer has brought the operation forward. A poll that changes nothing writes nothing.
    pub fn advance(&mut self, resource: ResourceId, next: Next) {
        self.pace(resource).failures = 0;
        let same = self.holder(resource).is_some_and(|operation| operation.next == next);
        if let Some(operation) =
            if same { self.rows.edit_unstored(&resource) } else { self.rows.edit(&resource) }
        {
            (operation.next, operation.sent, operation.impact) = (next, false, Impact::Something);
        }
    }

    /// Counts a pending answer, and gives how many there have been.
    pub fn poll(&mut self, resource: ResourceId, note: Option<String>) -> u32 {
        let pace = self.pace(resource);
        (pace.polls, pace.remark) = (pace.polls.saturating_add(1), note);
        pace.polls
    }

    pub fn remark_on(&mut self, resource: ResourceId, remark: Option<String>) {
        self.pace(resource).remark = remark;
    }

    /// A call has failed, and may be made again. Gives how many have counted as failures in a row.
    pub fn fail_call(&mut self, resource: ResourceId, reason: &str, uncertain: bool, counts: bool) -> u32 {
        if let Some(operation) = self.rows.edit(&resource) {
            operation.sent = false;
            if uncertain {
                operation.impact = Impact::Uncertain;
            }
        }
        let pace = self.pace(resource);
        pace.failures += u32::from(counts);
        // The answer to the last call says only that it was called off.
        if !pace.call.is_last() || pace.remark.is_none() {
            pace.remark = Some(reason.to_owned());
        }
        pace.failures
    }

    /// The child stack that the operation on `owner` waits for has ended. Gives since when it waited.
    pub fn end_child(&mut self, owner: VersionId, end: ChildEnd) -> Option<Time> {
        let held = self.holder(owner.resource).filter(|held| held.version == owner)?;
        let Next::Child { checkpoint, since } = held.next.clone() else { return None };
        self.rows.edit(&owner.resource)?.next = Next::Check { checkpoint, child: Some(end) };
        Some(since)
    }

    /// The node is to be woken when the resource's lock is released, its fate is decided, or its child ends.
    pub fn wait(&mut self, resource: ResourceId, node: &NodeRef) {
        self.waiters.entry(resource).or_default().insert(node.clone());
    }

    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn take_waiters(&mut self, resource: ResourceId) -> BTreeSet<NodeRef> {
        let waiters = self.waiters.remove(&resource).unwrap_or_default();
        for node in &waiters {
            self.wakers.get_mut(node).into_iter().for_each(|wakers| wakers.push(resource));
        }
        waiters
    }

    /// The resources that have woken the node since it last asked.
    pub fn take_wakers(&mut self, node: &NodeRef) -> Vec<ResourceId> {
        std::mem::take(self.wakers.entry(node.clone()).or_default())
    }

    pub fn forget_waiters(&mut self) {
        self.waiters.clear();
        self.wakers.clear();
    }

    fn pace(&mut self, resource: ResourceId) -> &mut Pace {
        self.paces.entry(resource).or_default()
    }
}
