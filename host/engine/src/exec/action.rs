//! The action node: suspends, resumes or does a type's own action to one object.

use sinter_model::id::VersionId;
use sinter_model::provider::{Action, Verb};

use crate::exec::turn::{Flow, Turn, broken};
use crate::exec::{operation, query};
use crate::record::node::NodeRef;
use crate::record::operation::Purpose;
use crate::record::traversal::Work;
use crate::state::operations::Pace;

pub fn act(turn: &mut Turn, node: &NodeRef, id: VersionId) -> Flow<()> {
    let Some(Work::Act { action, .. }) = turn.traversals.work(node.stack) else {
        return Err(broken("an action's node has no action").into());
    };
    let Action { name, arguments } = action.clone();
    let managed = turn.inventory.version(id).filter(|version| version.is_managed());
    let Some((resource_type, policy)) = managed.map(|it| (it.resource_type.clone(), it.policy)) else {
        return Ok(());
    };
    let info = turn.catalog.describe(&resource_type)?;
    if !info.actions.contains(&name) {
        return Ok(());
    }
    if turn.operations.holder(id.resource).is_some() {
        return Err(operation::wait_for_lock(turn, id.resource, node));
    }
    operation::permit(turn, &resource_type, node)?;
    query::upgrade(turn, node, id, &info)?;
    let act = operation::new(turn, id, &info, Verb::Act(name), arguments, policy);
    Err(operation::begin(turn, node, Purpose::Finish, act, Pace::default()))
}
