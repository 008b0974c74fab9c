//! The gate node: decides a `for_each` or `condition` once the resources that it refers to have converged.
//!
//! The stack is then expanded again, and the new graph has what the gate came to in its place. No decision is
//! stored: after a restart the gate finds the same versions, and decides the same.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId};
use sinter_template::{Blueprint, Resolved, Scope};

use crate::exec::turn::{Flow, Halt, Turn, broken};
use crate::exec::wanted;
use crate::limits;
use crate::record::node::NodeRef;
use crate::record::selection::Extent;
use crate::record::traversal::{Arrival, Work};

/// It ends only by failing, unless the request leaves it out. While an expansion is under way, it waits for the graph that comes of that.
pub fn decide(turn: &mut Turn, stack: StackId, name: &Arc<str>) -> Flow<()> {
    if wanted::extent(turn, stack, name) == Extent::Nothing {
        return Ok(());
    } else if !turn.traversals.is_expanding(stack) {
        let blueprint = turn.traversals.blueprint(stack).ok_or_else(|| broken("a gate has no blueprint"))?;
        let decision =
            blueprint.decide(name, &wanted::scope(turn, stack)).map_err(|fault| fault.to_string())?;
        let decision = decision.ok_or_else(|| broken("a gate does not know what it has waited for"))?;
        turn.traversals.open_gate(stack, name, decision);
    }
    Err(Halt::Wait)
}

/// Whether any gate refers to the resource, or to its loop.
pub fn feeds_one(blueprint: &Blueprint, name: &str) -> bool {
    let declared = name.split_once('/').map_or(name, |(declared, _)| declared);
    let mut inputs = blueprint.gates().flat_map(|gate| &blueprint.resources[gate].dependencies);
    inputs.any(|input| [name, declared].contains(&&**input))
}

/// The stack with those gates decided that need only what has converged, and these successors. `None` if there
/// are none. The members' values come from `expected`, as one that is needlessly unknown would replace them.
///
/// This runs on the writer, so what cannot be told within [`limits::LOOKAHEAD_STEPS`] counts as not sure.
pub fn decide_ahead(
    turn: &Turn,
    stack: StackId,
    successors: &BTreeMap<ResourceId, Resolved>,
    expected: &dyn Scope,
) -> Option<Blueprint> {
    let Work::Converge { instance, .. } = turn.traversals.work(stack)? else { return None };
    let (scope, mut ahead) = (Certainty { turn, stack, successors }, None);
    let last_step = turn.notebook.steps.get() + limits::LOOKAHEAD_STEPS;
    let steps_left = || last_step.saturating_sub(turn.notebook.steps.get());
    loop {
        let blueprint = ahead.as_ref().or(turn.traversals.blueprint(stack))?;
        let mut decisions = blueprint.decisions().clone();
        let gates = blueprint.gates().take_while(|_| steps_left() > 0);
        let sure = gates.filter(|gate| matches!(blueprint.decide(gate, &scope), Ok(Some(_))));
        decisions
            .extend(sure.filter_map(|gate| Some((gate.clone(), blueprint.decide(gate, expected).ok()??))));
        if decisions.len() == blueprint.decisions().len() {
            return ahead;
        }
        let (next, steps) = blueprint.library().expand_within(instance, decisions, steps_left());
        scope.spend(steps);
        if next.is_none() {
            return ahead;
        }
        ahead = next;
    }
}

/// What is sure of a stack's resources. An object is deleted on the strength of it, so it holds no guess.
struct Certainty<'a, 'b> {
    turn: &'a Turn<'b>,
    stack: StackId,
    successors: &'a BTreeMap<ResourceId, Resolved>,
}

impl Certainty<'_, '_> {
    fn has_converged(&self, name: &str) -> bool {
        self.turn.traversals.arrival(&NodeRef::converge(self.stack, &name.into())) == Some(&Arrival::Done)
    }
}

impl Scope for Certainty<'_, '_> {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        let name = path.first()?;
        if self.has_converged(name) {
            return wanted::scope(self.turn, self.stack).resource(path);
        }
        let row = self.turn.inventory.named(self.stack, name).filter(|_| path.len() == 1);
        Some(row.and_then(|row| self.successors.get(&row.id)).cloned().unwrap_or(Resolved::UNKNOWN))
    }

    fn is_partial(&self, path: &[&str]) -> bool {
        path.first().is_none_or(|name| !self.has_converged(name))
    }

    fn spend(&self, steps: usize) {
        wanted::scope(self.turn, self.stack).spend(steps);
    }
}
