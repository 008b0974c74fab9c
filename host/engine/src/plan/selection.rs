//! What it means, to a plan and a run alike, that a request is limited to a part of its tree.
//!
//! All that a selected resource depends on is selected too. So what is left out is treated much as a branch that
//! has failed: it is not evaluated, it keeps its records, and the objects that it uses are not deleted.

use std::sync::Arc;

use sinter_model::{Diagnostic, Value};
use sinter_template::Blueprint;

use crate::record::selection::{Extent, Selection};

type Output = (Arc<str>, Result<Value, Diagnostic>);

pub(crate) fn path_in(stack_path: &str, name: &Arc<str>) -> Arc<str> {
    if stack_path.is_empty() { name.clone() } else { format!("{stack_path}/{name}").into() }
}

/// An output that refers to what is left out keeps its `stored` value, or stays absent.
pub(crate) fn outputs(
    selection: &Selection,
    stack_path: &str,
    blueprint: &Blueprint,
    evaluated: Vec<Output>,
    stored: &Value,
) -> Vec<Output> {
    let is_selected = |name| selection.extent(&path_in(stack_path, name)) == Extent::Whole;
    let selected: Vec<_> = blueprint.resources.keys().map(is_selected).collect();
    let outputs = evaluated.into_iter().zip(blueprint.output_references());
    outputs
        .filter_map(|((name, value), mut references)| match references.all(|index| selected[index]) {
            true => Some((name, value)),
            false => stored.get(&name).map(|value| (name, Ok(value))),
        })
        .collect()
}
