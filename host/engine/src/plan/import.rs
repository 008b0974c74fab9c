//! What a plan and a run share of an entry of `imports`.

use std::sync::Arc;

use sinter_model::catalog::{Catalog, TypeInfo};
use sinter_model::id::VersionId;
use sinter_model::provider::{Existing, ResourceType, State, Verb};
use sinter_model::{Secrets, Value};

use crate::plan::resolve::ResolvedResource;
use crate::record::resource::{Resource, Version};
use crate::state::answers::Question;
use crate::state::inventory::Inventory;

/// An object that a plan would import.
#[derive(Debug)]
pub struct Adoption {
    pub path: Arc<str>,
    pub resource_type: ResourceType,
    pub state: State,
}

impl Adoption {
    /// Whether the version manages this object, if its provider leads to the same server.
    pub fn is_managed_as(&self, version: &Version) -> bool {
        version.external.is_none()
            && version.resource_type.name == self.resource_type.name
            && version.state.as_ref().is_some_and(|state| state.id == self.state.id)
            && version.stands_for(&self.state)
    }
}

/// Only a resource that manages nothing is imported, so an entry can stay in its template.
pub(crate) fn is_vacant(row: Option<&Resource>) -> bool {
    row.iter()
        .flat_map(|row| &row.versions)
        .all(|version| version.external.is_some() || version.is_placeholder())
}

/// Leaves out what depends on resources that do not exist yet.
pub fn known_properties(value: &Value) -> Value {
    known_part(value).unwrap_or_else(Value::empty_map)
}

fn known_part(value: &Value) -> Option<Value> {
    match value {
        Value::Map(entries) => Some(Value::map(
            entries.iter().filter_map(|(key, entry)| Some((key.clone(), known_part(entry)?))),
        )),
        other => (!other.has_unknown()).then(|| other.clone()),
    }
}

/// `id` is text, and may be secret.
pub(crate) fn question(wanted: &ResolvedResource, id: &Value) -> Question {
    let id = if let Value::String(text) = id.exposed() { text.clone() } else { Arc::default() };
    Question::Read { id, properties: known_properties(&wanted.properties) }
}

/// What is to be recorded of the object that was `found`, or why it cannot be imported.
pub(crate) fn admit(
    inventory: &Inventory,
    catalog: &dyn Catalog,
    wanted: &ResolvedResource,
    id: &Value,
    found: Option<Existing>,
) -> Result<Existing, String> {
    let of = &wanted.resource_type;
    let Existing { properties, mut state, unfinished } =
        found.ok_or_else(|| format!("there is no {of} with the id {}", id.masked()))?;
    if let Some(holder) =
        inventory.holders(of, &state.id).find(|it| it.external.is_none() && it.stands_for(&state))
    {
        return Err(format!("that object is already `{}`", inventory.path(holder.id.resource)));
    }
    // A provider that knows its ids to be secret marks what it makes of them itself.
    let secrets = if wanted.info.secret_id { Secrets::default() } else { id.secrets() };
    state.secret_id |=
        secrets.contains(&state.id) || state.reference.as_ref().is_some_and(|it| secrets.contains(it));
    state.attributes = secrets.mark(state.attributes);
    // Defaults are filled in as in a template, so that they do not count as changes.
    let properties = secrets.mark(catalog.check(of, properties.clone(), false).unwrap_or(properties));
    Ok(Existing { properties, state, unfinished })
}

/// Has a new version stand for the object, as its resource's current one.
pub(crate) fn record(
    inventory: &mut Inventory,
    catalog: &dyn Catalog,
    id: VersionId,
    info: &TypeInfo,
    existing: Existing,
) {
    // Only an update can make its child stack.
    let unfinished = info.may_nest().then_some(Verb::Update).or(existing.unfinished);
    inventory.observe(id, Existing { unfinished, ..existing }, catalog);
    inventory.switch_to(id);
    inventory.mark_imported(id.resource);
}
