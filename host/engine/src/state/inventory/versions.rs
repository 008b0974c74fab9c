//! All that can happen to a version.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::catalog::{Catalog, TypeInfo};
use sinter_model::id::{DesiredId, ResourceId, VersionId};
use sinter_model::provider::{Existing, ResourceType, State, Verb};
use sinter_model::{Server, Value};

use crate::record::identity::Identity;
use crate::record::operation::{Impact, Next, Operation, Parked, Policy};
use crate::record::resource::{Finding, Version};
use crate::state::inventory::Inventory;

/// A version's `requires` and `formerly`.
type Edges = (Vec<VersionId>, Vec<VersionId>);

impl Inventory {
    /// Gives a new version, or a placeholder, the type and name of the object that it is to stand for.
    pub(crate) fn assign(
        &mut self,
        id: VersionId,
        resource_type: &ResourceType,
        info: &TypeInfo,
        unique_name: Arc<str>,
    ) {
        self.edit(id, |version| {
            version.resource_type = resource_type.clone();
            version.manifest_name = info.provider.manifest_name.clone();
            version.server = info.server.get();
            version.state_version = info.state_version;
            version.ambiguous_id = info.ambiguous_ids;
            version.unique_name = unique_name;
            version.force_replace = false;
        });
    }

    pub(crate) fn record_server(&mut self, id: VersionId, server: Arc<Server>) {
        self.edit(id, |version| version.server = Some(server));
    }

    /// The parts that `ignore_changes` names have been read from the object.
    pub(crate) fn record_ignored(&mut self, id: VersionId, properties: Value) {
        self.edit(id, |version| version.properties = properties);
    }

    pub(crate) fn prepare_create(&mut self, id: VersionId, properties: Value, identity: Option<Identity>) {
        self.edit(id, |version| {
            (version.properties, version.identity) = (properties, identity);
            version.unfinished = Some(Verb::Create);
        });
    }

    /// An update is about to give the object this identity, and may fail half way.
    pub(crate) fn prepare_rename(&mut self, id: VersionId, identity: Identity) {
        if self.version(id).is_some_and(|it| it.identity != Some(identity) && !it.aliases.contains(&identity))
        {
            self.edit(id, |version| version.aliases.push(identity));
        }
    }

    /// A create or update begins. Gives the dependencies that an existing object had, if they change.
    pub(crate) fn begin_change(
        &mut self,
        id: VersionId,
        requires: &[VersionId],
        policy: Policy,
        ignored: &[Arc<str>],
    ) -> Option<Box<Edges>> {
        let before = self.edit(id, |version| {
            let rewired = version.state.is_some() && version.requires != requires;
            let before = rewired.then(|| Box::new((version.requires.clone(), version.formerly.clone())));
            depend_on(version, requires);
            // Protection begins and ends only with a success.
            version.policy = Policy { protect: version.policy.protect, ..policy };
            (version.ignored, version.parked) = (ignored.to_vec(), None);
            before
        });
        self.outdate_others(id);
        before.flatten()
    }

    /// An operation that is under way serves a node with these dependencies from now on.
    pub(crate) fn rewire(&mut self, id: VersionId, requires: &[VersionId]) {
        self.edit(id, |version| depend_on(version, requires));
    }

    /// The object needs nothing. Its row is written only if what is said of it has changed.
    pub(crate) fn keep(
        &mut self,
        id: VersionId,
        properties: Value,
        requires: &[VersionId],
        policy: Policy,
        ignored: &[Arc<str>],
    ) {
        let is_same = |version: &Version| {
            version.unfinished.is_none()
                && version.requires == requires
                && version.policy == policy
                && version.properties == properties
                && version.ignored == ignored
        };
        if self.version(id).is_none_or(is_same) {
            return;
        }
        self.edit(id, |version| {
            // A value may have become secret and stayed the same.
            if let Some(state) = &mut version.state {
                state.attributes = properties.secrets().mark(std::mem::take(&mut state.attributes));
            }
            (version.properties, version.policy, version.ignored) = (properties, policy, ignored.to_vec());
            (version.unfinished, version.parked) = (None, None);
            depend_on(version, requires);
        });
    }

    /// Records an object that something else manages, as it was read or, with no id, looked up.
    pub(crate) fn record_external(
        &mut self,
        id: VersionId,
        external_id: Option<&Arc<str>>,
        (properties, state): (Value, State),
        requires: &[VersionId],
        policy: Policy,
    ) {
        self.edit(id, |version| {
            (version.properties, version.state, version.server) = (properties, Some(state), None);
            (version.external, version.looked_up) =
                (Some(external_id.cloned().unwrap_or_default()), external_id.is_none());
            (version.unfinished, version.parked, version.policy) = (None, None, policy);
            identify(version, None);
            depend_on(version, requires);
        });
    }

    /// Of a look-up's earlier findings, only that for the `complete` desired state is still of use.
    pub(crate) fn record_finding(&mut self, id: VersionId, new: Finding, complete: Option<DesiredId>) {
        let kept = complete.filter(|_| complete != new.desired);
        self.edit(id, |version| {
            version.findings.retain(|old| kept.is_some() && old.desired == kept);
            version.findings.push(new);
        });
    }

    /// A program has finished, so what was found for it belongs to this desired state.
    pub(crate) fn ascribe_findings(&mut self, desired: Option<DesiredId>) {
        let open = self.versions().filter(|it| it.findings.last().is_some_and(|it| it.desired.is_none()));
        for id in open.map(|version| version.id).collect::<Vec<_>>() {
            self.edit(id, |version| version.findings.last_mut().map(|finding| finding.desired = desired));
        }
    }

    /// The provider has told of the object, in the middle of an operation or at its end.
    pub(crate) fn record_state(&mut self, id: VersionId, state: State) {
        if self.edit(id, |version| version.state.replace(state).is_none()) == Some(true) {
            self.outdate_others(id);
        }
    }

    /// A create or update has succeeded.
    pub(crate) fn finish_change(&mut self, operation: &Operation, catalog: &dyn Catalog) {
        self.edit(operation.version, |version| {
            if operation.verb == Verb::Update
                && let Ok(info) = catalog.describe(&version.resource_type)
            {
                identify(version, Identity::of(&version.resource_type, &info, &operation.properties));
            }
            (version.properties, version.policy) = (operation.properties.clone(), operation.policy);
            version.unfinished = None;
        });
    }

    /// An operation has ended with no effect: the object has no new identity, and uses nothing new.
    pub(crate) fn leave_untouched(&mut self, id: VersionId, before: Option<&Edges>) {
        if self.version(id).is_some_and(|version| version.unfinished.is_none() && !version.aliases.is_empty())
        {
            self.edit(id, |version| version.aliases.clear());
        }
        if let Some((requires, formerly)) = before {
            self.edit(id, |version| {
                let tried = std::mem::replace(&mut version.requires, requires.clone());
                version.formerly.retain(|id| !requires.contains(id));
                version.formerly.extend(formerly.iter().filter(|id| tried.contains(id)));
            });
        }
    }

    /// An operation has ended half way.
    pub(crate) fn leave_unfinished(&mut self, id: VersionId, verb: Verb, parked: Option<Parked>) {
        self.edit(id, |version| {
            // What is half deleted can only be replaced, so no run could lift its protection.
            version.policy.protect &= verb != Verb::Delete;
            (version.unfinished, version.parked) = (Some(verb), parked.map(Box::new));
        });
    }

    pub(crate) fn unpark(&mut self, id: VersionId) -> Option<Operation> {
        Some(self.edit(id, |version| version.parked.take())??.operation)
    }

    /// The version stands for no object any more, or never did.
    pub(crate) fn lose_object(&mut self, id: VersionId) {
        self.edit(id, |version| {
            (version.state, version.parked) = (None, None);
            identify(version, None);
        });
    }

    /// Records an object as it was read, so that the next traversal sees the difference.
    pub(crate) fn observe(&mut self, id: VersionId, existing: Existing, catalog: &dyn Catalog) {
        let Existing { properties, state, unfinished } = existing;
        self.edit(id, |version| {
            let managed =
                catalog.describe(&version.resource_type).ok().filter(|_| version.external.is_none());
            identify(
                version,
                managed.and_then(|info| Identity::of(&version.resource_type, &info, &properties)),
            );
            (version.properties, version.state) = (properties, Some(state));
            version.unfinished = version.unfinished.take().or(unfinished);
        });
    }

    /// Takes the form that a newer build has given the version.
    pub(crate) fn upgrade(&mut self, id: VersionId, info: &TypeInfo, new: Existing) {
        self.edit(id, |version| {
            version.identity = Identity::of(&version.resource_type, info, &new.properties);
            version.state_version = info.state_version;
            (version.properties, version.state) = (new.properties, Some(new.state));
            // Its checkpoint is in the old form.
            version.parked = None;
        });
    }

    /// A newer build may tell its objects apart by other properties than the one that made them.
    pub(crate) fn refresh_identities(&mut self, catalog: &dyn Catalog) {
        let refreshed = |version: &Version| {
            let (stored, _) = version.identity.zip(version.state.as_ref())?;
            let info = catalog.describe(&version.resource_type).ok()?;
            let is_readable = info.state_version == version.state_version
                && info.provider.manifest_name == version.manifest_name;
            let identity =
                Identity::of(&version.resource_type, &info, &version.properties).filter(|_| is_readable)?;
            (identity != stored).then_some((version.id, identity))
        };
        for (id, identity) in self.versions().filter_map(refreshed).collect::<Vec<_>>() {
            self.edit(id, |version| version.identity = Some(identity));
        }
    }

    /// A person has found the object that an undecided create made.
    pub(crate) fn adopt_object(&mut self, id: VersionId, state: State, needs_update: bool) {
        self.edit(id, |version| {
            (version.state, version.parked) = (Some(state), None);
            version.unfinished = needs_update.then_some(Verb::Update);
        });
    }

    /// A person has asked for another try of what is parked. A create in doubt made nothing.
    pub(crate) fn retry_parked(&mut self, id: ResourceId, catalog: &dyn Catalog) {
        for version in self.resources.edit(&id).into_iter().flat_map(|row| &mut row.versions) {
            let Some(Parked { operation, needs_person }) = version.parked.as_deref_mut() else { continue };
            // A build with another state version could read neither its properties nor its checkpoint.
            if let Ok(info) = catalog.describe(&version.resource_type)
                && info.state_version == version.state_version
            {
                operation.build = info.provider.build;
            }
            if std::mem::take(needs_person) {
                (operation.next, operation.impact) = (Next::Begin, Impact::Nothing);
            }
        }
    }

    /// None of the resource's versions will do for the current request.
    pub(crate) fn force_replacement(&mut self, id: ResourceId) {
        let versions = self.resources.edit(&id).into_iter().flat_map(|row| &mut row.versions);
        versions.for_each(|version| version.force_replace = true);
    }

    /// A replacement that was asked for and not made must not surprise a later request.
    pub(crate) fn cancel_forced_replacements(&mut self) {
        let forced: Vec<_> = self.versions().filter(|it| it.force_replace).map(|it| it.id).collect();
        for id in forced {
            self.edit(id, |version| version.force_replace = false);
        }
    }

    /// Records that the first of each pair may still use the second. Gives the pairs that were not known.
    pub(crate) fn add_former_dependencies(
        &mut self,
        mut edges: Vec<(VersionId, VersionId)>,
    ) -> Vec<(VersionId, VersionId)> {
        edges.sort_unstable();
        edges.dedup();
        let mut added: Vec<(VersionId, VersionId)> = Vec::new();
        for own in edges.chunk_by(|one, other| one.0 == other.0) {
            let Some(version) = self.version(own[0].0) else { continue };
            let known: BTreeSet<_> = version.dependencies().chain([&version.id]).collect();
            let first = added.len();
            added.extend(own.iter().filter(|(_, used)| !known.contains(used)));
            if let new @ [(user, _), ..] = &added[first..] {
                self.edit(*user, |version| version.formerly.extend(new.iter().map(|(_, used)| used)));
            }
        }
        added
    }

    /// After an upsert several versions stand for one object. When it is written through one of them, the
    /// others no longer describe it. Any of them may be the one to delete it, so they share what it may use.
    fn outdate_others(&mut self, id: VersionId) {
        let Some(version) = self.version(id) else { return };
        let others: Vec<_> = self.same_object(version).filter(|other| other.external.is_none()).collect();
        if others.is_empty() {
            return;
        }
        let all = || others.iter().copied().chain([version]);
        let used: Vec<_> = all().flat_map(Version::dependencies).copied().collect();
        for each in all().map(|version| version.id).collect::<Vec<_>>() {
            self.edit(each, |version| {
                if each != id {
                    // What was left pending has been overwritten, so there is nothing to carry on.
                    version.parked = None;
                    if version.unfinished != Some(Verb::Create) {
                        version.unfinished = Some(Verb::Update);
                    }
                }
                let requires = std::mem::replace(&mut version.requires, used.clone());
                depend_on(version, &requires);
            });
        }
    }
}

/// Records the identity that the object is known to have.
fn identify(version: &mut Version, identity: Option<Identity>) {
    (version.identity, version.aliases) = (identity, Vec::new());
}

fn depend_on(version: &mut Version, requires: &[VersionId]) {
    version.formerly.append(&mut version.requires);
    version.formerly.retain(|id| requires.binary_search(id).is_err());
    version.formerly.sort_unstable();
    version.formerly.dedup();
    version.requires = requires.to_vec();
}
