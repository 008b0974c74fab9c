//! The graph of one phase of a traversal. It is never stored: rows name their nodes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Walker};
use serde::{Deserialize, Serialize};
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_template::Blueprint;

use crate::table::Key;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Node {
    /// Does nothing, and joins edges.
    Barrier(u32),
    /// Brings the resource of this name to its desired state.
    Converge(Arc<str>),
    /// Deletes the version if it has to go, and else cleans up its child stack.
    CleanUp(VersionId),
    Act(VersionId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct NodeRef {
    pub stack: StackId,
    pub node: Node,
}

impl NodeRef {
    pub fn converge(stack: StackId, name: &Arc<str>) -> Self {
        Self { stack, node: Node::Converge(name.clone()) }
    }

    pub fn all_of(stack: StackId) -> std::ops::Range<Self> {
        Self { stack, node: Node::Barrier(0) }..Self { stack: StackId(stack.0 + 1), node: Node::Barrier(0) }
    }
}

impl Key for NodeRef {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.stack.write(bytes);
        let mut write_version = |tag: u8, version: &VersionId| {
            bytes.push(tag);
            version.resource.write(bytes);
            bytes.extend(version.serial.to_be_bytes());
        };
        match &self.node {
            Node::Barrier(serial) => {
                write_version(0, &VersionId { resource: ResourceId(0), serial: *serial })
            }
            Node::CleanUp(version) => write_version(2, version),
            Node::Act(version) => write_version(3, version),
            Node::Converge(name) => {
                bytes.push(1);
                name.write(bytes);
            }
        }
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let (stack, rest) = bytes.split_at_checked(8)?;
        let (tag, rest) = rest.split_first()?;
        let version = || {
            let (resource, serial) = rest.split_last_chunk()?;
            Some(VersionId { resource: ResourceId::read(resource)?, serial: u32::from_be_bytes(*serial) })
        };
        let node = match tag {
            0 => Node::Barrier(version()?.serial),
            1 => Node::Converge(Key::read(rest)?),
            2 => Node::CleanUp(version()?),
            3 => Node::Act(version()?),
            _ => return None,
        };
        Some(Self { stack: StackId::read(stack)?, node })
    }
}

/// What a successor waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    Success,
    /// Success or failure.
    End,
}

/// Edges run from a predecessor to its successor.
#[derive(Default)]
pub(crate) struct Graph {
    edges: DiGraph<Node, Edge>,
    /// Only for look-ups, so its order does not matter.
    indices: HashMap<Node, NodeIndex>,
}

impl Graph {
    pub fn of_blueprint(blueprint: &Blueprint) -> Self {
        let mut graph = Self::default();
        for name in blueprint.resources.keys() {
            graph.add(Node::Converge(name.clone()));
        }
        for (successor, definition) in blueprint.resources.values().enumerate() {
            for predecessor in
                definition.dependencies.iter().filter_map(|name| blueprint.resources.get_index_of(name))
            {
                graph.link(NodeIndex::new(predecessor), NodeIndex::new(successor), Edge::Success);
            }
        }
        graph
    }

    /// Indices count from 0, in the order of these calls.
    pub fn add(&mut self, node: Node) -> NodeIndex {
        let index = self.edges.add_node(node.clone());
        self.indices.insert(node, index);
        index
    }

    pub fn link(&mut self, predecessor: NodeIndex, successor: NodeIndex, edge: Edge) {
        self.edges.add_edge(predecessor, successor, edge);
    }

    pub fn len(&self) -> usize {
        self.edges.node_count()
    }

    pub fn index(&self, node: &Node) -> Option<NodeIndex> {
        self.indices.get(node).copied()
    }

    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.edges[index]
    }

    pub fn successors(&self, index: NodeIndex) -> impl Iterator<Item = (NodeIndex, Edge)> {
        self.edges.edges(index).map(|edge| (edge.target(), *edge.weight()))
    }

    /// The node and all that wait for it, however indirectly.
    pub fn downstream(&self, node: &Node) -> BTreeSet<Node> {
        let reached =
            self.index(node).into_iter().flat_map(|start| Dfs::new(&self.edges, start).iter(&self.edges));
        reached.map(|index| self.node(index).clone()).collect()
    }
}
