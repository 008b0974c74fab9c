//! What an object takes with it when it is deleted, by its type's `x-cascade`.

use std::collections::{BTreeSet, HashMap};

use sinter_model::Value;
use sinter_model::catalog::{Cascade, Catalog};
use sinter_model::id::VersionId;
use sinter_model::provider::ResourceType;

use crate::record::resource::Version;
use crate::state::inventory::Inventory;

/// For each rule of a type, the versions that had each value when it was first asked. Only for look-ups.
#[derive(Default)]
pub(crate) struct Contents(HashMap<(ResourceType, usize), HashMap<String, Vec<VersionId>>>);

impl Contents {
    /// The managed objects in that of `id`, at every depth.
    pub fn of(&mut self, inventory: &Inventory, catalog: &dyn Catalog, id: VersionId) -> BTreeSet<VersionId> {
        let (mut found, mut next, mut unvisited) = (BTreeSet::new(), Some(id), Vec::new());
        while let Some(holder) = next.and_then(|id| inventory.version(id)) {
            let inside = self.directly_in(inventory, catalog, holder).into_iter();
            unvisited.extend(inside.filter(|content| *content != id && found.insert(*content)));
            next = unvisited.pop();
        }
        found
    }

    fn directly_in(
        &mut self,
        inventory: &Inventory,
        catalog: &dyn Catalog,
        holder: &Version,
    ) -> Vec<VersionId> {
        let resource_type = &holder.resource_type;
        let Some(Ok(info)) = holder.is_managed().then(|| catalog.describe(resource_type)) else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for (index, rule) in info.cascades.iter().enumerate() {
            let applies = |(pointer, value): &(String, Value)| {
                part(holder, pointer).is_some_and(|it| it.same_data(value))
            };
            let own = key(holder, rule.same.iter().map(|(_, own)| own));
            let Some(own) = own.filter(|_| rule.condition.iter().all(applies)) else { continue };
            let by_key = self.0.entry((resource_type.clone(), index)).or_insert_with(|| {
                let mut by_key = HashMap::<_, Vec<_>>::new();
                for version in inventory.versions() {
                    if let Some(key) = content_key(resource_type, rule, version) {
                        by_key.entry(key).or_default().push(version.id);
                    }
                }
                by_key
            });
            let is_inside = |version: &&Version| {
                content_key(resource_type, rule, version).as_ref() == Some(&own)
                    && rule
                        .below
                        .iter()
                        .all(|(theirs, own)| is_below(part(version, theirs), part(holder, own)))
            };
            let known = by_key.get(&own).into_iter().flatten().filter_map(|id| inventory.version(*id));
            found.extend(known.filter(is_inside).map(|version| version.id));
        }
        found
    }
}

/// Whether new properties would take an object out of what holds it by one of these rules, or may.
pub(crate) fn may_leave(rules: &[Cascade], version: &Version, properties: &Value) -> bool {
    let mut pointers = rules.iter().flat_map(|rule| rule.same.iter().chain(&rule.below));
    pointers.any(|(theirs, _)| {
        let old = version.properties.at(theirs);
        old.is_some_and(|old| !properties.at(theirs).is_some_and(|new| new.same_data(&old)))
    })
}

/// What a version has in common with an object that holds it. A stack's members speak for themselves.
fn content_key(holder: &ResourceType, rule: &Cascade, version: &Version) -> Option<String> {
    let ResourceType { provider, name } = &version.resource_type;
    let may_be_held = version.is_managed()
        && version.child.is_none()
        && *provider == holder.provider
        && rule.types.contains(name);
    may_be_held.then(|| key(version, rule.same.iter().map(|(theirs, _)| theirs)))?
}

fn key<'a>(version: &Version, pointers: impl Iterator<Item = &'a String>) -> Option<String> {
    let parts: Option<Vec<_>> = pointers.map(|pointer| part(version, pointer)).collect();
    Some(Value::list(parts?).revealed().to_string())
}

fn part(version: &Version, pointer: &str) -> Option<Value> {
    let of = |whole: &Value| whole.at(pointer).filter(|part| *part.exposed() != Value::Null);
    of(&version.properties).or_else(|| of(&version.state.as_ref()?.attributes))
}

fn is_below(inner: Option<Value>, outer: Option<Value>) -> bool {
    match (inner.as_ref().map(Value::exposed), outer.as_ref().map(Value::exposed)) {
        (Some(Value::String(inner)), Some(Value::String(outer))) => {
            inner.strip_prefix(&**outer).is_some_and(|rest| rest.starts_with('/'))
        }
        _ => false,
    }
}
