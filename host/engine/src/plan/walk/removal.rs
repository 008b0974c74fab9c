//! What would be deleted, and the refusals that keep an object from being lost.

use std::sync::Arc;

use sinter_model::Diagnostic;
use sinter_model::id::StackId;
use sinter_template::Blueprint;

use crate::plan::guard;
use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::Walk;
use crate::plan::walk::diagnostics::enumerate;
use crate::record::report::{Change, Detail};
use crate::record::resource::{Resource, Version};

pub(crate) const LIFT_PROTECTION: &str =
    "first run `sinter up` once with the resource as it was, without `protect: true`";

/// The steps for the stack's resources that the blueprint does not have. With no blueprint, that is all.
pub(crate) fn unwanted(walk: &Walk, stack: StackId, blueprint: Option<&Blueprint>) -> Vec<PlannedStep> {
    deletions(walk, stack, blueprint, |name| blueprint.is_none_or(|it| !it.wants(name)))
}

/// A resource that stays leaves this version behind. Gives the steps for what is in its child stack.
pub(crate) fn outgoing(walk: &Walk, blueprint: &Blueprint, version: &Version) -> Vec<PlannedStep> {
    walk.fates.borrow_mut().outgoing.insert(version.id);
    let child = version.child.filter(|_| !version.outlives_its_record());
    child.map(|child| deletions(walk, child, Some(blueprint), |_| true)).unwrap_or_default()
}

fn deletions(
    walk: &Walk,
    stack: StackId,
    blueprint: Option<&Blueprint>,
    goes: impl Fn(&str) -> bool,
) -> Vec<PlannedStep> {
    let (inventory, mut fates) = (walk.inventory.borrow(), walk.fates.borrow_mut());
    let refuse = |message: String, hint: &str| {
        let fault = Diagnostic::new(message).with_hint(hint);
        walk.refuse(blueprint.into_iter().fold(fault, |fault, blueprint| blueprint.place_in_file(fault)));
    };
    let mut steps = Vec::new();
    for row in guard::with_members(&inventory, inventory.resources_of(stack).filter(|row| goes(&row.name))) {
        let path = inventory.path(row.id);
        if guard::is_protected(row) {
            refuse(format!("resource `{path}` is protected, and this would delete it"), LIFT_PROTECTION);
        }
        if let Some(to) = fates.unmoved.get(&row.id) {
            refuse(
                format!("cannot move `{path}` to `{to}`, which has an object already"),
                &format!(
                    "remove `{to}` in a run of its own, or drop the entry of `moved` to delete `{path}`"
                ),
            );
        }
        fates.outgoing.extend(row.versions.iter().map(|version| version.id));
        steps.extend(deletion(row, path));
    }
    steps
}

/// `None` if the record stands for no object.
fn deletion(row: &Resource, path: Arc<str>) -> Option<PlannedStep> {
    let mut versions = row.current_version().into_iter().chain(row.versions.iter().rev());
    let version = versions.find(|version| !version.is_placeholder() && !version.looked_up)?;
    let mut step = PlannedStep::new(path, row.name.clone(), version.resource_type.clone(), Change::Deleted);
    step.resource = Some(row.id);
    if version.outlives_its_record() {
        step.detail = Some(Detail::Retained);
        step.note("its object is retained: only the record goes");
    }
    row.versions.iter().for_each(|version| note_unfinished(version, false, &mut step));
    Some(step)
}

/// Tells of an operation that an earlier run left undecided or parked.
pub(crate) fn note_unfinished(version: &Version, is_resumed: bool, step: &mut PlannedStep) {
    let Some(verb) = version.parked.as_ref().map(|parked| &parked.operation.verb) else { return };
    step.note(if version.is_undecided() && version.needs_person() {
        "it is undecided whether an earlier create made an object: find out, then run `sinter resolve`".into()
    } else if version.is_undecided() {
        "it is undecided whether an earlier create made an object: that create is carried on to find out"
            .into()
    } else if is_resumed {
        format!("its {verb} was parked while pending, and is carried on")
    } else {
        format!("its {verb} was parked while pending, and is not carried on")
    });
}

pub(crate) fn check_providers(walk: &Walk) {
    for (mismatch, paths) in guard::unmanageable(&walk.inventory.borrow(), walk.advisor.catalog()) {
        walk.refuse(Diagnostic::new(format!("cannot manage {}: {mismatch}", enumerate(&paths))));
    }
}
