//! Child stacks. A `child` answer starts the child's traversal, and its end brings on the parent's
//! `check-complete`. Nothing polls, and the waiting parent holds no permit.

use std::num::NonZeroUsize;
use std::time::Duration;

use sinter_model::Value;
use sinter_model::id::{StackId, VersionId};
use sinter_model::provider::{ChildStack, ChildWork};

use crate::exec::ending::{Ending, Finality, end_operation};
use crate::exec::turn::{Turn, broken};
use crate::exec::{life, operation, traversal};
use crate::limits;
use crate::plan::resolve;
use crate::record::operation::ChildEnd;
use crate::record::report::Fault;
use crate::record::traversal::Work;

/// Starts the work that the operation on `owner` has asked of its child stack.
pub fn delegate(turn: &mut Turn, owner: VersionId, work: ChildWork) {
    // Even if nobody wants the work now, having a child keeps the version from being replaced.
    let child = match work {
        ChildWork::Converge(_) => Some(turn.inventory.ensure_child(turn.journal, owner)),
        _ => turn.inventory.version(owner).and_then(|version| version.child),
    };
    if operation::end_if_pointless(turn, owner.resource) {
        return;
    }
    let Some(child) = child else { return resume_parent(turn, owner, ChildEnd::Missing) };
    let mut batches = Vec::new();
    let work = match work {
        ChildWork::Converge(mut wanted) => {
            if let Some(size) = batch_size(turn, owner) {
                batches = std::mem::take(&mut wanted.keep).chunks(size.get()).map(<[_]>::to_vec).collect();
            }
            converge_work(turn, owner, child, wanted)
        }
        ChildWork::Delete => Ok(Work::Delete),
        ChildWork::Act(action) => Ok(Work::Act { action, target: None }),
    };
    match work {
        Ok(work) => {
            traversal::start(turn, child, work);
            turn.traversals.set_batches(child, batches);
        }
        Err(reason) => end_operation(turn, owner.resource, Ending::failed(reason, Finality::Final)),
    }
}

/// What the `x-batch` property says. An earlier build that finishes its operation knows nothing of that.
fn batch_size(turn: &Turn, owner: VersionId) -> Option<NonZeroUsize> {
    let operation = turn.operations.holder(owner.resource)?;
    let info = turn.catalog.describe(&turn.inventory.version(owner)?.resource_type).ok()?;
    let pointer = info.batch.as_ref().filter(|_| info.provider.build == operation.build)?;
    let size = operation.properties.at(pointer)?.revealed().as_f64()?;
    NonZeroUsize::new(size as usize)
}

fn converge_work(
    turn: &Turn,
    owner: VersionId,
    child: StackId,
    mut wanted: ChildStack,
) -> Result<Work, String> {
    let found = turn.inventory.resource(owner.resource).zip(turn.inventory.version(owner));
    let (resource, version) = found.ok_or_else(|| broken("an operation has no version"))?;
    let info = turn.catalog.describe(&version.resource_type).map_err(|error| error.to_string())?;
    let scope = turn
        .traversals
        .scope(resource.stack)
        .of_child(&version.resource_type.provider, &info.provider.child_stacks)?;
    let nesting = turn.operations.holder(owner.resource).and_then(|operation| operation.nesting.clone());
    let nesting = nesting.ok_or("only a create or an update may converge a child stack")?;
    let mut path: Vec<_> =
        turn.inventory.lineage(owner.resource).map(|ancestor| ancestor.name.clone()).collect();
    path.reverse();
    if path.len() > limits::MAX_DEPTH {
        return Err(format!("stacks are nested more than {} deep", limits::MAX_DEPTH));
    }
    let (id, keep) = (Value::String(turn.run.stack_id(child)), wanted.keep.drain(..).collect());
    let instance = resolve::child_instance(&turn.journal.head().name, path, id, wanted, nesting, &scope);
    Ok(Work::Converge { instance: Box::new(instance), scope, keep })
}

/// The traversal of `owner`'s child stack has done its work.
pub fn ended(turn: &mut Turn, owner: VersionId, child: StackId, faults: Vec<Fault>) {
    if faults.is_empty() && matches!(turn.traversals.work(child), Some(Work::Delete)) {
        life::remove_stack(turn, child);
        // Its node may be superseded while it waits for the lock, and would leave a version of nothing.
        if turn.operations.holder(owner.resource).is_none_or(|operation| operation.version != owner) {
            life::forget_if_empty(turn, owner);
        }
    }
    resume_parent(turn, owner, if faults.is_empty() { ChildEnd::Complete } else { ChildEnd::Failed(faults) });
    life::wake_waiters(turn, owner.resource);
}

fn resume_parent(turn: &mut Turn, owner: VersionId, end: ChildEnd) {
    let Some(since) = turn.operations.end_child(owner, end) else { return };
    let unlimited =
        turn.operations.holder(owner.resource).filter(|operation| operation.policy.timeout.is_none());
    if let Some(deadline) = unlimited.and_then(|operation| operation.deadline) {
        operation::set_deadline(turn, owner.resource, deadline + turn.now.since(since));
    }
    operation::proceed(turn, owner.resource, Duration::ZERO);
}
