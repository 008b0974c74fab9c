//! The coming and going of stacks and resources. Watches hear of each change in a resource's life.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::ResourceType;

use crate::record::event::{EventKind, Life};
use crate::record::operation::Policy;
use crate::record::report::Outputs;
use crate::record::resource::{Bequest, Resource, Stack, Version};
use crate::state::inventory::{Inventory, marks};
use crate::state::journal::Journal;

impl Inventory {
    /// Makes the root stack, or leaves it with no outputs.
    pub(crate) fn reset_root(&mut self) {
        self.stacks.insert(StackId::ROOT, Stack::default());
    }

    /// The version's child stack, made if there is none.
    pub(crate) fn ensure_child(&mut self, journal: &mut Journal, owner: VersionId) -> StackId {
        if let Some(child) = self.version(owner).and_then(|version| version.child) {
            return child;
        }
        let child = StackId(journal.next_id());
        self.stacks.insert(child, Stack { owner: Some(owner), ..Stack::default() });
        self.edit(owner, |version| version.child = Some(child));
        child
    }

    /// It must have no resources left.
    pub(crate) fn remove_stack(&mut self, id: StackId) {
        if let Some(owner) = self.stacks.remove(&id).and_then(|stack| stack.owner) {
            self.edit(owner, |version| version.child = None);
        }
    }

    /// Gives a placeholder's child stack, and its place among dependencies, to a version that has no child.
    pub(crate) fn hand_over_child(&mut self, placeholder: VersionId, heir: VersionId) {
        let Some((row, old)) = self.resource(placeholder.resource).zip(self.version(placeholder)) else {
            return;
        };
        let siblings = self.resources_of(row.stack).flat_map(|sibling| &sibling.versions);
        let users = siblings.filter(|user| user.dependencies().any(|used| *used == placeholder));
        let edges: Vec<_> =
            users.map(|user| (user.id, heir)).chain(old.dependencies().map(|used| (heir, *used))).collect();
        self.add_former_dependencies(edges);
        let child = self.edit(placeholder, |version| version.child.take()).flatten();
        self.edit(heir, |version| version.child = child);
        if let Some(stack) = child.and_then(|child| self.stacks.edit(&child)) {
            stack.owner = Some(heir);
        }
    }

    pub(crate) fn record_outputs(&mut self, stack: StackId, outputs: Outputs, immutable: Value) {
        let unchanged =
            self.stack(stack).is_some_and(|row| row.outputs == outputs && row.immutable == immutable);
        if !unchanged && let Some(row) = self.stacks.edit(&stack) {
            (row.outputs, row.immutable) = (outputs, immutable);
        }
    }

    /// The resource of this name, made if there is none.
    pub(crate) fn ensure_resource(
        &mut self,
        journal: &mut Journal,
        stack: StackId,
        name: &Arc<str>,
    ) -> ResourceId {
        if let Some(resource) = self.named(stack, name) {
            return resource.id;
        }
        let id = ResourceId(journal.next_id());
        self.insert(Resource {
            id,
            stack,
            name: name.clone(),
            versions: Vec::new(),
            current: None,
            wanted: true,
            imported: false,
            life_id: id.0,
            life: Life::Alive,
            failure: None,
            refused: None,
            next_serial: 0,
            bequest: None,
        });
        journal.emit(self.path(id), EventKind::Life { id: id.0, life: Life::Alive });
        id
    }

    pub(crate) fn set_wanted(&mut self, journal: &mut Journal, id: ResourceId, wanted: bool) {
        let Some(resource) = self.resource(id) else { return };
        let dying = resource.life == Life::Dying;
        if resource.wanted != wanted
            && let Some(row) = self.resources.edit(&id)
        {
            row.wanted = wanted;
        }
        if wanted && dying {
            self.advance_life(journal, id, Life::Dead);
            self.begin_new_life(journal, id);
        }
        self.remove_if_empty(journal, id);
    }

    pub(crate) fn advance_life(&mut self, journal: &mut Journal, id: ResourceId, life: Life) {
        if self.resource(id).is_some_and(|resource| resource.life < life)
            && let Some(row) = self.resources.edit(&id)
        {
            row.life = life;
            let kind = EventKind::Life { id: row.life_id, life };
            journal.emit(self.path(id), kind);
        }
    }

    fn begin_new_life(&mut self, journal: &mut Journal, id: ResourceId) {
        let life_id = journal.next_id();
        if let Some(row) = self.resources.edit(&id) {
            (row.life_id, row.life) = (life_id, Life::Alive);
            journal.emit(self.path(id), EventKind::Life { id: life_id, life: Life::Alive });
        }
    }

    pub(crate) fn remove_if_empty(&mut self, journal: &mut Journal, id: ResourceId) {
        if self.resource(id).is_some_and(|resource| resource.versions.is_empty() && !resource.wanted) {
            self.remove_resource(journal, id);
        }
    }

    /// It must have no versions left.
    pub(crate) fn remove_resource(&mut self, journal: &mut Journal, id: ResourceId) {
        self.advance_life(journal, id, Life::Dead);
        self.take(id);
    }

    /// References see this version from now on, and whatever failed before is over.
    pub(crate) fn switch_to(&mut self, version: VersionId) {
        let is_news =
            |row: &Resource| row.current != Some(version) || row.failure.is_some() || row.bequest.is_some();
        if self.resource(version.resource).is_some_and(is_news)
            && let Some(row) = self.resources.edit(&version.resource)
        {
            (row.current, row.failure, row.refused, row.bequest) = (Some(version), None, None, None);
        }
    }

    pub(crate) fn make_current_if_none(&mut self, version: VersionId) {
        if self.resource(version.resource).is_some_and(|row| row.current.is_none())
            && let Some(row) = self.resources.edit(&version.resource)
        {
            row.current = Some(version);
        }
    }

    pub(crate) fn set_failure(&mut self, id: ResourceId, failure: Option<String>) {
        if let Some(row) = self.resources.edit(&id) {
            (row.failure, row.refused) = (failure, None);
        }
    }

    /// The resource's failure is that of a create with these properties.
    pub(crate) fn set_refused(&mut self, id: ResourceId, properties: Value) {
        if let Some(row) = self.resources.edit(&id) {
            row.refused = Some(properties);
        }
    }

    pub(crate) fn mark_imported(&mut self, id: ResourceId) {
        if let Some(row) = self.resources.edit(&id) {
            row.imported = true;
        }
    }

    /// With the old objects gone, nothing in the stack uses a former dependency any more.
    pub(crate) fn finish_cleanup(&mut self, stack: StackId, adopts_imports: bool) {
        let is_stale = |row: &&Resource| {
            (row.imported && adopts_imports) || row.versions.iter().any(|v| !v.formerly.is_empty())
        };
        let stale: Vec<_> = self.resources_of(stack).filter(is_stale).map(|row| row.id).collect();
        for id in stale {
            if let Some(row) = self.resources.edit(&id) {
                row.imported &= !adopts_imports;
                row.versions.iter_mut().for_each(|version| version.formerly.clear());
            }
        }
    }

    /// Gives a resource a new path, and so a new life. See [`Self::make_way`] for the arguments.
    pub(crate) fn relocate(
        &mut self,
        journal: &mut Journal,
        id: ResourceId,
        stack: StackId,
        path: &str,
        name: &str,
    ) {
        self.advance_life(journal, id, Life::Dead);
        // The way is made while the resource is out of the tree, as it may use the old name.
        let Some(row) = self.take(id) else { return };
        let stack = self.make_way(journal, stack, path, name, false);
        self.insert(Resource { stack, name: name.into(), ..row });
        self.begin_new_life(journal, id);
    }

    /// The stack of the resource `name`, at which `path` ends. A stack on the way that does not exist yet is
    /// made, in a placeholder.
    pub(crate) fn make_way(
        &mut self,
        journal: &mut Journal,
        mut stack: StackId,
        path: &str,
        name: &str,
        imported: bool,
    ) -> StackId {
        let mut parents = path.strip_suffix(name).and_then(|parents| parents.strip_suffix('/'));
        while let Some(way) = parents {
            let (parent, rest) = match self.first_of(stack, way) {
                Some((found, rest)) => (found.id, rest),
                None => {
                    let (first, rest) =
                        way.split_once('/').map_or((way, None), |(first, rest)| (first, Some(rest)));
                    let made = self.ensure_resource(journal, stack, &first.into());
                    if imported {
                        self.mark_imported(made);
                    }
                    (made, rest)
                }
            };
            if let Some(child) = self.resource(parent).and_then(Resource::child) {
                stack = child;
            } else if let Some(placeholder) = self.add_version(parent) {
                self.make_current_if_none(placeholder);
                stack = self.ensure_child(journal, placeholder);
            }
            parents = rest;
        }
        stack
    }

    /// Adds a version that stands for no object yet.
    pub(crate) fn add_version(&mut self, resource: ResourceId) -> Option<VersionId> {
        let row = self.resources.edit(&resource)?;
        let id = VersionId { resource, serial: row.next_serial };
        row.next_serial = row.next_serial.wrapping_add(1);
        row.versions.reserve_exact(1);
        row.versions.push(Version {
            id,
            resource_type: ResourceType::default(),
            manifest_name: Arc::default(),
            server: None,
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
            looked_up: false,
            findings: Vec::new(),
            ambiguous_id: false,
            force_replace: false,
            parked: None,
        });
        Some(id)
    }

    pub(crate) fn remove_version(&mut self, id: VersionId) {
        let Some(resource) = self.resources.edit(&id.resource) else { return };
        let was_current = resource.current.take_if(|current| *current == id).is_some();
        for version in resource.versions.extract_if(.., |version| version.id == id) {
            for mark in marks(&version) {
                self.claims.remove(&(mark, id));
            }
            // What a person has had forgotten leaves nothing behind.
            let has_made_way = version.state.is_none() || version.policy.retain;
            if was_current && resource.wanted && has_made_way && version.external.is_none() {
                let Version { resource_type, properties, .. } = version;
                resource.bequest = Some(Box::new(Bequest { resource_type, properties }));
            }
        }
    }

    fn insert(&mut self, resource: Resource) {
        let earlier =
            self.names.entry(resource.stack).or_default().insert(resource.name.clone(), resource.id);
        debug_assert!(earlier.is_none(), "two resources of one stack have the name {}", resource.name);
        self.resources.insert(resource.id, resource);
    }

    fn take(&mut self, id: ResourceId) -> Option<Resource> {
        let resource = self.resources.remove(&id)?;
        let names = self.names.get_mut(&resource.stack)?;
        names.remove(&resource.name);
        if names.is_empty() {
            self.names.remove(&resource.stack);
        }
        Some(resource)
    }
}
