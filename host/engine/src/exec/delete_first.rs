//! Delete-first: removes what stands in the way of a create, and before it those dependents that are being
//! removed or replaced anyway.

use std::collections::BTreeSet;

use sinter_model::id::VersionId;

use crate::exec::clearing::{Clearing, Queue, Stage};
use crate::exec::ending::{Ending, end_operation};
use crate::exec::fate::{Fate, fate};
use crate::exec::lookahead::{Inquiry, goes};
use crate::exec::notebook::Query;
use crate::exec::turn::{Flow, Halt, Turn};
use crate::exec::{disposal, node, operation};
use crate::plan::delete_first::{self, Closure};
use crate::plan::guard::Blocked;
use crate::record::identity::Identity;
use crate::record::node::NodeRef;
use crate::record::operation::{Claim, Purpose};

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
    let begun = turn.notebook.of(node).clearing.take().filter(|clearing| clearing.targets == targets);
    let mut clearing = begun.unwrap_or_else(|| {
        let stage = Stage::Finding(Closure::new(&mut Inquiry { turn, node }, targets.clone()));
        Box::new(Clearing { targets, stage })
    });
    match clear(turn, node, &mut clearing) {
        Ok(()) => turn.traversals.wake(node.clone()),
        Err(Halt::Wait) => {
            // It may have ended its own traversal.
            if let Some(notes) = turn.notebook.get_mut(node) {
                notes.clearing = Some(clearing);
            }
        }
        Err(halt) => return Err(halt),
    }
    Err(Halt::Wait)
}

/// Goes on once the node must look anew at what is in its way, if anything still is.
fn clear(turn: &mut Turn, node: &NodeRef, Clearing { targets, stage }: &mut Clearing) -> Flow<()> {
    if let Stage::Finding(closure) = stage {
        let going = closure.complete(&mut Inquiry { turn, node })?;
        check(turn, node, going)?;
        *stage = Stage::Deleting(Queue::new(turn.inventory, turn.dependencies, going));
    }
    let Stage::Deleting(queue) = stage else { return Ok(()) };
    queue.wake(turn.operations.take_wakers(node));
    while let Some(version) = queue.take() {
        match judge_again(turn, node, queue, targets, version).inspect_err(|_| queue.retry(version))? {
            Verdict::Outdated => return Ok(()),
            Verdict::Nothing => queue.done(version),
            Verdict::Delete => remove(turn, node, queue, version)?,
        }
    }
    if queue.is_spent() { Ok(()) } else { Err(Halt::Wait) }
}

/// Nothing goes unless all may.
fn check(turn: &mut Turn, node: &NodeRef, going: &BTreeSet<VersionId>) -> Flow<()> {
    for version in going {
        let allowed = disposal::check(turn, *version, true).map_err(Halt::from);
        let allowed = allowed.and_then(|()| disposal::check_unspared(turn, node, *version));
        let allowed = allowed.and_then(|()| disposal::check_contents(turn, node, *version, true));
        allowed.map_err(|halt| about(turn, node, *version, halt))?;
    }
    Ok(())
}

enum Verdict {
    Delete,
    /// It is gone, or stays after all.
    Nothing,
    /// One more of its dependents has turned out to go.
    Outdated,
}

/// Other nodes have gone on deciding since the queue was made.
fn judge_again(
    turn: &mut Turn,
    node: &NodeRef,
    queue: &Queue,
    targets: &[VersionId],
    version: VersionId,
) -> Flow<Verdict> {
    if turn.inventory.version(version).is_none()
        || !(targets.contains(&version) || goes(turn, node, version)?)
    {
        return Ok(Verdict::Nothing);
    }
    for dependent in turn.dependencies.dependents(turn.inventory, version) {
        if !queue.contains(dependent) && goes(turn, node, dependent)? {
            return Ok(Verdict::Outdated);
        }
    }
    Ok(Verdict::Delete)
}

/// Goes on with the next version, unless the node can do no more for now.
fn remove(turn: &mut Turn, node: &NodeRef, queue: &mut Queue, version: VersionId) -> Flow<()> {
    reclaim_lock(turn, node, version).inspect_err(|_| queue.retry(version))?;
    turn.dependencies.hand_down(turn.inventory, version);
    match disposal::dispose(turn, node, version, false) {
        Ok(()) => queue.done(version),
        Err(Halt::Wait) => {
            // A successor with a child stack may have to step back, which takes another look.
            let will_end = |holder: VersionId| {
                holder == version || turn.inventory.version(holder).is_some_and(|it| it.child.is_none())
            };
            if turn.operations.holder(version.resource).is_some_and(|holder| will_end(holder.version)) {
                turn.operations.wait(version.resource, node);
                queue.park(version);
            } else {
                queue.retry(version);
            }
            if turn.notebook.get(node).is_some_and(|notes| !matches!(notes.query, Query::None)) {
                return Err(Halt::Wait);
            }
        }
        Err(halt) => return Err(about(turn, node, version, halt)),
    }
    Ok(())
}

fn about(turn: &mut Turn, node: &NodeRef, target: VersionId, halt: Halt) -> Halt {
    match halt {
        Halt::Wait => Halt::Wait,
        Halt::Fail(cause) => Halt::Fail(node::name_target(turn, node, target, cause)),
    }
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
