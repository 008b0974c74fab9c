//! What exists: the stacks of a tree, their resources, and each resource's versions.
//!
//! This file has what can be asked of them. The transitions are in `resources` and `versions`.

mod resources;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_model::catalog::Catalog;
use sinter_model::commit::Write;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::ResourceType;
use sinter_model::{Members, RecentTexts};
use sinter_template::{Resolved, Scope};

use crate::record::RecordError;
use crate::record::identity::Identity;
use crate::record::key::Kind;
use crate::record::resource::{Resource, Stack, Version};
use crate::state::shared::Shared;
use crate::state::table::Table;

/// Cheap to clone.
#[derive(Clone)]
pub struct Inventory {
    stacks: Table<StackId, Stack>,
    resources: Table<ResourceId, Resource>,
    names: Shared<BTreeMap<StackId, BTreeMap<Arc<str>, ResourceId>>>,
    claims: Shared<BTreeSet<(Mark, VersionId)>>,
}

/// Something that no two real objects of a type share.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Id(Arc<str>),
    Identity(Identity),
}

fn marks(version: &Version) -> impl Iterator<Item = Mark> {
    let identities = version.identity.iter().chain(&version.aliases).copied().map(Mark::Identity);
    version
        .state
        .iter()
        .filter(|_| !version.looked_up)
        .map(|state| Mark::Id(state.id.clone()))
        .chain(identities)
}

impl Inventory {
    pub fn stack(&self, id: StackId) -> Option<&Stack> {
        self.stacks.get(&id)
    }

    pub fn resource(&self, id: ResourceId) -> Option<&Resource> {
        self.resources.get(&id)
    }

    pub fn version(&self, id: VersionId) -> Option<&Version> {
        self.resource(id.resource)?.version(id)
    }

    /// The resources of the whole tree, oldest first.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().map(|(_, resource)| resource)
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.resources().flat_map(|resource| &resource.versions)
    }

    /// Whether the provider has given the version a state.
    pub(crate) fn has_object(&self, id: VersionId) -> bool {
        self.version(id).is_some_and(|version| version.state.is_some())
    }

    /// One stack's resources, by name.
    pub fn resources_of(&self, stack: StackId) -> impl Iterator<Item = &Resource> {
        self.names.get(&stack).into_iter().flat_map(BTreeMap::values).filter_map(|id| self.resource(*id))
    }

    pub fn named(&self, stack: StackId, name: &str) -> Option<&Resource> {
        self.resource(*self.names.get(&stack)?.get(name)?)
    }

    /// The resources of `stack` whose names start with `prefix`.
    pub(crate) fn named_from<'a>(
        &'a self,
        stack: StackId,
        prefix: &'a str,
    ) -> impl Iterator<Item = &'a Resource> {
        let names =
            self.names.get(&stack).into_iter().flat_map(move |names| names.range(Arc::<str>::from(prefix)..));
        names.take_while(move |(name, _)| name.starts_with(prefix)).filter_map(|(_, id)| self.resource(*id))
    }

    /// The resource at a path such as `pool/0`, which starts in `stack`.
    pub fn find(&self, stack: StackId, path: &str) -> Option<&Resource> {
        let (mut stack, mut path) = (stack, path);
        loop {
            match self.first_of(stack, path)? {
                (found, None) => return Some(found),
                (parent, Some(rest)) => (stack, path) = (parent.child()?, rest),
            }
        }
    }

    /// The resource of `stack` that a path starts with, and the rest of the path. The name of one of several
    /// resources that are declared together has a `/` in it.
    fn first_of<'a>(&self, stack: StackId, path: &'a str) -> Option<(&Resource, Option<&'a str>)> {
        let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]).take(2);
        let found = ends.filter_map(|end| Some((self.named(stack, &path[..end])?, path.get(end + 1..))));
        found.last()
    }

    /// The resource, then the one whose child stack holds it, and so on up to one of the root stack.
    pub fn lineage(&self, id: ResourceId) -> impl Iterator<Item = &Resource> {
        std::iter::successors(self.resource(id), |resource| {
            self.resource(self.stack(resource.stack)?.owner?.resource)
        })
    }

    pub fn path(&self, id: ResourceId) -> Arc<str> {
        self.path_from(StackId::ROOT, id)
    }

    pub(crate) fn path_from(&self, stack: StackId, id: ResourceId) -> Arc<str> {
        let mut names = Vec::new();
        for resource in self.lineage(id) {
            if resource.stack == stack && names.is_empty() {
                return resource.name.clone();
            }
            names.push(&*resource.name);
            if resource.stack == stack {
                break;
            }
        }
        names.reverse();
        names.join("/").into()
    }

    /// The path of the resource that holds the stack. The root's is empty.
    pub fn stack_path(&self, stack: StackId) -> Arc<str> {
        self.stack(stack)
            .and_then(|stack| stack.owner)
            .map_or_else(Arc::default, |owner| self.path(owner.resource))
    }

    /// The path that a resource of this name has, or will have.
    pub(crate) fn path_in(&self, stack: StackId, name: &Arc<str>) -> Arc<str> {
        match stack {
            StackId::ROOT => name.clone(),
            child => format!("{}/{name}", self.stack_path(child)).into(),
        }
    }

    /// The version whose child stack holds this one.
    pub fn owner_of(&self, id: VersionId) -> Option<VersionId> {
        self.stack(self.resource(id.resource)?.stack)?.owner
    }

    /// The version, then the one whose child stack holds it, and so on.
    pub fn with_owners(&self, id: VersionId) -> impl Iterator<Item = VersionId> {
        std::iter::successors(Some(id), |id| self.owner_of(*id))
    }

    /// The resources in a version's child stack, at every depth.
    pub(crate) fn members(&self, version: &Version) -> impl Iterator<Item = &Resource> + use<'_> {
        let stacks = version.child.map(|child| self.subtree(child)).unwrap_or_default();
        stacks.into_iter().flat_map(|stack| self.resources_of(stack))
    }

    /// The placeholder beside a version that has no members of its own. What waits in it was moved or imported
    /// to this version's paths.
    pub(crate) fn placeholder_for(&self, id: VersionId) -> Option<VersionId> {
        let row = self.resource(id.resource)?;
        let placeholder = row.versions.iter().find(|other| other.id != id && other.is_placeholder())?;
        row.version(id)?.child.is_none_or(|child| !self.names.contains_key(&child)).then_some(placeholder.id)
    }

    /// The stack and all below it, parents first.
    pub fn subtree(&self, stack: StackId) -> Vec<StackId> {
        let mut stacks = vec![stack];
        let mut next = 0;
        while let Some(&stack) = stacks.get(next) {
            stacks.extend(
                self.resources_of(stack).flat_map(|resource| &resource.versions).filter_map(|v| v.child),
            );
            next += 1;
        }
        stacks
    }

    /// The versions that stand for the object with this id.
    pub fn holders<'a>(
        &'a self,
        resource_type: &'a ResourceType,
        id: &Arc<str>,
    ) -> impl Iterator<Item = &'a Version> + use<'a> {
        self.marked(Mark::Id(id.clone())).filter(move |version| version.resource_type == *resource_type)
    }

    /// The other versions that stand for the same object.
    pub(crate) fn same_object<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a Version> {
        let holders = version.state.iter().flat_map(|state| {
            self.holders(&version.resource_type, &state.id).filter(|holder| holder.stands_for(state))
        });
        holders.filter(|other| other.id != version.id)
    }

    pub fn with_identity(&self, identity: Identity) -> impl Iterator<Item = &Version> {
        self.marked(Mark::Identity(identity))
    }

    /// What the templates of `stack` see.
    pub fn scope<'a>(&'a self, stack: StackId, catalog: &'a dyn Catalog) -> impl Scope + 'a {
        StackScope { inventory: self, catalog, stack }
    }

    fn marked(&self, mark: Mark) -> impl Iterator<Item = &Version> {
        let first = (mark.clone(), VersionId { resource: ResourceId(0), serial: 0 });
        self.claims
            .range(first..)
            .take_while(move |(found, _)| *found == mark)
            .filter_map(|(_, id)| self.version(*id))
    }

    /// The versions of the resources that `stay`, with all that they use or are held by.
    pub(crate) fn needed_by(&self, stay: impl Fn(&Resource) -> bool) -> BTreeSet<VersionId> {
        let staying = self.resources().filter(|row| stay(row)).flat_map(|row| &row.versions);
        let mut unvisited: Vec<_> = staying.map(|version| version.id).collect();
        let (mut needed, mut used_stacks) = (BTreeSet::new(), BTreeSet::new());
        while let Some(id) = unvisited.pop() {
            if let Some(version) = self.version(id)
                && needed.insert(id)
            {
                unvisited.extend(version.dependencies().copied().chain(self.owner_of(id)));
                // What depends on a stack may use anything in it.
                let children = version.dependencies().filter_map(|used| self.version(*used)?.child);
                let stacks =
                    children.filter(|child| used_stacks.insert(*child)).flat_map(|child| self.subtree(child));
                let members = stacks.flat_map(|stack| self.resources_of(stack)).flat_map(|row| &row.versions);
                unvisited.extend(members.map(|member| member.id));
            }
        }
        needed
    }

    pub(crate) fn new() -> Self {
        Self {
            stacks: Table::new(Kind::Stack),
            resources: Table::new(Kind::Resource),
            names: Shared::default(),
            claims: Shared::default(),
        }
    }

    pub(crate) fn load_stack(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.stacks.load(key, value)
    }

    pub(crate) fn load_resource(
        &mut self,
        key: &[u8],
        value: &[u8],
        texts: &mut RecentTexts,
    ) -> Result<(), RecordError> {
        self.resources.load_sharing(key, value, texts)
    }

    /// Builds the indexes, once the rows are loaded.
    pub(crate) fn index(&mut self) {
        for (id, resource) in self.resources.iter() {
            self.names.entry(resource.stack).or_default().insert(resource.name.clone(), *id);
        }
        *self.claims = self.versions().flat_map(|v| marks(v).map(|mark| (mark, v.id))).collect();
    }

    pub(crate) fn count(&self) -> usize {
        self.resources.len()
    }

    pub(crate) fn flush(&mut self, writes: &mut Vec<Write>) {
        self.stacks.flush(writes);
        self.resources.flush(writes);
    }

    /// Every change to a version goes through here, so that the indexes follow.
    fn edit<T>(&mut self, id: VersionId, edit: impl FnOnce(&mut Version) -> T) -> Option<T> {
        let version =
            self.resources.edit(&id.resource)?.versions.iter_mut().find(|version| version.id == id)?;
        let before: Vec<_> = marks(version).collect();
        let result = edit(version);
        if !marks(version).eq(before.iter().cloned()) {
            for mark in before {
                self.claims.remove(&(mark, id));
            }
            self.claims.extend(marks(version).map(|mark| (mark, id)));
        }
        Some(result)
    }
}

struct StackScope<'a> {
    inventory: &'a Inventory,
    catalog: &'a dyn Catalog,
    stack: StackId,
}

impl StackScope<'_> {
    fn version(&self, path: &[&str]) -> Option<&Version> {
        let current =
            |stack, name| self.inventory.named(stack, name).filter(|found| found.wanted)?.current_version();
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(current(self.stack, first)?, |parent, name| current(parent.child?, name))
    }
}

impl Scope for StackScope<'_> {
    fn failed_output(&self, path: &[&str], name: &str) -> Option<String> {
        let errors = &self.inventory.stack(self.version(path)?.child?)?.outputs.errors;
        errors.iter().find(|(own, _)| &**own == name).map(|(_, reason)| reason.clone())
    }

    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        let version = self.version(path)?;
        let state = version.state.as_ref()?;
        let members = match version.child {
            Some(_) => {
                self.catalog.describe(&version.resource_type).map(|info| info.members).unwrap_or_default()
            }
            None => Members::Hidden,
        };
        Some(Resolved { reference: state.reference_value(), attributes: state.attributes.clone(), members })
    }
}
