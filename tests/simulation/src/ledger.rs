//! The invariants. The ledger knows what was asked for and acknowledged, and judges every call, commit and
//! outcome by that and by what is in the cloud.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::event::{Event, EventKind, OperationResult};
use sinter_engine::record::{Resource, Version};
use sinter_engine::report::{Outcome, RequestKind};
use sinter_engine::request::{Extent, Options, Selection};
use sinter_model::Value;
use sinter_model::id::{RequestId, StackId};
use sinter_model::provider::{Call, Verb};

use crate::cloud::{Cloud, Settings};
use crate::design::{Design, Kind, Part, SECRET};
use crate::host::Host;
use crate::provider::{Order, kind_of};
use crate::{impasse, oracle};

/// What a request asks for.
#[derive(Clone, Default)]
pub struct Intent {
    /// `None` leaves the goal as it is. A delete asks for an empty design.
    pub goal: Option<Rc<Design>>,
    pub options: Options,
    /// The objects of `--replace`.
    pub condemned: Vec<Arc<str>>,
    /// A program has yet to say that it has finished.
    pub open: bool,
    /// What its plan has selected. The goal has only that.
    pub selection: Selection,
    /// Objects that the goal has at another path, and that path.
    pub heirs: Vec<(Arc<str>, String)>,
    /// The request that a saved plan has seen.
    pub basis: Option<RequestId>,
    /// No request was running when the plan was saved.
    pub saved_at_rest: bool,
}

struct Operation {
    verb: Verb,
    unique_name: Arc<str>,
    properties: Value,
    /// A delete that began before the goal was met, to make way for something.
    early: bool,
    done: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub goal: Rc<Design>,
    pub intent: Intent,
    /// The last traversal that changed anything reached its goal.
    pub converged: bool,
    pub acknowledged: RequestId,
    /// Creates, updates and deletes begun, but for the visits of stacks.
    pub changes: u32,
    /// The goal that the commit in hand has turned away from, in a rollback. Its calls may serve either.
    pub turned_from: Option<Rc<Design>>,
    /// The paths that this request gave a label whose holder could not let go of it yet.
    pub premature: Vec<String>,
    /// That of the goal.
    pub selection: Selection,
    /// Those of the goal. They outlive a rollback too, if the stack had converged before.
    heirs: Vec<(Arc<str>, String)>,
    heirs_go_back: bool,
    /// What the cloud had when a request with `--no-destroy` was accepted.
    indestructible: Vec<Arc<str>>,
    complete: Rc<Design>,
    kind: Option<RequestKind>,
    rolling_back: bool,
    /// Something has been asked for that may take a delete before its create.
    may_evict: bool,

    /// The objects that were current when an approved request was accepted.
    previewed: Vec<Arc<str>>,
    /// Paths and objects that a complete run protected, and no request has asked to release.
    protected: Vec<(String, Arc<str>)>,
    operations: BTreeMap<Arc<str>, Operation>,
}

pub fn path_of(call: &Call) -> String {
    match call.stack.split_once('/') {
        Some((_, parent)) => format!("{parent}/{}", call.resource_name),
        None => call.resource_name.to_string(),
    }
}

pub fn versions(tree: &Tree) -> impl Iterator<Item = (&Resource, &Version)> {
    tree.inventory()
        .resources()
        .flat_map(|resource| resource.versions.iter().map(move |version| (resource, version)))
}

pub fn id_of(version: &Version) -> Option<&Arc<str>> {
    version.state.as_ref().map(|state| &state.id)
}

fn may_go_first(part: &Part) -> bool {
    part.delete_first
        || part.kind.has_identity()
        || part.kind == Kind::Planned
        || part.members.iter().any(may_go_first)
}

/// The text of an event that may come from a provider.
fn wording(event: &EventKind) -> Option<&str> {
    use OperationResult::{Failed, Undecided};
    match event {
        EventKind::Finished { result: Failed(text) | Undecided(text), .. }
        | EventKind::Ended { reason: Some(text), .. }
        | EventKind::Failed { reason: text }
        | EventKind::Retrying { reason: text }
        | EventKind::RollingBack { reason: text } => Some(text),
        _ => None,
    }
}

impl Ledger {
    /// `intent` is that of the request in the event's commit, if there is one.
    pub fn happened(&mut self, event: &Event, intent: Option<&Intent>, host: &Host, cloud: &Cloud) {
        if let Some(text) = wording(&event.kind) {
            assert!(!text.contains(SECRET), "an event shows the secret: {text}");
            assert!(!text.contains("it needs `"), "a plan has left out what its run needs: {text}");
            assert!(!text.contains("a fault in sinter itself"), "the engine broke an invariant: {text}");
        }
        match &event.kind {
            EventKind::Accepted(kind) => {
                self.premature.clear();
                self.intent = intent.expect("only a request is accepted").clone();
                // Another try of a rollback that failed leads to the old paths.
                self.heirs.retain(|_| !self.rolling_back);
                (self.kind, self.rolling_back) = (Some(kind.clone()), false);
                let was_converged = self.converged;
                self.converged &= matches!(kind, RequestKind::Act(_));
                self.indestructible = cloud.managed().map(|object| object.id.clone()).collect();
                if *kind == RequestKind::Repair {
                    self.heirs.clear();
                }
                if let Some(goal) = self.intent.goal.clone() {
                    (self.selection, self.heirs) = (self.intent.selection.clone(), self.intent.heirs.clone());
                    self.heirs_go_back = was_converged;
                    self.aim_at(goal);
                }
                let current = host.tree.inventory().resources().filter_map(Resource::current_version);
                self.previewed = current
                    .filter_map(id_of)
                    .filter(|_| self.intent.options.limit.is_some())
                    .cloned()
                    .collect();
            }
            // That may replace the stack to which they have been moved.
            EventKind::Finished { result: OperationResult::NeedsReplacement, .. } => self.heirs.clear(),
            EventKind::RollingBack { .. } => {
                (self.rolling_back, self.intent.open, self.intent.condemned) = (true, false, Vec::new());
                self.previewed.clear();
                assert!(!host.tree.head().partial, "a stack that is partly converged was rolled back");
                self.selection = Selection::default();
                self.heirs.retain(|_| self.heirs_go_back);
                self.turned_from = intent.is_none().then(|| self.goal.clone());
                self.aim_at(self.complete.clone());
            }
            EventKind::Ended { outcome: Outcome::Complete | Outcome::RolledBack, .. } => {
                match self.kind.clone() {
                    Some(RequestKind::Act(name)) => self.acted(&name, &host.tree, cloud),
                    Some(RequestKind::Import | RequestKind::Resolve) => {}
                    _ => self.reached(host, cloud),
                }
            }
            EventKind::Ended { reason, .. }
                if reason.as_deref().is_none_or(str::is_empty) && self.kind != Some(RequestKind::Cancel) =>
            {
                panic!("request {} did not complete, and gave no reason", event.request);
            }
            _ => {}
        }
    }

    fn aim_at(&mut self, goal: Rc<Design>) {
        self.may_evict |= goal.parts.iter().any(may_go_first);
        self.protected.retain(|(path, _)| goal.find(path).is_none_or(|part| part.protect));
        self.goal = goal;
    }

    /// A run that says it is complete has left the goal and nothing else, in the cloud and in the store.
    fn reached(&mut self, host: &Host, cloud: &Cloud) {
        let (tree, inventory) = (&host.tree, host.tree.inventory());
        let ids = oracle::survey(&self.goal, tree, cloud)
            .unwrap_or_else(|why| panic!("a run ended well, but {why}"));
        if let Some(id) = self.intent.condemned.iter().find(|id| ids.contains(id)) {
            panic!("{id} was to be replaced, and is still there");
        }
        let is_partial = !self.selection.is_whole();
        assert_eq!(tree.head().partial, is_partial, "the stack does not show whether it is partly converged");
        let arrives = |path: &str| !self.rolling_back && self.goal.find(path).is_some();
        for (id, path) in self.heirs.iter().filter(|(_, path)| arrives(path)) {
            let found =
                inventory.find(StackId::ROOT, path).and_then(Resource::current_version).and_then(id_of);
            assert_eq!(found, Some(id), "{path} has not got the object of its identity");
        }
        self.heirs.clear();
        let spares_imports =
            self.rolling_back || matches!(self.kind, Some(RequestKind::Repair | RequestKind::Retry));
        // What an import needs stays, and stays recorded, until the next `up`.
        self.converged = !(is_partial || spares_imports && inventory.resources().any(|row| row.imported));
        if self.converged {
            for resource in inventory.resources() {
                let path = inventory.path(resource.id);
                assert!(
                    self.goal.find(&path).is_some() || self.goal.has_look_up(&path),
                    "{path} is still recorded"
                );
                assert!(
                    resource.versions.len() == 1 && resource.failure.is_none(),
                    "{path} has a stale version or failure"
                );
            }
            if let Some(object) = cloud.managed().find(|object| !ids.contains(&object.id)) {
                panic!("a run ended well, and left {}", object.id);
            }
        }
        let stacks =
            inventory.subtree(StackId::ROOT).into_iter().filter(|id| inventory.stack(*id).is_some()).count();
        // Besides those: the head, the control row, and one desired state.
        let expected =
            stacks + inventory.resources().count() + 2 + usize::from(tree.latest_desired().is_some());
        assert_eq!(host.working_rows(), expected, "a run ended well, and left stale rows");

        if is_partial {
            return;
        }
        let protected = self.goal.parts.iter().filter(|part| part.protect);
        let object =
            |part: &Part| id_of(inventory.find(StackId::ROOT, &part.name)?.current_version()?).cloned();
        self.protected = protected.filter_map(|part| Some((part.name.clone(), object(part)?))).collect();
        self.complete = self.goal.clone();
    }

    fn acted(&self, action: &str, tree: &Tree, cloud: &Cloud) {
        let objects = versions(tree).filter(|(_, version)| self.converged && version.external.is_none());
        for object in objects
            .filter_map(|(_, version)| cloud.object(id_of(version)?))
            .filter(|object| object.kind != Kind::Value)
        {
            assert!(object.suspended == (action == "suspend"), "{action} passed over {}", object.id);
        }
    }

    /// The success of the operation with this key is durable.
    pub fn finished(&mut self, key: &str) {
        if let Some(operation) = self.operations.get_mut(key) {
            operation.done = true;
        }
    }

    /// Judges a call that the engine has decided on, in the state that its commit left.
    pub fn decided(&mut self, call: &Call, tree: &Tree, cloud: &Cloud) {
        let Some(order) = Order::of(&call.method) else { return };
        let path = path_of(call);
        if order.verb != Verb::Delete
            && impasse::is_premature(&path, kind_of(call), order.properties, &self.goal, tree, cloud)
        {
            self.premature.push(path.clone());
        }
        if let Some(known) = self.operations.get(&order.attempt.key) {
            assert!(!known.done, "a {} was called after its success had been recorded", known.verb);
            let same = known.verb == order.verb
                && known.unique_name == call.unique_name
                && known.properties == *order.properties;
            return assert!(same, "one key was used for two operations");
        }
        assert!(order.check.is_none(), "an operation was checked that never began");
        let (resource, _) = (versions(tree).find(|(_, version)| version.unique_name == call.unique_name))
            .unwrap_or_else(|| panic!("{path} was called with no record"));
        let is_selected = match (&order.verb, self.selection.extent(&path)) {
            (Verb::Act(_), _) => true,
            (Verb::Delete, extent) => extent == Extent::Whole,
            (_, extent) => extent != Extent::Nothing,
        };
        assert!(is_selected, "a {} of {path} began, which the run leaves out", order.verb);
        // An earlier request's delete may have landed since, and an upsert may get the same id.
        self.indestructible.retain(|id| cloud.object(id).is_some());
        let mut early = false;
        match (&order.verb, order.old) {
            (Verb::Delete, Some(old)) => early = self.judge_delete(&path, &old.state.id, tree, cloud),
            (Verb::Act(name), Some(old)) if self.converged && &**name == "suspend" => {
                let awake = cloud.users(&old.state.id).find(|user| !user.suspended);
                assert!(awake.is_none(), "{path} was suspended before {awake:?}, which uses it");
            }
            (Verb::Act(_), _) => {}
            _ => self.judge_change(call, &order, &path, resource, tree, cloud),
        }
        self.changes += u32::from(!(order.verb == Verb::Update && kind_of(call).nests()));
        let (verb, unique_name, properties) =
            (order.verb, call.unique_name.clone(), order.properties.clone());
        self.operations.insert(
            order.attempt.key.clone(),
            Operation { verb, unique_name, properties, early, done: false },
        );
    }

    /// A create or update serves the current goal, and comes after all that it depends on.
    fn judge_change(
        &self,
        call: &Call,
        order: &Order,
        path: &str,
        resource: &Resource,
        tree: &Tree,
        cloud: &Cloud,
    ) {
        let settings = Settings::read(order.properties);
        let is_wanted = |part: &&Part| {
            part.kind == kind_of(call)
                && part.zone == settings.zone
                && (part.ignores_size || part.size == settings.size)
        };
        let goals = [&self.goal].into_iter().chain(&self.turned_from);
        let part = goals.filter_map(|goal| goal.find(path)).find(is_wanted);
        let part = part.filter(|_| self.kind != Some(RequestKind::Cancel));
        let part = part.unwrap_or_else(|| {
            panic!("a {} of {path} began that the current request does not want", order.verb)
        });
        let is_imported = self.goal.imports.iter().any(|(imported, _)| imported == path);
        assert!(
            !(is_imported && order.verb == Verb::Create && self.intent.goal.is_some() && !self.rolling_back),
            "{path} was created, and was to be imported"
        );
        assert!(!part.trespasses, "{path} reached a provider that its stack was not granted");
        for name in part.dependencies() {
            let dependency = tree.inventory().named(resource.stack, name);
            let finished = dependency
                .and_then(Resource::current_version)
                .is_some_and(|version| version.unfinished.is_none());
            assert!(finished, "{path} began before {name}, which it depends on");
        }
        if let Some(link) = cloud.unusable_link(&settings) {
            panic!("{path} was given {link}, which is not ready or is gone");
        }
        for other in
            resource.versions.iter().filter(|version| order.verb == Verb::Create && version.state.is_none())
        {
            let unknown = other.unique_name != call.unique_name && other.is_undecided();
            assert!(
                !unknown,
                "{path} was created under a new key while the outcome of the last create is unknown"
            );
        }
    }

    /// Says whether the delete comes before the goal is met.
    fn judge_delete(&self, path: &str, id: &Arc<str>, tree: &Tree, cloud: &Cloud) -> bool {
        assert!(
            cloud.object(id).is_none_or(|object| !object.outlives),
            "{path} was deleted, and is to be retained"
        );
        assert!(
            self.protected.iter().all(|(_, protected)| protected != id),
            "{path} was deleted, and is protected"
        );
        if let Some((_, heir)) = self.heirs.iter().find(|(own, _)| own == id) {
            panic!("{path} was deleted, and {heir} has its type and identity");
        }
        let is_own = self.rolling_back && !self.indestructible.contains(id);
        assert!(!self.intent.options.no_destroy || is_own, "{path} was deleted under --no-destroy");
        let limit = self.intent.options.limit.as_ref().filter(|_| self.previewed.contains(id));
        if let Some(limit) = limit {
            let covers = |above: &Arc<str>| {
                path.strip_prefix(&**above).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            assert!(limit.destroys.iter().any(covers), "{path} was deleted without approval");
        }
        let unmet = if self.intent.open {
            Err("the program has not finished".into())
        } else {
            oracle::survey(&self.goal, tree, cloud)
        };
        match unmet {
            _ if self.turned_from.is_some() && self.may_evict => true,
            Ok(ids) => {
                assert!(!ids.contains(id), "{path} was deleted, and the goal needs {id}");
                false
            }
            Err(why) => {
                // What is half deleted is deleted before it is made again.
                let half_deleted = self
                    .operations
                    .values()
                    .any(|earlier| earlier.verb == Verb::Delete && (earlier.early || !earlier.done));
                assert!(
                    limit.is_none_or(|limit| limit.may_delete_first(path)) || !self.intent.saved_at_rest,
                    "{path} was deleted first, which its saved plan did not show"
                );
                assert!(self.may_evict || half_deleted, "{path} was cleaned up too soon: {why}");
                true
            }
        }
    }

    /// Whether the operation with this key is a delete that began before the goal was met.
    pub fn is_early(&self, key: &str) -> bool {
        self.operations.get(key).is_some_and(|operation| operation.early)
    }

    /// Judges a call as it reaches the cloud. A delete may find its object in use only if it makes way.
    pub fn arrived(&self, call: &Call, cloud: &Cloud) {
        let Some(Order { attempt, verb: Verb::Delete, old: Some(old), .. }) = Order::of(&call.method) else {
            return;
        };
        if let Some(user) = cloud.users(&old.state.id).next() {
            assert!(
                self.is_early(&attempt.key),
                "{} ({}) was deleted before {}, which uses it",
                path_of(call),
                old.state.id,
                user.id
            );
        }
    }
}

/// Every object is recorded: by its id, or as what an open or undecided create may have made.
pub fn all_is_recorded(tree: &Tree, cloud: &Cloud) {
    if let Some(stray) = tree.inventory().resources().find(|row| tree.inventory().stack(row.stack).is_none())
    {
        panic!("{} is recorded in a stack that is gone", stray.name);
    }
    for object in cloud.managed() {
        let recorded = versions(tree).any(|(resource, version)| match id_of(version) {
            Some(id) => *id == object.id,
            None => {
                version.unique_name == object.unique_name
                    && (version.is_undecided() || tree.operation_on(resource.id) == Some(&Verb::Create))
            }
        });
        assert!(recorded, "{} exists, and nothing records it", object.id);
    }
}
