//! The changes that fail even when nothing goes wrong. docs/guarantees.md lists the same ones.

use sinter_engine::Tree;
use sinter_engine::record::{Resource, Version};
use sinter_engine::report::Fault;
use sinter_model::Value;
use sinter_model::id::StackId;

use crate::cloud::{Cloud, IN_USE, LABEL_TAKEN, Settings};
use crate::design::{Design, Kind, Part};
use crate::edit::GUARDED;
use crate::ledger::{id_of, versions};
use crate::world::World;

const IDENTITY_HELD: &str = " is already an object of this identity";

/// One impasse can leave others' objects in the way, so those conflicts need no reason of their own.
pub fn explains(faults: &[Fault], design: &Design, world: &World) -> bool {
    let scene = Scene { design, tree: &world.host.tree };
    let was_premature =
        |fault: &Fault| fault.reason.contains(LABEL_TAKEN) && world.ledger.premature.contains(&fault.path);
    let is_conflict =
        |fault: &Fault| [IN_USE, LABEL_TAKEN, IDENTITY_HELD].iter().any(|words| fault.reason.contains(words));
    faults.iter().any(|fault| was_premature(fault) || scene.is_impasse(fault))
        && faults.iter().all(|fault| is_conflict(fault) || is_protected(fault))
}

/// Both ends of `moved` have an object.
pub fn blocks_move(design: &Design, world: &World) -> bool {
    // The source may be in the old child of a stack that the run has replaced.
    let inventory = world.host.tree.inventory();
    let is_taken = |path: &str| {
        inventory.resources().any(|row| !row.versions.is_empty() && *inventory.path(row.id) == *path)
    };
    design.moved.as_ref().is_some_and(|(from, to)| is_taken(from) && is_taken(to))
}

/// Whether `claimant` asks for a label whose holder lets go of it only later.
pub fn is_premature(
    claimant: &str,
    kind: Kind,
    properties: &Value,
    design: &Design,
    tree: &Tree,
    cloud: &Cloud,
) -> bool {
    let label = Settings::read(properties).label;
    let mut rivals = cloud
        .managed()
        .filter(|object| kind.has_identity() && object.kind == kind && object.settings.label == label);
    let holder = rivals.next().and_then(|rival| record_of(tree, &rival.id));
    holder.is_some_and(|(holder, _)| Scene { design, tree }.gives_way_too_late(holder, claimant))
}

fn record_of<'a>(tree: &'a Tree, id: &str) -> Option<(&'a Resource, &'a Version)> {
    versions(tree).find(|(_, version)| id_of(version).is_some_and(|known| **known == *id))
}

fn is_protected(fault: &Fault) -> bool {
    fault.path == GUARDED && fault.reason.contains("it is protected")
}

struct Scene<'a> {
    design: &'a Design,
    tree: &'a Tree,
}

impl Scene<'_> {
    fn is_impasse(&self, fault: &Fault) -> bool {
        let tree = self.tree;
        if let Some((before, after)) = fault.reason.split_once(IN_USE) {
            let used = before.split_whitespace().next_back().and_then(|id| record_of(tree, id));
            let user = after.split_whitespace().next().and_then(|id| record_of(tree, id));
            // Another delete-first may have removed either of them since.
            let stays = used.zip(user).is_none_or(|(used, user)| !self.should_go_first(user, used));
            return stays && fault.reason.contains("must be deleted first");
        }
        let rival = fault
            .reason
            .strip_suffix(IDENTITY_HELD)
            .and_then(|path| tree.inventory().find(StackId::ROOT, path));
        rival.map_or(is_protected(fault), |rival| self.gives_way_too_late(rival, &fault.path))
    }

    /// Whether `user` is a stored dependent of `used` that is being removed or replaced anyway.
    fn should_go_first(
        &self,
        (resource, user): (&Resource, &Version),
        (theirs, used): (&Resource, &Version),
    ) -> bool {
        let anchored = Settings::read(&user.properties).anchor.as_ref() == id_of(used)
            && &*used.resource_type.name != Kind::Upsert.name();
        let goes = !resource.wanted || (anchored && !self.is_rolled(resource) && !self.is_relayed(resource));
        resource.stack == theirs.stack
            && user.requires.contains(&used.id)
            && goes
            && !self.is_in_late_loop(resource)
    }

    /// Its anchor comes through a conduit, whose update alone will tell that it changes.
    fn is_relayed(&self, resource: &Resource) -> bool {
        let path = self.tree.inventory().path(resource.id);
        let stack = &path[..path.len() - resource.name.len()];
        let anchor = self.design.find(&path).and_then(|part| part.anchor.as_ref());
        anchor
            .and_then(|name| self.design.find(&format!("{stack}{name}")))
            .is_some_and(|it| it.kind.is_conduit())
    }

    /// The holder of a label is itself renamed in place, waits for its batch or its loop's keys, or is in a stack not yet reached.
    fn gives_way_too_late(&self, rival: &Resource, claimant: &str) -> bool {
        let path = self.tree.inventory().path(rival.id);
        let is_renamed =
            *path != *claimant && self.design.find(&path).is_some_and(|part| part.kind == Kind::Renamable);
        let is_unreached = rival.stack != StackId::ROOT && self.tree.instance(rival.stack).is_none();
        is_renamed || self.is_rolled(rival) || self.is_in_late_loop(rival) || is_unreached
    }

    fn is_in_late_loop(&self, resource: &Resource) -> bool {
        let (parts, _) = self.design.locate(&self.tree.inventory().path(resource.id));
        let is_gated = |part: &Part| part.gate.is_some();
        resource.name.contains('/')
            && parts.iter().find(|part| part.key().is_some()).map_or(parts.iter().any(is_gated), is_gated)
    }

    fn is_rolled(&self, resource: &Resource) -> bool {
        let stack = self.tree.inventory().stack_path(resource.stack);
        self.design.find(&stack).is_some_and(|part| part.kind == Kind::Rolling)
    }
}
