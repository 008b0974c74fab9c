//! What exists: a stack, a resource, and a resource's versions.

use std::sync::Arc;

use sinter_model::id::{DesiredId, ResourceId, StackId, VersionId};
use sinter_model::provider::{Existing, ResourceType, State, Verb};
use sinter_model::{CurrentServer, Server, Value};

use crate::record::event::Life;
use crate::record::identity::Identity;
use crate::record::operation::{Parked, Policy};
use crate::record::report::Outputs;
use crate::record::tagged::tagged;

#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// The version that this is the child of. The root has none.
    pub owner: Option<VersionId>,
    pub outputs: Outputs,
    /// The values of the immutable parameters, once it has converged.
    pub immutable: Value,
}

#[derive(Clone, Debug)]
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
    /// The properties of the create that failed so, if it left no version.
    pub refused: Option<Value>,
    pub(crate) next_serial: u32,
    /// From the end of its current version until another has converged.
    pub(crate) bequest: Option<Box<Bequest>>,
}

/// What a version was, so that its successor can have the values that `ignore_changes` keeps.
#[derive(Clone, Debug)]
pub(crate) struct Bequest {
    pub resource_type: ResourceType,
    pub properties: Value,
}

/// One real object.
#[derive(Clone, Debug)]
pub struct Version {
    pub id: VersionId,
    pub resource_type: ResourceType,
    /// The name in the manifest of the provider that made it.
    pub manifest_name: Arc<str>,
    /// Where that provider pointed. `None` if it reaches nothing, or the object is not managed, or 0.1.0 made it.
    pub server: Option<Arc<Server>>,
    pub state_version: u32,
    /// Another object of its type may have its id.
    pub(crate) ambiguous_id: bool,
    pub unique_name: Arc<str>,
    pub properties: Value,
    /// `None` until the provider gives one, and for a version that only holds a child stack.
    pub state: Option<State>,
    pub unfinished: Option<Verb>,
    /// What it depends on, sorted.
    pub requires: Vec<VersionId>,
    /// What it has depended on since the last clean-up. Old objects may still use those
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
    /// It holds what an entry of `data` has found. It is external too, and stands for no object of the tree's.
    pub looked_up: bool,
    /// What it has found for the latest desired state, and for the last that was reached.
    pub(crate) findings: Vec<Finding>,
    /// The current request has asked for its replacement.
    pub force_replace: bool,
    pub(crate) parked: Option<Box<Parked>>,
}

/// A look-up's answer, which a rollback or a repair toward the same desired state takes again.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    /// `None` while the program that it was made for has not finished.
    pub desired: Option<DesiredId>,
    pub properties: Value,
    pub requires: Vec<VersionId>,
    pub attributes: Value,
}

impl Stack {
    /// Until then it has no outputs, which is not to say that its template has none.
    pub fn has_converged(&self) -> bool {
        self.immutable != Value::Null
    }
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
        self.current_version().is_none_or(|it| it.id == version || !it.is_protected())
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

    /// Whether a state that has this version's type and id is of its object.
    pub(crate) fn stands_for(&self, state: &State) -> bool {
        !self.ambiguous_id || self.state.as_ref().is_some_and(|own| agree(&own.attributes, &state.attributes))
    }

    /// Its server and the one at which its provider points `now`, by name, if they differ.
    pub(crate) fn strays(&self, now: &CurrentServer) -> Option<[String; 2]> {
        self.server.as_ref()?.contrast(&*now.get()?)
    }

    /// A create may or may not have made this object.
    pub fn is_undecided(&self) -> bool {
        self.state.is_none() && self.parked.is_some()
    }

    /// It stands for no object, and holds a child stack that resources were moved into or left in.
    pub fn is_placeholder(&self) -> bool {
        self.state.is_none() && self.parked.is_none() && self.child.is_some()
    }

    /// The properties of a create or update that was left pending, and that a traversal which wants the
    /// same would carry on.
    pub fn parked_properties(&self) -> Option<&Value> {
        self.parked.as_ref().map(|parked| &parked.operation.properties)
    }

    /// What it depends on, then what it formerly did.
    pub fn dependencies(&self) -> impl Iterator<Item = &VersionId> {
        self.requires.iter().chain(&self.formerly)
    }

    /// It is undecided, and repeating its create cannot settle that.
    pub fn needs_person(&self) -> bool {
        self.parked.as_ref().is_some_and(|parked| parked.needs_person)
    }

    /// It has an object, and that is not external.
    pub(crate) fn is_managed(&self) -> bool {
        self.state.is_some() && self.external.is_none()
    }

    /// It is managed, and its last operation has finished.
    pub(crate) fn is_whole(&self) -> bool {
        self.is_managed() && self.unfinished.is_none()
    }

    /// Its object is never deleted: only its record goes.
    pub fn outlives_its_record(&self) -> bool {
        self.policy.retain || self.external.is_some()
    }

    pub fn is_protected(&self) -> bool {
        self.policy.protect && self.state.is_some()
    }
}

/// Equality, but that what one answer leaves out, another may give as empty.
fn agree(one: &Value, other: &Value) -> bool {
    match (one.exposed(), other.exposed()) {
        (Value::Null, rest) | (rest, Value::Null) => match rest {
            Value::String(text) => text.is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => entries.is_empty(),
            scalar => matches!(scalar, Value::Null | Value::Bool(false)),
        },
        (Value::List(ours), Value::List(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs.iter()).all(|(a, b)| agree(a, b))
        }
        (Value::Map(ours), Value::Map(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().all(|(key, a)| theirs.get(key).is_some_and(|b| agree(a, b)))
        }
        (one, other) => one == other,
    }
}

tagged!(struct Stack { 1: owner, 2: outputs, 3: immutable });
tagged!(struct Resource {
    1: id, 2: stack, 3: name, 4: versions, 5: current, 6: wanted, 7: imported, 8: life_id, 9: life,
    10: failure, 11: next_serial, 12: bequest, 13: refused,
});
tagged!(struct Bequest { 1: resource_type, 2: properties });
tagged!(struct Version {
    1: id, 2: resource_type, 3: manifest_name, 4: state_version, 5: unique_name, 6: properties, 7: state,
    8: unfinished, 9: requires, 10: formerly, 11: child, 12: identity, 13: aliases, 14: policy, 15: ignored,
    16: external, 17: force_replace, 18: parked, 19: looked_up, 20: findings, 21: ambiguous_id,
    22: server,
});
tagged!(struct Finding { 1: desired, 2: properties, 3: requires, 4: attributes });
