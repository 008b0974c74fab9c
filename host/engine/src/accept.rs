//! Accepts or refuses a request. Every check comes before the first change.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::{StackId, VersionId};
use sinter_model::provider::{Action, Existing};

use crate::event::Life;
use crate::inventory::{Resource, Stack};
use crate::report::{Fault, Outcome, RequestKind};
use crate::request::{Command, Desired, Idempotency, Options, Receipt, Refusal, Request};
use crate::traversal::Work;
use crate::tree::Engine;
use crate::{Tree, decision, limits};

impl Tree {
    /// The reply to a request whose idempotency key was seen before.
    pub fn replay(&self, sent: &Idempotency) -> Option<Result<Receipt, Refusal>> {
        let (seen, receipt) =
            self.control.get(&())?.receipts.iter().find(|(seen, _)| seen.key == sent.key)?;
        Some(if seen == sent { Ok(*receipt) } else { Err(Refusal::KeyReused) })
    }
}

impl Engine<'_> {
    pub fn accept(&mut self, Request { command, expect, idempotency }: Request) -> Result<Receipt, Refusal> {
        if let Some(reply) = idempotency.as_ref().and_then(|sent| self.replay(sent)) {
            return reply;
        }
        let latest = self.head().latest;
        if let Some(expected) = expect.filter(|expected| *expected != latest) {
            return Err(Refusal::Outdated { expected, latest });
        }
        let receipt = match command {
            Command::Up { desired, replace, options } => self.up(desired, &replace, options),
            Command::Repair { observed, options } => self.repair(observed, options),
            Command::Delete { options } => self.delete(options),
            Command::Cancel { rollback } => self.cancel(rollback),
            Command::Act { action, path, options } => self.start_action(action, path.as_ref(), options),
            Command::Resolve { path, resolution } => self.resolve(&path, resolution),
            Command::Import { path, resource_type, existing } => self.import(&path, &resource_type, existing),
            Command::Open { options } => Ok(self.open_program(options)),
            Command::Program { run, message } => return self.program_said(run, message),
            Command::Purge => return self.purge(),
        }?;
        if let Some(idempotency) = idempotency {
            self.edit_control(|control| {
                control.receipts.push_front((idempotency, receipt));
                control.receipts.truncate(limits::KEPT_REQUESTS as usize);
            });
        }
        Ok(receipt)
    }

    pub fn require_stack(&self) -> Result<(), Refusal> {
        match self.head().life {
            Life::Dead => Err(Refusal::NoSuchStack(self.head().name.clone())),
            Life::Alive | Life::Dying => Ok(()),
        }
    }

    pub fn require_idle(&self) -> Result<(), Refusal> {
        if self.is_running() { Err(Refusal::Busy(self.head().latest)) } else { Ok(()) }
    }

    pub fn require_resource(&self, path: &Arc<str>) -> Result<&Resource, Refusal> {
        self.inventory.find(StackId::ROOT, path).ok_or_else(|| Refusal::NoSuchResource(path.clone()))
    }

    /// Makes the stack if there is none. One that was being deleted lives on under a new id.
    pub fn bring_to_life(&mut self) {
        match self.head().life {
            Life::Alive => return,
            Life::Dying => self.journal.set_life(Life::Dead),
            Life::Dead => {
                let stack_id = self.uuid();
                self.edit_control(|control| control.stack_id = stack_id);
                self.inventory.stacks.insert(StackId::ROOT, Stack::default());
            }
        }
        self.journal.head.id = self.uuid();
        self.journal.set_life(Life::Alive);
    }

    fn up(&mut self, desired: Desired, replace: &[Arc<str>], options: Options) -> Result<Receipt, Refusal> {
        let mut condemned = Vec::new();
        for path in replace {
            let resource = self.require_resource(path)?;
            if resource.current_version().is_some_and(|version| version.external.is_some()) {
                return Err(Refusal::Invalid(format!(
                    "{path} has an external_id, so sinter cannot replace it"
                )));
            }
            condemned.extend(resource.versions.iter().map(|version| version.id));
        }
        let receipt = self.start_run(RequestKind::Up, options);
        self.bring_to_life();
        for version in condemned {
            self.inventory.edit_version(version, |version| version.condemned = true);
        }
        self.set_latest(Some(desired));
        self.converge_to_latest();
        Ok(receipt)
    }

    fn repair(
        &mut self,
        observed: Vec<(VersionId, Option<Existing>)>,
        options: Options,
    ) -> Result<Receipt, Refusal> {
        self.require_stack()?;
        self.require_idle()?;
        if self.latest_desired().is_none() {
            return Err(Refusal::Invalid(
                "the stack has no desired state to repair toward: run `sinter up`".into(),
            ));
        }
        let receipt = self.start_run(RequestKind::Repair, options);
        for (version, existing) in observed {
            self.observe(version, existing);
        }
        self.converge_to_latest();
        Ok(receipt)
    }

    fn delete(&mut self, options: Options) -> Result<Receipt, Refusal> {
        self.require_stack()?;
        let protected =
            self.inventory.resources().filter(|row| row.current_version().is_some_and(|v| v.policy.protect));
        let protected: Vec<_> = protected.take(10).map(|row| self.inventory.path(row.id)).collect();
        if !protected.is_empty() {
            let names = protected.join(", ");
            return Err(Refusal::Invalid(format!(
                "protected, so not deleted: {names}. First run once without `protect: true`"
            )));
        }
        self.require_providers()?;
        Ok(self.start_delete(options))
    }

    /// A delete that lacks a provider, as when the config was forgotten, must not delete the rest.
    fn require_providers(&self) -> Result<(), Refusal> {
        let mut infos = BTreeMap::new();
        let mut faults = Vec::new();
        let is_retained = |id| self.inventory.version(id).is_some_and(|version| version.policy.retain);
        for version in self.inventory.resources().flat_map(|row| &row.versions) {
            let mut holders = std::iter::successors(Some(version.id), |id| self.inventory.owner_of(*id));
            if version.state.is_none() || version.external.is_some() || holders.any(is_retained) {
                continue;
            }
            let info = infos
                .entry(&version.resource_type)
                .or_insert_with(|| self.catalog.describe(&version.resource_type));
            let reason = info
                .as_ref()
                .map_or_else(|reason| Some(reason.clone()), |info| decision::mismatch(info, version));
            if let Some(reason) = reason.filter(|_| faults.len() < limits::MAX_FAULTS) {
                faults.push(Fault::new(&*self.inventory.path(version.id.resource), reason));
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        Err(Refusal::Invalid(format!(
            "nothing was deleted, as these need their providers. Check --config, or drop each record with \
             `sinter resolve --forget`:\n{}",
            Fault::join(&faults)
        )))
    }

    pub fn start_delete(&mut self, options: Options) -> Receipt {
        let receipt = self.start_run(RequestKind::Delete, options);
        if self.head().life == Life::Alive {
            self.journal.set_life(Life::Dying);
        }
        self.set_latest(None);
        self.start_traversal(StackId::ROOT, Work::Delete);
        receipt
    }

    fn cancel(&mut self, rollback: bool) -> Result<Receipt, Refusal> {
        self.require_stack()?;
        let astray = self
            .control
            .get(&())
            .is_some_and(|control| control.latest != control.complete || control.retry.is_some());
        if !(self.is_running() || (rollback && astray)) {
            return Ok(Receipt { request: self.head().latest, idle: true });
        }
        let options =
            Options { parallel: self.run().and_then(|run| run.options.parallel), ..Options::default() };
        let receipt =
            self.start_run(if rollback { RequestKind::Rollback } else { RequestKind::Cancel }, options);
        if rollback {
            self.bring_to_life();
            self.roll_back("a rollback was asked for".into());
        } else {
            self.conclude(Outcome::Cancelled);
        }
        Ok(receipt)
    }

    fn start_action(
        &mut self,
        action: Action,
        path: Option<&Arc<str>>,
        options: Options,
    ) -> Result<Receipt, Refusal> {
        self.require_stack()?;
        self.require_idle()?;
        let target = path.map(|path| self.action_target(path, &action)).transpose()?;
        let receipt = self.start_run(RequestKind::Act(action.name.clone()), options);
        self.start_traversal(StackId::ROOT, Work::Act { action, target });
        Ok(receipt)
    }

    fn action_target(&self, path: &Arc<str>, action: &Action) -> Result<VersionId, Refusal> {
        let managed = self
            .require_resource(path)?
            .current_version()
            .filter(|v| v.state.is_some() && v.external.is_none());
        let version =
            managed.ok_or_else(|| Refusal::Invalid(format!("{path} has no object that sinter manages")))?;
        let actions = &self.catalog.describe(&version.resource_type).map_err(Refusal::Invalid)?.actions;
        if actions.contains(&action.name) {
            return Ok(version.id);
        }
        let known = if actions.is_empty() { "none".into() } else { actions.join(", ") };
        Err(Refusal::Invalid(format!(
            "{path} is a {}, which has no action {}. It has: {known}",
            version.resource_type, action.name
        )))
    }

    fn purge(&mut self) -> Result<Receipt, Refusal> {
        self.require_idle()?;
        if self.head().life != Life::Dead {
            return Err(Refusal::Invalid("only the history of a deleted stack can be purged".into()));
        }
        let receipt = Receipt { request: self.head().latest, idle: true };
        self.control.remove(&());
        self.journal.purge();
        Ok(receipt)
    }
}
