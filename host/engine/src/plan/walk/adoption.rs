//! Reads the objects of `imports`, and plans their resources as if the records had them.

use sinter_model::id::{ResourceId, StackId};
use sinter_model::provider::{Answer, Existing};
use sinter_model::{Diagnostic, Value};
use sinter_template::{Blueprint, Part};

use crate::plan::import::{self, Adoption};
use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::Walk;
use crate::plan::walk::frame::Site;
use crate::plan::walk::questions::{Case, Refused};
use crate::record::report::{Change, Detail};
use crate::record::selection::Extent;

/// The id of the resource's entry, which counts as met from now on.
pub(crate) fn take_entry(walk: &Walk, site: &Site) -> Option<Value> {
    let imports = &mut walk.fates.borrow_mut().imports;
    (!(imports.is_empty() || site.frame.trial || site.definition.tentative))
        .then(|| imports.remove(&site.path()))?
}

/// Gives the resource that has the object from now on, or `None` if it had one already.
pub(crate) async fn adopt(case: &Case<'_>, id: Value) -> Result<Option<ResourceId>, Refused> {
    let Case { walk, site, wanted, .. } = case;
    if case.resource.is_some_and(|id| !import::is_vacant(walk.inventory.borrow().resource(id))) {
        return Ok(None);
    }
    let id = if wanted.info.secret_id { id.into_secret() } else { id };
    let existing = read(case, &id).await.map_err(|why| {
        walk.fault(site, Part::Name, Diagnostic::new(format!("it cannot be imported: {why}")));
        Refused
    })?;
    let (mut inventory, mut journal) = (walk.inventory.borrow_mut(), walk.journal.borrow_mut());
    // Its stack may not exist yet, so a new row stands apart from the tree, with its path for a name.
    let resource = case
        .resource
        .unwrap_or_else(|| inventory.ensure_resource(&mut journal, StackId(u64::MAX), &site.path()));
    let version = inventory.add_version(resource).ok_or(Refused)?;
    inventory.assign(version, &wanted.resource_type, &wanted.info, case.provisional_name.clone());
    let adoption = Adoption {
        path: site.path(),
        resource_type: wanted.resource_type.clone(),
        state: existing.state.clone(),
    };
    import::record(&mut inventory, walk.advisor.catalog(), version, &wanted.info, existing);
    walk.fates.borrow_mut().adoptions.push((adoption, id));
    Ok(Some(resource))
}

async fn read(case: &Case<'_>, id: &Value) -> Result<Existing, String> {
    let Case { walk, site, wanted, .. } = case;
    if wanted.looks_up || wanted.external_id.is_some() {
        return Err("it is only looked up".into());
    } else if !wanted.info.reads {
        return Err(format!("a {} cannot be read", wanted.resource_type));
    }
    let question = import::question(wanted, id);
    let found = match case.ask(None, question.clone().into()).await {
        Answer::Read(found) => found,
        Answer::Failure(failure) => return Err(id.secrets().redact(&failure.message)),
        Answer::Lost(reason) | Answer::NotRun(reason) => return Err(id.secrets().redact(&reason)),
        _ => return Err("its provider's answer does not fit the call".into()),
    };
    if !site.awaits_change {
        walk.cache.borrow_mut().remember(case.subject(None), question, Answer::Read(found.clone()));
    }
    import::admit(&walk.inventory.borrow(), walk.advisor.catalog(), wanted, id, found)
}

/// An object is imported in order to keep it, so the same run never replaces it.
pub(crate) fn describe(case: &Case, step: &mut PlannedStep) {
    step.detail = Some(Detail::Imported);
    match step.change {
        Change::Kept => step.change = Change::Created,
        Change::Replaced => {
            let forcing = step.differences.iter().filter(|difference| difference.forces_replacement);
            let pointers: Vec<_> = forcing.map(|difference| &*difference.pointer).collect();
            let fault = Diagnostic::new(match pointers[..] {
                [] => "the object that it imports would have to be replaced".into(),
                _ => format!(
                    "the object that it imports would be replaced, for a change of {}",
                    pointers.join(" and ")
                ),
            });
            let part = pointers.first().map_or(Part::Name, |pointer| Part::Value(pointer));
            case.walk.fault(
                &case.site,
                part,
                fault.with_hint("describe it as it is, with values that are known before the run"),
            );
        }
        _ => {}
    }
}

/// Once the whole tree has been walked: an entry that was not met would have its resource created instead.
pub(crate) fn check_all_met(walk: &Walk, root: &Blueprint) {
    let unmet = std::mem::take(&mut walk.fates.borrow_mut().imports);
    if !walk.findings.borrow().is_empty() {
        return;
    }
    let (inventory, fates) = (walk.inventory.borrow(), walk.fates.borrow());
    let is_done = |path: &str| {
        let current = inventory.find(StackId::ROOT, path).and_then(|row| row.current);
        current.is_some_and(|id| inventory.has_object(id) && !fates.outgoing.contains(&id))
    };
    let is_due = |path: &str| walk.selection.borrow().extent(path) != Extent::Nothing && !is_done(path);
    for path in unmet.keys().filter(|path| is_due(path)).take_while(|_| !walk.is_halted()) {
        let fault = Diagnostic::new(format!("`imports`: no resource `{path}` is known before the run"));
        let fault =
            fault.suggesting(path, root.resources.keys().map(|name| &**name).filter(|name| *name != &**path));
        walk.refuse(root.place_at_import(path, fault));
    }
}
