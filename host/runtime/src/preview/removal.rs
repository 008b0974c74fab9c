//! What would be deleted, and the refusals that keep an object from being lost.

use std::collections::BTreeMap;

use sinter_engine::decision;
use sinter_engine::inventory::{self, Inventory, Version};
use sinter_model::id::StackId;
use sinter_model::{Diagnostic, Diagnostics};
use sinter_template::Blueprint;

use super::frame::Frame;
use super::resource::Wish;
use super::walk::{Move, Walk};
use super::{Change, Preview, Resource, blame};

pub(super) const LIFT_PROTECTION: &str =
    "first run `sinter up` once with the resource as it was, without `protect: true`";

impl Walk {
    pub fn delete(&self) -> Result<Preview, Diagnostics> {
        let resources = self.deletions(StackId::ROOT, |_| true, |fault| fault);
        self.check_providers();
        self.conclude(Preview { resources, outputs: Vec::new() })
    }

    /// The stored resources that the blueprint no longer has.
    pub fn removals(&self, frame: &Frame, blueprint: &Blueprint) -> Vec<Resource> {
        let Some(stack) = frame.stored else { return Vec::new() };
        self.deletions(
            stack,
            |name| !blueprint.resources.contains_key(name),
            |fault| blueprint.place_in_file(fault),
        )
    }

    /// What is in the child stack of an object that is replaced. If the new object has a child too,
    /// the paths are that one's, and the old ones are only checked.
    pub fn outgoing(&self, wish: &Wish, old: &Version, succeeded: bool) -> Vec<Resource> {
        let Some(stack) = old.child.filter(|_| !old.policy.retain) else { return Vec::new() };
        let deleted = self.deletions(stack, |_| true, |fault| wish.site.blueprint.place_in_file(fault));
        if succeeded { Vec::new() } else { deleted }
    }

    fn deletions(
        &self,
        stack: StackId,
        goes: impl Fn(&str) -> bool,
        place: impl Fn(Diagnostic) -> Diagnostic,
    ) -> Vec<Resource> {
        let tree = self.tree.borrow();
        let inventory = tree.inventory();
        let mut deleted = Vec::new();
        let mut pending: Vec<_> = inventory.resources_of(stack).filter(|row| goes(&row.name)).collect();
        pending.reverse();
        while let Some(row) = pending.pop() {
            if row.current_version().is_some_and(|version| version.policy.protect && version.state.is_some())
            {
                let message =
                    format!("resource `{}` is protected, and this would delete it", inventory.path(row.id));
                self.refuse(place(Diagnostic::new(message).with_hint(LIFT_PROTECTION)));
            }
            if let Some(Move::Blocked { to }) =
                self.moved.borrow().get(&row.id).filter(|_| !row.versions.is_empty())
            {
                let path = inventory.path(row.id);
                let fault =
                    Diagnostic::new(format!("cannot move `{path}` to `{to}`, which has an object already"));
                let hint = format!(
                    "remove `{to}` in a run of its own, or drop the entry of `moved` to delete `{path}`"
                );
                self.refuse(place(fault.with_hint(hint)));
            }
            deleted.extend(deletion(inventory, row));
            let children =
                row.versions.iter().filter(|it| !it.policy.retain).filter_map(|version| version.child);
            let members: Vec<_> = children.flat_map(|child| inventory.resources_of(child)).collect();
            pending.extend(members.into_iter().rev());
        }
        deleted
    }

    /// Every object that may have to be changed or deleted needs the provider that made it.
    pub fn check_providers(&self) {
        let tree = self.tree.borrow();
        let inventory = tree.inventory();
        let is_managed = |it: &&Version| !it.is_shell() && it.external.is_none() && !it.policy.retain;
        let mut orphans: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for version in inventory.resources().flat_map(|row| &row.versions).filter(is_managed) {
            let reason = match self.describe(&version.resource_type) {
                Ok(info) => decision::mismatch(&info, version),
                Err(reason) => Some(format!(
                    "{reason}. Put provider `{}` back as it was, or drop the records with `sinter resolve --forget`",
                    version.resource_type.provider
                )),
            };
            if let Some(reason) = reason {
                orphans.entry(reason).or_default().push(inventory.path(version.id.resource));
            }
        }
        for (reason, mut paths) in orphans {
            paths.dedup();
            self.refuse(Diagnostic::new(format!("cannot manage {}: {reason}", blame::enumerate(&paths))));
        }
    }
}

/// `None` if the record stands for no object.
fn deletion(inventory: &Inventory, row: &inventory::Resource) -> Option<Resource> {
    let mut versions = row.current_version().into_iter().chain(row.versions.iter().rev());
    let version = versions.find(|version| !version.is_shell())?;
    let mut entry =
        Resource::new(inventory.path(row.id).to_string(), version.resource_type.clone(), Change::Deleted);
    if version.policy.retain || version.external.is_some() {
        entry.notes.push("its object is retained: only the record goes".into());
    }
    Some(entry)
}
