//! Suspend, resume and a type's own actions, as a traversal over what exists.

use sinter_model::id::{StackId, VersionId};
use sinter_model::provider::{Action, Verb};

use crate::graph::{Edge, Graph, Node, NodeRef};
use crate::inventory::Resource;
use crate::operation::Purpose;
use crate::traversal::{Flow, Halt, Traversal, Work};
use crate::tree::Engine;

/// The one action that runs against the order of dependency.
pub(crate) const SUSPEND: &str = "suspend";
pub(crate) const RESUME: &str = "resume";

impl Engine<'_> {
    pub fn action_graph(&self, stack: StackId, action: &Action, target: Option<VersionId>) -> Graph {
        let mut graph = Graph::default();
        if let Some(target) = target {
            graph.add(Node::Act(target));
            return graph;
        }
        let versions = self.inventory.resources_of(stack).filter_map(Resource::current_version);
        let nodes: Vec<_> = versions.map(|version| (version, graph.add(Node::Act(version.id)))).collect();
        for (version, user) in nodes {
            for dependency in &version.requires {
                match graph.index(&Node::Act(*dependency)) {
                    Some(used) if &*action.name == SUSPEND => graph.link(user, used, Edge::Success),
                    Some(used) => graph.link(used, user, Edge::Success),
                    None => {}
                }
            }
        }
        graph
    }

    pub fn act(&mut self, node: &NodeRef, id: VersionId) -> Flow<()> {
        let Some(Traversal { work: Work::Act { action, .. }, .. }) = self.traversals.get(&node.stack) else {
            return Ok(());
        };
        let Action { name, arguments } = action.clone();
        let managed = self
            .inventory
            .version(id)
            .filter(|version| version.state.is_some() && version.external.is_none());
        let Some(resource_type) = managed.map(|version| version.resource_type.clone()) else { return Ok(()) };
        let info = self.catalog.describe(&resource_type)?;
        if !info.actions.contains(&name) {
            return Ok(());
        }
        if self.locks.holder(id.resource).is_some() {
            return Err(self.wait_for_lock(id.resource, node));
        }
        self.permit(&resource_type, node)?;
        let version = self.upgraded(node, id, &info)?;
        let operation = self.new_operation(id, &info, Verb::Act(name), arguments, version.policy);
        self.begin(operation, node, Purpose::Finish);
        Err(Halt::Wait)
    }
}
