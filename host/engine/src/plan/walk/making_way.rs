//! What would be deleted before the rest has converged, to make way for something else.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;

use sinter_model::catalog::Catalog;
use sinter_model::id::VersionId;

use crate::plan::contents::Contents;
use crate::plan::delete_first::{self, Outlook};
use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::Walk;
use crate::plan::walk::diagnostics::enumerate;
use crate::record::report::Change;
use crate::record::resource::Version;
use crate::state::dependencies::Dependencies;
use crate::state::inventory::Inventory;

/// The paths of what goes first.
#[derive(Default)]
pub(crate) struct First {
    pub surely: BTreeSet<Arc<str>>,
    /// It turns on what only the run finds out.
    pub perhaps: BTreeSet<Arc<str>>,
}

struct Foreknown<'a> {
    inventory: &'a Inventory,
    catalog: &'a dyn Catalog,
    dependencies: Dependencies,
    contents: Contents,
    outgoing: &'a HashSet<VersionId>,
    /// The versions of whose members any is taken to go.
    hiding: HashSet<VersionId>,
}

impl Outlook for Foreknown<'_> {
    type Halt = Infallible;

    fn dependents(&mut self, version: VersionId) -> Vec<VersionId> {
        let mut dependents = self.dependencies.dependents(self.inventory, version);
        dependents.extend(self.contents.of(self.inventory, self.catalog, version));
        dependents
    }

    fn goes(&mut self, version: VersionId) -> Result<bool, Infallible> {
        let takes_it = |id| self.outgoing.contains(&id) || (id != version && self.hiding.contains(&id));
        Ok(self.inventory.with_owners(version).any(takes_it))
    }
}

/// Once every step is known. Marks the steps, and notes on them what a person would not expect.
pub(crate) fn foresee(walk: &Walk, steps: &mut [PlannedStep]) -> First {
    let (inventory, fates) = (walk.inventory.borrow(), walk.fates.borrow());
    let mut outlook = Foreknown {
        inventory: &inventory,
        catalog: walk.advisor.catalog(),
        dependencies: Dependencies::default(),
        contents: Contents::default(),
        outgoing: &fates.outgoing,
        hiding: HashSet::new(),
    };
    let mut in_the_way: HashMap<&str, Vec<VersionId>> = HashMap::new();
    for (path, id) in fates.in_the_way.iter().filter(|(_, id)| outlook.goes(*id) == Ok(true)) {
        in_the_way.entry(path).or_default().push(*id);
    }
    let Ok(surely) = delete_first::closure(&mut outlook, in_the_way.values().flatten().copied().collect());
    for step in steps.iter_mut().filter(|step| step.change != Change::Deleted && !surely.is_empty()) {
        mark(step, in_the_way.remove(&*step.path).unwrap_or_default(), &surely, &mut outlook);
    }

    let hiding =
        steps.iter().filter(|step| step.hides_child).filter_map(|step| inventory.resource(step.resource?));
    outlook.hiding = hiding.flat_map(|row| &row.versions).map(|version| version.id).collect();
    let tentative = steps.iter().filter(|step| step.tentative && step.destroys());
    let tentative =
        tentative.filter_map(|step| inventory.resource(step.resource?)).flat_map(|row| &row.versions);
    let mut targets: Vec<_> =
        tentative.map(|version| version.id).chain(fates.in_doubt.iter().copied()).collect();
    targets.extend(open_members(&inventory, steps));
    targets.extend(fates.in_the_way.iter().map(|(_, id)| *id).filter(|id| outlook.goes(*id) == Ok(true)));
    targets.extend(open_to_claims(walk, steps));
    let Ok(perhaps) = delete_first::closure(&mut outlook, targets);

    let is_open =
        |id: &&VersionId| !surely.contains(id) || inventory.version(**id).is_some_and(Version::is_undecided);
    let path = |id: &VersionId| inventory.path(id.resource);
    let first = First {
        surely: surely.iter().map(path).collect(),
        perhaps: perhaps.iter().filter(is_open).map(path).collect(),
    };
    note_doubts(steps, &first.perhaps);

    first
}

fn mark(
    step: &mut PlannedStep,
    in_the_way: Vec<VersionId>,
    first: &BTreeSet<VersionId>,
    outlook: &mut Foreknown,
) {
    let inventory = outlook.inventory;
    for id in in_the_way.into_iter().filter(|id| inventory.has_object(*id)) {
        step.delete_first = true;
        let theirs = inventory.path(id.resource);
        if Some(id.resource) != step.resource && theirs != step.path {
            step.note(format!("it takes the place of `{theirs}`"));
        }
    }
    let current = step.resource.and_then(|id| inventory.resource(id)?.current);
    let Some(current) = current.filter(|id| first.contains(id) && inventory.has_object(*id)) else { return };
    step.delete_first = true;
    let users = outlook
        .dependencies
        .dependents(inventory, current)
        .into_iter()
        .filter_map(|id| inventory.version(id));
    let users = users.filter(|user| user.requires.contains(&current));
    let mut users: Vec<_> = users.map(|user| inventory.path(user.id.resource)).collect();
    users.dedup();
    if !users.is_empty() {
        step.note(format!("while it is gone, these dependents are affected: {}", enumerate(&users)));
    }
}

/// The members of the stacks that may be destroyed, or else be changed in ways that the plan has not seen.
fn open_members(inventory: &Inventory, steps: &[PlannedStep]) -> Vec<VersionId> {
    let is_open =
        |step: &&PlannedStep| step.destroys() && (step.hides_child || step.properties.has_unknown());
    let rows = steps.iter().filter(is_open).filter_map(|step| inventory.resource(step.resource?));
    let children = rows.flat_map(|row| &row.versions).filter_map(|version| version.child);
    children
        .flat_map(|child| inventory.resources_of(child))
        .flat_map(|row| &row.versions)
        .map(|it| it.id)
        .collect()
}

/// The outgoing versions whose identity may be claimed by something of which too little is known yet.
fn open_to_claims(walk: &Walk, steps: &[PlannedStep]) -> Vec<VersionId> {
    let (inventory, fates) = (walk.inventory.borrow(), walk.fates.borrow());
    if fates.outgoing.is_empty() {
        return Vec::new();
    }
    let has_open_identity = |step: &&PlannedStep| {
        let is_open = |pointer: &String| step.properties.at(pointer).is_some_and(|part| part.has_unknown());
        !matches!(step.change, Change::Kept | Change::Deleted)
            && (step.tentative
                || walk.describe(&step.resource_type).is_ok_and(|info| info.identity.iter().any(is_open)))
    };
    let types: HashSet<_> = steps.iter().filter(has_open_identity).map(|step| &step.resource_type).collect();
    let is_any_hidden = steps.iter().any(|step| step.hides_child);
    let is_open = |version: &&Version| {
        (version.identity.is_some() || !version.aliases.is_empty())
            && (is_any_hidden || types.contains(&version.resource_type))
    };
    fates.outgoing.iter().filter_map(|id| inventory.version(*id)).filter(is_open).map(|it| it.id).collect()
}

/// What has no step of its own is noted on that of the nearest stack which holds it.
fn note_doubts(steps: &mut [PlannedStep], paths: &BTreeSet<Arc<str>>) {
    const WHY: &str = "may be deleted first, if the run finds that it is in the way";
    if paths.is_empty() {
        return;
    }
    let places: HashMap<_, _> = steps.iter().map(|step| step.path.clone()).zip(0..).collect();
    let mut members: HashMap<usize, Vec<_>> = HashMap::new();
    for path in paths {
        if let Some(place) = places.get(path) {
            // Nothing at all is promised of what is tentative.
            if !steps[*place].tentative {
                steps[*place].note(format!("its object {WHY}"));
            }
        } else if let Some(place) = path.rmatch_indices('/').find_map(|(end, _)| places.get(&path[..end])) {
            members.entry(*place).or_default().push(path);
        }
    }
    for (place, paths) in members {
        steps[place].note(format!("each of {} {WHY}", enumerate(&paths)));
    }
}
