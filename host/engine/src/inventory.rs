//! What exists: the stacks of a tree, their resources, and each resource's versions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sinter_model::catalog::Catalog;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Existing, ResourceType, State, Verb};
use sinter_model::{Members, Value};
use sinter_template::{Resolved, Scope};

use crate::decision::Identity;
use crate::event::Life;
use crate::operation::Operation;
use crate::record::Kind;
use crate::report::Outputs;
use crate::table::Table;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stack {
    /// The version that this is the child of. The root has none.
    pub owner: Option<VersionId>,
    pub outputs: Outputs,
    /// The values of the immutable parameters, once it has converged.
    pub immutable: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    pub id: ResourceId,
    pub stack: StackId,
    pub name: Arc<str>,
    /// Oldest first. There are none if a create failed and left nothing.
    pub versions: Vec<Version>,
    /// The version that references see.
    pub current: Option<VersionId>,
    /// The latest desired state of its stack has it.
    pub wanted: bool,
    /// Imported, and in no complete desired state yet. A rollback or a repair leaves it alone.
    pub imported: bool,
    /// Its id in watches.
    pub life_id: u64,
    pub life: Life,
    /// Why it last failed, until it next succeeds.
    pub failure: Option<String>,
    pub(crate) next_serial: u32,
}

/// One real object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub id: VersionId,
    pub resource_type: ResourceType,
    /// The name in the manifest of the provider that made it.
    pub manifest_name: Arc<str>,
    pub state_version: u32,
    pub unique_name: Arc<str>,
    pub properties: Value,
    /// `None` until the provider gives one, and for a version that only holds a child stack.
    pub state: Option<State>,
    pub unfinished: Option<Verb>,
    /// What it depends on, sorted.
    pub requires: Vec<VersionId>,
    /// What it has depended on since its stack was last cleaned up. Old objects may still use those
    /// through it.
    pub formerly: Vec<VersionId>,
    pub child: Option<StackId>,
    pub identity: Option<Identity>,
    /// The other identities that updates which have not succeeded may have given it.
    pub(crate) aliases: Vec<Identity>,
    pub policy: Policy,
    /// The properties named in `ignore_changes`.
    pub ignored: Vec<Arc<str>>,
    /// The `external_id` by which it was read. Such an object is never changed or deleted.
    pub external: Option<Arc<str>>,
    /// The current request has asked for its replacement.
    pub condemned: bool,
    /// An operation that ended before its outcome was known, and can be carried on.
    pub(crate) parked: Option<Box<Operation>>,
}

/// What the template said of a resource, kept because it applies once the template no longer has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub retain: bool,
    pub protect: bool,
    pub timeout: Option<Duration>,
}

impl Resource {
    pub fn version(&self, id: VersionId) -> Option<&Version> {
        self.versions.iter().find(|version| version.id == id)
    }

    pub fn current_version(&self) -> Option<&Version> {
        self.version(self.current?)
    }

    /// The child stack that a path through this resource leads into.
    pub fn child(&self) -> Option<StackId> {
        self.current_version().into_iter().chain(self.versions.iter().rev()).find_map(|version| version.child)
    }

    /// A protected object does not give way, even to one that exists already.
    pub fn may_switch_to(&self, version: VersionId) -> bool {
        self.current_version().is_none_or(|it| it.id == version || !(it.policy.protect && it.state.is_some()))
    }

    /// Whether the version stays when its stack is cleaned up.
    pub fn keeps(&self, version: VersionId) -> bool {
        self.wanted && self.current == Some(version)
    }
}

impl Version {
    pub fn existing(&self) -> Option<Existing> {
        let state = self.state.clone()?;
        Some(Existing { properties: self.properties.clone(), state, unfinished: self.unfinished.clone() })
    }

    /// A create may or may not have made this object.
    pub fn is_undecided(&self) -> bool {
        self.state.is_none() && self.parked.is_some()
    }

    /// It stands for no object, and holds a child stack that resources were moved into or left in.
    pub fn is_shell(&self) -> bool {
        self.state.is_none() && self.parked.is_none() && self.child.is_some()
    }

    /// The properties of a create or update that was left pending, and that a traversal which wants the
    /// same would carry on.
    pub fn parked_properties(&self) -> Option<&Value> {
        self.parked.as_ref().map(|operation| &operation.properties)
    }

    /// What it depends on, then what it formerly did.
    pub fn dependencies(&self) -> impl Iterator<Item = &VersionId> {
        self.requires.iter().chain(&self.formerly)
    }

    /// Records the identity that the object is known to have.
    pub(crate) fn identify(&mut self, identity: Option<Identity>) {
        (self.identity, self.aliases) = (identity, Vec::new());
    }

    pub(crate) fn depend_on(&mut self, requires: &[VersionId]) {
        self.formerly.append(&mut self.requires);
        self.formerly.retain(|id| requires.binary_search(id).is_err());
        self.formerly.sort_unstable();
        self.formerly.dedup();
        self.requires = requires.to_vec();
    }
}

pub struct Inventory {
    pub(crate) stacks: Table<StackId, Stack>,
    pub(crate) resources: Table<ResourceId, Resource>,
    names: BTreeMap<StackId, BTreeMap<Arc<str>, ResourceId>>,
    claims: BTreeSet<(Mark, VersionId)>,
}

/// Something that no two real objects of a type share.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Id(Arc<str>),
    Identity(Identity),
}

fn marks(version: &Version) -> impl Iterator<Item = Mark> {
    let identities = version.identity.iter().chain(&version.aliases).copied().map(Mark::Identity);
    version.state.iter().map(|state| Mark::Id(state.id.clone())).chain(identities)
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

    /// One stack's resources, by name.
    pub fn resources_of(&self, stack: StackId) -> impl Iterator<Item = &Resource> {
        self.names.get(&stack).into_iter().flat_map(BTreeMap::values).filter_map(|id| self.resource(*id))
    }

    pub fn named(&self, stack: StackId, name: &str) -> Option<&Resource> {
        self.resource(*self.names.get(&stack)?.get(name)?)
    }

    /// The resource at a path such as `pool/0`, which starts in `stack`.
    pub fn find(&self, stack: StackId, path: &str) -> Option<&Resource> {
        let mut names = path.split('/');
        let first = self.named(stack, names.next()?)?;
        names.try_fold(first, |parent, name| self.named(parent.child()?, name))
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
    pub(crate) fn twins<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a Version> {
        let holders = version.state.iter().flat_map(|state| self.holders(&version.resource_type, &state.id));
        holders.filter(|twin| twin.id != version.id)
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

    pub(crate) fn new() -> Self {
        Self {
            stacks: Table::new(Kind::Stack),
            resources: Table::new(Kind::Resource),
            names: BTreeMap::new(),
            claims: BTreeSet::new(),
        }
    }

    /// Builds the indexes, once the rows are loaded.
    pub(crate) fn index(&mut self) {
        for (id, resource) in self.resources.iter() {
            self.names.entry(resource.stack).or_default().insert(resource.name.clone(), *id);
        }
        let versions = self.resources().flat_map(|resource| &resource.versions);
        self.claims = versions.flat_map(|v| marks(v).map(|mark| (mark, v.id))).collect();
    }

    /// Its versions must be added afterwards, unless it was only taken out to be moved.
    pub(crate) fn insert_resource(&mut self, resource: Resource) {
        self.names.entry(resource.stack).or_default().insert(resource.name.clone(), resource.id);
        self.resources.insert(resource.id, resource);
    }

    /// Its versions must have been removed, unless it is to be put back.
    pub(crate) fn take_resource(&mut self, id: ResourceId) -> Option<Resource> {
        let resource = self.resources.remove(&id)?;
        let names = self.names.get_mut(&resource.stack)?;
        names.remove(&resource.name);
        if names.is_empty() {
            self.names.remove(&resource.stack);
        }
        Some(resource)
    }

    /// Adds a version that stands for no object yet.
    pub(crate) fn add_version(
        &mut self,
        resource: ResourceId,
        resource_type: ResourceType,
    ) -> Option<VersionId> {
        let row = self.resources.edit(&resource)?;
        let id = VersionId { resource, serial: row.next_serial };
        row.next_serial = row.next_serial.wrapping_add(1);
        row.versions.reserve_exact(1);
        row.versions.push(Version {
            id,
            resource_type,
            manifest_name: Arc::default(),
            state_version: 0,
            unique_name: Arc::default(),
            properties: Value::Null,
            state: None,
            unfinished: None,
            requires: Vec::new(),
            formerly: Vec::new(),
            child: None,
            identity: None,
            aliases: Vec::new(),
            policy: Policy::default(),
            ignored: Vec::new(),
            external: None,
            condemned: false,
            parked: None,
        });
        Some(id)
    }

    /// The only way to change a version, so that the indexes follow.
    pub(crate) fn edit_version<T>(
        &mut self,
        id: VersionId,
        edit: impl FnOnce(&mut Version) -> T,
    ) -> Option<T> {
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

    /// After an upsert several versions stand for one object. When it is written through one of them, the
    /// others no longer describe it. Any of them may be the one to delete it, so they share what it may use.
    pub(crate) fn outdate_twins(&mut self, id: VersionId) {
        let Some(version) = self.version(id) else { return };
        let twins: Vec<_> = self.twins(version).filter(|twin| twin.external.is_none()).collect();
        if twins.is_empty() {
            return;
        }
        let all = || twins.iter().copied().chain([version]);
        let used: Vec<_> = all().flat_map(Version::dependencies).copied().collect();
        for twin in all().map(|twin| twin.id).collect::<Vec<_>>() {
            self.edit_version(twin, |twin| {
                if twin.id != id {
                    // What was left pending has been overwritten, so there is nothing to carry on.
                    twin.parked = None;
                    if twin.unfinished != Some(Verb::Create) {
                        twin.unfinished = Some(Verb::Update);
                    }
                }
                let requires = std::mem::replace(&mut twin.requires, used.clone());
                twin.depend_on(&requires);
            });
        }
    }

    /// The imported objects that no complete run has taken on, with all that they use or are held by.
    pub(crate) fn needed_by_imports(&self) -> BTreeSet<VersionId> {
        let imports = self.resources().filter(|row| row.imported).flat_map(|row| &row.versions);
        let mut unvisited: Vec<_> = imports.map(|version| version.id).collect();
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

    /// Records that `user` may still use `used`. False if that is known already.
    pub(crate) fn add_former_dependency(&mut self, user: VersionId, used: VersionId) -> bool {
        let is_new = |version: &Version| {
            user != used && !version.requires.contains(&used) && !version.formerly.contains(&used)
        };
        self.version(user).is_some_and(is_new)
            && self.edit_version(user, |version| version.formerly.push(used)).is_some()
    }

    /// The version whose child stack holds this one.
    pub fn owner_of(&self, id: VersionId) -> Option<VersionId> {
        self.stack(self.resource(id.resource)?.stack)?.owner
    }

    /// A replacement that was asked for and not made must not surprise a later request.
    pub(crate) fn reprieve(&mut self) {
        let versions = self.resources().flat_map(|resource| &resource.versions);
        let condemned: Vec<_> =
            versions.filter(|version| version.condemned).map(|version| version.id).collect();
        for version in condemned {
            self.edit_version(version, |version| version.condemned = false);
        }
    }

    pub(crate) fn take_version(&mut self, id: VersionId) -> Option<Version> {
        let resource = self.resources.edit(&id.resource)?;
        let version =
            resource.versions.remove(resource.versions.iter().position(|version| version.id == id)?);
        resource.current.take_if(|current| *current == id);
        for mark in marks(&version) {
            self.claims.remove(&(mark, id));
        }
        Some(version)
    }
}

struct StackScope<'a> {
    inventory: &'a Inventory,
    catalog: &'a dyn Catalog,
    stack: StackId,
}

impl Scope for StackScope<'_> {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        let current =
            |stack, name| self.inventory.named(stack, name).filter(|found| found.wanted)?.current_version();
        let (first, rest) = path.split_first()?;
        let version =
            rest.iter().try_fold(current(self.stack, first)?, |parent, name| current(parent.child?, name))?;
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
