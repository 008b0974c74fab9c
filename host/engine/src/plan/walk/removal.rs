//! What would be deleted, and the refusals that keep an object from being lost.

use std::collections::HashMap;
use std::sync::Arc;

use sinter_model::Diagnostic;
use sinter_model::id::StackId;
use sinter_template::Blueprint;

use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::{Moved, Walk};
use crate::plan::walk::diagnostics::enumerate;
use crate::plan::walk::level::Level;
use crate::plan::{difference, guard};
use crate::record::report::{Change, Detail};
use crate::record::resource::{Resource, Version};
use crate::record::selection::Extent;
use crate::state::moves::Reason;

pub(crate) const LIFT_PROTECTION: &str = "first run `sinter up` once with the resource as it was, and no `protect: true` on it or a stack that holds it";

pub(crate) const CLEANED_UP: &str = "objects that an earlier run replaced are cleaned up";
pub(crate) const OLD_RETAINED: &str = "its old object is retained: only the record of that goes";
pub(crate) const RETAINED: &str = "its object is retained: only the record goes";

/// The steps for the stack's resources that the blueprint does not have. With no blueprint, that is all.
pub(crate) fn unwanted(walk: &Walk, stack: StackId, blueprint: Option<&Blueprint>) -> Vec<PlannedStep> {
    let (inventory, selection) = (walk.inventory.borrow(), walk.selection.borrow());
    let mut going = Vec::new();
    for row in inventory.resources_of(stack).filter(|row| blueprint.is_none_or(|it| !it.wants(&row.name))) {
        if let Some(blueprint) = blueprint.filter(|it| !it.is_left_out(&row.name)) {
            check_targets(walk, blueprint, vec![row]);
        }
        if selection.is_whole() || selection.extent(&inventory.path(row.id)) == Extent::Whole {
            going.push(row);
        } else {
            walk.fates.borrow_mut().left_out.push(inventory.path(row.id));
        }
    }
    deletions(walk, blueprint, going)
}

/// An entry of `moved` with a slip in its new path must not have its object deleted.
fn check_targets(walk: &Walk, blueprint: &Blueprint, unwanted: Vec<&Resource>) {
    let (inventory, fates) = (walk.inventory.borrow(), walk.fates.borrow());
    for row in guard::with_members(&inventory, unwanted.into_iter()) {
        if let Some(Moved { from, reason: Reason::Named }) = fates.moved.get(&row.id) {
            let to = inventory.path(row.id);
            let fault =
                Diagnostic::new(format!("`{from}` is moved to `{to}`, which the template does not have"));
            let fault = match sinter_model::nearest(&row.name, blueprint.resources.keys().map(|name| &**name))
            {
                Some(near) => {
                    fault.with_hint(format!("did you mean `{}{near}`?", &to[..to.len() - row.name.len()]))
                }
                None => fault.with_hint(format!("to delete `{from}`, drop the entry of `moved`")),
            };
            walk.findings.borrow_mut().loss(blueprint.place_in_file(fault));
        }
    }
}

/// A resource that stays leaves this version behind. Gives the steps for what is in its child stack.
pub(crate) fn outgoing(walk: &Walk, blueprint: &Blueprint, version: &Version) -> Vec<PlannedStep> {
    walk.fates.borrow_mut().outgoing.insert(version.id);
    let child = version.child.filter(|_| !version.outlives_its_record());
    let inventory = walk.inventory.borrow();
    let members = || child.into_iter().flat_map(|child| inventory.resources_of(child));
    if version.is_placeholder() {
        check_targets(walk, blueprint, members().collect());
    }
    deletions(walk, Some(blueprint), members().collect())
}

/// A stack is replaced. An `outgoing` member whose path is in the new `child` too is replaced, and has one step.
pub(crate) fn pair_with_successors(walk: &Walk, outgoing: &mut Vec<PlannedStep>, child: &mut Level) {
    let inventory = walk.inventory.borrow();
    let mut unpaired: HashMap<_, _> = outgoing.iter().map(|old| (old.path.clone(), old)).collect();
    let mut levels = vec![child];
    while let Some(level) = levels.pop() {
        for found in level.resources.values_mut().flatten() {
            levels.extend(found.child.as_deref_mut());
            let step = &mut found.step;
            if step.change != Change::Created || step.detail.is_some() || step.tentative {
                continue;
            }
            let old = unpaired.remove(&step.path).filter(|old| old.detail.is_none());
            let Some(row) = old.and_then(|old| inventory.resource(old.resource?)) else { continue };
            step.change = Change::Replaced;
            step.note("its old object is deleted with the stack that holds it");
            if let Some(old) = row.current_version().filter(|old| old.resource_type == step.resource_type) {
                step.differences = difference::between(&found.info, &old.properties, &step.properties, &[]);
            }
        }
    }
    let is_unpaired: Vec<_> = outgoing.iter().map(|old| unpaired.contains_key(&old.path)).collect();
    *outgoing = outgoing.drain(..).zip(is_unpaired).filter_map(|(old, stays)| stays.then_some(old)).collect();
}

fn deletions(walk: &Walk, blueprint: Option<&Blueprint>, rows: Vec<&Resource>) -> Vec<PlannedStep> {
    let (inventory, mut fates) = (walk.inventory.borrow(), walk.fates.borrow_mut());
    let refuse = |message: String, hint: &str| {
        let fault = Diagnostic::new(message).with_hint(hint);
        walk.findings
            .borrow_mut()
            .loss(blueprint.into_iter().fold(fault, |fault, blueprint| blueprint.place_in_file(fault)));
    };
    let mut steps = Vec::new();
    for row in guard::with_members(&inventory, rows.into_iter()) {
        let path = inventory.path(row.id);
        if guard::is_protected(row) || guard::is_sheltered(&inventory, row) {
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
        steps.extend(deletion(row, path).map(|mut step| {
            let moved = fates.moved.get(&row.id);
            note_move(moved, &mut step);
            // Its path no longer says which object it is.
            if matches!(moved, Some(Moved { reason: Reason::Displaced, .. }))
                && let Some(state) = row.current_version().and_then(|it| it.state.as_ref())
                && !state.secret_id
            {
                step.note(format!("its id is {:?}", state.id));
            }
            step
        }));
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
        step.note(RETAINED);
    }
    row.versions.iter().for_each(|version| note_unfinished(version, false, &mut step));
    Some(step)
}

pub(crate) fn note_move(moved: Option<&Moved>, step: &mut PlannedStep) {
    let Some(Moved { from, reason }) = moved.filter(|moved| moved.from != step.path) else { return };
    step.moved_from = Some(from.clone());
    step.note(match reason {
        Reason::Named | Reason::Member => format!("moved from `{from}`"),
        Reason::Identity => format!("moved from `{from}`, which has the same type and identity"),
        Reason::Displaced => format!("this is the object now at `{from}`, to which another is moved"),
    });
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
