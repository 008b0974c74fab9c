//! What working nodes have found out. Losing it in a restart costs only the finding out.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_model::Server;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_template::{Blueprint, Resolved};

use crate::exec::clearing::Clearing;
use crate::exec::ledger::Ledger;
use crate::limits;
use crate::plan::contents::Contents;
use crate::plan::guard::Blocked;
use crate::plan::resolve::ResolvedResource;
use crate::record::node::{Node, NodeRef};

#[derive(Default)]
pub(crate) struct Notebook {
    notes: BTreeMap<NodeRef, Box<Notes>>,
    /// What expressions have taken since the last commit.
    pub steps: Cell<usize>,
    /// What this request's deletes leave alone for the sake of imports, once one has asked.
    pub spared: Option<BTreeSet<VersionId>>,
    /// For each clean-up whose order is in doubt, how many deletes it began with.
    pub doubtful: BTreeMap<StackId, usize>,
    /// The resources that could not be moved, with the refusal to delete each instead.
    pub unmoved: BTreeMap<ResourceId, Blocked>,
    pub ledger: Ledger,
    pub contents: Contents,
    /// For each provider, the server that the records were last compared with, and what came of that.
    pub servers: BTreeMap<Arc<str>, Comparison>,
}

type Comparison = (Arc<Server>, Result<(), String>);

#[derive(Default)]
pub(crate) struct Notes {
    pub wanted: Option<Arc<Wanted>>,
    pub query: Query,
    /// The versions whose update has answered that they need replacement, with the provider's reason.
    pub refused: BTreeMap<VersionId, String>,
    /// The resource's old versions that must go before its child stack can get any further.
    pub in_the_way: Vec<VersionId>,
    /// The version whose ignored properties have been read.
    pub refreshed: Option<VersionId>,
    pub decision: Decision,
    pub clearing: Option<Box<Clearing>>,
    pub lookahead: Lookahead,
}

/// A resource as its node is to make it.
pub(crate) struct Wanted {
    pub resource: ResolvedResource,
    /// The versions that it was evaluated against, sorted.
    pub requires: Vec<VersionId>,
}

/// A node asks its providers one question at a time.
#[derive(Default)]
pub(crate) enum Query {
    #[default]
    None,
    Out {
        failures: u32,
    },
    /// It is asked again after a pause.
    Pausing {
        failures: u32,
        reason: String,
    },
    Due {
        failures: u32,
    },
    Failed(String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Decision {
    #[default]
    Open,
    /// No version that exists will do, but for a placeholder that is to become the new one.
    Replacing { placeholder: Option<VersionId> },
}

/// What a node that deletes first expects of resources whose own nodes cannot decide before it does.
#[derive(Default)]
pub(crate) struct Lookahead {
    pub successors: BTreeMap<ResourceId, Resolved>,
    /// Whether each version that was judged is replaced.
    pub replaced: BTreeMap<VersionId, bool>,
    pub going: BTreeSet<VersionId>,
    /// One of those goes first though the plan did not say so.
    pub is_unforeseen: bool,
    pub downstream: Option<BTreeSet<Node>>,
    /// What each stack's gates are sure to come to, if any is sure.
    pub blueprints: BTreeMap<StackId, Option<Blueprint>>,
    /// Nothing else can move, so waiting for another node's decision is no use.
    pub impatient: bool,
}

impl Notebook {
    /// Other trees are to have their turn before any more is evaluated.
    pub fn is_tired(&self) -> bool {
        self.steps.get() > limits::STEPS_PER_COMMIT
    }

    pub fn get(&self, node: &NodeRef) -> Option<&Notes> {
        self.notes.get(node).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, node: &NodeRef) -> Option<&mut Notes> {
        self.notes.get_mut(node).map(Box::as_mut)
    }

    /// The node's notes, begun if it has none.
    pub fn of(&mut self, node: &NodeRef) -> &mut Notes {
        self.notes.entry(node.clone()).or_default()
    }

    pub fn queries(&self) -> impl Iterator<Item = (&NodeRef, &Query)> {
        self.notes.iter().map(|(node, notes)| (node, &notes.query))
    }

    /// A stack has been expanded again.
    pub fn forget_graphs(&mut self) {
        for Notes { lookahead, .. } in self.notes.values_mut().map(Box::as_mut) {
            (lookahead.downstream, lookahead.blueprints) = Default::default();
        }
    }

    pub fn close(&mut self, node: &NodeRef) {
        self.notes.remove(node);
    }

    pub fn close_stack(&mut self, stack: StackId) {
        self.notes.extract_if(NodeRef::all_of(stack), |_, _| true).for_each(drop);
        self.doubtful.remove(&stack);
    }
}
