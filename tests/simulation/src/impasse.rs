//! The changes that fail even when nothing goes wrong. docs/guarantees.md lists the same ones.

use sinter_engine::id::StackId;
use sinter_engine::inventory::{Resource, Version};
use sinter_engine::report::Fault;

use crate::cloud::{IN_USE, LABEL_TAKEN, Settings};
use crate::design::{Design, Kind};
use crate::edit::GUARDED;
use crate::ledger::{id_of, versions};
use crate::world::World;

const IDENTITY_HELD: &str = " is already an object of this identity";

/// One impasse can leave others' objects in the way, so those conflicts need no reason of their own.
pub fn explains(faults: &[Fault], design: &Design, world: &World) -> bool {
    let scene = Scene { design, world };
    let is_conflict =
        |fault: &Fault| [IN_USE, LABEL_TAKEN, IDENTITY_HELD].iter().any(|words| fault.reason.contains(words));
    faults.iter().any(|fault| scene.is_impasse(fault))
        && faults.iter().all(|fault| is_conflict(fault) || is_protected(fault))
}

/// The run was refused because both ends of `moved` have an object, and they do.
pub fn blocks_move(faults: &[Fault], design: &Design, world: &World) -> bool {
    let is_taken = |path: &str| {
        world.host.tree.inventory().find(StackId::ROOT, path).is_some_and(|row| !row.versions.is_empty())
    };
    faults.iter().any(|fault| fault.reason.starts_with("cannot move"))
        && design.moved.as_ref().is_some_and(|(from, to)| is_taken(from) && is_taken(to))
}

fn is_protected(fault: &Fault) -> bool {
    fault.path == GUARDED && fault.reason.contains("it is protected")
}

struct Scene<'a> {
    design: &'a Design,
    world: &'a World,
}

impl Scene<'_> {
    fn is_impasse(&self, fault: &Fault) -> bool {
        let tree = &self.world.host.tree;
        if let Some((before, after)) = fault.reason.split_once(IN_USE) {
            let used = before.split_whitespace().next_back().and_then(|id| self.record_of(id));
            let user = after.split_whitespace().next().and_then(|id| self.record_of(id));
            // Another delete-first may have removed either of them since.
            let stays = used.zip(user).is_none_or(|(used, user)| !self.should_go_first(user, used));
            return stays && fault.reason.contains("must be deleted first");
        }
        let rival = match fault.reason.split_once(LABEL_TAKEN) {
            Some((_, id)) => self.record_of(id.trim()).map(|(resource, _)| resource),
            None => fault
                .reason
                .strip_suffix(IDENTITY_HELD)
                .and_then(|path| tree.inventory().find(StackId::ROOT, path)),
        };
        rival.map_or(is_protected(fault), |rival| self.gives_way_too_late(rival, &fault.path))
    }

    fn record_of(&self, id: &str) -> Option<(&Resource, &Version)> {
        versions(&self.world.host.tree)
            .find(|(_, version)| id_of(version).is_some_and(|known| **known == *id))
    }

    /// Whether `user` is a stored dependent of `used` that is being removed or replaced anyway.
    fn should_go_first(
        &self,
        (resource, user): (&Resource, &Version),
        (theirs, used): (&Resource, &Version),
    ) -> bool {
        let anchored = Settings::read(&user.properties).anchor.as_ref() == id_of(used)
            && &*used.resource_type.name != Kind::Upsert.name();
        let goes = !resource.wanted || (anchored && !self.is_rolled(resource));
        resource.stack == theirs.stack && user.requires.contains(&used.id) && goes
    }

    /// The holder of a label is itself renamed in place, waits for its batch, or is in another stack.
    fn gives_way_too_late(&self, rival: &Resource, claimant: &str) -> bool {
        let path = self.world.host.tree.inventory().path(rival.id);
        let stack = |path: &str| path.rsplit_once('/').map(|(stack, _)| stack.to_owned());
        let is_renamed =
            *path != *claimant && self.design.find(&path).is_some_and(|part| part.kind == Kind::Renamable);
        is_renamed || self.is_rolled(rival) || stack(&path) != stack(claimant)
    }

    fn is_rolled(&self, resource: &Resource) -> bool {
        let stack = self.world.host.tree.inventory().stack_path(resource.stack);
        self.design.find(&stack).is_some_and(|part| part.kind == Kind::Rolling)
    }
}
