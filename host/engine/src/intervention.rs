//! Changes to the records that a person asks for: resolve, import, and what a repair has observed.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Existing, ResourceType, State, Verb};

use crate::decision;
use crate::event::{EventKind, Life};
use crate::inventory::Version;
use crate::operation::Next;
use crate::report::{Change, Outcome, RequestKind};
use crate::request::{Options, Receipt, Refusal, Resolution};
use crate::tree::Engine;

impl Engine<'_> {
    pub fn resolve(&mut self, path: &Arc<str>, resolution: Resolution) -> Result<Receipt, Refusal> {
        self.require_stack()?;
        self.require_idle()?;
        // After a replacement the path may be in the old child stack as well as in the new.
        let in_doubt =
            self.inventory.resources().filter(|row| row.versions.iter().any(Version::is_undecided));
        let failed = self.inventory.resources().filter(|row| row.failure.is_some());
        let resource = match in_doubt.chain(failed).find(|row| self.inventory.path(row.id) == *path) {
            Some(resource) => resource,
            None => self.require_resource(path)?,
        };
        let (id, undecided) = (resource.id, resource.versions.iter().find(|version| version.is_undecided()));
        match resolution {
            Resolution::Adopt(state) => {
                let version = undecided.ok_or_else(|| {
                    Refusal::Invalid(format!("{path} is not undecided: use `sinter import`"))
                })?;
                self.require_unmanaged(&version.resource_type, &state)?;
                Ok(self.adopt_object(version.id, state))
            }
            Resolution::Retry
                if resource.failure.is_none() && resource.versions.iter().all(|v| v.parked.is_none()) =>
            {
                Err(Refusal::Invalid(format!("{path} has not failed, so there is nothing to retry")))
            }
            Resolution::Retry => Ok(self.retry_resource(id)),
            Resolution::Forget => Ok(self.forget_resource(id)),
        }
    }

    fn require_unmanaged(&self, resource_type: &ResourceType, state: &State) -> Result<(), Refusal> {
        match self.inventory.holders(resource_type, &state.id).find(|holder| holder.external.is_none()) {
            Some(holder) => Err(Refusal::Invalid(format!(
                "that object is already {}",
                self.inventory.path(holder.id.resource)
            ))),
            None => Ok(()),
        }
    }

    fn adopt_object(&mut self, id: VersionId, state: State) -> Receipt {
        let receipt = self.start_run(RequestKind::Resolve, Options::default());
        // If the provider could not read the object, an update must find its attributes. Only an update
        // can make its child stack, too.
        let info =
            self.inventory.version(id).and_then(|version| self.catalog.describe(&version.resource_type).ok());
        let unread = state.attributes == Value::empty_map() || info.is_some_and(|info| info.may_nest());
        self.inventory.edit_version(id, |version| {
            (version.state, version.parked, version.unfinished) =
                (Some(state), None, unread.then_some(Verb::Update));
        });
        if let Some(row) = self.inventory.resources.edit(&id.resource) {
            row.current.get_or_insert(id);
            row.failure = None;
        }
        self.emit_for(id.resource, EventKind::Noted("adopted the object that its create made".into()));
        self.conclude(Outcome::Complete);
        receipt
    }

    fn retry_resource(&mut self, id: ResourceId) -> Receipt {
        let catalog = self.catalog;
        for version in self.inventory.resources.edit(&id).into_iter().flat_map(|row| &mut row.versions) {
            let Some(parked) = &mut version.parked else { continue };
            // A build with another state version could read neither its properties nor its checkpoint.
            if let Ok(info) = catalog.describe(&version.resource_type)
                && info.state_version == version.state_version
            {
                parked.build = info.provider.build;
            }
            if std::mem::take(&mut parked.needs_person) {
                (parked.next, parked.uncertain, parked.effective) = (Next::Begin, false, false);
            }
        }
        let receipt = match self.control.get(&()).and_then(|control| control.retry.clone()) {
            Some(options) if self.head().life == Life::Dying => self.start_delete(options),
            Some(options) if self.latest_desired().is_some() => {
                let receipt = self.start_run(RequestKind::Up, options);
                self.converge_to_latest();
                receipt
            }
            _ => {
                let receipt = self.start_run(RequestKind::Resolve, Options::default());
                self.conclude(Outcome::Complete);
                receipt
            }
        };
        self.emit_for(id, EventKind::Noted("a person asked for another try".into()));
        receipt
    }

    fn forget_resource(&mut self, id: ResourceId) -> Receipt {
        let receipt = self.start_run(RequestKind::Resolve, Options::default());
        let Some(row) = self.inventory.resource(id) else { return receipt };
        let undecided: Vec<_> = row.versions.iter().filter(|version| version.is_undecided()).collect();
        let outgoing: Vec<_> = row.versions.iter().filter(|version| !row.keeps(version.id)).collect();
        let chosen = [undecided, outgoing]
            .into_iter()
            .find(|found| !found.is_empty())
            .unwrap_or_else(|| row.versions.iter().collect());
        let describe = |version: &Version| match &version.state {
            Some(state) => format!(
                "forgot the {} with id {:?}, and left it as it is",
                version.resource_type,
                state.id_value()
            ),
            None => format!("forgot a {} that may not exist", version.resource_type),
        };
        for (version, note) in
            chosen.into_iter().map(|version| (version.id, describe(version))).collect::<Vec<_>>()
        {
            self.emit_for(id, EventKind::Noted(note));
            if self.inventory.version(version).is_some_and(|row| row.is_undecided() && row.child.is_some()) {
                // What was moved or imported into its child stack is not in doubt.
                self.inventory.edit_version(version, |shell| (shell.parked, shell.identity) = (None, None));
            } else {
                self.forget_version(version);
            }
        }
        if let Some(row) = self.inventory.resources.edit(&id) {
            row.failure = None;
        }
        self.conclude(Outcome::Complete);
        receipt
    }

    pub fn import(
        &mut self,
        path: &Arc<str>,
        resource_type: &ResourceType,
        existing: Existing,
    ) -> Result<Receipt, Refusal> {
        self.require_idle()?;
        let info = self.catalog.describe(resource_type).map_err(Refusal::Invalid)?;
        let holds_object = |version: &Version| version.external.is_none();
        if self.inventory.find(StackId::ROOT, path).is_some_and(|row| row.versions.iter().any(holds_object)) {
            return Err(Refusal::Invalid(format!(
                "{path} already has an object. To drop its record, use `sinter resolve --forget`"
            )));
        }
        self.require_unmanaged(resource_type, &existing.state)?;
        let receipt = self.start_run(RequestKind::Import, Options::default());
        self.bring_to_life();
        let (stack, name) = self.make_way(StackId::ROOT, path, true);
        let resource = self.resource_row(stack, &name);
        if let Some(id) = self.new_version(resource, None, resource_type, &info, Value::Null) {
            // Only an update can make its child stack.
            let unfinished = info.may_nest().then_some(Verb::Update).or(existing.unfinished);
            self.observe(id, Some(Existing { unfinished, ..existing }));
            if let Some(row) = self.inventory.resources.edit(&resource) {
                (row.current, row.imported, row.failure) = (Some(id), true, None);
            }
            self.set_wanted(resource, true);
        }
        self.note_change(resource, Change::Created);
        self.emit_for(resource, EventKind::Noted("imported".into()));
        self.conclude(Outcome::Complete);
        Ok(receipt)
    }

    /// Records an object as it was read, so that the next traversal sees the difference.
    pub fn observe(&mut self, id: VersionId, existing: Option<Existing>) {
        let Some(version) = self.inventory.version(id) else { return };
        let (has_child, info) = (version.child.is_some(), self.catalog.describe(&version.resource_type).ok());
        match existing {
            Some(Existing { properties, state, unfinished }) => {
                self.inventory.edit_version(id, |version| {
                    let managed = info.filter(|_| version.external.is_none());
                    version.identify(
                        managed
                            .and_then(|info| decision::identity(&version.resource_type, &info, &properties)),
                    );
                    (version.properties, version.state) = (properties, Some(state));
                    version.unfinished = version.unfinished.take().or(unfinished);
                });
            }
            None => {
                self.emit_for(id.resource, EventKind::Noted("its object is gone".into()));
                // With no state left, forgetting it reports no delete.
                self.inventory.edit_version(id, |version| {
                    (version.state, version.parked) = (None, None);
                    version.identify(None);
                });
                if !has_child {
                    self.forget_version(id);
                }
            }
        }
    }
}
