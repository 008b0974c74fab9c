//! What is known of an object before its step is taken.

use std::sync::Arc;

use sinter_model::provider::{Proposal, State};
use sinter_model::{Map, Value};
use sinter_template::Resolved;

use crate::plan::resolve::ResolvedResource;
use crate::record::resource::Version;

/// An object that stays as it is.
pub(crate) fn unchanged(wanted: &ResolvedResource, state: &State, properties: &Value) -> Resolved {
    // A value may have become secret and stayed the same.
    let attributes = properties.secrets().mark(state.attributes.clone());
    Resolved { reference: state.reference_value(), attributes, members: wanted.info.members }
}

/// What the schemas and the provider's proposal tell of an object that is made, or of the one that is `updated`.
pub(crate) fn changed(
    wanted: &ResolvedResource,
    updated: Option<&Version>,
    properties: &Value,
    proposal: Option<&Proposal>,
) -> Resolved {
    let (info, state) = (&wanted.info, updated.and_then(|version| version.state.as_ref()));
    let attribute = |name: &Arc<str>| match info.echoes.iter().find(|(echo, _)| echo == name) {
        Some((_, pointer)) => properties.at(pointer).unwrap_or_default(),
        None => {
            let stable = state.filter(|_| info.stable.contains(name));
            stable.and_then(|state| state.attributes.get(name)).unwrap_or(Value::Unknown)
        }
    };
    let mut known: Option<Map> = info
        .attributes
        .as_ref()
        .map(|names| names.iter().map(|name| (name.clone(), attribute(name))).collect());
    if let Some(Value::Map(proposed)) = proposal.map(|proposal| &proposal.attributes) {
        let known = known.get_or_insert_default();
        for (name, value) in proposed.iter() {
            if *value != Value::Unknown || !known.contains_key(name) {
                known.insert(name.clone(), value.clone());
            }
        }
    }
    // An object that is renamed may get a new id.
    let is_renamed =
        updated.is_some_and(|old| wanted.identity(&old.properties) != wanted.identity(properties));
    Resolved {
        reference: state.filter(|_| !is_renamed).map_or(Value::Unknown, State::reference_value),
        attributes: known.map_or(Value::Unknown, |known| Value::Map(Arc::new(known))),
        members: info.members,
    }
}
