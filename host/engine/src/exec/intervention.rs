//! Changes to the records that a person asks for: resolve, import, and what a repair has observed.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Existing, ResourceType, State};
use sinter_model::{Adoptee, Value};

use crate::exec::turn::{Turn, emit_for};
use crate::exec::{import, life, run, server};
use crate::record::event::{EventKind, Life};
use crate::record::operation::Policy;
use crate::record::report::{Change, Detail, Outcome, RequestKind};
use crate::record::resource::{Resource, Version};
use crate::request::{Options, Receipt, Refusal, Resolution};
use crate::state::inventory::Inventory;

pub fn resolve(turn: &mut Turn, path: &Arc<str>, resolution: Resolution) -> Result<Receipt, Refusal> {
    let inventory = &*turn.inventory;
    // After a replacement the path may be in the old child stack as well as in the new.
    let in_doubt = inventory.resources().filter(|row| row.versions.iter().any(Version::is_undecided));
    let failed = inventory.resources().filter(|row| row.failure.is_some());
    let resource = in_doubt.chain(failed).find(|row| inventory.path(row.id) == *path);
    let resource = resource.or_else(|| inventory.find(StackId::ROOT, path));
    let resource = resource.ok_or_else(|| Refusal::NoSuchResource(path.clone()))?;
    match resolution {
        Resolution::Adopt(state) => {
            let version = resource.versions.iter().find(|version| version.is_undecided());
            let version = version
                .ok_or_else(|| Refusal::Invalid(format!("{path} is not undecided: use `sinter import`")))?;
            // An object that is read by its id may lack attributes that its holder has, so the id alone counts.
            require_unmanaged(inventory, &version.resource_type, &state, |_| true)?;
            // If the provider could not read the object, an update must find its attributes. Only an update can
            // make its child stack, too.
            let needs_update = state.attributes == Value::empty_map()
                || turn.catalog.describe(&version.resource_type).is_ok_and(|info| info.may_nest());
            Ok(adopt(turn, version.id, state, needs_update))
        }
        Resolution::Retry
            if resource.failure.is_none() && resource.versions.iter().all(|v| v.parked.is_none()) =>
        {
            Err(Refusal::Invalid(format!("{path} has not failed, so there is nothing to retry")))
        }
        Resolution::Retry => Ok(retry(turn, resource.id)),
        Resolution::Forget => Ok(forget(turn, resource.id)),
        Resolution::ServerMoved => confirm_move(turn, path),
    }
}

fn confirm_move(turn: &mut Turn, path: &Arc<str>) -> Result<Receipt, Refusal> {
    let moved = server::moved_with(turn, path);
    if moved.is_empty() {
        return Err(Refusal::Invalid(format!("the provider of {path} does not point at another server")));
    }
    let receipt = run::start(turn, RequestKind::Resolve, Options::default());
    let note = format!("recorded its server's new address; objects on it: {}", moved.len());
    turn.journal.emit(path.clone(), EventKind::Noted(note));
    server::record(turn, moved);
    run::conclude(turn, Outcome::Complete);
    Ok(receipt)
}

fn require_unmanaged(
    inventory: &Inventory,
    resource_type: &ResourceType,
    state: &State,
    is_same: impl Fn(&Version) -> bool,
) -> Result<(), Refusal> {
    let mut holders = inventory.holders(resource_type, &state.id);
    match holders.find(|holder| holder.external.is_none() && is_same(holder)) {
        Some(holder) => {
            Err(Refusal::Invalid(format!("that object is already {}", inventory.path(holder.id.resource))))
        }
        None => Ok(()),
    }
}

fn adopt(turn: &mut Turn, id: VersionId, state: State, needs_update: bool) -> Receipt {
    let receipt = run::start(turn, RequestKind::Resolve, Options::default());
    turn.inventory.adopt_object(id, state, needs_update);
    turn.inventory.make_current_if_none(id);
    turn.inventory.set_failure(id.resource, None);
    emit_for(turn, id.resource, EventKind::Noted("adopted the object that its create made".into()));
    run::conclude(turn, Outcome::Complete);
    receipt
}

fn retry(turn: &mut Turn, id: ResourceId) -> Receipt {
    turn.inventory.retry_parked(id, turn.catalog);
    let receipt = match turn.run.failed_with().cloned() {
        Some(options) if turn.journal.head().life == Life::Dying => run::start_delete(turn, options),
        Some(options) if turn.run.latest_desired().is_some() => {
            let receipt = run::start(turn, RequestKind::Up, options);
            run::converge_to_latest(turn);
            receipt
        }
        _ => {
            let receipt = run::start(turn, RequestKind::Resolve, Options::default());
            run::conclude(turn, Outcome::Complete);
            receipt
        }
    };
    emit_for(turn, id, EventKind::Noted("a person asked for another try".into()));
    receipt
}

fn forget(turn: &mut Turn, id: ResourceId) -> Receipt {
    let receipt = run::start(turn, RequestKind::Resolve, Options::default());
    let row = turn.inventory.resource(id);
    let those = |test: &dyn Fn(&Version) -> bool| -> Vec<_> {
        row.iter().flat_map(|row| &row.versions).filter(|version| test(version)).cloned().collect()
    };
    let choices = [
        those(&Version::is_undecided),
        those(&|it| row.is_some_and(|row| !row.keeps(it.id))),
        those(&|_| true),
    ];
    for version in choices.into_iter().find(|found| !found.is_empty()).unwrap_or_default() {
        let note = match &version.state {
            Some(state) => {
                format!(
                    "forgot the {} with id {:?}, and left it as it is",
                    version.resource_type,
                    state.id_value()
                )
            }
            None => format!("forgot a {} that may not exist", version.resource_type),
        };
        emit_for(turn, id, EventKind::Noted(note));
        if version.is_undecided() && version.child.is_some() {
            // What was moved or imported into its child stack is not in doubt.
            turn.inventory.lose_object(version.id);
        } else {
            life::forget_version(turn, version.id, Some(Detail::Forgotten));
        }
    }
    turn.inventory.set_failure(id, None);
    run::conclude(turn, Outcome::Complete);
    receipt
}

pub fn import(
    turn: &mut Turn,
    path: &str,
    name: &Arc<str>,
    resource_type: &ResourceType,
    existing: Existing,
    policy: Policy,
) -> Result<Receipt, Refusal> {
    let info = turn.catalog.describe(resource_type).map_err(|error| Refusal::Invalid(error.to_string()))?;
    let holds_object = |version: &Version| version.external.is_none();
    if turn.inventory.find(StackId::ROOT, path).is_some_and(|row| row.versions.iter().any(holds_object)) {
        return Err(Refusal::Invalid(format!(
            "{path} already has an object. To drop its record, use `sinter resolve --forget`"
        )));
    }
    require_unmanaged(turn.inventory, resource_type, &existing.state, |it| it.stands_for(&existing.state))?;
    let receipt = run::start(turn, RequestKind::Import, Options::default());
    run::bring_to_life(turn);
    let stack = turn.inventory.make_way(turn.journal, StackId::ROOT, path, name, true);
    let resource = turn.inventory.ensure_resource(turn.journal, stack, name);
    if let Some(id) = life::new_version(turn, resource, None, resource_type, &info) {
        turn.inventory.keep(id, existing.properties.clone(), &[], policy, &[]);
        import::record(turn, id, &info, existing, Change::Created);
    }
    run::conclude(turn, Outcome::Complete);
    Ok(receipt)
}

/// With their dependencies, so that a delete that comes before any `up` takes them in order.
pub fn import_all(turn: &mut Turn, adoptees: Vec<Adoptee>) -> Result<Receipt, Refusal> {
    let by_name: BTreeMap<_, _> = adoptees.iter().map(|adoptee| (&adoptee.name, adoptee)).collect();
    let is_imported_again = |row: &Resource| match (&row.versions[..], by_name.get(&row.name)) {
        ([only], Some(Adoptee { resource_type, existing, .. })) => {
            let is_same = only.state.as_ref().is_some_and(|state| state.id == existing.state.id);
            row.imported && row.stack == StackId::ROOT && only.resource_type == *resource_type && is_same
        }
        _ => false,
    };
    if let Some(row) = turn.inventory.resources().find(|row| !is_imported_again(row)) {
        let fault = if row.imported {
            "which this import does not give again"
        } else {
            "which is not from an import"
        };
        let path = turn.inventory.path(row.id);
        return Err(Refusal::Invalid(format!("the stack has {path}, {fault}; import into a new stack")));
    }
    let infos: Result<Vec<_>, _> =
        adoptees.iter().map(|it| turn.catalog.describe(&it.resource_type)).collect();
    let infos = infos.map_err(|error| Refusal::Invalid(error.to_string()))?;

    let receipt = run::start(turn, RequestKind::Import, Options::default());
    run::bring_to_life(turn);
    let mut ids = Vec::new();
    for (Adoptee { name, resource_type, .. }, info) in adoptees.iter().zip(&infos) {
        let resource = turn.inventory.ensure_resource(turn.journal, StackId::ROOT, name);
        let earlier = turn.inventory.resource(resource).and_then(|row| row.current);
        ids.push(life::new_version(turn, resource, earlier, resource_type, info));
    }
    for ((Adoptee { existing, uses, retain, .. }, info), id) in adoptees.into_iter().zip(&infos).zip(&ids) {
        let Some(id) = *id else { continue };
        let mut requires: Vec<_> = uses.iter().filter_map(|used| *ids.get(*used as usize)?).collect();
        requires.sort_unstable();
        let policy = Policy { retain, ..Policy::default() };
        turn.inventory.keep(id, existing.properties.clone(), &requires, policy, &[]);
        import::record(turn, id, info, existing, Change::Created);
    }
    run::conclude(turn, Outcome::Complete);
    Ok(receipt)
}

/// Records what a repair has read of a version. `None` is an object that is gone.
pub fn observe(turn: &mut Turn, id: VersionId, existing: Option<Existing>) {
    let Some(has_child) = turn.inventory.version(id).map(|version| version.child.is_some()) else { return };
    match existing {
        Some(existing) => turn.inventory.observe(id, existing, turn.catalog),
        None => {
            emit_for(turn, id.resource, EventKind::Noted("its object is gone".into()));
            // With no state left, forgetting it reports no delete.
            turn.inventory.lose_object(id);
            if !has_child {
                life::forget_version(turn, id, None);
            }
        }
    }
}
