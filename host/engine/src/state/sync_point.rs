//! Where predecessors report, and the last one triggers its successor.
//!
//! The durable half is one arrival for each finished node, whatever its fan-out. The counters are
//! kept in memory: after a restart the leaves are triggered again, and a node that finds its own arrival
//! passes it on without working. What a node hands on is its version's row, which stays as it is for
//! the rest of the traversal.

use petgraph::graph::NodeIndex;

use crate::record::node::Node;
use crate::state::graph::{Edge, Graph};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SyncPoint {
    Waiting { missing: u32 },
    Triggered { woken: bool },
    Arrived { succeeded: bool },
}

/// A graph with a sync point for each node, and one over them all for the graph's end.
#[derive(Default)]
pub(crate) struct SyncPoints {
    graph: Graph,
    points: Vec<SyncPoint>,
    under_way: usize,
}

impl SyncPoints {
    /// Also gives the leaves, which are triggered.
    pub fn new(graph: Graph) -> (Self, Vec<Node>) {
        let indices = || (0..graph.len()).map(NodeIndex::new);
        let mut missing = vec![0; graph.len()];
        for (successor, _) in indices().flat_map(|index| graph.successors(index)) {
            missing[successor.index()] += 1;
        }
        let leaves: Vec<_> = indices().filter(|index| missing[index.index()] == 0).collect();
        let points = missing.into_iter().map(|missing| SyncPoint::Waiting { missing }).collect();
        let mut sync = Self { graph, points, under_way: 0 };
        let leaves = leaves.into_iter().map(|index| sync.trigger(index)).collect();
        (sync, leaves)
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Adds a node to a graph that is being walked. Gives it back if it is triggered at once.
    pub fn extend(&mut self, node: Node, predecessors: impl Iterator<Item = Node>) -> Option<Node> {
        let index = self.graph.add(node);
        let mut missing = 0;
        for predecessor in predecessors {
            let Some(predecessor) = self.graph.index(&predecessor) else { continue };
            self.graph.link(predecessor, index, Edge::Success);
            missing += u32::from(self.points[predecessor.index()] != SyncPoint::Arrived { succeeded: true });
        }
        self.points.push(SyncPoint::Waiting { missing });
        (missing == 0).then(|| self.trigger(index))
    }

    /// Notes that a triggered node is, or is no longer, in the queue of woken ones. False if that is no change.
    pub fn set_woken(&mut self, node: &Node, woken: bool) -> bool {
        match self.graph.index(node).map(|index| &mut self.points[index.index()]) {
            Some(SyncPoint::Triggered { woken: was }) => std::mem::replace(was, woken) != woken,
            _ => false,
        }
    }

    /// Reports a triggered node's end to its successors. Gives those for which it was the last.
    pub fn arrive(&mut self, node: &Node, succeeded: bool) -> Vec<Node> {
        let Some(index) = self.graph.index(node) else { return Vec::new() };
        self.points[index.index()] = SyncPoint::Arrived { succeeded };
        self.under_way -= 1;
        let mut ready = Vec::new();
        for (successor, _) in self.graph.successors(index).filter(|(_, edge)| succeeded || *edge == Edge::End)
        {
            if let SyncPoint::Waiting { missing } = &mut self.points[successor.index()] {
                *missing -= 1;
                ready.extend((*missing == 0).then_some(successor));
            }
        }
        ready.sort_unstable();
        ready.into_iter().map(|index| self.trigger(index)).collect()
    }

    /// No node is working. Those downstream of a failure never will.
    pub fn is_spent(&self) -> bool {
        self.under_way == 0
    }

    fn trigger(&mut self, index: NodeIndex) -> Node {
        self.points[index.index()] = SyncPoint::Triggered { woken: true };
        self.under_way += 1;
        self.graph.node(index).clone()
    }
}
