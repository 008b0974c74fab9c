//! One create, update, delete or action: how it begins, is called, is abandoned, and ends.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sinter_model::catalog::TypeInfo;
use sinter_model::id::{ResourceId, TraversalId, VersionId};
use sinter_model::provider::{Action, Attempt, Build, Check, Existing, Method, Opaque, Verb};
use sinter_model::{Time, Value};

use crate::child::{ChildEnd, Nesting};
use crate::dispatch::{Caller, Want};
use crate::event::{EventKind, Life};
use crate::graph::NodeRef;
use crate::inventory::{Policy, Version};
use crate::limits;
use crate::progress::Ending;
use crate::timer::Timer;
use crate::tree::Engine;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub version: VersionId,
    pub key: Arc<str>,
    pub verb: Verb,
    pub build: Build,
    /// What a create or update works toward, or an action's arguments.
    pub properties: Value,
    /// The object before the operation. Copied from the version only when that is about to change.
    pub old: Option<Existing>,
    pub policy: Policy,
    pub nesting: Option<Nesting>,
    pub claim: Option<Claim>,
    pub next: Next,
    pub repeatable: bool,
    /// The first call is out, or may be.
    pub sent: bool,
    /// The outcome of the latest call is unknown.
    pub uncertain: bool,
    /// Some call has had an effect, or may have.
    pub effective: bool,
    /// It is undecided, and repeating it cannot settle that.
    pub needs_person: bool,
    pub abandoned: Option<Abandonment>,
    /// Set by the first call, so that waiting for a permit does not count.
    pub deadline: Option<Time>,
    #[serde(skip)]
    pub pace: Pace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Next {
    /// Call `create`, `update`, `delete` or `act`.
    Begin,
    /// Call `check-complete`.
    Check { checkpoint: Opaque, child: Option<ChildEnd> },
    /// Wait for the child stack.
    Child { checkpoint: Opaque, since: Time },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Abandonment {
    Unwanted,
    TimedOut,
}

/// The node that an operation works for. It lapses when that node's traversal is no longer current.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub traversal: TraversalId,
    pub node: NodeRef,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// The node ends with the operation.
    Finish,
    /// The node goes on once the version is gone.
    Remove,
    /// The node goes on once it is known whether the object exists.
    Settle,
}

/// What only the running host needs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pace {
    pub calling: bool,
    /// The call under way is the one that says `abandoned`.
    pub calling_off: bool,
    pub queued: bool,
    pub failures: u32,
    pub polls: u32,
    /// The provider's latest note or passing failure.
    pub remark: Option<String>,
    /// The version's `requires` and `formerly` before this operation changed them.
    pub prior_dependencies: Option<Box<(Vec<VersionId>, Vec<VersionId>)>>,
}

impl Operation {
    /// Whether the operation has handed work to a child stack that belongs to its traversal.
    pub fn is_delegating(&self) -> bool {
        matches!(self.next, Next::Child { .. } | Next::Check { child: Some(_), .. })
    }
}

impl Engine<'_> {
    /// An operation that is ready to be [begun](Self::begin).
    pub fn new_operation(
        &mut self,
        version: VersionId,
        info: &TypeInfo,
        verb: Verb,
        properties: Value,
        policy: Policy,
    ) -> Operation {
        Operation {
            version,
            key: self.uuid(),
            repeatable: verb != Verb::Create || info.repeatable_create,
            verb,
            build: info.provider.build,
            properties,
            old: None,
            policy,
            nesting: None,
            claim: None,
            next: Next::Begin,
            sent: false,
            uncertain: false,
            effective: false,
            needs_person: false,
            abandoned: None,
            deadline: None,
            pace: Pace::default(),
        }
    }

    /// Takes the free lock, for a new operation or one that was parked.
    pub fn begin(&mut self, mut operation: Operation, node: &NodeRef, purpose: Purpose) {
        let resource = operation.version.resource;
        operation.claim = self.claim(node, purpose);
        operation.abandoned = (purpose == Purpose::Settle).then_some(Abandonment::Unwanted);
        operation.deadline = None;
        operation.pace = Pace::default();
        if !self.head().builds.contains(&operation.build) {
            self.journal.head.builds.push(operation.build);
        }
        self.locks.operations.insert(resource, operation);
        self.proceed(resource, Duration::ZERO);
    }

    /// Takes over an operation that an earlier traversal began, and gives it its full time again.
    pub fn adopt(&mut self, resource: ResourceId, node: &NodeRef, purpose: Purpose, policy: Policy) {
        let claim = self.claim(node, purpose);
        let Some(operation) = self.locks.operations.edit(&resource) else { return };
        (operation.claim, operation.policy, operation.abandoned) = (claim, policy, None);
        self.start_clock(resource);
    }

    /// Whether the holder of the lock belongs to nobody, and can be taken over as it is.
    pub fn is_adoptable(&self, operation: &Operation) -> bool {
        let childless =
            self.inventory.version(operation.version).is_some_and(|version| version.child.is_none());
        childless && !self.is_claimed(operation) && !operation.pace.calling_off
    }

    fn claim(&self, node: &NodeRef, purpose: Purpose) -> Option<Claim> {
        Some(Claim { traversal: self.traversals.get(&node.stack)?.id, node: node.clone(), purpose })
    }

    pub fn is_claimed(&self, operation: &Operation) -> bool {
        operation.claim.as_ref().is_some_and(|claim| self.is_current(claim.node.stack, claim.traversal))
    }

    pub fn time_allowed(&self, policy: Policy) -> Duration {
        let of_request = self.run().and_then(|run| run.options.timeout).unwrap_or_default();
        policy.timeout.unwrap_or(limits::OPERATION_TIMEOUT.max(of_request))
    }

    fn start_clock(&mut self, resource: ResourceId) {
        let Some(operation) = self.locks.holder(resource) else { return };
        let deadline = self.now + self.time_allowed(operation.policy);
        self.set_deadline(resource, deadline);
    }

    pub fn set_deadline(&mut self, resource: ResourceId, deadline: Time) {
        if let Some(operation) = self.locks.operations.edit(&resource) {
            operation.deadline = Some(deadline);
            self.timers.set(Timer::Deadline(resource), deadline);
        }
    }

    pub fn resume_operations(&mut self) {
        for resource in self.locks.operations.keys() {
            let Some(operation) = self.locks.operations.edit_unstored(&resource) else { continue };
            if operation.pace.queued {
                continue;
            }
            // The stored row says the same, so this needs no write.
            if operation.sent || matches!(operation.next, Next::Check { .. }) {
                (operation.sent, operation.uncertain, operation.effective) = (false, true, true);
            }
            let stuck = operation.uncertain && operation.next == Next::Begin && !operation.repeatable;
            if let Some(deadline) = operation.deadline {
                self.timers.set(Timer::Deadline(resource), deadline);
            }
            if stuck {
                self.end_operation(
                    resource,
                    Ending::in_doubt("the host stopped before it had the answer".into()),
                );
            } else {
                self.proceed(resource, Duration::ZERO);
            }
        }
    }

    pub fn abandon_unless_claimed(&mut self, resource: ResourceId) {
        if self
            .locks
            .holder(resource)
            .is_some_and(|holder| !self.is_claimed(holder) && holder.abandoned.is_none())
        {
            self.abandon(resource, Abandonment::Unwanted);
        }
    }

    /// A delete is left to finish: whatever follows wants that too.
    fn abandon_unless_deleting(&mut self, resource: ResourceId) {
        if self.operation_on(resource).is_some_and(|verb| *verb != Verb::Delete) {
            self.abandon_unless_claimed(resource);
        }
    }

    pub fn abandon_all_but_deletes(&mut self) {
        for resource in self.locks.operations.keys() {
            self.abandon_unless_deleting(resource);
        }
    }

    /// Calls off what is being made of a resource that has to go, in its child stacks too.
    pub fn abandon_within(&mut self, resource: ResourceId) {
        if self.locks.operations.is_empty() {
            return;
        }
        let versions = self.inventory.resource(resource).into_iter().flat_map(|row| &row.versions);
        let stacks =
            versions.filter_map(|version| version.child).flat_map(|child| self.inventory.subtree(child));
        let inside: Vec<_> =
            stacks.flat_map(|stack| self.inventory.resources_of(stack)).map(|row| row.id).collect();
        for resource in inside.into_iter().chain([resource]) {
            self.abandon_unless_deleting(resource);
        }
    }

    pub fn time_out(&mut self, resource: ResourceId) {
        let Some(operation) = self.locks.holder(resource) else { return };
        if matches!(operation.next, Next::Child { .. }) {
            // The child's operations have limits of their own, so only one that the template sets covers it.
            if operation.policy.timeout.is_none() {
                return;
            }
            self.stop_child(operation.version);
        }
        self.abandon(resource, Abandonment::TimedOut);
    }

    fn abandon(&mut self, resource: ResourceId, why: Abandonment) {
        let Some(operation) = self.locks.operations.edit(&resource) else { return };
        operation.abandoned = Some(why);
        if !operation.pace.calling {
            self.proceed(resource, Duration::ZERO);
        }
    }

    /// Whether it is a delete that was to make way for a node which has failed since.
    fn is_orphaned(&self, operation: &Operation) -> bool {
        let makes_way =
            |claim: &Claim| claim.purpose == Purpose::Remove && self.arrivals.get(&claim.node).is_some();
        !operation.effective && operation.claim.as_ref().is_some_and(makes_way)
    }

    /// Ends an operation that is between calls, if another call would serve nobody.
    pub fn end_if_pointless(&mut self, resource: ResourceId) -> bool {
        let Some(operation) = self.locks.holder(resource).filter(|operation| !operation.pace.calling) else {
            return false;
        };
        let unwanted =
            operation.abandoned.is_some() || !self.is_claimed(operation) || self.is_orphaned(operation);
        let recorded =
            self.inventory.version(operation.version).is_some_and(|version| version.state.is_some());
        let pointless = match (&operation.next, operation.abandoned) {
            _ if operation.is_delegating() => unwanted,
            (Next::Begin, _) if !operation.effective => unwanted,
            (Next::Begin, Some(_)) if recorded || !operation.uncertain => true,
            // Without a state it is followed until it has one, but not past its deadline.
            (_, Some(Abandonment::TimedOut)) => !recorded,
            _ => false,
        };
        if pointless {
            self.end_operation(resource, Ending::Abandoned);
        }
        pointless
    }

    /// Arranges the next call of an operation that is between calls.
    pub fn proceed(&mut self, resource: ResourceId, pause: Duration) {
        if self.end_if_pointless(resource) {
            return;
        }
        let Some(operation) = self.locks.holder(resource) else { return };
        let recorded =
            self.inventory.version(operation.version).is_some_and(|version| version.state.is_some());
        if matches!(operation.next, Next::Child { .. }) {
            return;
        }
        if pause.is_zero() || (operation.abandoned.is_some() && recorded) {
            self.queue_call(resource);
        } else {
            let time = self.now + pause;
            self.timers.set(Timer::Call(resource), time);
        }
    }

    pub fn queue_call(&mut self, resource: ResourceId) {
        self.timers.cancel(&Timer::Call(resource));
        let Some(operation) = self.locks.operations.edit_unstored(&resource) else { return };
        let version = operation.version;
        if !std::mem::replace(&mut operation.pace.queued, true)
            && let Some(resource_type) =
                self.inventory.version(version).map(|version| version.resource_type.clone())
        {
            self.enqueue(&resource_type, Want::Call(resource));
        }
    }

    /// Makes the call that has been given a permit.
    pub fn make_call(&mut self, resource: ResourceId) {
        let Some(operation) = self.locks.holder(resource).filter(|operation| operation.pace.queued) else {
            return;
        };
        if self.is_orphaned(operation) {
            return self.end_operation(resource, Ending::Abandoned);
        }
        let Some(version) = self.inventory.version(operation.version) else { return };
        let calling_off = operation.abandoned.is_some() && version.state.is_some();
        let Some(method) = self.method(operation, version, calling_off) else {
            return self.end_operation(resource, Ending::refused("its record has no state".into()));
        };
        let (subject, build, verb) = (self.subject(version), operation.build, operation.verb.clone());
        let (first, beginning) = (operation.deadline.is_none(), operation.next == Next::Begin);
        if first {
            if verb == Verb::Delete && self.inventory.resource(resource).is_some_and(|row| !row.wanted) {
                self.advance_life(resource, Life::Dying);
            }
            self.emit(
                subject.path.clone(),
                EventKind::Started { resource_type: subject.resource_type.clone(), verb },
            );
            self.start_clock(resource);
        }
        // A poll needs no commit: after a restart it is taken to be in doubt anyway.
        let operations = &mut self.locks.operations;
        if let Some(operation) =
            if beginning { operations.edit(&resource) } else { operations.edit_unstored(&resource) }
        {
            operation.sent = beginning;
            operation.pace =
                Pace { calling: true, calling_off, queued: false, ..std::mem::take(&mut operation.pace) };
        }
        self.send(Caller::Operation(resource), subject, Some(build), method);
    }

    fn method(&self, operation: &Operation, version: &Version, abandoned: bool) -> Option<Method> {
        let attempt = Attempt { key: operation.key.clone(), uncertain: operation.uncertain, abandoned };
        let old = || operation.old.clone().or_else(|| version.existing());
        let properties = operation.properties.clone();
        Some(match (&operation.next, &operation.verb) {
            (Next::Begin, Verb::Create) => Method::Create { attempt, properties },
            (Next::Begin, Verb::Update) => Method::Update { attempt, old: old()?, properties },
            (Next::Begin, Verb::Delete) => Method::Delete { attempt, old: old()? },
            (Next::Begin, Verb::Act(name)) => Method::Act {
                attempt,
                action: Action { name: name.clone(), arguments: properties },
                old: old()?,
            },
            (Next::Check { checkpoint, child }, verb) => {
                let check = Check {
                    verb: verb.clone(),
                    old: if *verb == Verb::Create { None } else { old() },
                    properties: if matches!(verb, Verb::Create | Verb::Update) {
                        properties
                    } else {
                        version.properties.clone()
                    },
                    state: version.state.clone(),
                    checkpoint: checkpoint.clone(),
                    child: child.as_ref().map(|end| self.child_outcome(version, end)),
                };
                Method::CheckComplete { attempt, check: Box::new(check) }
            }
            (Next::Child { .. }, _) => return None,
        })
    }
}
