//! What a node that deletes first finds out about the resources whose own nodes have not decided yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::Verb;
use sinter_template::{Resolved, Scope};

use crate::exec::fate::{Fate, fate};
use crate::exec::notebook::{Lookahead, Notes};
use crate::exec::turn::{Flow, Halt, Turn};
use crate::exec::{gate, node, operation, query, wanted};
use crate::plan::decide::{Facts, Reading, Step};
use crate::plan::delete_first::Outlook;
use crate::plan::predict;
use crate::record::node::NodeRef;
use crate::record::resource::Version;
use crate::record::selection::covers;
use crate::state::inventory::Inventory;

/// What one node finds out about the others.
pub struct Inquiry<'a, 'b> {
    pub turn: &'a mut Turn<'b>,
    pub node: &'a NodeRef,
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
    let is_foreseen = is_planned_first(turn, version);
    let lookahead = &mut turn.notebook.of(node).lookahead;
    if !lookahead.going.insert(version) {
        return;
    }
    lookahead.is_unforeseen |= !is_foreseen;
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

fn is_planned_first(turn: &Turn, version: VersionId) -> bool {
    turn.run.unreached().is_some_and(|desired| covers(&desired.first, &turn.inventory.path(version.resource)))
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
pub fn goes(turn: &mut Turn, node: &NodeRef, version: VersionId) -> Flow<bool> {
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
    // The plan knew values that are still to come, such as the outputs of a new stack. While all goes as it said,
    // what it keeps is not given up on a guess.
    let is_whole = is_current && row.version(id).is_some_and(|it| it.unfinished.is_none());
    if is_whole && !(lookahead.going.is_empty() || lookahead.is_unforeseen || is_planned_first(turn, id)) {
        return Ok(false);
    }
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
