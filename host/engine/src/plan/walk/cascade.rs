//! What becomes of the objects that a delete takes with it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use sinter_model::Diagnostic;
use sinter_model::id::{ResourceId, VersionId};

use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::{Fates, Walk};
use crate::plan::walk::diagnostics::enumerate;
use crate::plan::walk::frame::Site;
use crate::plan::walk::removal::{LIFT_PROTECTION, OLD_RETAINED, RETAINED};
use crate::plan::{contents, guard};
use crate::record::report::Change;
use crate::record::resource::Version;
use crate::state::inventory::Inventory;

/// The version is deleted before its resource converges.
pub(crate) fn expect(walk: &Walk, id: VersionId) {
    let (inventory, mut fates) = (walk.inventory.borrow(), walk.fates.borrow_mut());
    if !guard::is_retained(&inventory, id) {
        let inside = fates.contents.of(&inventory, walk.advisor.catalog(), id);
        inside.into_iter().for_each(|content| fates.taken.entry(content).or_default().push(id.resource));
    }
}

/// The resource's versions that are gone by the time that it converges.
pub(crate) fn taken(walk: &Walk, site: &Site, resource: Option<ResourceId>) -> BTreeSet<VersionId> {
    let (inventory, Fates { taken, followers, .. }) =
        (walk.inventory.borrow(), &mut *walk.fates.borrow_mut());
    let versions = resource.and_then(|id| inventory.resource(id)).into_iter().flat_map(|row| &row.versions);
    let is_gone = |id: &VersionId| {
        taken.get(id).into_iter().flatten().any(|it| follows(&inventory, site, *it, followers))
    };
    versions.map(|version| version.id).filter(is_gone).collect()
}

/// Whether the site, or one that holds it, depends on `leader` or on a resource that holds that.
fn follows(
    inventory: &Inventory,
    site: &Site,
    leader: ResourceId,
    followers: &mut HashSet<(ResourceId, Arc<str>)>,
) -> bool {
    let beside = |site: &Site| inventory.lineage(leader).find(|row| Some(row.stack) == site.frame.stored);
    let mut sites = std::iter::successors(Some(site), |site| site.frame.parent);
    let Some((site, goal)) = sites.find_map(|site| Some((site, beside(site)?))) else { return false };
    let (mut seen, mut unvisited) = (HashSet::new(), vec![site.name]);
    while let Some(name) = unvisited.pop() {
        let dependencies =
            site.blueprint.resources.get(name).map(|it| &it.dependencies[..]).unwrap_or_default();
        if followers.contains(&(leader, inventory.path_in(goal.stack, name)))
            || dependencies.contains(&goal.name)
        {
            followers.insert((leader, site.path()));
            return true;
        }
        unvisited.extend(dependencies.iter().filter(|name| seen.insert(*name)));
    }
    false
}

/// Once every step is known. Notes what each delete takes with it, and refuses one that would take what stays.
pub(crate) fn check(walk: &Walk, steps: &mut [PlannedStep]) {
    let (inventory, Fates { outgoing, contents, .. }) =
        (walk.inventory.borrow(), &mut *walk.fates.borrow_mut());
    let goes = |id| inventory.with_owners(id).any(|id| outgoing.contains(&id));
    let is_deleted = |version: &&Version| {
        !guard::is_retained(&inventory, version.id)
            && inventory.same_object(version).all(|other| goes(other.id))
    };
    let mut places = None;
    for holder in BTreeSet::from_iter(outgoing.iter()).into_iter().filter_map(|id| inventory.version(*id)) {
        let inside = contents.of(&inventory, walk.advisor.catalog(), holder.id);
        if inside.is_empty() || !is_deleted(&holder) {
            continue;
        }
        let places: &HashMap<_, _> = places.get_or_insert_with(|| {
            steps.iter().zip(0..).filter_map(|(step, place)| Some((step.resource?, place))).collect()
        });
        let rules =
            walk.describe(&holder.resource_type).map(|info| info.cascades.clone()).unwrap_or_default();
        let holder_path = inventory.path(holder.id.resource);
        let (mut taken, mut protected, mut staying) = (Vec::new(), Vec::new(), Vec::new());
        for content in inside.into_iter().filter_map(|id| inventory.version(id)) {
            let path = inventory.path(content.id.resource);
            let is_open = |id: VersionId| {
                let step = places.get(&id.resource).map(|place: &usize| &steps[*place]);
                step.is_some_and(|step| step.tentative || step.hides_child)
            };
            let is_unseen = inventory.with_owners(content.id).any(is_open);
            match places.get(&content.id.resource).map(|place| &mut steps[*place]) {
                Some(step) if goes(content.id) && step.change == Change::Replaced => {
                    step.notes.retain(|note| note != OLD_RETAINED);
                    step.note(format!("its old object goes with that of `{holder_path}`"));
                    taken.push(path);
                }
                step if goes(content.id) && guard::is_retained(&inventory, content.id) => {
                    if let Some(step) = step.filter(|step| step.change == Change::Deleted) {
                        step.detail = None;
                        step.notes.retain(|note| note != RETAINED);
                        step.note(format!(
                            "it cannot be retained: its object goes with that of `{holder_path}`"
                        ));
                    }
                    taken.push(path);
                }
                _ if goes(content.id) => {}
                Some(step) if !is_unseen && contents::may_leave(&rules, content, &step.properties) => {}
                _ if content.is_protected() => protected.push(path),
                _ if is_unseen => taken.push(path),
                _ => staying.push(path),
            }
        }
        let refuse = |paths: &[_], fault: &str, hint: String| {
            if !paths.is_empty() {
                let message =
                    format!("deleting `{holder_path}` would take with it {}, {fault}", enumerate(paths));
                walk.refuse(Diagnostic::new(message).with_hint(hint));
            }
        };
        refuse(&protected, "in spite of `protect`", LIFT_PROTECTION.into());
        let hint = format!(
            "to have that made again, let it depend on `{holder_path}`. Or else remove it, or keep the object of \
             `{holder_path}` with `deletion_policy: retain`"
        );
        refuse(&staying, "which this run would not make again", hint);
        if let Some(place) = places.get(&holder.id.resource).filter(|_| !taken.is_empty()) {
            steps[*place].note(format!("deleting its object takes with it {}", enumerate(&taken)));
        }
    }
}
