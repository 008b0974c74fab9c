//! `moved`: gives resources new paths, with no provider call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::Time;
use sinter_model::catalog::Catalog;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::ResourceType;

use crate::Tree;
use crate::event::{EventKind, Life};
use crate::inventory::{Resource, Version};
use crate::tree::Engine;

/// Both paths start at the root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    from: Arc<str>,
    to: Arc<str>,
}

impl Tree {
    /// Moves resources as a traversal of `stack` would. For a preview, on a copy that is never flushed.
    pub fn rehearse_moves(&mut self, catalog: &dyn Catalog, stack: StackId, moved: &[(Arc<str>, Arc<str>)]) {
        Engine::new(self, catalog, Time(0)).apply_moves(stack, moved);
    }
}

impl Engine<'_> {
    pub fn apply_moves(&mut self, stack: StackId, moved: &[(Arc<str>, Arc<str>)]) {
        let prefix = self.inventory.stack_path(stack);
        let from_root = |path: &Arc<str>| {
            if prefix.is_empty() { path.clone() } else { format!("{prefix}/{path}").into() }
        };
        let made = moved.iter().filter(|(from, to)| self.move_resource(stack, from, to));
        let made: Vec<_> = made.map(|(from, to)| Move { from: from_root(from), to: from_root(to) }).collect();
        if made.is_empty() {
            return;
        }
        self.lift_dependencies();
        if !self.is_rolling_back() {
            self.edit_control(|control| control.moves.extend(made));
        }
    }

    /// Refuses to go on if a resource that could not be moved would be deleted instead. For one in a child
    /// stack, that is known only once the child has its template.
    pub fn check_moves(&self, stack: StackId, moved: &[(Arc<str>, Arc<str>)]) -> Result<(), String> {
        let occupant = |path| self.inventory.find(stack, path).filter(|row| !row.versions.is_empty());
        let goes = |row: &Resource| {
            !row.wanted && self.traversals.get(&row.stack).is_some_and(|traversal| traversal.marked)
        };
        for (from, to) in moved.iter().filter(|_| !self.is_rolling_back()) {
            if let (Some(source), Some(_)) = (occupant(from), occupant(to))
                && self.inventory.lineage(source.id).any(goes)
                && !source.versions.iter().all(Version::is_shell)
            {
                return Err(format!(
                    "cannot move `{from}` to `{to}`, which has an object already. Remove `{to}` in a run of its \
                     own, or drop the entry of `moved` to delete `{from}`"
                ));
            }
        }
        Ok(())
    }

    pub fn undo_moves(&mut self) {
        let moves = self.edit_control(|control| std::mem::take(&mut control.moves));
        let undone =
            moves.iter().rev().filter(|made| self.move_resource(StackId::ROOT, &made.to, &made.from)).count();
        if undone > 0 {
            self.lift_dependencies();
        }
    }

    /// Does nothing if `from` is empty or `to` is taken, so a `moved` entry can stay in its template.
    fn move_resource(&mut self, stack: StackId, from: &str, to: &str) -> bool {
        let Some(id) =
            self.inventory.find(stack, from).filter(|row| !row.versions.is_empty()).map(|row| row.id)
        else {
            return false;
        };
        if let Some(occupant) = self.inventory.find(stack, to) {
            let (occupant, home) = (occupant.id, occupant.stack);
            if self.inventory.lineage(id).skip(1).any(|ancestor| ancestor.id == occupant) {
                // The resource takes the name of the stack that it leaves, which then has to go.
                self.rename(occupant, |_| (home, format!("~{occupant}").into()));
            } else if self.inventory.resource(occupant).is_some_and(|row| row.versions.is_empty()) {
                self.remove_resource(occupant);
            } else {
                return false;
            }
        }
        let old_path = self.inventory.path(id);
        if from.rsplit_once('/').map(|(holder, _)| holder) != to.rsplit_once('/').map(|(holder, _)| holder) {
            self.inherit_dependencies(id);
        }
        self.rename(id, |engine| engine.make_way(stack, to, false));
        self.emit_for(id, EventKind::Noted(format!("moved from {old_path}")));
        true
    }

    /// A resource that leaves a stack may use what went into its parameters, and be used through its outputs.
    fn inherit_dependencies(&mut self, id: ResourceId) {
        let inventory = &self.inventory;
        let uses = |version: &Version| version.dependencies().copied().collect::<Vec<_>>();
        let mut edges = Vec::new();
        for leaver in inventory.resource(id).into_iter().flat_map(|row| &row.versions) {
            let holders = std::iter::successors(inventory.owner_of(leaver.id), |id| inventory.owner_of(*id));
            for (holder, row) in
                holders.filter_map(|id| inventory.version(id).zip(inventory.resource(id.resource)))
            {
                edges.extend(uses(holder).into_iter().map(|used| (leaver.id, used)));
                let siblings = inventory.resources_of(row.stack).flat_map(|sibling| &sibling.versions);
                edges.extend(
                    siblings.filter(|user| uses(user).contains(&holder.id)).map(|user| (user.id, leaver.id)),
                );
            }
        }
        self.add_former_dependencies(edges);
    }

    fn add_former_dependencies(&mut self, edges: Vec<(VersionId, VersionId)>) {
        for (user, used) in edges {
            self.inventory.add_former_dependency(user, used);
        }
    }

    /// The new place is found while the resource is out of the tree, as the way there may use its old name.
    fn rename(&mut self, id: ResourceId, place: impl FnOnce(&mut Self) -> (StackId, Arc<str>)) {
        self.advance_life(id, Life::Dead);
        let Some(row) = self.inventory.take_resource(id) else { return };
        let (stack, name) = place(self);
        self.inventory.insert_resource(Resource { stack, name, ..row });
        self.begin_new_life(id);
        self.dependents.clear();
    }

    /// The stack and name that a path ends at. A stack on the way that does not exist yet is made, in a shell.
    pub fn make_way(&mut self, mut stack: StackId, path: &str, imported: bool) -> (StackId, Arc<str>) {
        let (parents, name) = path.rsplit_once('/').unwrap_or(("", path));
        for parent in parents.split('/').filter(|parent| !parent.is_empty()) {
            let is_new = self.inventory.named(stack, parent).is_none();
            let resource = self.resource_row(stack, &parent.into());
            if let Some(row) = self.inventory.resources.edit(&resource) {
                row.imported |= imported && is_new;
            }
            if let Some(child) = self.inventory.resource(resource).and_then(Resource::child) {
                stack = child;
            } else if let Some(shell) = self.inventory.add_version(resource, ResourceType::default()) {
                if let Some(row) = self.inventory.resources.edit(&resource) {
                    row.current.get_or_insert(shell);
                }
                stack = self.child_row(shell);
            }
        }
        (stack, name.into())
    }

    /// Clean-ups are ordered within each stack, so a dependency that now crosses stacks becomes one
    /// between the two resources that hold its ends in their common stack. If one end now holds the other,
    /// it may concern any resource there.
    fn lift_dependencies(&mut self) {
        let inventory = &self.inventory;
        let stack_of = |id: &VersionId| inventory.resource(id.resource).map(|row| row.stack);
        let holders = |id: VersionId| std::iter::successors(Some(id), |id| inventory.owner_of(*id));
        // Pairs each version on the way from `inner` up to `outer` with the others of its stack.
        let neighbours = |inner: VersionId, outer: VersionId| {
            holders(inner).take_while(move |id| *id != outer).flat_map(move |id| {
                let others = stack_of(&id).into_iter().flat_map(|stack| inventory.resources_of(stack));
                others
                    .filter(move |row| row.id != id.resource)
                    .flat_map(|row| &row.versions)
                    .map(move |other| (other.id, id))
            })
        };
        let mut lifted = Vec::new();
        for user in inventory.resources().flat_map(|row| &row.versions) {
            for used in user.dependencies().filter(|used| stack_of(used) != stack_of(&user.id)) {
                let meet = |from| Some((from, holders(*used).find(|to| stack_of(to) == stack_of(&from))?));
                match holders(user.id).find_map(meet) {
                    Some((from, to)) if from != to => lifted.push((from, to)),
                    Some((outer, _)) if outer == user.id => lifted.extend(neighbours(*used, outer)),
                    Some((outer, _)) if outer == *used => {
                        lifted.extend(neighbours(user.id, outer).map(|(other, inner)| (inner, other)))
                    }
                    _ => {}
                }
            }
        }
        self.add_former_dependencies(lifted);
    }
}
