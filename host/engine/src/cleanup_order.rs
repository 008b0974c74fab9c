//! Orders clean-ups by the dependencies stored with each version, reversed.
//!
//! Versions that stay are nodes too, since an old object may use another through them. Their former
//! dependencies can form a cycle with the present ones, when an edit has reversed an edge. Within such a
//! knot the surest edges are kept. If even those may be wrong, a failure holds nobody back, so that a
//! second run gets further.

use std::collections::BTreeMap;

use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use sinter_model::id::StackId;
use sinter_model::provider::Verb;

use crate::graph::{Edge, Graph, Node};
use crate::inventory::Version;
use crate::lock::Locks;

/// The most edges of one knot that are weighed one by one. Beyond that only the surest are tried.
const MAX_WEIGHED: usize = 10_000;

/// How sure it is that an object to be deleted really uses the edge's target. Surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Direct,
    Unsettled,
    Former,
    Through,
}

#[derive(Default)]
pub(crate) struct Order {
    pub graph: Graph,
    /// The child stacks that are part of a knot.
    pub knotted: Vec<StackId>,
}

/// Takes each version with whether it has to go. In a stack that is itself `knotted`, what a failure waits
/// for may be outside, and in turn wait for something in here. So a failure holds nobody back there either.
pub(crate) fn order(versions: Vec<(&Version, bool)>, locks: &Locks, knotted: bool) -> Order {
    let mut graph = Graph::default();
    let sure = if knotted { Edge::End } else { Edge::Success };
    let mut uses = DiGraph::<(), Evidence>::with_capacity(versions.len(), 0);
    let mut indices = BTreeMap::new();
    for (version, _) in &versions {
        uses.add_node(());
        indices.insert(version.id, graph.add(Node::CleanUp(version.id)));
    }
    let is_unanswered =
        |version: &&Version| version.state.is_none() && version.unfinished == Some(Verb::Create);
    let unanswered = versions.iter().map(|(version, _)| *version).filter(is_unanswered);
    let unanswered: BTreeMap<_, _> = unanswered.map(|version| (version.id.resource, version)).collect();
    for (user, (version, doomed)) in versions.iter().enumerate() {
        let present = if *doomed { Evidence::Direct } else { Evidence::Through };
        let former =
            if *doomed && is_unsettled(version, locks) { Evidence::Unsettled } else { Evidence::Former };
        // A create that has given no id yet may turn out to be an upsert of this very object.
        let twin = unanswered
            .get(&version.id.resource)
            .filter(|twin| *doomed && twin.id != version.id && twin.resource_type == version.resource_type);
        let upserted = twin.map(|twin| (&twin.requires, Evidence::Unsettled));
        for (dependencies, evidence) in
            [(&version.requires, present), (&version.formerly, former)].into_iter().chain(upserted)
        {
            for used in dependencies.iter().filter(|id| **id != version.id).filter_map(|id| indices.get(id)) {
                uses.add_edge(NodeIndex::new(user), *used, evidence);
            }
        }
    }

    // The nodes where edges from and to other knots attach. A node on its own is both.
    let mut ends: Vec<_> = uses.node_indices().map(|index| (index, index)).collect();
    for knot in kosaraju_scc(&uses).into_iter().filter(|knot| knot.len() > 1) {
        let [entry, exit] = [(); 2].map(|()| graph.add(Node::Barrier(graph.len() as u32)));
        for member in &knot {
            ends[member.index()] = (entry, exit);
            graph.link(entry, *member, Edge::Success);
            graph.link(*member, exit, sure);
        }
        // A child stack may both use and be used by the same neighbour.
        let doubtful = knotted || knot.iter().any(|member| versions[member.index()].0.child.is_some());
        untangle(&uses, &knot, doubtful, &mut graph);
    }
    for edge in uses.edge_references() {
        let (from, to) = (ends[edge.source().index()], ends[edge.target().index()]);
        if from != to {
            graph.link(from.1, to.0, sure);
        }
    }
    let tied = versions.iter().zip(ends).filter(|(_, (entry, exit))| knotted || entry != exit);
    Order { graph, knotted: tied.filter_map(|((version, _), _)| version.child).collect() }
}

/// The object may use what it was to use, or what it did before.
fn is_unsettled(version: &Version, locks: &Locks) -> bool {
    let under_way = locks.holder(version.id.resource).filter(|operation| operation.version == version.id);
    let mut verbs = version.unfinished.iter().chain(under_way.map(|operation| &operation.verb));
    verbs.any(|verb| matches!(verb, Verb::Create | Verb::Update))
}

/// Links the members of a knot by as many of its edges as make no cycle.
fn untangle(uses: &DiGraph<(), Evidence>, knot: &[NodeIndex], doubtful: bool, graph: &mut Graph) {
    let mut kept = DiGraph::<(), ()>::new();
    let local: BTreeMap<_, _> = knot.iter().map(|member| (*member, kept.add_node(()))).collect();
    let mut edges: Vec<_> = local
        .keys()
        .flat_map(|member| uses.edges(*member))
        .filter(|edge| local.contains_key(&edge.target()))
        .collect();
    edges.sort_by_key(|edge| *edge.weight());
    // An edge is sure only if it is better than this, and so than any that had to be dropped.
    let mut doubt = if doubtful { Evidence::Direct } else { Evidence::Former };
    let mut links = Vec::new();
    for (weighed, edge) in edges.into_iter().enumerate() {
        let (from, to) = (local[&edge.source()], local[&edge.target()]);
        if (weighed < MAX_WEIGHED || *edge.weight() == Evidence::Direct)
            && !has_path_connecting(&kept, to, from, None)
        {
            kept.add_edge(from, to, ());
            links.push(edge);
        } else {
            doubt = doubt.min(*edge.weight());
        }
    }
    for edge in links {
        let sure = *edge.weight() < doubt;
        graph.link(edge.source(), edge.target(), if sure { Edge::Success } else { Edge::End });
    }
}
