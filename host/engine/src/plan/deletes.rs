//! The one graph that orders the deletes of a stack and all below it.
//!
//! Its edges are the dependencies that are stored with each version, present and former. Versions that stay
//! are in it too, since an old object may use another through them. Those edges say what *may* be used, so
//! after a reversed reference or a move they can form a cycle. Within a cycle the ranks decide.

use std::collections::{BTreeMap, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use sinter_model::id::{StackId, VersionId};
use sinter_model::provider::Verb;

use crate::record::node::Node;
use crate::record::rank::Rank;
use crate::record::resource::{Resource, Version};
use crate::state::dependencies::Dependencies;
use crate::state::graph::{Edge, Graph};
use crate::state::inventory::Inventory;

#[derive(Default)]
pub(crate) struct Deletes {
    pub graph: Graph,
    /// How many of its nodes delete something.
    pub count: usize,
    /// A cycle was ordered by estimated ranks. A delete in it that fails holds back no other.
    pub is_doubtful: bool,
}

/// `cleaned` are the stacks whose outgoing versions are deleted: the first, and some of those below it.
pub(crate) fn order(inventory: &Inventory, dependencies: &Dependencies, cleaned: &[StackId]) -> Deletes {
    let versions = || cleaned.iter().flat_map(|stack| versions_of(inventory, *stack));
    if versions().all(|(row, version)| row.keeps(version.id)) {
        return Deletes::default();
    }
    let uses = Uses::of(inventory, cleaned);
    let mut deletes = Deletes::default();
    let mut places = None;
    // Where the edges into each vertex end, and where those out of it start.
    let mut ends = vec![(NodeIndex::end(), NodeIndex::end()); uses.graph.node_count()];
    let mut components = kosaraju_scc(&uses.graph);
    components.sort_unstable_by_key(|component| component[0]);
    for component in components {
        let (entry, exit) = match component[..] {
            [alone] => {
                let node = deletes.add(uses.graph[alone]);
                (node, node)
            }
            _ => {
                let places = places.get_or_insert_with(|| Places::of(inventory, dependencies));
                deletes.chain(places.sequence(component.iter().filter_map(|vertex| uses.graph[*vertex])))
            }
        };
        component.iter().for_each(|vertex| ends[vertex.index()] = (entry, exit));
    }
    for edge in uses.graph.edge_references() {
        let (user, used) = (ends[edge.source().index()], ends[edge.target().index()]);
        if user != used {
            deletes.graph.link(user.1, used.0, Edge::Success);
        }
    }
    deletes
}

/// The stacks that a clean-up from `stack` reaches: those in versions that stay, as far as `has_converged`.
pub(crate) fn cleaned_stacks(
    inventory: &Inventory,
    stack: StackId,
    has_converged: impl Fn(StackId) -> bool,
) -> Vec<StackId> {
    let (mut stacks, mut next) = (vec![stack], 0);
    while let Some(&stack) = stacks.get(next) {
        let kept = versions_of(inventory, stack).filter(|(row, version)| row.keeps(version.id));
        stacks.extend(kept.filter_map(|(_, version)| version.child).filter(|child| has_converged(*child)));
        next += 1;
    }
    stacks
}

fn versions_of(inventory: &Inventory, stack: StackId) -> impl Iterator<Item = (&Resource, &Version)> {
    inventory.resources_of(stack).flat_map(|row| row.versions.iter().map(move |version| (row, version)))
}

impl Deletes {
    fn add(&mut self, outgoing: Option<VersionId>) -> NodeIndex {
        self.count += outgoing.iter().len();
        self.graph.add(outgoing.map_or(Node::Barrier(self.graph.len() as u32), Node::CleanUp))
    }

    /// Adds deletes that follow one another, and gives the nodes before the first and after the last.
    fn chain(&mut self, sequence: Vec<(Option<Rank>, VersionId)>) -> (NodeIndex, NodeIndex) {
        let is_doubtful = sequence.iter().any(|(rank, _)| rank.is_some_and(Rank::is_estimated));
        self.is_doubtful |= is_doubtful;
        let [entry, exit] = [(); 2].map(|()| self.add(None));
        self.graph.link(entry, exit, Edge::Success);
        let mut previous = entry;
        for (_, version) in sequence {
            let node = self.add(Some(version));
            self.graph.link(
                previous,
                node,
                if is_doubtful && previous != entry { Edge::End } else { Edge::Success },
            );
            self.graph.link(node, exit, Edge::Success);
            previous = node;
        }
        (entry, exit)
    }
}

/// Edges run from a user to what it may use. A vertex holds the version that is deleted there, if any.
///
/// A version whose child stack is cleaned has two vertices, with the members' between them: its users may use
/// any member, and any member may use what it depends on. Any other version shares one vertex with all that
/// it holds, as its own delete sees to those.
struct Uses {
    graph: DiGraph<Option<VersionId>, ()>,
}

impl Uses {
    fn of(inventory: &Inventory, cleaned: &[StackId]) -> Self {
        let mut graph = DiGraph::new();
        // Only for look-ups, so its order does not matter.
        let mut vertices: HashMap<VersionId, (NodeIndex, NodeIndex)> = HashMap::new();
        let mut all = Vec::new();
        for stack in cleaned {
            let owner =
                inventory.stack(*stack).and_then(|row| row.owner).and_then(|id| vertices.get_mut(&id));
            let around = owner.map(|(start, end)| {
                *end = graph.add_node(None);
                graph.add_edge(*start, *end, ());
                (*start, *end)
            });
            for (row, version) in versions_of(inventory, *stack) {
                let vertex = graph.add_node((!row.keeps(version.id)).then_some(version.id));
                vertices.insert(version.id, (vertex, vertex));
                all.push((row, version, around));
            }
        }
        for index in 0..all.len() {
            let (version, (start, end)) = (all[index].1, vertices[&all[index].1.id]);
            for row in inventory.members(version).filter(|_| start == end) {
                vertices.extend(row.versions.iter().map(|member| (member.id, (start, end))));
                all.extend(row.versions.iter().map(|member| (row, member, None)));
            }
        }
        for (row, version, around) in all {
            let (start, end) = vertices[&version.id];
            if let Some((before, after)) = around {
                graph.add_edge(before, start, ());
                graph.add_edge(end, after, ());
            }
            for (used, _) in
                may_use(row, version).filter_map(|id| vertices.get(id)).filter(|it| it.0 != start)
            {
                graph.add_edge(end, *used, ());
            }
        }
        Self { graph }
    }
}

fn may_use<'a>(row: &'a Resource, version: &'a Version) -> impl Iterator<Item = &'a VersionId> {
    // A create that has given no id yet may turn out to be an upsert of this very object.
    let may_be_upsert = |other: &&Version| {
        other.id != version.id
            && other.state.is_none()
            && other.unfinished == Some(Verb::Create)
            && other.resource_type == version.resource_type
    };
    version.dependencies().chain(row.versions.iter().filter(may_be_upsert).flat_map(|other| &other.requires))
}

/// Where each version comes in an order of deletes that is safe whatever the edges say.
struct Places<'a> {
    inventory: &'a Inventory,
    dependencies: &'a Dependencies,
    /// A version takes its child stack with it. So after a move it waits for the turn of each member that
    /// something outside may use.
    delayed: BTreeMap<VersionId, Option<Rank>>,
}

impl<'a> Places<'a> {
    fn of(inventory: &'a Inventory, dependencies: &'a Dependencies) -> Self {
        let mut delayed = BTreeMap::new();
        for user in inventory.versions() {
            for used in
                user.dependencies().filter(|used| inventory.owner_of(**used) != inventory.owner_of(user.id))
            {
                let is_apart =
                    |owner: &VersionId| inventory.with_owners(user.id).all(|above| above != *owner);
                for owner in inventory.with_owners(*used).skip(1).take_while(is_apart) {
                    let place = delayed.entry(owner).or_insert(dependencies.ranks.get(owner));
                    *place = dependencies.ranks.get(*used).max(*place);
                }
            }
        }
        Self { inventory, dependencies, delayed }
    }

    fn place(&self, id: VersionId) -> Option<Rank> {
        self.delayed.get(&id).copied().unwrap_or_else(|| self.dependencies.ranks.get(id))
    }

    /// The outgoing versions in order, and among them each member whose turn comes before its owner's.
    fn sequence(&self, outgoing: impl Iterator<Item = VersionId>) -> Vec<(Option<Rank>, VersionId)> {
        let mut sequence = Vec::new();
        for id in outgoing {
            let last = self.place(id);
            sequence.push((last, id));
            let mut unvisited = vec![id];
            while let Some(owner) = unvisited.pop() {
                let child = self
                    .inventory
                    .version(owner)
                    .filter(|it| !it.outlives_its_record())
                    .and_then(|it| it.child);
                for (_, member) in child.into_iter().flat_map(|child| versions_of(self.inventory, child)) {
                    unvisited.push(member.id);
                    sequence
                        .extend(Some((self.place(member.id), member.id)).filter(|(place, _)| *place < last));
                }
            }
        }
        sequence.sort_unstable();
        sequence
    }
}
