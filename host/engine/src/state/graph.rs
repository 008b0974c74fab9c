//! The graph of one phase of a traversal. It is never stored: rows name their nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{HashMap, HashMapExt};
use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Walker};
use sinter_template::Blueprint;

use crate::record::node::Node;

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
        let count = blueprint.resources.len();
        let mut graph =
            Self { edges: DiGraph::with_capacity(count, 0), indices: HashMap::with_capacity(count) };
        for (name, definition) in &blueprint.resources {
            graph.add(if definition.is_gate {
                Node::Gate(name.clone())
            } else {
                Node::Converge(name.clone())
            });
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

    /// Puts the resources of each batch behind all but those of later ones. False if one of those is in their way.
    pub fn hold_back(&mut self, batches: &[Vec<Arc<str>>]) -> bool {
        let find = |name: &Arc<str>| self.index(&Node::Converge(name.clone()));
        let batches: Vec<Vec<_>> =
            batches.iter().map(|batch| batch.iter().filter_map(find).collect()).collect();
        let held: BTreeSet<_> = batches.iter().flatten().collect();
        let mut before: Vec<_> = self.edges.node_indices().filter(|index| !held.contains(index)).collect();
        for (serial, batch) in (0..).zip(&batches) {
            let barrier = self.add(Node::Barrier(serial));
            before.iter().for_each(|earlier| self.link(*earlier, barrier, Edge::Success));
            batch.iter().for_each(|later| self.link(barrier, *later, Edge::Success));
            before = batch.iter().copied().chain([barrier]).collect();
        }
        toposort(&self.edges, None).is_ok()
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
