//! Finds the objects that a template has at another path than the records do, by their identities.
//!
//! Which resources leave is known only once a walk has ended, so the moves of one walk are made in the next.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use sinter_model::Diagnostic;
use sinter_model::id::{ResourceId, StackId};
use sinter_template::Blueprint;

use crate::plan::properties::may_become;
use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::{Claim, Fates, Moved, Walk};
use crate::plan::walk::frame::Frame;
use crate::plan::walk::questions::Case;
use crate::plan::{guard, selection};
use crate::record::report::Change;
use crate::record::resource::Resource;
use crate::record::run::FoundMove;
use crate::record::selection::{Extent, Selection, covers};
use crate::state::inventory::Inventory;
use crate::state::moves::{self, Made, Reason};

/// How many of a plan's deletes are compared with how many of its creates, in search of a rename.
const MAX_COMPARED: usize = 64;

/// Does to the copy of the records what the run does to them before a traversal's first node.
pub(crate) fn take_on(walk: &Walk, frame: &Frame, stack: StackId, blueprint: &Blueprint) {
    for name in guard::changed_immutables(&walk.inventory.borrow(), stack, &blueprint.immutable()) {
        let fault = Diagnostic::new(format!("parameter `{name}` is immutable, and cannot be changed"));
        walk.fault_in(frame, blueprint.place_at_parameter(&name, fault));
    }
    if !moves::may_apply(&walk.inventory.borrow(), stack, blueprint, &walk.moves) {
        return;
    }
    let (mut inventory, mut fates) = (walk.inventory.borrow_mut(), walk.fates.borrow_mut());
    let made = moves::apply(&mut inventory, &mut walk.journal.borrow_mut(), stack, blueprint, &walk.moves);
    for Made { resource, record, reason } in made.into_iter().filter(|it| it.record.from != it.record.to) {
        let mut selection = walk.selection.borrow_mut();
        if reason == Reason::Displaced && selection.exclude.contains(&record.from) {
            selection.exclude.insert(record.to);
        }
        fates.moved.entry(resource).or_insert(Moved { from: record.from, reason }).reason = reason;
    }
    for (from, to) in &blueprint.moved {
        fates.written.extend([from, to].map(|end| (frame.path_of(end), frame.path.len())));
        let sources = guard::unmoved(&inventory, stack, from, to);
        fates.unmoved.extend(sources.into_iter().map(|row| (row.id, to.clone())));
    }
}

/// Notes the identity that a resource asks for, if another has it.
pub(crate) fn claim(Case { walk, site, wanted, resource, .. }: &Case) {
    if wanted.info.identity.is_empty() || wanted.external_id.is_some() || wanted.looks_up || site.frame.trial
    {
        return;
    }
    let (inventory, mut fates) = (walk.inventory.borrow(), walk.fates.borrow_mut());
    let current = resource.and_then(|id| inventory.resource(id)).and_then(Resource::current_version);
    let properties = current.map_or_else(|| wanted.properties.clone(), |it| wanted.properties_for(it));
    let Some(identity) = wanted.identity(&properties) else { return };
    fates.changes_identity |= current.is_some_and(|it| it.identity != Some(identity));
    let is_anothers = inventory.with_identity(identity).all(|it| Some(it.id.resource) != *resource);
    // What is moved to a path of a stack that is being replaced would land in the old one.
    let goes_on = |frame: &Frame| {
        frame.parent.is_none()
            || inventory.find(StackId::ROOT, &frame.path).and_then(Resource::child) == frame.stored
    };
    if is_anothers && moves::holder_of(&inventory, identity).is_some() && site.frame.lineage().all(goes_on) {
        fates.claims.push(Claim {
            path: site.path(),
            name: site.name.clone(),
            identity,
            resource: *resource,
        });
    }
}

/// Whether a limited walk has met anything that a whole one may find to be part of a move.
pub(crate) fn may_hide_some(walk: &Walk) -> bool {
    let (inventory, fates) = (walk.inventory.borrow(), walk.fates.borrow());
    let mut outgoing = fates.outgoing.iter().filter_map(|id| inventory.version(*id));
    fates.changes_identity || !fates.claims.is_empty() || outgoing.any(|version| version.identity.is_some())
}

/// Once the walk has ended: the moves that it has not made, each with the path that it starts from.
pub(crate) fn find(walk: &Walk) -> Vec<(Arc<str>, FoundMove)> {
    let (inventory, fates) = (walk.inventory.borrow(), walk.fates.borrow());
    let mut claims: Vec<_> = fates.claims.iter().collect();
    claims.sort_unstable_by_key(|claim| &claim.path);
    let mut taken: HashSet<_> = walk.moves.iter().map(|known| known.identity).collect();
    let found = claims.into_iter().filter_map(|claim| judge(&inventory, &fates, claim));
    found.filter(|(_, found)| taken.insert(found.identity)).collect()
}

/// A move takes the place of a delete and a create. Only within a list does it take the place of an update too,
/// since anywhere else a person who changes a name means to rename that object.
fn judge(inventory: &Inventory, fates: &Fates, claim: &Claim) -> Option<(Arc<str>, FoundMove)> {
    let source = moves::holder_of(inventory, claim.identity)?.id;
    let is_written = |id: ResourceId| {
        fates.unmoved.contains_key(&id)
            || fates.moved.get(&id).is_some_and(|moved| moved.reason == Reason::Named)
    };
    let from = inventory.path(source.resource);
    if from == claim.path || is_written(source.resource) || claim.resource.is_some_and(is_written) {
        return None;
    }
    let own =
        claim.resource.and_then(|id| inventory.resource(id)?.current).filter(|id| inventory.has_object(*id));
    let leaves = inventory.with_owners(source).any(|id| fates.outgoing.contains(&id));
    let enters = own.is_none_or(|id| fates.outgoing.contains(&id));
    if !(leaves && enters || are_of_one_list(&from, &claim.path)) {
        return None;
    }
    // The root makes the move, unless a child's `moved` must first clear the way.
    let ways = claim.path.match_indices('/').map(|(end, _)| &claim.path[..end]).chain([&*claim.path]);
    let within = &claim.path[..ways.filter_map(|way| fates.written.get(way).copied()).max().unwrap_or(0)];
    if !inventory.lineage(source.resource).any(|row| *inventory.stack_path(row.stack) == *within) {
        return None;
    }
    let (within, to) = (within.into(), claim.path[within.len()..].trim_start_matches('/').into());
    Some((from, FoundMove { identity: claim.identity, within, to, name: claim.name.clone() }))
}

/// They differ only in numbers.
fn are_of_one_list(one: &str, other: &str) -> bool {
    let pattern = |path| str::split(path, '/').map(|name| name.parse::<u64>().is_err().then_some(name));
    pattern(one).eq(pattern(other))
}

/// Whether either end of the move is selected.
pub(crate) fn concerns(selection: &Selection, (from, found): &(Arc<str>, FoundMove)) -> bool {
    [from, &selection::path_in(&found.within, &found.to)]
        .iter()
        .any(|it| selection.extent(it) != Extent::Nothing)
}

/// With no identity to tell a rename by, only `moved` keeps the object. That is easily forgotten, and going back
/// to an earlier template takes the entry away. So a delete that looks like one says how to keep its object.
pub(crate) fn suggest(walk: &Walk, steps: &mut [PlannedStep]) {
    let inventory = walk.inventory.borrow();
    let those_with = |change: Change| -> Vec<usize> {
        let is_plain = |it: &PlannedStep| it.detail.is_none() && it.moved_from.is_none() && !it.tentative;
        let places = (0..steps.len()).filter(|at| steps[*at].change == change && is_plain(&steps[*at]));
        places.take(MAX_COMPARED).collect()
    };
    let (deleted, mut created, mut renamed) =
        (those_with(Change::Deleted), those_with(Change::Created), BTreeSet::new());
    for at in deleted {
        let step = &steps[at];
        let old = step.resource.and_then(|id| inventory.resource(id)?.current_version());
        // The members of a stack go with it.
        let Some(old) = old.filter(|old| old.is_managed() && !covers(&renamed, &step.path)) else { continue };
        let is_alike = |new: &PlannedStep| {
            new.resource_type == old.resource_type && may_become(&new.properties, &old.properties)
        };
        if let Some(found) = created.iter().position(|new| is_alike(&steps[*new])) {
            let (from, to) = (step.path.clone(), steps[created.remove(found)].path.clone());
            steps[at]
                .remarks
                .push(format!("if it has only been renamed, `moved: {{{from}: {to}}}` keeps its object"));
            renamed.insert(from);
        }
    }
}
