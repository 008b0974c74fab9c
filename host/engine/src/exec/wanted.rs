//! Evaluates a resource of a stack that is being walked.

use std::sync::Arc;

use sinter_model::Diagnostics;
use sinter_model::catalog::Catalog;
use sinter_model::id::StackId;
use sinter_template::{Blueprint, Scope};

use crate::exec::notebook::Wanted;
use crate::exec::turn::{Turn, broken};
use crate::plan::resolve::{self, Flaw, Typed};
use crate::record::scope::ProviderScope;

pub fn evaluate(turn: &Turn, stack: StackId, name: &Arc<str>, scope: &dyn Scope) -> Result<Wanted, String> {
    let found = turn.traversals.blueprint(stack).and_then(|it| Some((it, it.resources.get_full(name)?)));
    let (blueprint, (index, _, definition)) = found.ok_or_else(|| broken("a node has no definition"))?;
    let resource_type = turn.traversals.scope(stack).resolve(definition)?;
    let info = turn.catalog.describe(&resource_type).map_err(|error| error.to_string())?;
    if stack == StackId::ROOT && turn.traversals.program().is_some() {
        check_attributes(turn.catalog, blueprint, Some(index)).map_err(|faults| faults.to_string())?;
    }
    let properties = blueprint.properties(name, scope).map_err(|fault| fault.to_string())?;
    let resource = Typed { blueprint, name, definition, resource_type, info }
        .resolve(turn.catalog, properties, scope)
        .map_err(|flaws| flaws.iter().map(Flaw::to_string).collect::<Vec<_>>().join("; "))?;
    let dependencies = definition.dependencies.iter();
    let mut requires: Vec<_> =
        dependencies.filter_map(|name| turn.inventory.named(stack, name)?.current).collect();
    requires.sort_unstable();
    Ok(Wanted { resource, requires })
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
