//! What a provider's answer does to its operation, and the one way out of an operation.

use std::time::Duration;

use sinter_model::id::{ResourceId, VersionId};
use sinter_model::provider::{Answer, Failure, FailureKind, Opaque, Progress, State, Verb};

use crate::child::ChildEnd;
use crate::event::{EventKind, OperationResult};
use crate::graph::{Node, NodeRef};
use crate::operation::{Abandonment, Claim, Next, Operation, Purpose};
use crate::report::{Change, Fault};
use crate::sync_point::Arrival;
use crate::timer::Timer;
use crate::traversal::Cause;
use crate::tree::Engine;
use crate::{decision, limits};

pub(crate) enum Ending {
    Done,
    NeedsReplacement,
    Abandoned,
    Failed(Cause, Verdict),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The provider has said that the operation is over, and what exists.
    Final,
    /// The host has stopped trying. A later traversal may try again.
    GivenUp,
    /// No call can find out what happened.
    InDoubt,
}

impl Ending {
    pub fn refused(reason: String) -> Self {
        Self::Failed(Cause::Reason(reason), Verdict::Final)
    }

    pub fn in_doubt(reason: String) -> Self {
        Self::Failed(Cause::Reason(reason), Verdict::InDoubt)
    }
}

impl Engine<'_> {
    pub fn progress(&mut self, resource: ResourceId, answer: Answer) {
        let Some(operation) = self.locks.operations.edit_unstored(&resource) else { return };
        operation.pace.calling = false;
        let (version, creating) = (operation.version, operation.verb == Verb::Create);
        let recorded = self.inventory.version(version).is_some_and(|version| version.state.is_some());
        match answer {
            Answer::Progress(Progress::Done(None)) if creating && !recorded => {
                self.lost(resource, "the provider finished a create and gave no state".into());
            }
            Answer::Progress(Progress::Done(state)) => {
                self.record_state(resource, state);
                self.end_operation(resource, Ending::Done);
            }
            Answer::Progress(Progress::Pending { state, checkpoint, retry_after, note }) => {
                self.record_state(resource, state);
                self.pending(resource, checkpoint, retry_after, note);
            }
            Answer::Progress(Progress::Child { work, state, checkpoint }) => {
                self.record_state(resource, Some(state));
                self.advance_to(resource, Next::Child { checkpoint, since: self.now });
                self.delegate(resource, work);
            }
            Answer::Failure(failure) => self.failed(resource, failure),
            Answer::NotRun(reason) => {
                self.end_operation(resource, Ending::Failed(Cause::Reason(reason), Verdict::GivenUp))
            }
            Answer::Lost(reason) => self.lost(resource, reason),
            Answer::Proposal(_) | Answer::Read(_) | Answer::Upgraded(_) => {
                self.lost(resource, "the provider's answer does not fit the call".into());
            }
        }
    }

    fn record_state(&mut self, resource: ResourceId, state: Option<State>) {
        let Some((state, operation)) = state.zip(self.locks.holder(resource)) else { return };
        let Some(version) =
            self.inventory.version(operation.version).filter(|v| v.state.as_ref() != Some(&state))
        else {
            return;
        };
        let (id, before) = (version.id, version.existing());
        let is_first = before.is_none();
        if let Some(operation) = self.locks.operations.edit(&resource) {
            operation.effective = true;
            operation.old = operation.old.take().or(before.filter(|_| operation.verb != Verb::Create));
        }
        self.inventory.edit_version(id, |version| version.state = Some(state));
        if is_first {
            self.inventory.outdate_twins(id);
        }
    }

    /// Records that a call has brought the operation forward. A poll that changes nothing writes nothing.
    fn advance_to(&mut self, resource: ResourceId, next: Next) {
        let operations = &mut self.locks.operations;
        let same = operations.get(&resource).is_some_and(|operation| operation.next == next);
        if let Some(operation) =
            if same { operations.edit_unstored(&resource) } else { operations.edit(&resource) }
        {
            operation.next = next;
            (operation.sent, operation.uncertain, operation.effective) = (false, false, true);
            operation.pace.failures = 0;
        }
    }

    fn pending(
        &mut self,
        resource: ResourceId,
        checkpoint: Opaque,
        retry_after: Option<Duration>,
        note: Option<String>,
    ) {
        self.advance_to(resource, Next::Check { checkpoint, child: None });
        let Some(pace) = self.locks.operations.edit_unstored(&resource).map(|operation| &mut operation.pace)
        else {
            return;
        };
        if pace.calling_off {
            return self.end_operation(resource, Ending::Abandoned);
        }
        pace.polls = pace.polls.saturating_add(1);
        let pause = retry_after.unwrap_or(limits::poll_pause(pace.polls)).max(limits::MIN_PAUSE);
        if std::mem::replace(&mut pace.remark, note.clone()) != note
            && let Some(note) = note
        {
            self.emit_for(resource, EventKind::Pending { note });
        }
        self.proceed(resource, pause);
    }

    fn failed(&mut self, resource: ResourceId, failure: Failure) {
        let reason = failure.describe();
        self.record_state(resource, failure.state);
        let Some(operation) = self.locks.holder(resource) else { return };
        let ending = match failure.kind {
            FailureKind::Transient => {
                return self.retry(resource, reason, false, limits::MAX_FAILED_CALLS, failure.retry_after);
            }
            FailureKind::Interrupted => {
                return self.retry(resource, reason, true, limits::MAX_FAILED_CALLS, failure.retry_after);
            }
            FailureKind::Undecidable => Ending::in_doubt(reason),
            FailureKind::NeedsReplacement if operation.verb == Verb::Update => Ending::NeedsReplacement,
            FailureKind::Permanent | FailureKind::NeedsReplacement => match &operation.next {
                Next::Check { child: Some(ChildEnd::Failed(faults)), .. }
                    if repeats(&failure.message, faults) =>
                {
                    Ending::Failed(Cause::Child(faults.clone()), Verdict::Final)
                }
                _ => Ending::refused(reason),
            },
        };
        self.end_operation(resource, ending);
    }

    fn lost(&mut self, resource: ResourceId, reason: String) {
        self.retry(resource, reason, true, limits::MAX_LOST_CALLS, None);
    }

    fn retry(
        &mut self,
        resource: ResourceId,
        reason: String,
        uncertain: bool,
        tries: u32,
        retry_after: Option<Duration>,
    ) {
        let Some(operation) = self.locks.operations.edit(&resource) else { return };
        operation.sent = false;
        operation.uncertain |= uncertain;
        operation.effective |= uncertain;
        // A provider that says when to come back is being throttled, and only the deadline limits that.
        operation.pace.failures += u32::from(retry_after.is_none());
        let pause =
            retry_after.unwrap_or(limits::retry_pause(operation.pace.failures)).max(limits::MIN_PAUSE);
        if uncertain && operation.next == Next::Begin && !operation.repeatable {
            self.end_operation(resource, Ending::in_doubt(reason));
        } else if operation.pace.calling_off {
            self.end_operation(resource, Ending::Abandoned);
        } else if operation.pace.failures >= tries {
            let reason = format!("{reason} (tried {} times)", operation.pace.failures);
            self.end_operation(resource, Ending::Failed(Cause::Reason(reason), Verdict::GivenUp));
        } else {
            operation.pace.remark = Some(reason.clone());
            self.emit_for(resource, EventKind::Retrying { reason });
            self.proceed(resource, pause);
        }
    }

    /// Every operation ends here. In one commit it records the result, releases the lock, and wakes the
    /// current traversal's nodes for the resource, whichever traversal began the operation.
    pub fn end_operation(&mut self, resource: ResourceId, ending: Ending) {
        let Some(operation) = self.locks.operations.remove(&resource) else { return };
        self.timers.cancel(&Timer::Call(resource));
        self.timers.cancel(&Timer::Deadline(resource));
        let claim = operation.claim.clone().filter(|_| self.is_claimed(&operation));
        let path = self.inventory.path(resource);
        let ending = self.explain(&operation, ending);
        let change = self.change_made(&operation);
        let undecided = match &ending {
            Ending::Done => {
                self.record_success(&operation);
                false
            }
            unfinished => self.record_unfinished(&operation, unfinished),
        };
        let cause = match &ending {
            Ending::Failed(cause, _) if undecided => Some(Cause::Undecided(undecided_reason(&cause.text()))),
            Ending::Failed(cause, _) => Some(cause.clone()),
            _ => None,
        };
        if operation.deadline.is_some() {
            let result = match (&ending, &cause) {
                (_, Some(Cause::Undecided(reason))) => OperationResult::Undecided(reason.clone()),
                (_, Some(cause)) => OperationResult::Failed(cause.text()),
                (Ending::Done, _) => OperationResult::Done,
                (Ending::NeedsReplacement, _) => OperationResult::NeedsReplacement,
                _ => OperationResult::Abandoned,
            };
            self.emit(path, EventKind::Finished { verb: operation.verb.clone(), result });
        }
        self.drop_if_nothing_exists(operation.version);
        if let Some(Claim { node, purpose, .. }) = claim {
            match (purpose, &ending, cause) {
                (Purpose::Settle, _, Some(cause)) if undecided => {
                    self.fail_removal(&node, operation.version, cause)
                }
                (Purpose::Remove, _, Some(cause)) => self.fail_removal(&node, operation.version, cause),
                (Purpose::Finish, _, Some(cause)) => self.fail_node(&node, &cause),
                (Purpose::Finish, Ending::Done, _) => self.finish_node(&node, operation.version, change),
                (Purpose::Finish, Ending::NeedsReplacement, _) => {
                    if let Ok(notes) = self.notes(&node) {
                        notes.refused.insert(operation.version);
                    }
                }
                _ => {}
            }
            self.wake(node);
        }
        self.wake_waiters(resource);
    }

    /// Turns the end of an operation that ran out of time into a failure that says so.
    fn explain(&self, operation: &Operation, ending: Ending) -> Ending {
        let verdict = match (&ending, operation.abandoned) {
            (Ending::Abandoned, Some(Abandonment::TimedOut)) => Verdict::GivenUp,
            (Ending::Failed(_, verdict), Some(Abandonment::TimedOut)) if operation.pace.calling_off => {
                *verdict
            }
            _ => return ending,
        };
        let allowed = humantime::format_duration(self.time_allowed(operation.policy));
        let remark = operation.pace.remark.as_ref().map(|remark| format!(": {remark}")).unwrap_or_default();
        Ending::Failed(
            Cause::Reason(format!("the {} timed out after {allowed}{remark}", operation.verb)),
            verdict,
        )
    }

    /// What the operation would amount to, if it succeeded and left the resource at the same version.
    fn change_made(&self, operation: &Operation) -> Change {
        let visit = self.inventory.version(operation.version).is_some_and(|version| {
            version.child.is_some()
                && version.unfinished.is_none()
                && version.properties.same_data(&operation.properties)
        });
        let unmade = self
            .inventory
            .version(operation.version)
            .is_some_and(|version| version.unfinished == Some(Verb::Create));
        match operation.verb {
            Verb::Create => Change::Created,
            _ if unmade => Change::Created,
            _ if visit => Change::Kept,
            _ => Change::Updated,
        }
    }

    fn finish_node(&mut self, node: &NodeRef, version: VersionId, change: Change) {
        match node.node {
            Node::Converge(_) => self.converged(node, version, change),
            _ => self.record_arrival(node, Arrival::Done),
        }
    }

    fn record_success(&mut self, operation: &Operation) {
        let id = operation.version;
        match operation.verb {
            Verb::Create | Verb::Update => {
                let catalog = self.catalog;
                self.inventory.edit_version(id, |version| {
                    if operation.verb == Verb::Update
                        && let Ok(info) = catalog.describe(&version.resource_type)
                    {
                        version.identify(decision::identity(
                            &version.resource_type,
                            &info,
                            &operation.properties,
                        ));
                    }
                    version.properties = operation.properties.clone();
                    version.policy = operation.policy;
                    version.unfinished = None;
                });
                self.make_current_if_none(id);
            }
            Verb::Delete => {
                self.note_deleted(id);
                self.inventory.edit_version(id, |version| {
                    (version.state, version.parked) = (None, None);
                    version.identify(None);
                });
            }
            Verb::Act(_) => {}
        }
    }

    /// Records what may be left of an operation that did not succeed. True if that leaves it undecided.
    fn record_unfinished(&mut self, operation: &Operation, ending: &Ending) -> bool {
        let verdict = match ending {
            Ending::Failed(_, verdict) => *verdict,
            Ending::Abandoned => Verdict::GivenUp,
            Ending::Done | Ending::NeedsReplacement => Verdict::Final,
        };
        let pending = matches!(operation.next, Next::Check { child: None, .. });
        // A refused delete changed nothing, so a rollback may keep the object. A refused update may have.
        let refused_update =
            operation.verb == Verb::Update && matches!(ending, Ending::Failed(_, Verdict::Final));
        let disturbed = operation.effective || refused_update || verdict == Verdict::InDoubt;
        let Some(version) = self.inventory.version(operation.version) else { return false };
        let undecided = version.state.is_none()
            && (verdict == Verdict::InDoubt
                || (verdict == Verdict::GivenUp && (pending || operation.uncertain)));
        let resumable = pending
            && verdict == Verdict::GivenUp
            && version.child.is_none()
            && matches!(operation.verb, Verb::Create | Verb::Update);
        let parked = (undecided || resumable).then(|| Operation {
            old: operation
                .old
                .clone()
                .or_else(|| version.existing().filter(|_| operation.verb == Verb::Update)),
            sent: false,
            needs_person: verdict == Verdict::InDoubt,
            claim: None,
            ..operation.clone()
        });
        if !disturbed && version.unfinished.is_none() && !version.aliases.is_empty() {
            self.inventory.edit_version(operation.version, |version| version.aliases.clear());
        }
        // An update that changed nothing has not made the object use anything new.
        if let Some((requires, formerly)) =
            operation.pace.prior_dependencies.as_deref().filter(|_| !disturbed)
        {
            self.inventory.edit_version(operation.version, |version| {
                let tried = std::mem::replace(&mut version.requires, requires.clone());
                version.formerly.retain(|id| !requires.contains(id));
                version.formerly.extend(formerly.iter().filter(|id| tried.contains(id)));
            });
        }
        if disturbed && !matches!(operation.verb, Verb::Act(_)) {
            self.inventory.edit_version(operation.version, |version| {
                version.unfinished = Some(operation.verb.clone());
                version.parked = parked.map(Box::new);
                // What is half deleted can only be replaced, so no run could lift its protection.
                version.policy.protect &= operation.verb != Verb::Delete;
            });
        }
        self.make_current_if_none(operation.version);
        undecided
    }

    fn make_current_if_none(&mut self, id: VersionId) {
        let exists = self.inventory.version(id).is_some_and(|version| version.state.is_some());
        if exists && let Some(resource) = self.inventory.resources.edit(&id.resource) {
            resource.current.get_or_insert(id);
        }
    }

    fn drop_if_nothing_exists(&mut self, id: VersionId) {
        let empty = |version: &crate::inventory::Version| {
            version.state.is_none() && version.parked.is_none() && version.child.is_none()
        };
        if self.inventory.version(id).is_some_and(empty) {
            self.forget_version(id);
        }
    }
}

/// Whether a provider's message passes on its child's failure. The sandbox may have shortened it.
fn repeats(message: &str, faults: &[Fault]) -> bool {
    let opening = |text: &str| text.chars().take(80).collect::<String>();
    opening(message) == opening(&Fault::join(faults))
}

pub(crate) fn undecided_reason(reason: &str) -> String {
    format!(
        "undecided whether the create made an object: {reason}. Find out, then run `sinter resolve` with \
         --adopt ID, --retry or --forget"
    )
}
