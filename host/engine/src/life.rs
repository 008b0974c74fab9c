//! The coming and going of resources and versions, as watches and reports see it.

use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};

use crate::event::{EventKind, Life};
use crate::inventory::{Resource, Stack};
use crate::report::{Change, Direction, Entry};
use crate::tree::Engine;

impl Engine<'_> {
    /// The resource of this name, made if there is none.
    pub fn resource_row(&mut self, stack: StackId, name: &Arc<str>) -> ResourceId {
        if let Some(resource) = self.inventory.named(stack, name) {
            return resource.id;
        }
        let id = ResourceId(self.journal.next_id());
        self.inventory.insert_resource(Resource {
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
            next_serial: 0,
        });
        self.emit_for(id, EventKind::Life { id: id.0, life: Life::Alive });
        id
    }

    /// The version's child stack, made if there is none.
    pub fn child_row(&mut self, owner: VersionId) -> StackId {
        if let Some(child) = self.inventory.version(owner).and_then(|version| version.child) {
            return child;
        }
        let child = StackId(self.journal.next_id());
        self.inventory.stacks.insert(child, Stack { owner: Some(owner), ..Stack::default() });
        self.inventory.edit_version(owner, |version| version.child = Some(child));
        child
    }

    pub fn set_wanted(&mut self, id: ResourceId, wanted: bool) {
        let Some(resource) = self.inventory.resource(id) else { return };
        let dying = resource.life == Life::Dying;
        if resource.wanted != wanted
            && let Some(row) = self.inventory.resources.edit(&id)
        {
            row.wanted = wanted;
        }
        if wanted && dying {
            self.advance_life(id, Life::Dead);
            self.begin_new_life(id);
        }
        self.remove_if_empty(id);
    }

    pub fn advance_life(&mut self, id: ResourceId, life: Life) {
        if self.inventory.resource(id).is_some_and(|resource| resource.life < life)
            && let Some(row) = self.inventory.resources.edit(&id)
        {
            row.life = life;
            let kind = EventKind::Life { id: row.life_id, life };
            self.emit_for(id, kind);
        }
    }

    pub fn begin_new_life(&mut self, id: ResourceId) {
        let life_id = self.journal.next_id();
        if let Some(row) = self.inventory.resources.edit(&id) {
            (row.life_id, row.life) = (life_id, Life::Alive);
            self.emit_for(id, EventKind::Life { id: life_id, life: Life::Alive });
        }
    }

    pub fn note_change(&mut self, id: ResourceId, change: Change) {
        self.note_entry(
            id,
            change,
            if self.is_rolling_back() { Direction::Back } else { Direction::Forward },
        );
    }

    /// Notes that another version has become the current one, and what that version needed.
    pub fn note_switch(&mut self, id: ResourceId, needed: Change) {
        if self.is_rolling_back() && needed != Change::Created {
            self.note_entry(id, needed, Direction::Restored);
        } else {
            self.note_change(id, Change::Replaced);
        }
    }

    fn note_entry(&mut self, id: ResourceId, change: Change, direction: Direction) {
        let entry = Entry { path: self.inventory.path(id), change, direction };
        self.journal.note_change(entry);
    }

    /// Notes the end of a version's object, if the resource ends with it.
    pub fn note_deleted(&mut self, id: VersionId) {
        let Some(resource) = self.inventory.resource(id.resource) else { return };
        let existed = resource.version(id).is_some_and(|version| version.state.is_some());
        if existed && resource.current.is_none_or(|current| current == id) {
            self.note_change(id.resource, Change::Deleted);
        }
    }

    /// Drops the record of a version, with all that its child stack holds. None of it may be locked.
    pub fn forget_version(&mut self, id: VersionId) {
        let child = self.inventory.version(id).and_then(|version| version.child);
        for stack in child.map(|child| self.inventory.subtree(child)).unwrap_or_default().into_iter().rev() {
            let resources: Vec<_> = self.inventory.resources_of(stack).map(|resource| resource.id).collect();
            for resource in resources {
                while let Some(version) =
                    self.inventory.resource(resource).and_then(|row| row.versions.first())
                {
                    self.remove_version(version.id);
                }
                self.remove_resource(resource);
            }
            self.drop_traversal(stack);
            self.inventory.stacks.remove(&stack);
        }
        self.remove_version(id);
        self.remove_if_empty(id.resource);
        self.wake_waiters(id.resource);
    }

    fn remove_version(&mut self, id: VersionId) {
        self.note_deleted(id);
        self.inventory.take_version(id);
    }

    fn remove_if_empty(&mut self, id: ResourceId) {
        if self
            .inventory
            .resource(id)
            .is_some_and(|resource| resource.versions.is_empty() && !resource.wanted)
        {
            self.remove_resource(id);
        }
    }

    pub fn remove_resource(&mut self, id: ResourceId) {
        self.advance_life(id, Life::Dead);
        self.inventory.take_resource(id);
    }
}
