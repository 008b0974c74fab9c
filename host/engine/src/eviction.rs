//! Delete-first: removes what stands in the way of a create, and before it those dependents that are
//! being removed or replaced anyway.

use std::collections::{BTreeMap, BTreeSet};

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Proposal, Step};
use sinter_template::{Resolved, Scope};

use crate::converge::Wish;
use crate::decision::{self, Identity};
use crate::graph::{Node, NodeRef};
use crate::inventory::{Inventory, Resource, Version};
use crate::operation::{Claim, Next, Purpose};
use crate::progress::Ending;
use crate::query::Topic;
use crate::sync_point::Arrival;
use crate::traversal::{Cause, Flow, Halt, Phase};
use crate::tree::Engine;

/// For each version of a stack, those that depended on it when this was built.
pub(crate) type Dependents = BTreeMap<VersionId, Vec<VersionId>>;

/// What an evicting node expects of resources whose own nodes cannot decide before it does.
#[derive(Default)]
pub(crate) struct Foresight {
    replacements: BTreeMap<ResourceId, Resolved>,
    replaced: BTreeMap<VersionId, bool>,
    doomed: BTreeSet<VersionId>,
    downstream: Option<BTreeSet<Node>>,
    /// Nothing else can move, so waiting for another node's decision is no use.
    impatient: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Goes,
    Stays,
    Undecided,
}

impl Engine<'_> {
    /// The versions that hold an identity and are on their way out.
    pub fn obstacles(
        &mut self,
        node: &NodeRef,
        identity: Option<Identity>,
        own: Option<VersionId>,
    ) -> Flow<Vec<VersionId>> {
        let holders = identity.into_iter().flat_map(|identity| self.inventory.with_identity(identity));
        let holders: Vec<_> = holders.map(|holder| holder.id).filter(|id| Some(*id) != own).collect();
        let mut obstacles = Vec::new();
        for holder in holders {
            if own.is_some_and(|own| own.resource == holder.resource) || self.goes(node, holder)? {
                obstacles.push(holder);
            } else if self.fate(holder) == Fate::Stays
                && self.inventory.version(holder).is_some_and(|version| version.aliases.is_empty())
            {
                return Err(format!(
                    "{} is already an object of this identity",
                    self.inventory.path(holder.resource)
                )
                .into());
            }
        }
        Ok(obstacles)
    }

    /// Goes on once the victims are gone.
    pub fn evict(&mut self, node: &NodeRef, victims: Vec<VersionId>) -> Flow<()> {
        if victims.is_empty() {
            return Ok(());
        }
        let mut doomed: BTreeSet<_> = victims.iter().copied().collect();
        victims.iter().try_for_each(|victim| self.expect_successor(node, *victim))?;
        let mut unvisited = victims;
        while let Some(version) = unvisited.pop() {
            for dependent in self.dependents(version) {
                if !doomed.contains(&dependent) && self.goes(node, dependent)? {
                    self.expect_successor(node, dependent)?;
                    doomed.insert(dependent);
                    unvisited.push(dependent);
                }
            }
        }
        for version in &doomed {
            let allowed = self.check_disposal(*version).and_then(|()| self.check_unspared(node, *version));
            allowed.map_err(|halt| self.name_victim(node, *version, halt))?;
        }
        let mut free = self.unused(&doomed, true);
        if free.is_empty() {
            // Former dependencies can form a cycle.
            free = self.unused(&doomed, false);
        }
        if free.is_empty() {
            free = doomed.into_iter().collect();
        }
        let mut progressed = false;
        for version in free {
            self.reclaim_lock(node, version)?;
            self.bequeath_dependencies(version);
            match self.dispose(node, version, false) {
                Ok(()) => progressed = true,
                Err(Halt::Wait) => {}
                Err(halt) => return Err(self.name_victim(node, version, halt)),
            }
        }
        if progressed {
            self.wake(node.clone());
        }
        Err(Halt::Wait)
    }

    /// A victim's lock may be held by its successor, whose child stack in turn waits for the victim to go.
    /// Once nothing else can move, the successor steps back, and its own node deletes the victim first.
    fn reclaim_lock(&mut self, node: &NodeRef, victim: VersionId) -> Flow<()> {
        let holder = self.locks.holder(victim.resource).filter(|holder| {
            holder.version != victim && matches!(holder.next, Next::Child { .. }) && self.is_claimed(holder)
        });
        let Some((successor, Some(Claim { node: theirs, purpose: Purpose::Finish, .. }))) =
            holder.map(|holder| (holder.version, holder.claim.clone()))
        else {
            return Ok(());
        };
        if !self.notes(node)?.foresight.impatient {
            self.stalled.insert(node.clone());
            return Ok(());
        }
        self.notes(&theirs)?.in_the_way.push(victim);
        let halt = self.wait_on(victim.resource, node);
        self.stop_child(successor);
        self.end_operation(victim.resource, Ending::Abandoned);
        Err(halt)
    }

    /// The dependents that outlast a version may hold, through it, what it depended on. They still hold its
    /// object, if another version stands for that too.
    fn bequeath_dependencies(&mut self, id: VersionId) {
        let Some((row, version)) = self.inventory.resource(id.resource).zip(self.inventory.version(id))
        else {
            return;
        };
        let twins = self.inventory.twins(version).map(|twin| &twin.id);
        let legacy: Vec<_> = version.dependencies().chain(twins).copied().collect();
        let stack = row.stack;
        for heir in self.dependents(id) {
            for used in &legacy {
                if self.inventory.add_former_dependency(heir, *used) {
                    self.dependents.entry(stack).or_default().entry(*used).or_default().push(heir);
                }
            }
        }
    }

    /// What refers to a version that goes is judged again, against a successor of which nothing may be known.
    fn expect_successor(&mut self, node: &NodeRef, version: VersionId) -> Flow<()> {
        if !self.notes(node)?.foresight.doomed.insert(version) {
            return Ok(());
        }
        let is_current =
            self.inventory.resource(version.resource).is_some_and(|row| row.current == Some(version));
        let dependents = self.dependents(version);
        let notes = self.notes(node)?;
        if is_current {
            notes.foresight.replacements.entry(version.resource).or_insert(Resolved::UNKNOWN);
        }
        for dependent in dependents {
            if notes.foresight.replaced.get(&dependent) == Some(&false) {
                notes.foresight.replaced.remove(&dependent);
                notes.queries.forget(Topic::Plan(Some(dependent)));
            }
        }
        Ok(())
    }

    /// Those of the versions that no other of them depends on.
    fn unused(&self, versions: &BTreeSet<VersionId>, formerly: bool) -> Vec<VersionId> {
        let rows = versions.iter().filter_map(|id| self.inventory.version(*id));
        let used: BTreeSet<_> = rows
            .flat_map(|row| row.requires.iter().chain(row.formerly.iter().filter(|_| formerly)))
            .collect();
        versions.iter().filter(|id| !used.contains(id)).copied().collect()
    }

    fn dependents(&mut self, version: VersionId) -> Vec<VersionId> {
        let Some(stack) = self.inventory.resource(version.resource).map(|resource| resource.stack) else {
            return Vec::new();
        };
        let tree = &mut **self;
        let index = tree.dependents.entry(stack).or_insert_with(|| index_dependents(&tree.inventory, stack));
        index
            .get(&version)
            .into_iter()
            .flatten()
            .filter(|id| tree.inventory.version(**id).is_some())
            .copied()
            .collect()
    }

    /// Whether this traversal removes or replaces the version. Waits for its node to decide, if it can.
    fn goes(&mut self, node: &NodeRef, version: VersionId) -> Flow<bool> {
        let fate = self.fate(version);
        let Some(resource) = self.inventory.resource(version.resource).filter(|_| fate == Fate::Undecided)
        else {
            return Ok(fate == Fate::Goes);
        };
        let theirs = NodeRef::converge(resource.stack, &resource.name);
        if !self.notes(node)?.foresight.impatient && !self.is_downstream(node, &theirs)? {
            self.stalled.insert(node.clone());
            return Err(self.wait_on(version.resource, node));
        }
        if let Some(replaced) = self.notes(node)?.foresight.replaced.get(&version) {
            return Ok(*replaced);
        }
        let replaced = self.probe(node, &theirs, version)?;
        self.notes(node)?.foresight.replaced.insert(version, replaced);
        Ok(replaced)
    }

    fn is_downstream(&mut self, node: &NodeRef, other: &NodeRef) -> Flow<bool> {
        if self.notes(node)?.foresight.downstream.is_none() {
            let downstream = self.walks.get(node.stack).map(|walk| walk.sync.graph().downstream(&node.node));
            self.notes(node)?.foresight.downstream = downstream;
        }
        let downstream = &self.notes(node)?.foresight.downstream;
        Ok(node.stack == other.stack && downstream.as_ref().is_some_and(|nodes| nodes.contains(&other.node)))
    }

    /// A version goes if it does so in its own stack, or if one that holds its stack does.
    fn fate(&self, version: VersionId) -> Fate {
        let mut fates = std::iter::successors(Some(version), |id| self.inventory.owner_of(*id))
            .filter_map(|id| Some(self.fate_in_stack(self.inventory.resource(id.resource)?, id)));
        let own = fates.next().unwrap_or(Fate::Goes);
        if fates.any(|fate| fate == Fate::Goes) { Fate::Goes } else { own }
    }

    fn fate_in_stack(&self, resource: &Resource, version: VersionId) -> Fate {
        let Some(traversal) = self.traversals.get(&resource.stack) else { return Fate::Undecided };
        let node = NodeRef::converge(resource.stack, &resource.name);
        let by_current = if resource.current == Some(version) { Fate::Stays } else { Fate::Goes };
        let working_on = self.locks.holder(resource.id).filter(|holder| {
            self.is_claimed(holder)
                && holder.claim.as_ref().is_some_and(|claim| claim.purpose == Purpose::Finish)
        });
        let replacing = self.walks.notes(&node).filter(|notes| notes.replacing);
        let is_shell = resource.version(version).is_some_and(Version::is_shell);
        match (self.arrivals.get(&node), working_on) {
            _ if traversal.marked && !resource.wanted => Fate::Goes,
            _ if self.is_held_back(resource.stack, &resource.name) => Fate::Stays,
            _ if traversal.converged => by_current,
            (Some(Arrival::Done), _) => by_current,
            (Some(Arrival::Failed(_)), _) => Fate::Stays,
            (None, Some(operation)) if operation.version == version => Fate::Undecided,
            (None, Some(_)) => Fate::Goes,
            _ if replacing.is_some_and(|notes| !is_shell || notes.refused.contains(&version)) => Fate::Goes,
            _ => Fate::Undecided,
        }
    }

    /// Decides ahead of a resource's own node whether it will replace this version. What has not converged
    /// yet is taken to stay as it is, unless this node already expects its replacement.
    fn probe(&mut self, node: &NodeRef, theirs: &NodeRef, id: VersionId) -> Flow<bool> {
        let blueprint = self.walks.get(theirs.stack).and_then(|walk| walk.blueprint.as_ref());
        let (Some(blueprint), Node::Converge(name), Some(notes)) =
            (blueprint, &theirs.node, self.walks.notes(node))
        else {
            return Ok(false);
        };
        let scope = Expectation {
            inventory: &self.inventory,
            stack: theirs.stack,
            present: self.inventory.scope(theirs.stack, self.catalog),
            replacements: &notes.foresight.replacements,
        };
        let evaluated = self.evaluate(theirs.stack, blueprint, name, &scope);
        drop(scope);
        let (Ok(wish), Some(resource)) = (evaluated, self.inventory.resource(id.resource)) else {
            return Ok(false);
        };
        let usable =
            decision::candidates(resource, &wish.resource_type, &wish.properties).iter().any(|v| v.id == id);
        let mut proposal = None;
        if self
            .locks
            .holder(id.resource)
            .is_some_and(|holder| self.is_claimed(holder) && holder.version == id)
        {
            return Ok(self.operation_on(id.resource) == Some(&sinter_model::provider::Verb::Delete));
        }
        if self.locks.holder(id.resource).is_some_and(|holder| !self.is_claimed(holder)) {
            return Err(self.wait_for_lock(id.resource, node));
        }
        if usable {
            let version = self.upgraded(node, id, &wish.info)?;
            let (step, proposed) = self.step(node, &wish, &version)?;
            if matches!(step, Step::Keep | Step::Update) {
                return Ok(false);
            }
            proposal = proposed;
        }
        if self.inventory.version(id).is_some_and(|version| version.is_shell()) {
            return Ok(false);
        }
        self.foresee(node, id.resource, &wish, proposal)?;
        Ok(true)
    }

    /// Notes what a resource's replacement will look like.
    pub fn foresee(
        &mut self,
        node: &NodeRef,
        resource: ResourceId,
        wish: &Wish,
        proposal: Option<Proposal>,
    ) -> Flow<()> {
        let mut expected = decision::predict(&wish.info, None, &wish.properties);
        if let Some(proposal) = proposal {
            expected.attributes = proposal.attributes;
        }
        self.notes(node)?.foresight.replacements.insert(resource, expected);
        let current = self.inventory.resource(resource).and_then(|row| row.current);
        // Only a node that has judged something has a verdict to take back.
        match current {
            Some(current) if !self.notes(node)?.foresight.replaced.is_empty() => {
                self.expect_successor(node, current)
            }
            _ => Ok(()),
        }
    }

    /// When all that is left waits for another's decision, lets one node go on with its own best guess.
    pub fn release_stalled(&mut self) -> bool {
        if self.stalled.is_empty() || self.dispatcher.has_queue() || !self.is_stuck() {
            return false;
        }
        let Some(node) = self.stalled.pop_first() else { return false };
        if let Some(notes) = self.existing_notes(&node) {
            notes.foresight.impatient = true;
        }
        self.wake(node);
        true
    }

    fn is_stuck(&self) -> bool {
        let moving = self.locks.operations.iter().any(|(_, operation)| {
            !matches!(operation.next, Next::Child { .. })
                && (self.is_claimed(operation) || operation.abandoned.is_some())
        });
        let expanding = || {
            self.traversals
                .iter()
                .any(|(stack, row)| row.phase == Phase::Working && self.walks.get(*stack).is_none())
        };
        !moving && !expanding() && !self.walks.any_query()
    }

    /// Fails a node because a version that it needed gone is still there.
    pub fn fail_removal(&mut self, node: &NodeRef, version: VersionId, cause: Cause) {
        if let Halt::Fail(cause) = self.name_victim(node, version, Halt::Fail(cause)) {
            self.fail_node(node, &cause);
        }
    }

    /// A converge node's failure to delete something must say what that was, and what still uses it.
    fn name_victim(&mut self, node: &NodeRef, version: VersionId, halt: Halt) -> Halt {
        let (Node::Converge(_), Halt::Fail(cause)) = (&node.node, &halt) else { return halt };
        let path = self.inventory.path(version.resource);
        let own = self.node_path(StackId::ROOT, node).is_some_and(|own| own == path);
        if own && matches!(cause, Cause::Undecided(_)) {
            return halt;
        }
        let still_uses = |user: &Version| user.requires.contains(&version) || user.unfinished.is_some();
        let mut users = self.dependents(version);
        users.retain(|id| self.inventory.version(*id).is_some_and(still_uses));
        // What depends on a stack may use anything in it.
        let mut holder = self.inventory.owner_of(version).filter(|_| users.is_empty());
        while let Some(stack) = holder {
            users.extend(self.dependents(stack));
            holder = self.inventory.owner_of(stack);
        }
        let users: Vec<_> = users.iter().take(10).map(|id| self.inventory.path(id.resource)).collect();
        let what = if own { "its old object" } else { &path };
        let mut reason = format!("{what} must be deleted first, and was not: {}", cause.text());
        if !users.is_empty() {
            reason += &format!(" (these still depend on it: {})", users.join(", "));
        }
        reason.into()
    }
}

fn index_dependents(inventory: &Inventory, stack: StackId) -> Dependents {
    let mut index = Dependents::new();
    for version in inventory.resources_of(stack).flat_map(|resource| &resource.versions) {
        for dependency in version.dependencies() {
            index.entry(*dependency).or_default().push(version.id);
        }
    }
    index
}

/// A stack's resources as they are expected to be.
struct Expectation<'a, S> {
    inventory: &'a Inventory,
    stack: StackId,
    present: S,
    replacements: &'a BTreeMap<ResourceId, Resolved>,
}

impl<S: Scope> Scope for Expectation<'_, S> {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        let replacement = self
            .inventory
            .named(self.stack, path.first()?)
            .and_then(|found| self.replacements.get(&found.id));
        Some(match replacement {
            Some(expected) if path.len() == 1 => expected.clone(),
            Some(_) => Resolved::UNKNOWN,
            None => self.present.resource(path).unwrap_or(Resolved::UNKNOWN),
        })
    }
}
