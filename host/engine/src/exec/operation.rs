//! One create, update, delete or action: how it begins, is called, and is abandoned.

use std::time::Duration;

use sinter_model::catalog::TypeInfo;
use sinter_model::id::{ResourceId, VersionId};
use sinter_model::provider::{
    Action, Attempt, Build, Check, ChildOutcome, ChildResult, Method, ResourceType, Verb,
};
use sinter_model::{Time, Value};

use crate::exec::effect::Effect;
use crate::exec::ending::{self, Ending, Finality, end_operation};
use crate::exec::turn::{Flow, Halt, Turn, broken};
use crate::exec::{life, node, server};
use crate::record::event::{EventKind, Life};
use crate::record::node::NodeRef;
use crate::record::operation::{
    Abandonment, ChildEnd, Claim, Impact, Nesting, Next, Operation, Policy, Purpose,
};
use crate::record::report::{Change, Fault};
use crate::record::resource::Version;
use crate::state::answers::Subject;
use crate::state::calls::{Caller, Calls, Outstanding, Waiter};
use crate::state::inventory::Inventory;
use crate::state::operations::{CallState, Pace};
use crate::state::timer::Timer;

/// An operation that is ready to [`begin`].
pub fn new(
    turn: &mut Turn,
    version: VersionId,
    info: &TypeInfo,
    verb: Verb,
    properties: Value,
    policy: Policy,
) -> Operation {
    Operation {
        version,
        key: turn.tokens.uuid(),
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
        impact: Impact::Nothing,
        abandoned: None,
        deadline: None,
    }
}

/// Takes the free lock, for a new operation or one that was parked. The node is woken when it ends.
pub fn begin(turn: &mut Turn, node: &NodeRef, purpose: Purpose, operation: Operation, pace: Pace) -> Halt {
    let resource = operation.version.resource;
    let (claim, abandoned) =
        (claim(turn, node, purpose), (purpose == Purpose::Settle).then_some(Abandonment::Unwanted));
    turn.journal.need_build(operation.build);
    turn.operations.begin(Operation { claim, abandoned, deadline: None, ..operation }, pace);
    proceed(turn, resource, Duration::ZERO);
    Halt::Wait
}

/// Whether the holder of a lock belongs to nobody, and can be taken over as it is.
pub fn is_adoptable(turn: &Turn, operation: &Operation) -> bool {
    turn.inventory.version(operation.version).is_some_and(|version| version.child.is_none())
        && !turn.traversals.claims(operation)
        && !turn.operations.call_state(operation.version.resource).is_last()
}

/// Takes over an operation that an earlier traversal began, and gives it its full time again.
pub fn adopt(
    turn: &mut Turn,
    resource: ResourceId,
    node: &NodeRef,
    purpose: Purpose,
    policy: Policy,
    nesting: Option<Nesting>,
) {
    turn.operations.adopt(resource, claim(turn, node, purpose), policy, nesting);
    set_deadline(turn, resource, turn.now + ending::time_allowed(turn.run, policy));
}

fn claim(turn: &Turn, node: &NodeRef, purpose: Purpose) -> Option<Claim> {
    Some(Claim { traversal: turn.traversals.get(node.stack)?.id, node: node.clone(), purpose })
}

pub fn set_deadline(turn: &mut Turn, resource: ResourceId, deadline: Time) {
    turn.operations.set_deadline(resource, deadline);
    turn.timers.set(Timer::Deadline(resource), deadline);
}

/// Carries on the operations that the rows show to be under way.
pub fn resume_all(turn: &mut Turn) {
    for resource in turn.operations.locked() {
        turn.operations.recover(resource);
        let Some(operation) = turn.operations.holder(resource) else { continue };
        if let Some(deadline) = operation.deadline {
            turn.timers.set(Timer::Deadline(resource), deadline);
        }
        if operation.is_beyond_repeating() {
            let reason = "the host stopped before it had the answer".into();
            end_operation(turn, resource, Ending::failed(reason, Finality::InDoubt));
        } else {
            proceed(turn, resource, Duration::ZERO);
        }
    }
}

/// Waits for a lock that is held, and abandons its holder unless the current traversal wants it.
pub fn wait_for_lock(turn: &mut Turn, resource: ResourceId, node: &NodeRef) -> Halt {
    let halt = node::wait_on(turn, resource, node);
    abandon_unless_claimed(turn, resource);
    halt
}

pub fn abandon_unless_claimed(turn: &mut Turn, resource: ResourceId) {
    if turn
        .operations
        .holder(resource)
        .is_some_and(|it| !turn.traversals.claims(it) && it.abandoned.is_none())
    {
        abandon(turn, resource, Abandonment::Unwanted);
    }
}

/// The request is over. What was abandoned before does not sit out its pause either.
pub fn call_off(turn: &mut Turn, resource: ResourceId) {
    if let Some(operation) = turn.operations.holder(resource) {
        abandon(turn, resource, operation.abandoned.unwrap_or(Abandonment::Unwanted));
    }
}

/// A delete is left to finish: whatever follows wants that too.
pub fn abandon_unless_deleting(turn: &mut Turn, resource: ResourceId) {
    if turn.operations.holder(resource).is_some_and(|holder| holder.verb != Verb::Delete) {
        abandon_unless_claimed(turn, resource);
    }
}

/// Calls off what is being made of a resource that has to go, in its child stacks too.
pub fn abandon_within(turn: &mut Turn, resource: ResourceId) {
    if turn.operations.is_empty() {
        return;
    }
    let versions = turn.inventory.resource(resource).into_iter().flat_map(|row| &row.versions);
    let inside: Vec<_> =
        versions.flat_map(|version| turn.inventory.members(version)).map(|row| row.id).collect();
    for resource in inside.into_iter().chain([resource]) {
        abandon_unless_deleting(turn, resource);
    }
}

/// Ends the traversals below a version where they stand, and calls off their operations.
pub fn stop_child(turn: &mut Turn, owner: VersionId) {
    let Some(version @ Version { child: Some(child), .. }) = turn.inventory.version(owner) else { return };
    let inside: Vec<_> = turn.inventory.members(version).map(|row| row.id).collect();
    for stack in turn.inventory.subtree(*child) {
        life::drop_traversal(turn, stack);
    }
    for resource in inside {
        abandon_unless_claimed(turn, resource);
    }
}

pub fn time_out(turn: &mut Turn, resource: ResourceId) {
    let Some(operation) = turn.operations.holder(resource) else { return };
    if operation.waits_for_child() {
        // The child's operations have limits of their own, so only one that the template sets covers it.
        if operation.policy.timeout.is_none() {
            return;
        }
        let owner = operation.version;
        let inside =
            turn.inventory.version(owner).into_iter().flat_map(|version| turn.inventory.members(version));
        let awaited = awaited(turn, inside.map(|row| row.id));
        turn.operations.remark_on(resource, awaited.map(|awaited| format!("waiting for {awaited}")));
        stop_child(turn, owner);
    }
    abandon(turn, resource, Abandonment::TimedOut);
}

/// Names the first few of these resources that are being worked on, each with its provider's last word.
pub fn awaited(turn: &Turn, resources: impl Iterator<Item = ResourceId>) -> Option<String> {
    let busy = resources.filter(|id| turn.operations.holder(*id).is_some_and(|it| !it.is_delegating()));
    let (mut remarked, silent): (Vec<_>, Vec<_>) = busy.partition(|id| turn.operations.remark(*id).is_some());
    remarked.extend(silent);
    let describe = |id: &ResourceId| match turn.operations.remark(*id) {
        Some(remark) => format!("{} ({remark})", turn.inventory.path(*id)),
        None => turn.inventory.path(*id).to_string(),
    };
    (!remarked.is_empty()).then(|| remarked.iter().take(10).map(describe).collect::<Vec<_>>().join(", "))
}

fn abandon(turn: &mut Turn, resource: ResourceId, why: Abandonment) {
    turn.operations.abandon(resource, why);
    if !turn.operations.call_state(resource).is_out() {
        proceed(turn, resource, Duration::ZERO);
    }
}

/// Whether it is a delete that was to make way for a node which has failed since.
fn is_orphaned(turn: &Turn, operation: &Operation) -> bool {
    let makes_way =
        |claim: &Claim| claim.purpose == Purpose::Remove && turn.traversals.arrival(&claim.node).is_some();
    operation.impact == Impact::Nothing && operation.claim.as_ref().is_some_and(makes_way)
}

/// Ends an operation that is between calls, if another call would serve nobody.
pub fn end_if_pointless(turn: &mut Turn, resource: ResourceId) -> bool {
    let Some(operation) =
        turn.operations.holder(resource).filter(|_| !turn.operations.call_state(resource).is_out())
    else {
        return false;
    };
    let unwanted =
        operation.abandoned.is_some() || !turn.traversals.claims(operation) || is_orphaned(turn, operation);
    let recorded = || turn.inventory.has_object(operation.version);
    let pointless = match (&operation.next, operation.abandoned) {
        _ if operation.is_delegating() => unwanted,
        (Next::Begin, _) if operation.impact == Impact::Nothing => unwanted,
        (Next::Begin, Some(_)) if recorded() || operation.impact != Impact::Uncertain => true,
        // Without a state it is followed until it has one, but not past its deadline.
        (_, Some(Abandonment::TimedOut)) => !recorded(),
        _ => false,
    };
    if pointless {
        end_operation(turn, resource, Ending::Abandoned);
    }
    pointless
}

/// Arranges the next call of an operation that is between calls.
pub fn proceed(turn: &mut Turn, resource: ResourceId, pause: Duration) {
    if end_if_pointless(turn, resource) {
        return;
    }
    let Some(operation) = turn.operations.holder(resource).filter(|it| !it.waits_for_child()) else { return };
    if pause.is_zero() || (operation.abandoned.is_some() && turn.inventory.has_object(operation.version)) {
        queue_call(turn, resource);
    } else {
        turn.timers.set(Timer::Call(resource), turn.now + pause);
    }
}

pub fn queue_call(turn: &mut Turn, resource: ResourceId) {
    turn.timers.cancel(&Timer::Call(resource));
    let Some(operation) = turn.operations.holder(resource) else { return };
    let Some(version) = turn.inventory.version(operation.version) else {
        return end_operation(
            turn,
            resource,
            Ending::failed(broken("an operation has no version"), Finality::Final),
        );
    };
    let enqueue = if operation.deadline.is_none() { Calls::put_first } else { Calls::enqueue };
    if turn.operations.queue(resource) {
        enqueue(turn.calls, turn.catalog, &version.resource_type, Waiter::Call(resource));
    }
}

/// Holds the node back until a call to this provider could be made at once.
pub fn permit(turn: &mut Turn, resource_type: &ResourceType, node: &NodeRef) -> Flow<()> {
    if turn.calls.has_permit(turn.catalog, resource_type, turn.run.parallel()) {
        return Ok(());
    }
    turn.calls.enqueue(turn.catalog, resource_type, Waiter::Node(node.clone()));
    Err(Halt::Wait)
}

/// Makes the call that has been given a permit.
pub fn make_call(turn: &mut Turn, resource: ResourceId) {
    let is_queued = turn.operations.call_state(resource) == CallState::Queued;
    let Some(id) = turn.operations.holder(resource).filter(|_| is_queued).map(|it| it.version) else {
        return;
    };
    if let Some(resource_type) = turn.inventory.version(id).map(|version| version.resource_type.clone())
        && let Err(reason) = server::check(turn, &resource_type)
    {
        return end_operation(turn, resource, Ending::failed(reason, Finality::GivenUp));
    }
    let Some(operation) = turn.operations.holder(resource) else { return };
    if is_orphaned(turn, operation) {
        return end_operation(turn, resource, Ending::Abandoned);
    }
    let is_last = operation.abandoned.is_some() && turn.inventory.has_object(operation.version);
    let version = turn.inventory.version(operation.version);
    let Some((version, method)) =
        version.and_then(|it| Some((it, method(turn.inventory, operation, it, is_last)?)))
    else {
        return end_operation(
            turn,
            resource,
            Ending::failed(broken("an operation has no object"), Finality::Final),
        );
    };
    let (subject, build) = (subject(turn.inventory, version), operation.build);
    if operation.deadline.is_none() {
        let (verb, deadline) =
            (operation.verb.clone(), turn.now + ending::time_allowed(turn.run, operation.policy));
        let visit = ending::change_made(turn.inventory, operation) == Change::Kept;
        if verb == Verb::Delete && turn.inventory.resource(resource).is_some_and(|row| !row.wanted) {
            turn.inventory.advance_life(turn.journal, resource, Life::Dying);
        }
        let resource_type = subject.resource_type.clone();
        turn.journal.emit(subject.path.clone(), EventKind::Started { resource_type, verb, visit });
        set_deadline(turn, resource, deadline);
    }
    turn.operations.call(resource, is_last);
    send(turn, Caller::Operation(resource), subject, Some(build), method);
}

pub fn subject(inventory: &Inventory, version: &Version) -> Subject {
    let (resource_type, unique_name) = (version.resource_type.clone(), version.unique_name.clone());
    Subject {
        resource_type,
        path: inventory.path(version.id.resource),
        unique_name,
        ignored: version.ignored.clone(),
    }
}

/// The caller must have a permit.
pub fn send(turn: &mut Turn, caller: Caller, subject: Subject, build: Option<Build>, method: Method) {
    let id = turn
        .calls
        .send(turn.catalog, Outstanding { caller, subject: subject.clone(), method: method.name() });
    turn.effects.push(Effect::Call(id, subject.call(&turn.journal.head().name, build, method)));
}

fn method(
    inventory: &Inventory,
    operation: &Operation,
    version: &Version,
    abandoned: bool,
) -> Option<Method> {
    let attempt =
        Attempt { key: operation.key.clone(), uncertain: operation.impact == Impact::Uncertain, abandoned };
    let old = || operation.old.clone().or_else(|| version.existing());
    let properties = operation.properties.clone();
    Some(match (&operation.next, &operation.verb) {
        (Next::Begin, Verb::Create) => Method::Create { attempt, properties },
        (Next::Begin, Verb::Update) => Method::Update { attempt, old: old()?, properties },
        (Next::Begin, Verb::Delete) => Method::Delete { attempt, old: old()? },
        (Next::Begin, Verb::Act(name)) => {
            Method::Act { attempt, action: Action { name: name.clone(), arguments: properties }, old: old()? }
        }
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
                child: child.as_ref().map(|end| child_outcome(inventory, version, end)),
                unwanted: operation.abandoned.is_some(),
            };
            Method::CheckComplete { attempt, check: Box::new(check) }
        }
        (Next::Child { .. }, _) => return None,
    })
}

fn child_outcome(inventory: &Inventory, version: &Version, end: &ChildEnd) -> ChildOutcome {
    match end {
        ChildEnd::Missing => ChildOutcome::Missing,
        ChildEnd::Failed(faults) => ChildOutcome::Failed(Fault::join(faults)),
        ChildEnd::Complete => {
            let outputs =
                version.child.and_then(|child| inventory.stack(child)).map(|row| row.outputs.values.clone());
            let members = version.child.into_iter().flat_map(|child| inventory.resources_of(child));
            let resources = members.filter(|member| member.wanted).filter_map(|member| {
                let state = member.current_version().filter(|it| !it.looked_up)?.state.as_ref()?;
                let entry =
                    [("reference", state.reference_value()), ("attributes", state.attributes.clone())];
                Some((member.name.clone(), Value::map(entry)))
            });
            let (outputs, resources) = (outputs.unwrap_or_else(Value::empty_map), Value::map(resources));
            ChildOutcome::Complete(ChildResult { outputs, resources })
        }
    }
}
