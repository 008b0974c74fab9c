//! Orders resources by their dependencies, and finds the cycles among them.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// How many names of a cycle are shown.
const SHOWN_STEPS: usize = 40;

pub(crate) struct Order {
    /// Every node, after all that it depends on outside a cycle.
    pub sorted: Vec<usize>,
    /// One cycle of each tangle, from its first node.
    pub cycles: Vec<Vec<usize>>,
}

/// An edge leads from a node to one that it depends on.
pub(crate) fn order(nodes: usize, edges: &[(u32, u32)]) -> Order {
    if edges.iter().all(|(dependent, dependency)| dependency < dependent) {
        return Order { sorted: (0..nodes).collect(), cycles: Vec::new() };
    }
    let mut graph = DiGraph::<(), ()>::with_capacity(nodes, edges.len());
    (0..nodes).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    // This algorithm is iterative, so a long chain cannot overflow the stack.
    let tangles = kosaraju_scc(&graph);
    let is_cyclic = |tangle: &&Vec<NodeIndex>| tangle.len() > 1 || graph.contains_edge(tangle[0], tangle[0]);
    Order {
        sorted: tangles.iter().flatten().map(|node| node.index()).collect(),
        cycles: tangles
            .iter()
            .filter(is_cyclic)
            .filter_map(|tangle| shortest_cycle(&graph, tangle))
            .collect(),
    }
}

fn shortest_cycle(graph: &DiGraph<(), ()>, tangle: &[NodeIndex]) -> Option<Vec<usize>> {
    let start = *tangle.iter().min()?;
    let mut unseen: HashSet<_> = tangle.iter().copied().collect();
    let mut reached_from = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for next in graph.neighbors(node).filter(|next| unseen.remove(next)) {
            if next == start {
                let back = std::iter::successors(Some(node), |node| reached_from.get(node).copied());
                let mut cycle: Vec<_> = back.map(NodeIndex::index).collect();
                cycle.reverse();
                return Some(cycle);
            }
            reached_from.insert(next, node);
            queue.push_back(next);
        }
    }
    None
}

/// `a -> b -> a`.
pub(crate) fn describe_cycle<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut steps: Vec<&str> = names.collect();
    let more = format!("({} more)", steps.len().saturating_sub(SHOWN_STEPS));
    if steps.len() > SHOWN_STEPS {
        steps.truncate(SHOWN_STEPS);
        steps.push(&more);
    }
    steps.extend(steps.first().copied());
    steps.join(" -> ")
}
