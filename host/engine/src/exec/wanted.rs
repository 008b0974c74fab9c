//! Evaluates a resource of a stack that is being walked.

use std::cell::Cell;
use std::sync::Arc;

use sinter_model::catalog::Catalog;
use sinter_model::id::StackId;
use sinter_model::{Diagnostics, abridged, limits};
use sinter_template::{Blueprint, Resolved, Scope};

use crate::exec::notebook::Wanted;
use crate::exec::turn::{Turn, broken};
use crate::plan::guard::Blocked;
use crate::plan::resolve::{self, Flaw, Typed};
use crate::record::scope::ProviderScope;
use crate::record::selection::Extent;

/// What the stack's expressions see. It counts their steps.
pub fn scope<'a>(turn: &'a Turn, stack: StackId) -> impl Scope + 'a {
    Metered { scope: turn.inventory.scope(stack, turn.catalog), steps: &turn.notebook.steps }
}

struct Metered<'a, S> {
    scope: S,
    steps: &'a Cell<usize>,
}

impl<S: Scope> Scope for Metered<'_, S> {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        self.scope.resource(path)
    }

    fn failed_output(&self, path: &[&str], name: &str) -> Option<String> {
        self.scope.failed_output(path, name)
    }

    fn spend(&self, steps: usize) {
        self.steps.update(|spent| spent + steps);
    }
}

/// How much of the resource, or the loop, the request is to converge.
pub fn extent(turn: &Turn, stack: StackId, name: &Arc<str>) -> Extent {
    turn.run.extent(|| turn.inventory.path_in(stack, name))
}

pub fn evaluate(turn: &Turn, stack: StackId, name: &Arc<str>) -> Result<Wanted, String> {
    let blueprint = turn.traversals.blueprint(stack).ok_or_else(|| broken("a node has no blueprint"))?;
    // The plan has brought in all that it could see to be needed.
    let dependencies = turn.run.selection().and(blueprint.resources.get(name)).map(|it| &it.dependencies);
    if let Some(missing) =
        dependencies.into_iter().flatten().find(|it| extent(turn, stack, it) != Extent::Whole)
    {
        return Err(Blocked::NeedsUnselected(turn.inventory.path_in(stack, missing)).to_string());
    }
    evaluate_in(turn, stack, blueprint, name, &scope(turn, stack))
}

pub fn evaluate_in(
    turn: &Turn,
    stack: StackId,
    blueprint: &Blueprint,
    name: &Arc<str>,
    scope: &dyn Scope,
) -> Result<Wanted, String> {
    let (index, _, definition) =
        blueprint.resources.get_full(name).ok_or_else(|| broken("a node has no definition"))?;
    let resource_type = turn.traversals.scope(stack).resolve(definition)?;
    let info = match definition.looks_up() {
        true => resolve::describe_look_up(turn.catalog, turn.traversals.scope(stack), &resource_type),
        false => turn.catalog.describe(&resource_type),
    };
    let info = info.map_err(|error| error.to_string())?;
    if stack == StackId::ROOT && turn.traversals.program().is_some() {
        check_attributes(turn.catalog, blueprint, Some(index)).map_err(|faults| faults.to_string())?;
    }
    let properties = blueprint.properties(name, scope).map_err(|fault| fault.to_string())?;
    let mut resource = Typed { blueprint, name, definition, resource_type, info }
        .resolve(turn.catalog, properties, scope)
        .map_err(|flaws| describe(&flaws))?;
    let holder = turn.inventory.stack(stack).and_then(|row| turn.operations.holder(row.owner?.resource));
    let is_managed = !resource.looks_up && resource.external_id.is_none();
    resource.policy.protect |= is_managed && holder.is_some_and(|operation| operation.policy.protect);
    let dependencies = definition.dependencies.iter();
    let mut requires: Vec<_> =
        dependencies.filter_map(|name| turn.inventory.named(stack, name)?.current).collect();
    requires.sort_unstable();
    Ok(Wanted { resource, requires })
}

fn describe(flaws: &[Flaw]) -> String {
    let all: Vec<_> = flaws.iter().take(limits::DIAGNOSTICS).map(Flaw::to_string).collect();
    abridged(&all.join("; "), limits::MESSAGE_BYTES).into()
}

/// Checks the attributes that a program's resource asks for, or with `None` its outputs. A template's were
/// checked by its plan.
pub fn check_attributes(
    catalog: &dyn Catalog,
    blueprint: &Blueprint,
    index: Option<usize>,
) -> Result<(), Diagnostics> {
    let refute = |target: usize, attribute: &str| {
        let resource_type = ProviderScope::All.resolve(&blueprint.resources[target]).ok()?;
        resolve::refute(&*catalog.describe(&resource_type).ok()?, attribute)
    };
    let mut faults = Diagnostics::default();
    blueprint.check_attributes(index, refute, &mut faults);
    faults.into_result(())
}
