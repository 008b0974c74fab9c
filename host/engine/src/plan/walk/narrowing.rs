//! Makes of the paths that a person has named a selection that holds all that its resources depend on. `only`
//! brings in what they need, and `exclude` takes their dependents with it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use sinter_model::Diagnostic;
use sinter_model::id::{StackId, VersionId};
use sinter_template::{Blueprint, Part};

use crate::plan::selection;
use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::{Implied, Walk};
use crate::plan::walk::frame::{Frame, Site};
use crate::plan::walk::level::Level;
use crate::plan::walk::removal;
use crate::record::report::Change;
use crate::record::selection::{Extent, Selection, covers, leads_to};

fn is_narrowed(walk: &Walk, frame: &Frame) -> bool {
    let selection = walk.selection.borrow();
    !(selection.is_whole()
        || frame.trial
        || frame.parent.is_some() && selection.extent(&frame.path) == Extent::Whole)
}

/// Comes after each expansion of a stack, and before its resources.
pub(crate) fn close(walk: &Walk, frame: &Frame, blueprint: &Blueprint) {
    if !is_narrowed(walk, frame) {
        return;
    }
    let (mut selection, mut fates) = (walk.selection.borrow_mut(), walk.fates.borrow_mut());
    let paths: Vec<_> = blueprint.resources.keys().map(|name| frame.path_of(name)).collect();
    let mut dependents = vec![Vec::new(); paths.len()];
    for (index, definition) in blueprint.resources.values().enumerate() {
        definition.references().for_each(|used| dependents[used].push(index));
    }

    let is_cut = |index: &usize| {
        covers(&selection.exclude, &paths[*index]) || leads_to(&selection.exclude, &paths[*index])
    };
    let mut unvisited: Vec<_> = (0..paths.len()).filter(is_cut).collect();
    while let Some(used) = unvisited.pop() {
        for user in std::mem::take(&mut dependents[used]) {
            if !covers(&selection.exclude, &paths[user]) {
                selection.exclude.insert(paths[user].clone());
                fates.implied.insert(paths[user].clone(), Implied::DependsOn(paths[used].clone()));
                unvisited.push(user);
            }
        }
    }

    unvisited.extend((0..paths.len()).filter(|index| selection.extent(&paths[*index]) != Extent::Nothing));
    while let Some(user) = unvisited.pop().filter(|_| !selection.only.is_empty()) {
        for used in blueprint.resources[user].references() {
            if !covers(&selection.only, &paths[used]) {
                selection.only.insert(paths[used].clone());
                fates.implied.insert(paths[used].clone(), Implied::NeededBy(paths[user].clone()));
                unvisited.push(used);
            }
        }
    }
}

/// Comes after a stack's resources and outputs.
pub(crate) fn leave(walk: &Walk, frame: &Frame, blueprint: &Blueprint, level: &mut Level) {
    if !is_narrowed(walk, frame) {
        return;
    }
    let (selection, inventory, mut fates) =
        (walk.selection.borrow(), walk.inventory.borrow(), walk.fates.borrow_mut());
    let stored = frame.stored.and_then(|stack| inventory.stack(stack)).map(|row| row.outputs.values.clone());
    let evaluated = std::mem::take(&mut level.outputs);
    level.outputs =
        selection::outputs(&selection, &frame.path, blueprint, evaluated, &stored.unwrap_or_default());

    let is_left_out = |name: &Arc<str>| selection.extent(&frame.path_of(name)) == Extent::Nothing;
    level.resources.retain(|name, _| !is_left_out(name));
    fates
        .left_out
        .extend(blueprint.resources.keys().filter(|name| is_left_out(name)).map(|it| frame.path_of(it)));

    let prefix = frame.path_of(&Arc::default());
    let has = |name: &str| {
        blueprint.is_left_out(name)
            || blueprint.may_yet_have(name)
            || blueprint.loops().any(|it| **it == *name)
    };
    let named = [&selection.only, &selection.exclude].map(|paths| paths.range(prefix.clone()..));
    let named = named.into_iter().flat_map(|paths| paths.take_while(|path| path.starts_with(&*prefix)));
    fates.declared.extend(named.filter(|path| has(&path[prefix.len()..])).cloned());
}

/// A stack that is entered for some of its members must be known, and must stay.
pub(crate) fn check_entered(walk: &Walk, site: &Site, step: &PlannedStep) {
    let why = match step.change {
        _ if walk.extent(site.frame, site.name) != Extent::Part => return,
        Change::Replaced => "it is replaced with all that it holds",
        _ if step.hides_child => "what it holds is known only in the run",
        _ => return,
    };
    let fault = Diagnostic::new(format!("{why}, so --only and --exclude cannot name a part of it"));
    walk.fault(site, Part::Name, fault.with_hint(format!("name `{}` as a whole", site.path())));
}

/// Once every step is known. Gives the paths that were brought in.
pub(crate) fn conclude(walk: &Walk, named: &Selection, steps: &mut Vec<PlannedStep>) -> Vec<Arc<str>> {
    if named.is_whole() {
        return Vec::new();
    }
    let mut needed = Vec::new();
    steps.retain_mut(|step| {
        let (selection, mut fates) = (walk.selection.borrow(), walk.fates.borrow_mut());
        let path =
            step.path.strip_suffix("/*").filter(|_| step.tentative).map_or(step.path.clone(), Arc::from);
        let extent = selection.extent(&path);
        if let Some(Implied::NeededBy(user)) = fates.implied.get(&path) {
            step.remarks.push(format!("it is brought in, as `{user}` needs it"));
            needed.push(path.clone());
        }
        if extent == Extent::Nothing || extent == Extent::Part && step.tentative {
            fates.left_out.push(step.path.clone());
        }
        extent != Extent::Nothing
    });
    check_named(walk, named, steps);
    // A run that leaves nothing out is a full one, whatever was named.
    if walk.fates.borrow().left_out.is_empty() {
        walk.selection.take();
    }
    spare(walk, steps);
    show_moves(walk, steps);
    needed
}

fn check_named(walk: &Walk, named: &Selection, steps: &[PlannedStep]) {
    let (selection, inventory, fates) =
        (walk.selection.borrow(), walk.inventory.borrow(), walk.fates.borrow());
    let known: BTreeSet<_> = steps.iter().map(|step| &step.path).chain(&fates.left_out).cloned().collect();
    let left_out: BTreeSet<_> = fates.left_out.iter().cloned().collect();
    let only = named.only.iter().map(|path| ("--only", path));
    for (flag, path) in only.chain(named.exclude.iter().map(|path| ("--exclude", path))) {
        let is_asked = flag == "--only";
        let is_known = known.contains(path) || leads_to(&known, path) || fates.declared.contains(path);
        let is_recorded = inventory.find(StackId::ROOT, path).is_some();
        let fault = |why: String| Diagnostic::new(format!("{flag} {path}: {why}"));
        let mut ways = path.match_indices('/').map(|(end, _)| &path[..end]).chain([&**path]);
        if walk.is_halted() {
            return;
        } else if is_asked && covers(&selection.exclude, path) {
            walk.refuse(fault(match ways.find_map(|way| fates.implied.get(way)) {
                Some(Implied::DependsOn(used)) => format!("it needs `{used}`, which --exclude leaves out"),
                _ => "--exclude leaves it out".into(),
            }));
        } else if is_known || !is_asked && (is_recorded || covers(&left_out, path)) {
        } else if is_recorded {
            walk.refuse(fault("it goes with the stack that holds it: name that".into()));
        } else if let Some((id, _)) = fates.moved.iter().find(|(_, moved)| moved.from == *path) {
            walk.refuse(fault(format!("it is moved to `{}`: name that", inventory.path(*id))));
        } else {
            walk.refuse(
                fault("there is no such resource".into()).suggesting(path, known.iter().map(|it| &**it)),
            );
        }
    }
}

/// What is left out may use objects that a whole run would delete. Those stay.
fn spare(walk: &Walk, steps: &mut [PlannedStep]) {
    const STAYS: &str = "stays until a full run, as a resource that is left out may use it";
    let (selection, inventory, mut fates) =
        (walk.selection.borrow(), walk.inventory.borrow(), walk.fates.borrow_mut());
    let is_left_out = |id| selection.extent(&inventory.path(id)) != Extent::Whole;
    let spared = inventory.needed_by(|row| is_left_out(row.id));
    let stays = |id: VersionId| {
        inventory.with_owners(id).any(|id| fates.outgoing.contains(&id) && spared.contains(&id))
    };
    for (path, id) in fates.in_the_way.iter().filter(|(_, id)| spared.contains(id)) {
        let theirs = inventory.path(id.resource);
        let why = match *theirs == **path {
            _ if is_left_out(id.resource) => format!("it takes the place of `{theirs}`, which is left out"),
            _ if !stays(*id) => continue,
            true => "it must be deleted first, and a resource that is left out may use it".into(),
            false => {
                format!("`{theirs}` must be deleted first, and a resource that is left out may use that")
            }
        };
        walk.refuse(
            Diagnostic::new(format!("resource `{path}`: {why}")).with_hint("select more, or make a full run"),
        );
    }
    let mut staying = HashSet::new();
    for step in steps {
        let Some(row) = step.resource.and_then(|id| inventory.resource(id)) else { continue };
        let (kept, gone): (Vec<_>, Vec<_>) = row.versions.iter().map(|it| it.id).partition(|id| stays(*id));
        if kept.is_empty() {
            continue;
        } else if step.change == Change::Deleted && row.current.is_some_and(|id| kept.contains(&id)) {
            (step.change, step.detail, step.cleans_up) = (Change::Kept, None, !gone.is_empty());
            step.remarks.push(format!("it {STAYS}"));
            if step.cleans_up {
                step.note(removal::CLEANED_UP);
            }
        } else {
            step.cleans_up &= gone.iter().any(|id| fates.outgoing.contains(id));
            step.remarks.push(format!("an old object of it {STAYS}"));
        }
        staying.extend(kept);
    }
    fates.outgoing.retain(|id| !staying.contains(id));
}

/// A move changes only the records, and is made even of what is left out.
fn show_moves(walk: &Walk, steps: &mut Vec<PlannedStep>) {
    let (selection, inventory, fates) =
        (walk.selection.borrow(), walk.inventory.borrow(), walk.fates.borrow());
    let first = steps.len();
    for (id, moved) in &fates.moved {
        let path = inventory.path(*id);
        if let Some(row) = inventory.resource(*id).filter(|_| selection.extent(&path) == Extent::Nothing)
            && let Some(version) = row.current_version()
        {
            let mut step =
                PlannedStep::new(path, row.name.clone(), version.resource_type.clone(), Change::Kept);
            removal::note_move(Some(moved), &mut step);
            steps.push(step);
        }
    }
    steps[first..].sort_unstable_by(|one, other| one.path.cmp(&other.path));
}
