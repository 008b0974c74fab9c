//! What counts against a request's budget of size. The plan and the run both go by this.

use std::sync::Arc;

use sinter_model::{Diagnostic, Value, limits};

use crate::plan::resolve::ResolvedResource;

pub(crate) fn of_resource(resource: &ResolvedResource) -> usize {
    resource.properties.weight() + resource.nesting.as_ref().map_or(0, |nesting| nesting.facade.weight())
}

pub(crate) fn of_outputs(outputs: &[(Arc<str>, Result<Value, Diagnostic>)]) -> usize {
    let weight = |(name, output): &(Arc<str>, Result<Value, Diagnostic>)| {
        name.len() + output.as_ref().map_or_else(|fault| fault.message.len(), Value::weight)
    };
    outputs.iter().map(weight).sum()
}

/// The part that counts of something that a resource has brought about, such as its provider's answer. That
/// mostly repeats the properties, which have been counted, and the limit on resources bounds a little more for each.
pub(crate) fn beyond_allowance(weight: usize, properties: &Value) -> usize {
    match weight.saturating_sub(limits::RESOURCE_WEIGHT) {
        0 => 0,
        rest => rest.saturating_sub(properties.weight()),
    }
}
