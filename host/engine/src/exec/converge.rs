//! The converge node: takes the step that brings one resource to its desired state.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{State, Verb};
use sinter_template::Resolved;

use crate::exec::notebook::{Decision, Wanted};
use crate::exec::turn::{Flow, Halt, Turn, broken};
use crate::exec::{delete_first, import, life, lookahead, node, operation, query, wanted};
use crate::plan::decide::{self, Creation, Facts, Reading, Step};
use crate::plan::delete_first::{rivals, usurps};
use crate::plan::guard::{self, Blocked, Loss};
use crate::plan::{predict, weight};
use crate::record::event::EventKind;
use crate::record::identity::Identity;
use crate::record::node::NodeRef;
use crate::record::operation::{Operation, Purpose};
use crate::record::report::{Change, Detail};
use crate::record::resource::{Finding, Version};
use crate::record::selection::Extent;
use crate::record::traversal::Arrival;
use crate::state::moves;
use crate::state::operations::Pace;

pub fn converge(turn: &mut Turn, node: &NodeRef, name: &Arc<str>) -> Flow<()> {
    if wanted::extent(turn, node.stack, name) == Extent::Nothing {
        turn.journal.emit(Arc::default(), EventKind::Kept(1));
        node::arrive(turn, node, Arrival::Done);
        return Ok(());
    } else if turn.traversals.holds_back(node.stack, name) {
        let current = turn.inventory.named(node.stack, name).and_then(|row| row.current);
        if let Some(version) = current.filter(|id| turn.inventory.has_object(*id)) {
            life::note_change(turn, version.resource, Change::Kept, None);
        }
        node::arrive(turn, node, Arrival::Done);
        return Ok(());
    }
    let wanted = match turn.notebook.get(node).and_then(|notes| notes.wanted.clone()) {
        Some(wanted) => wanted,
        None => {
            await_first_permit(turn, node, name)?;
            let wanted = wanted::evaluate(turn, node.stack, name)?;
            turn.notebook.ledger.hold(node.stack, weight::of_resource(&wanted.resource))?;
            Arc::new(wanted)
        }
    };
    let flow = take_step(turn, node, &wanted);
    // A node that ends at once, as most that are kept do, needs no notes. One may have ended its own traversal.
    if matches!(flow, Err(Halt::Wait)) && turn.traversals.blueprint(node.stack).is_some() {
        turn.notebook.of(node).wanted = Some(wanted);
    }
    flow
}

/// A new resource needs a call whatever it comes to, so it waits for that with nothing evaluated and held.
fn await_first_permit(turn: &mut Turn, node: &NodeRef, name: &str) -> Flow<()> {
    if !turn.calls.has_queue() || turn.inventory.named(node.stack, name).is_some() {
        return Ok(());
    }
    let definition =
        turn.traversals.blueprint(node.stack).and_then(|blueprint| blueprint.resources.get(name));
    match definition.map(|definition| turn.traversals.scope(node.stack).resolve(definition)) {
        // A type that cannot be used needs no call, and does not know its provider's limit.
        Some(Ok(resource_type)) if turn.catalog.describe(&resource_type).is_ok() => {
            operation::permit(turn, &resource_type, node)
        }
        _ => Ok(()),
    }
}

fn take_step(turn: &mut Turn, node: &NodeRef, wanted: &Wanted) -> Flow<()> {
    let recorded = |turn: &Turn| turn.inventory.named(node.stack, &wanted.resource.name).map(|row| row.id);
    let resource = recorded(turn);
    if let Some(resource) = resource {
        await_lock(turn, node, resource, wanted)?;
    }
    import::adopt(turn, node, &wanted.resource)?;
    let resource = resource.or_else(|| recorded(turn));
    let mut facts = Facts { reading: resource.and_then(|id| recall(turn, id, wanted)), ..Facts::default() };
    if let Some(notes) = turn.notebook.get(node) {
        facts.refused.extend(notes.refused.keys());
        let in_the_way = notes.in_the_way.iter().filter(|id| turn.inventory.version(**id).is_some());
        delete_first::delete(turn, node, in_the_way.copied().collect())?;
    }
    let step = query::decide(turn, node, node.stack, &wanted.resource, &mut facts)?;
    if let Some(current) = step.replaces(resource.and_then(|id| turn.inventory.resource(id))) {
        check_replacement(turn, node, current, step.version())?;
    }
    match step {
        Step::Keep { version, properties } => {
            turn.inventory.keep(
                version,
                properties,
                &wanted.requires,
                wanted.resource.policy,
                &wanted.resource.ignored,
            );
            turn.journal.emit(Arc::default(), EventKind::Kept(1));
            match import::is_fresh(turn, node, version) {
                true => node::converged(turn, node, version, Change::Created, Some(Detail::Imported)),
                false => node::converged(turn, node, version, Change::Kept, None),
            }
            Ok(())
        }
        Step::Update { version, properties, claims } => {
            update(turn, node, wanted, version, properties, claims)
        }
        Step::Resume(version) => {
            let parked = turn
                .inventory
                .unpark(version)
                .ok_or_else(|| broken("what is to be resumed is not parked"))?;
            Err(start(turn, node, wanted, Operation { policy: wanted.resource.policy, ..parked }))
        }
        Step::Create(creation) => create(turn, node, wanted, resource, creation, &facts),
        Step::Read { version, state } => {
            look_up(turn, node, wanted, version, state.ok_or_else(|| broken("a look-up has read nothing"))?)
        }
        Step::Blocked(blocked) => Err(blocked.into()),
    }
}

/// A rollback or a repair takes what a look-up or an `external_id` found for its desired state, since a newer answer could delete or
/// replace anything, unseen. It looks again only if an object that the look-up depends on has been made again.
fn recall(turn: &Turn, id: ResourceId, Wanted { resource, requires }: &Wanted) -> Option<Reading> {
    let (inventory, desired) = (&*turn.inventory, turn.run.latest().filter(|_| turn.run.restores())?);
    let is_same = |it: &&Version| match &resource.external_id {
        Some(_) => it.external == resource.external_id && it.resource_type == resource.resource_type,
        None => it.looked_up && resource.looks_up,
    };
    let version = inventory.resource(id)?.versions.iter().find(is_same)?;
    let found = version.findings.iter().find(|it| it.desired == Some(desired))?;
    let owners = inventory.with_owners(version.id).skip(1).filter_map(|id| inventory.version(id));
    let stands = found.properties == resource.properties
        && found.requires == *requires
        && owners.flat_map(|owner| &owner.formerly).all(|id| inventory.has_object(*id));
    let state = version.state.clone().filter(|_| stands)?;
    Some(Reading::Found(State { attributes: found.attributes.clone(), ..state }))
}

/// Goes on only if no operation is under way. One that works toward what is wanted is adopted.
fn await_lock(turn: &mut Turn, node: &NodeRef, resource: ResourceId, wanted: &Wanted) -> Flow<()> {
    let Some((holder, row)) = turn.operations.holder(resource).zip(turn.inventory.resource(resource)) else {
        return Ok(());
    };
    if operation::is_adoptable(turn, holder) && decide::is_served_by(&wanted.resource, holder, row) {
        let version = holder.version;
        if let Some(current) = row.current.filter(|current| *current != version) {
            check_replacement(turn, node, current, Some(version))?;
        }
        operation::adopt(
            turn,
            resource,
            node,
            Purpose::Finish,
            wanted.resource.policy,
            wanted.resource.nesting.clone(),
        );
        turn.inventory.rewire(version, &wanted.requires);
        if wanted.resource.info.may_nest() {
            life::take_over_placeholder(turn, version);
        }
    }
    Err(operation::wait_for_lock(turn, resource, node))
}

/// `successor` is the version that takes its place, if that exists already.
fn check_replacement(
    turn: &Turn,
    node: &NodeRef,
    current: VersionId,
    successor: Option<VersionId>,
) -> Result<(), Blocked> {
    let is_entered = || turn.run.extent(|| turn.inventory.path(current.resource)) == Extent::Part;
    if import::is_fresh(turn, node, current) {
        return Err(Blocked::JustImported);
    } else if turn.inventory.has_object(current) && is_entered() {
        return Err(Blocked::Unselected);
    }
    guard::check_destruction(turn.inventory, turn.run, current)?;
    // An undecided create may have turned out to be an upsert, which no plan can tell. The object then stays.
    let mut twins = turn.inventory.version(current).into_iter().flat_map(|it| turn.inventory.same_object(it));
    let limit = turn.run.limit().filter(|_| !twins.any(|twin| Some(twin.id) == successor));
    guard::check_loss(turn.inventory, limit, current, Loss::Replaced).map_err(|blocked| {
        // No preview can foresee what only the update told, so another would show the same.
        match (blocked, turn.notebook.get(node).and_then(|notes| notes.refused.get(&current))) {
            (Blocked::NotApproved(_), Some(reason)) => Blocked::ReplacementNotApproved {
                path: turn.inventory.path(current.resource),
                reason: reason.clone(),
            },
            (blocked, _) => blocked,
        }
    })
}

/// The versions that must go before the node's object can have this identity.
fn obstacles(
    turn: &mut Turn,
    node: &NodeRef,
    claims: Option<Identity>,
    own: Option<VersionId>,
) -> Flow<Vec<VersionId>> {
    if let Some(selection) = turn.run.selection() {
        let mut paths =
            rivals(turn.inventory, claims, own).into_iter().map(|id| turn.inventory.path(id.resource));
        if let Some(path) = paths.find(|path| selection.extent(path) != Extent::Whole) {
            return Err(Blocked::IdentityTaken(path).into());
        }
    }
    delete_first::obstacles(turn, node, claims, own)
}

fn update(
    turn: &mut Turn,
    node: &NodeRef,
    wanted: &Wanted,
    version: VersionId,
    properties: Value,
    claims: Option<Identity>,
) -> Flow<()> {
    let resource = &wanted.resource;
    let obstacles = obstacles(turn, node, claims, Some(version))?;
    delete_first::delete(turn, node, obstacles)?;
    operation::permit(turn, &resource.resource_type, node)?;
    if let Some(identity) = claims {
        turn.inventory.prepare_rename(version, identity);
    }
    let update = operation::new(turn, version, &resource.info, Verb::Update, properties, resource.policy);
    Err(start(turn, node, wanted, update))
}

fn create(
    turn: &mut Turn,
    node: &NodeRef,
    wanted: &Wanted,
    existing: Option<ResourceId>,
    Creation { properties, claims, delete_first: mut targets, placeholder, .. }: Creation,
    facts: &Facts,
) -> Flow<()> {
    let resource = &wanted.resource;
    // A template's plan has seen to this. The old object may be in a stack that is being replaced.
    if turn.traversals.program().is_some()
        && let Some(row) = turn.inventory.find(StackId::ROOT, &node::path(turn.inventory, node))
        && let Some(why) = row.current_version().and_then(|old| guard::unstored_policy(resource.policy, old))
    {
        return Err(why.to_owned().into());
    }
    if let Some(id) = existing
        && std::mem::replace(&mut turn.notebook.of(node).decision, Decision::Replacing { placeholder })
            == Decision::Open
    {
        let successor = match usurps(turn.inventory, node.stack, &resource.name, claims) {
            true => Resolved::UNKNOWN,
            false => predict::changed(resource, None, &properties, facts.proposal(None)),
        };
        lookahead::foresee(turn, node, id, successor);
        life::wake_waiters(turn, id);
    }
    targets.extend(obstacles(turn, node, claims, None)?);
    delete_first::delete(turn, node, targets)?;
    // What a move has set aside has a lock of its own, and this may be an upsert of the object that it is deleting.
    let aside = moves::aside(&resource.name);
    let is_deleting = |id: &ResourceId| turn.operations.holder(*id).is_some_and(|it| it.verb == Verb::Delete);
    let busy = turn.inventory.named_from(node.stack, &aside).map(|row| row.id).find(is_deleting);
    if let Some(id) = busy {
        return Err(operation::wait_for_lock(turn, id, node));
    }
    operation::permit(turn, &resource.resource_type, node)?;

    let version = new_version(turn, node, wanted, placeholder)?;
    turn.inventory.prepare_create(version, properties.clone(), claims);
    let create = operation::new(turn, version, &resource.info, Verb::Create, properties, resource.policy);
    Err(start(turn, node, wanted, create))
}

fn new_version(
    turn: &mut Turn,
    node: &NodeRef,
    wanted: &Wanted,
    placeholder: Option<VersionId>,
) -> Flow<VersionId> {
    let resource = turn.inventory.ensure_resource(turn.journal, node.stack, &wanted.resource.name);
    let version =
        life::new_version(turn, resource, placeholder, &wanted.resource.resource_type, &wanted.resource.info);
    Ok(version.ok_or_else(|| broken("a new version has no resource"))?)
}

fn start(
    turn: &mut Turn,
    node: &NodeRef,
    Wanted { resource, requires }: &Wanted,
    operation: Operation,
) -> Halt {
    if resource.info.may_nest() {
        life::take_over_placeholder(turn, operation.version);
    }
    let prior_dependencies =
        turn.inventory.begin_change(operation.version, requires, resource.policy, &resource.ignored);
    let operation = Operation { nesting: resource.nesting.clone(), ..operation };
    operation::begin(turn, node, Purpose::Finish, operation, Pace { prior_dependencies, ..Pace::default() })
}

/// Records an object that something else manages, as it is now.
fn look_up(
    turn: &mut Turn,
    node: &NodeRef,
    wanted: &Wanted,
    known: Option<VersionId>,
    state: State,
) -> Flow<()> {
    let Wanted { resource, requires } = wanted;
    let has_type = |id: &VersionId| {
        turn.inventory.version(*id).is_some_and(|it| it.resource_type == resource.resource_type)
    };
    let change = if known.is_some() || resource.looks_up { Change::Kept } else { Change::Created };
    let version = match known.filter(has_type) {
        Some(version) => version,
        None => new_version(turn, node, wanted, known)?,
    };
    let finding = Finding {
        desired: turn.run.latest(),
        properties: resource.properties.clone(),
        requires: requires.clone(),
        attributes: state.attributes.clone(),
    };
    turn.inventory.record_finding(version, finding, turn.run.complete());
    turn.inventory.record_external(
        version,
        resource.external_id.as_ref(),
        (resource.properties.clone(), state),
        requires,
        resource.policy,
    );
    turn.journal.emit(Arc::default(), EventKind::Kept(1));
    // To take the place of a managed object is more than to look one up.
    let current = turn.inventory.resource(version.resource).and_then(|row| row.current_version());
    let detail = (!current.is_some_and(|it| it.is_managed())).then_some(Detail::LookedUp);
    node::converged(turn, node, version, change, detail);
    Ok(())
}
