//! Delete-first: removes what stands in the way of a create, and before it those dependents that are being
//! removed or replaced anyway.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::Verb;
use sinter_template::{Resolved, Scope};

use crate::exec::ending::{Ending, end_operation};
use crate::exec::notebook::{Decision, Lookahead, Notes, Query};
use crate::exec::turn::{Flow, Halt, Turn};
use crate::exec::{disposal, gate, node, operation, query, wanted};
use crate::plan::decide::{Facts, Reading, Step};
use crate::plan::delete_first::{self, Outlook};
use crate::plan::guard::Blocked;
use crate::plan::predict;
use crate::record::identity::Identity;
use crate::record::node::NodeRef;
use crate::record::operation::{Claim, Purpose};
use crate::record::resource::{Resource, Version};
use crate::record::traversal::{Arrival, Milestone};
use crate::state::inventory::Inventory;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Goes,
    Stays,
    Open,
}

/// The versions other than `own` that hold an identity and are on their way out.
pub fn obstacles(
    turn: &mut Turn,
    node: &NodeRef,
    claims: Option<Identity>,
    own: Option<VersionId>,
) -> Flow<Vec<VersionId>> {
    let mut obstacles = Vec::new();
    for rival in delete_first::rivals(turn.inventory, claims, own) {
        if own.is_some_and(|own| own.resource == rival.resource) || goes(turn, node, rival)? {
            obstacles.push(rival);
        } else if fate(turn, rival) == Fate::Stays
            && turn.inventory.version(rival).is_some_and(|it| it.aliases.is_empty())
        {
            return Err(Blocked::IdentityTaken(turn.inventory.path(rival.resource)).into());
        }
    }
    Ok(obstacles)
}

/// Goes on once the targets are gone.
pub fn delete(turn: &mut Turn, node: &NodeRef, targets: Vec<VersionId>) -> Flow<()> {
    if targets.is_empty() {
        return Ok(());
    }
    let going = delete_first::closure(&mut Inquiry { turn, node }, targets)?;
    for version in &going {
        let allowed = disposal::check(turn, *version, true).map_err(Halt::from);
        let allowed = allowed.and_then(|()| disposal::check_unspared(turn, node, *version));
        allowed.map_err(|halt| about(turn, node, *version, halt))?;
    }
    let mut free = unused(turn.inventory, &going);
    if free.is_empty() {
        // They form a cycle, in which the ranks decide, as they do in a clean-up.
        free.extend(going.iter().min_by_key(|version| turn.dependencies.rank(**version)));
    }
    for version in free {
        reclaim_lock(turn, node, version)?;
        turn.dependencies.hand_down(turn.inventory, version);
        match disposal::dispose(turn, node, version, false) {
            Ok(()) => turn.traversals.wake(node.clone()),
            Err(Halt::Wait) => {}
            Err(halt) => return Err(about(turn, node, version, halt)),
        }
    }
    Err(Halt::Wait)
}

fn about(turn: &mut Turn, node: &NodeRef, target: VersionId, halt: Halt) -> Halt {
    match halt {
        Halt::Wait => Halt::Wait,
        Halt::Fail(cause) => Halt::Fail(node::name_target(turn, node, target, cause)),
    }
}

/// Those of the versions that no other of them may use.
fn unused(inventory: &Inventory, versions: &BTreeSet<VersionId>) -> Vec<VersionId> {
    let used: BTreeSet<_> =
        versions.iter().filter_map(|id| inventory.version(*id)).flat_map(Version::dependencies).collect();
    versions.iter().filter(|id| !used.contains(id)).copied().collect()
}

/// A target's lock may be held by its successor, whose child stack in turn waits for the target to go. Once
/// nothing else can move, the successor steps back, and its own node deletes the target first.
fn reclaim_lock(turn: &mut Turn, node: &NodeRef, target: VersionId) -> Flow<()> {
    let holder = turn.operations.holder(target.resource);
    let holder =
        holder.filter(|it| it.version != target && it.waits_for_child() && turn.traversals.claims(it));
    let Some((successor, Some(Claim { node: theirs, purpose: Purpose::Finish, .. }))) =
        holder.map(|holder| (holder.version, holder.claim.clone()))
    else {
        return Ok(());
    };
    if !turn.notebook.of(node).lookahead.impatient {
        turn.traversals.stall(node);
        return Ok(());
    }
    turn.notebook.of(&theirs).in_the_way.push(target);
    let halt = node::wait_on(turn, target.resource, node);
    operation::stop_child(turn, successor);
    end_operation(turn, target.resource, Ending::Abandoned);
    Err(halt)
}

/// When all that is left waits for another's decision, lets one node go on with its own best guess.
pub fn release_stalled(turn: &mut Turn) -> bool {
    if !turn.traversals.has_stalled() || turn.calls.has_queue() || turn.traversals.is_any_expanding() {
        return false;
    }
    let is_moving = turn
        .operations
        .iter()
        .any(|it| !it.waits_for_child() && (turn.traversals.claims(it) || it.abandoned.is_some()));
    if is_moving
        || turn
            .notebook
            .queries()
            .any(|(_, query)| matches!(query, Query::Out { .. } | Query::Pausing { .. }))
    {
        return false;
    }
    let Some(node) = turn.traversals.next_stalled() else { return false };
    if let Some(notes) = turn.notebook.get_mut(&node) {
        notes.lookahead.impatient = true;
    }
    turn.traversals.wake(node);
    true
}

/// What one node finds out about the others.
struct Inquiry<'a, 'b> {
    turn: &'a mut Turn<'b>,
    node: &'a NodeRef,
}

impl Outlook for Inquiry<'_, '_> {
    type Halt = Halt;

    fn dependents(&mut self, version: VersionId) -> Vec<VersionId> {
        self.turn.dependencies.dependents(self.turn.inventory, version)
    }

    fn goes(&mut self, version: VersionId) -> Flow<bool> {
        goes(self.turn, self.node, version)
    }

    fn expect_successor(&mut self, version: VersionId) {
        expect_successor(self.turn, self.node, version);
    }
}

/// What refers to a version that goes is judged again, against a successor of which nothing may be known.
fn expect_successor(turn: &mut Turn, node: &NodeRef, version: VersionId) {
    let lookahead = &mut turn.notebook.of(node).lookahead;
    if !lookahead.going.insert(version) {
        return;
    }
    if turn.inventory.resource(version.resource).is_some_and(|row| row.current == Some(version))
        && !lookahead.successors.contains_key(&version.resource)
    {
        note_successor(turn, node, version.resource, Resolved::UNKNOWN);
    }
    let lookahead = &mut turn.notebook.of(node).lookahead;
    for dependent in turn.dependencies.dependents(turn.inventory, version) {
        if lookahead.replaced.get(&dependent) == Some(&false) {
            lookahead.replaced.remove(&dependent);
        }
    }
}

fn note_successor(turn: &mut Turn, node: &NodeRef, resource: ResourceId, successor: Resolved) {
    let lookahead = &mut turn.notebook.of(node).lookahead;
    lookahead.successors.insert(resource, successor);
    if let Some(row) = turn.inventory.resource(resource)
        && lookahead.blueprints.contains_key(&row.stack)
        && turn.traversals.blueprint(row.stack).is_some_and(|blueprint| gate::feeds_one(blueprint, &row.name))
    {
        lookahead.blueprints.remove(&row.stack);
    }
}

/// Notes what a resource's replacement will look like.
pub fn foresee(turn: &mut Turn, node: &NodeRef, resource: ResourceId, successor: Resolved) {
    note_successor(turn, node, resource, successor);
    // Only a node that has judged something has a judgement to take back.
    if !turn.notebook.of(node).lookahead.replaced.is_empty()
        && let Some(current) = turn.inventory.resource(resource).and_then(|row| row.current)
    {
        expect_successor(turn, node, current);
    }
}

/// Whether this traversal removes or replaces the version. Waits for its node to decide, if it can.
fn goes(turn: &mut Turn, node: &NodeRef, version: VersionId) -> Flow<bool> {
    let fate = fate(turn, version);
    let Some(resource) = turn.inventory.resource(version.resource).filter(|_| fate == Fate::Open) else {
        return Ok(fate == Fate::Goes);
    };
    let (theirs, name) = (NodeRef::converge(resource.stack, &resource.name), resource.name.clone());
    let lookahead = &mut turn.notebook.of(node).lookahead;
    let downstream = lookahead.downstream.get_or_insert_with(|| turn.traversals.downstream(node));
    if !(lookahead.impatient || (node.stack == theirs.stack && downstream.contains(&theirs.node))) {
        turn.traversals.stall(node);
        return Err(node::wait_on(turn, version.resource, node));
    }
    if let Some(replaced) = lookahead.replaced.get(&version) {
        return Ok(*replaced);
    }
    let replaced = look_ahead(turn, node, theirs.stack, &name, version)?;
    turn.notebook.of(node).lookahead.replaced.insert(version, replaced);
    if turn.notebook.is_tired() {
        // It goes on after the commit, with the judgements that it has.
        turn.traversals.wake(node.clone());
        return Err(Halt::Wait);
    }
    Ok(replaced)
}

/// A version goes if it does so in its own stack, or if one that holds its stack does.
fn fate(turn: &Turn, version: VersionId) -> Fate {
    let chain = turn.inventory.with_owners(version);
    let mut fates =
        chain.filter_map(|id| Some(fate_in_stack(turn, turn.inventory.resource(id.resource)?, id)));
    let own = fates.next().unwrap_or(Fate::Goes);
    if fates.any(|fate| fate == Fate::Goes) { Fate::Goes } else { own }
}

fn fate_in_stack(turn: &Turn, resource: &Resource, version: VersionId) -> Fate {
    let Some(traversal) = turn.traversals.get(resource.stack) else { return Fate::Open };
    let node = NodeRef::converge(resource.stack, &resource.name);
    let by_current = if resource.current == Some(version) { Fate::Stays } else { Fate::Goes };
    let working_on = turn.operations.holder(resource.id).filter(|holder| {
        turn.traversals.claims(holder)
            && holder.claim.as_ref().is_some_and(|claim| claim.purpose == Purpose::Finish)
    });
    match (turn.traversals.arrival(&node), working_on, turn.notebook.get(&node).map(|notes| notes.decision)) {
        _ if traversal.reached >= Milestone::Marked && !resource.wanted => Fate::Goes,
        _ if turn.traversals.holds_back(resource.stack, &resource.name) => Fate::Stays,
        _ if traversal.reached == Milestone::Converged => by_current,
        (Some(Arrival::Done), ..) => by_current,
        (Some(Arrival::Failed(_)), ..) => Fate::Stays,
        (None, Some(operation), _) if operation.version == version => Fate::Open,
        (None, Some(_), _) => Fate::Goes,
        (None, None, Some(Decision::Replacing { placeholder })) if placeholder != Some(version) => Fate::Goes,
        _ => Fate::Open,
    }
}

/// Decides ahead of a resource's own node whether this version can no longer do. What has not converged yet
/// is taken to stay as it is, unless `node` already expects its replacement.
fn look_ahead(turn: &mut Turn, node: &NodeRef, stack: StackId, name: &Arc<str>, id: VersionId) -> Flow<bool> {
    let unforeseen = turn.notebook.get(node).filter(|notes| !notes.lookahead.blueprints.contains_key(&stack));
    if let Some(Notes { lookahead: Lookahead { successors, .. }, .. }) = unforeseen {
        let ahead = gate::decide_ahead(turn, stack, successors, &expectation(turn, stack, successors));
        turn.notebook.of(node).lookahead.blueprints.insert(stack, ahead);
    }
    let Some(Notes { lookahead, .. }) = turn.notebook.get(node) else { return Ok(false) };
    let ahead = lookahead.blueprints.get(&stack).and_then(Option::as_ref);
    let Some(blueprint) = ahead.or(turn.traversals.blueprint(stack)) else { return Ok(false) };
    if ahead.is_some() && !blueprint.wants(name) {
        return Ok(true);
    }
    // A member that a loop may yet have has no definition, and stays. What has a condition goes if it would be
    // replaced, since it is otherwise deleted.
    let evaluated =
        wanted::evaluate_in(turn, stack, blueprint, name, &expectation(turn, stack, &lookahead.successors))
            .ok();
    let (Some(wanted), Some(row)) = (evaluated, turn.inventory.resource(id.resource)) else {
        return Ok(false);
    };
    match turn.operations.holder(id.resource) {
        Some(holder) if !turn.traversals.claims(holder) => {
            return Err(operation::wait_for_lock(turn, id.resource, node));
        }
        Some(holder) if holder.version == id => return Ok(holder.verb == Verb::Delete),
        _ if row.version(id).is_none_or(Version::is_placeholder) => return Ok(false),
        _ => {}
    }
    let is_current = row.current == Some(id);
    let refused = row.versions.iter().map(|version| version.id).filter(|other| *other != id).collect();
    let mut facts = Facts { refused, reading: Some(Reading::NotYet), ahead: true, ..Facts::default() };
    let successor = match query::decide(turn, node, stack, &wanted.resource, &mut facts)? {
        Step::Blocked(_) => return Ok(false),
        step if step.version() == Some(id) => return Ok(false),
        Step::Create(creation) => {
            predict::changed(&wanted.resource, None, &creation.properties, facts.proposal(None))
        }
        _ => Resolved::UNKNOWN,
    };
    if is_current {
        foresee(turn, node, id.resource, successor);
    }
    Ok(true)
}

fn expectation<'a>(
    turn: &'a Turn,
    stack: StackId,
    successors: &'a BTreeMap<ResourceId, Resolved>,
) -> impl Scope + 'a {
    Expectation { inventory: turn.inventory, stack, present: wanted::scope(turn, stack), successors }
}

/// A stack's resources as they are expected to be.
struct Expectation<'a, S> {
    inventory: &'a Inventory,
    stack: StackId,
    present: S,
    successors: &'a BTreeMap<ResourceId, Resolved>,
}

impl<S: Scope> Scope for Expectation<'_, S> {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        let successor =
            self.inventory.named(self.stack, path.first()?).and_then(|found| self.successors.get(&found.id));
        Some(match successor {
            Some(expected) if path.len() == 1 => expected.clone(),
            Some(_) => Resolved::UNKNOWN,
            None => self.present.resource(path).unwrap_or(Resolved::UNKNOWN),
        })
    }

    fn spend(&self, steps: usize) {
        self.present.spend(steps);
    }
}
