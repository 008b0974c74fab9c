//! The clean-up node, and the guards on every removal of a version.

use sinter_model::Value;
use sinter_model::id::{StackId, VersionId};
use sinter_model::provider::Verb;

use crate::cleanup_order::{self, Order};
use crate::event::EventKind;
use crate::graph::NodeRef;
use crate::inventory::{Resource, Version};
use crate::operation::Purpose;
use crate::progress::undecided_reason;
use crate::traversal::{Cause, Flow, Halt, Phase, Traversal, Work};
use crate::tree::Engine;

impl Engine<'_> {
    pub fn walk_cleanup(&mut self, stack: StackId) {
        let versions =
            || self.inventory.resources_of(stack).flat_map(|row| row.versions.iter().map(move |v| (row, v)));
        let doomed = versions().filter(|(row, version)| !row.keeps(version.id)).count();
        let order = if doomed > 0 || versions().any(|(_, version)| version.child.is_some()) {
            let fates = versions().map(|(row, version)| (version, !row.keeps(version.id)));
            cleanup_order::order(fates.collect(), &self.locks, self.walks.knotted.contains(&stack))
        } else {
            Order::default()
        };
        self.walks.knotted.extend(order.knotted);
        if doomed > 0 {
            self.emit(self.inventory.stack_path(stack), EventKind::Planned(doomed as u64));
        }
        self.start_walk(stack, None, order.graph);
    }

    pub fn clean_up(&mut self, node: &NodeRef, id: VersionId) -> Flow<()> {
        let Some(resource) = self.inventory.resource(id.resource) else { return Ok(()) };
        if !resource.keeps(id) {
            // A stack that is deleted cannot leave a record behind.
            if matches!(self.traversals.get(&node.stack), Some(Traversal { work: Work::Delete, .. })) {
                self.check_unspared(node, id)?;
            }
            return if self.is_spared(node, id)? { Ok(()) } else { self.dispose(node, id, true) };
        }
        // A child's clean-ups take its parent resource's place in the order.
        let Some(child) = resource.version(id).and_then(|version| version.child) else { return Ok(()) };
        match self.traversals.get(&child) {
            Some(Traversal { phase: Phase::CleanedUp(faults), .. }) if !faults.is_empty() => {
                Err(Halt::Fail(Cause::Child(faults.clone())))
            }
            Some(Traversal { phase: Phase::CleaningUp, .. }) => Err(self.wait_on(id.resource, node)),
            Some(Traversal { phase: Phase::Worked(_), converged: true, .. }) => {
                let halt = self.wait_on(id.resource, node);
                self.start_cleanup(child);
                Err(halt)
            }
            _ => Ok(()),
        }
    }

    /// A rollback or a repair cannot put an imported object back as it was, so it leaves what that needs.
    fn is_spared(&mut self, node: &NodeRef, id: VersionId) -> Flow<bool> {
        if !self.run().is_some_and(|run| run.spares_imports) {
            return Ok(false);
        }
        if self.walks.spared.is_none() {
            let needed = self.inventory.needed_by_imports();
            // An earlier request's delete may yet take an import away, and with it the reason to spare the rest.
            let is_leaving = |version: &&VersionId| {
                let holder = self.locks.holder(version.resource);
                holder.is_some_and(|holder| holder.verb == Verb::Delete && !self.is_claimed(holder))
            };
            if let Some(leaving) = needed.iter().find(is_leaving) {
                return Err(self.wait_for_lock(leaving.resource, node));
            }
            self.walks.spared = Some(needed);
        }
        Ok(self.walks.spared.as_ref().is_some_and(|spared| spared.contains(&id)))
    }

    /// For a version that cannot be left where it is.
    pub fn check_unspared(&mut self, node: &NodeRef, id: VersionId) -> Flow<()> {
        if self.is_spared(node, id)? {
            let reason =
                "it is, holds or is used by an imported object, which a rollback or a repair leaves alone";
            return Err(reason.into());
        }
        Ok(())
    }

    /// With the old objects gone, nothing uses a former dependency any more.
    pub fn drop_former_dependencies(&mut self, stack: StackId) {
        if self.walks.spared.as_ref().is_some_and(|spared| !spared.is_empty()) {
            return;
        }
        let adopts_imports = self.run().is_some_and(|run| !run.spares_imports);
        let is_stale = |row: &&Resource| {
            (row.imported && adopts_imports) || row.versions.iter().any(|v| !v.formerly.is_empty())
        };
        let stale: Vec<_> = self.inventory.resources_of(stack).filter(is_stale).map(|row| row.id).collect();
        for id in stale {
            if let Some(row) = self.inventory.resources.edit(&id) {
                row.imported &= !adopts_imports;
                row.versions.iter_mut().for_each(|version| version.formerly.clear());
            }
        }
    }

    /// Goes on once the version is gone. A `patient` node begins no delete until it has a permit.
    pub fn dispose(&mut self, node: &NodeRef, id: VersionId, patient: bool) -> Flow<()> {
        let Some(version) = self.inventory.version(id) else { return Ok(()) };
        if let Some(holder) = self.locks.holder(id.resource) {
            if holder.version == id && holder.verb == Verb::Delete && self.is_adoptable(holder) {
                self.adopt(id.resource, node, Purpose::Remove, holder.policy);
            }
            return Err(self.wait_for_lock(id.resource, node));
        }
        self.check_disposal(id)?;
        if version.policy.retain || version.external.is_some() {
            return self.release(node, id);
        }
        if version.is_undecided() {
            return Err(self.settle_create(node, id));
        }
        self.settle_upsert(node, id)?;
        let version = self.inventory.version(id).ok_or(Halt::Wait)?;
        if version.state.is_some() && !self.is_held_elsewhere(version) {
            let resource_type = version.resource_type.clone();
            let info = self.catalog.describe(&resource_type)?;
            if patient {
                self.permit(&resource_type, node)?;
            }
            let version = self.upgraded(node, id, &info)?;
            let operation = self.new_operation(id, &info, Verb::Delete, Value::Null, version.policy);
            self.begin(operation, node, Purpose::Remove);
            return Err(Halt::Wait);
        }
        let Some(child) = version.child else {
            self.forget_version(id);
            return Ok(());
        };
        // The provider has left a child stack behind.
        match self.traversals.get(&child) {
            Some(Traversal { work: Work::Delete, phase: Phase::Worked(faults), .. }) => {
                Err(Halt::Fail(Cause::Child(faults.clone())))
            }
            Some(Traversal { work: Work::Delete, .. }) => Err(self.wait_on(id.resource, node)),
            _ => {
                let halt = self.wait_on(id.resource, node);
                self.start_traversal(child, Work::Delete);
                Err(halt)
            }
        }
    }

    /// Drops the record of an object that is to outlive it.
    fn release(&mut self, node: &NodeRef, id: VersionId) -> Flow<()> {
        let child = self.inventory.version(id).and_then(|version| version.child);
        let stacks = child.into_iter().flat_map(|child| self.inventory.subtree(child));
        let locked = stacks
            .flat_map(|stack| self.inventory.resources_of(stack))
            .map(|row| row.id)
            .find(|id| self.locks.holder(*id).is_some());
        if let Some(locked) = locked {
            return Err(self.wait_for_lock(locked, node));
        }
        self.emit_for(
            id.resource,
            EventKind::Noted("dropped the record, and left the object as it is".into()),
        );
        self.forget_version(id);
        Ok(())
    }

    /// Of several versions that stand for one object, only the last to go deletes it.
    fn is_held_elsewhere(&self, version: &Version) -> bool {
        let stays = |other: &Version| self.inventory.lineage(other.id.resource).all(|row| row.wanted);
        self.inventory.twins(version).any(|other| other.external.is_none() || stays(other))
    }

    /// Repeats an undecided create under its own key, to learn whether there is an object.
    pub fn settle_create(&mut self, node: &NodeRef, id: VersionId) -> Halt {
        if self
            .inventory
            .version(id)
            .and_then(|version| version.parked.as_ref())
            .is_some_and(|parked| parked.needs_person)
        {
            return Halt::Fail(Cause::Undecided(undecided_reason("an earlier create lost its answer")));
        }
        if let Some(operation) = self.inventory.edit_version(id, |version| version.parked.take()).flatten() {
            self.begin(*operation, node, Purpose::Settle);
        }
        Halt::Wait
    }

    /// A version that a replacement has left behind was checked when it was replaced.
    pub fn check_disposal(&self, id: VersionId) -> Flow<()> {
        match self.inventory.resource(id.resource) {
            Some(row) if !row.wanted => self.check_removal(id, "deleted"),
            Some(row) if row.current == Some(id) => self.check_removal(id, "replaced"),
            _ => Ok(()),
        }
    }

    /// Refuses to lose an object that is protected, or whose loss a person has not approved.
    pub fn check_removal(&self, id: VersionId, how: &str) -> Flow<()> {
        let Some(version) = self.inventory.version(id).filter(|version| version.state.is_some()) else {
            return Ok(());
        };
        let current = self.inventory.resource(id.resource).is_some_and(|row| row.current == Some(id));
        if version.policy.protect && current {
            return Err(format!(
                "it is protected, and cannot be {how}. First run once without `protect: true`"
            )
            .into());
        }
        let Some(approved) = self.run().and_then(|run| run.options.approved.as_ref()) else { return Ok(()) };
        let harmless = version.external.is_some() || version.policy.retain;
        if harmless
            || self.inventory.lineage(id.resource).any(|row| approved.contains(&self.inventory.path(row.id)))
        {
            return Ok(());
        }
        Err(format!(
            "it would be {how}, which the approved preview did not show. Run again to see the new preview"
        )
        .into())
    }
}
