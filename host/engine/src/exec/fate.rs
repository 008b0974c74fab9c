//! What the current request has made of a version so far.

use sinter_model::id::VersionId;

use crate::exec::notebook::Decision;
use crate::exec::turn::Turn;
use crate::record::node::NodeRef;
use crate::record::operation::Purpose;
use crate::record::resource::Resource;
use crate::record::traversal::{Arrival, Milestone};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Goes,
    Stays,
    Open,
}

/// A version goes if it does so in its own stack, or if one that holds its stack does.
pub fn fate(turn: &Turn, version: VersionId) -> Fate {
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
