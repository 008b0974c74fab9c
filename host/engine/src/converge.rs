//! The converge node: brings one resource to its desired state, by keeping, updating or making a version.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::catalog::{ChildGrant, TypeInfo};
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Method, Opaque, Proposal, ResourceType, State, Step, Verb};
use sinter_template::{Blueprint, Definition, Scope};

use crate::child::Nesting;
use crate::decision;
use crate::dispatch::Subject;
use crate::event::EventKind;
use crate::graph::NodeRef;
use crate::inventory::{Policy, Resource, Version};
use crate::operation::{Operation, Purpose};
use crate::report::Change;
use crate::sync_point::Arrival;
use crate::traversal::{Flow, Halt, Traversal, Work};
use crate::tree::Engine;

/// A resource's definition, evaluated.
pub(crate) struct Wish {
    pub name: Arc<str>,
    pub resource_type: ResourceType,
    pub info: Arc<TypeInfo>,
    pub properties: Value,
    pub ignored: Vec<Arc<str>>,
    pub requires: Vec<VersionId>,
    policy: Policy,
    delete_first: bool,
    external_id: Option<Arc<str>>,
    nesting: Option<Nesting>,
}

impl Wish {
    /// The properties that an existing version should have.
    pub fn properties_for(&self, version: &Version) -> Value {
        decision::ignoring(&self.properties, &version.properties, &self.ignored)
    }

    /// A replacement serves nobody once the current version will do again, as after a rollback.
    fn is_served_by(&self, operation: &Operation, resource: &Resource) -> bool {
        let Some(version) = resource.version(operation.version) else { return false };
        let will_do = |current: &Version| {
            current.id != version.id
                && current.resource_type == self.resource_type
                && current.unfinished.is_none()
                && !current.condemned
                && current.external.is_none()
                && current.properties.same_data(&self.properties_for(current))
        };
        matches!(operation.verb, Verb::Create | Verb::Update)
            && self.external_id.is_none()
            && version.resource_type == self.resource_type
            && !version.condemned
            && resource.may_switch_to(version.id)
            && !resource.current_version().is_some_and(will_do)
            && operation.properties == self.properties_for(version)
    }
}

/// What a node has decided to do.
enum Choice {
    Keep(Version),
    Update(Version),
    Create { delete_first: bool, proposal: Option<Proposal> },
}

impl Engine<'_> {
    pub fn converge(&mut self, node: &NodeRef, name: &Arc<str>) -> Flow<()> {
        if self.is_held_back(node.stack, name) {
            let current = self.inventory.named(node.stack, name).and_then(Resource::current_version);
            if let Some(version) = current.filter(|version| version.state.is_some()) {
                self.note_change(version.id.resource, Change::Kept);
            }
            self.record_arrival(node, Arrival::Done);
            return Ok(());
        }
        let wish = self.wish(node, name)?;
        let resource = self.inventory.named(node.stack, name).map(|resource| resource.id);
        if let Some(resource) = resource {
            self.take_lock(node, resource, &wish)?;
        }
        let mut in_the_way = self.notes(node)?.in_the_way.clone();
        in_the_way.retain(|version| self.inventory.version(*version).is_some());
        self.evict(node, in_the_way)?;
        if let Some(external_id) = &wish.external_id {
            return self.look_up(node, &wish, external_id);
        }
        let choice = match resource {
            Some(resource) => self.choose(node, resource, &wish)?,
            None => Choice::Create { delete_first: false, proposal: None },
        };
        match choice {
            Choice::Keep(version) => self.keep(node, &wish, &version),
            Choice::Update(version) => self.update(node, &wish, &version),
            Choice::Create { delete_first, proposal } => {
                self.create(node, resource, &wish, delete_first, proposal)
            }
        }
    }

    /// Whether a rolling update leaves the resource as it is for now, even if that is not yet made.
    pub fn is_held_back(&self, stack: StackId, name: &str) -> bool {
        matches!(self.traversals.get(&stack), Some(Traversal { work: Work::Converge { keep, .. }, .. }) if keep.contains(name))
    }

    fn wish(&mut self, node: &NodeRef, name: &Arc<str>) -> Flow<Arc<Wish>> {
        if let Some(wish) = &self.notes(node)?.wish {
            return Ok(wish.clone());
        }
        let blueprint =
            self.walks.get(node.stack).and_then(|walk| walk.blueprint.as_ref()).ok_or(Halt::Wait)?;
        let wish = Arc::new(self.evaluate(
            node.stack,
            blueprint,
            name,
            &self.inventory.scope(node.stack, self.catalog),
        )?);
        self.notes(node)?.wish = Some(wish.clone());
        Ok(wish)
    }

    pub fn evaluate(
        &self,
        stack: StackId,
        blueprint: &Blueprint,
        name: &Arc<str>,
        scope: &dyn Scope,
    ) -> Result<Wish, String> {
        let definition: &Definition = blueprint.resources.get(name).ok_or("the template does not have it")?;
        let resource_type = self.reach(stack).resolve(definition)?;
        let info = self.catalog.describe(&resource_type)?;
        let mut properties = blueprint.properties(name, scope).map_err(|error| error.to_string())?;
        // What is only read may leave out what a create would need.
        if definition.external_id.is_none() {
            properties =
                self.catalog.check(&resource_type, properties, definition.coerce).map_err(|errors| {
                    errors.iter().map(|error| error.to_string()).collect::<Vec<_>>().join("; ")
                })?;
        }
        let nesting = match info.provider.child_stacks {
            ChildGrant::Denied => None,
            _ => Some(Nesting {
                base: definition.base.clone(),
                facade: blueprint.facade(name, scope).map_err(|error| error.to_string())?,
            }),
        };
        let dependencies = definition.dependencies.iter();
        let mut requires: Vec<_> =
            dependencies.filter_map(|name| self.inventory.named(stack, name)?.current).collect();
        requires.sort_unstable();
        Ok(Wish {
            name: name.clone(),
            resource_type,
            info,
            properties,
            ignored: definition.ignore_changes.clone(),
            requires,
            policy: Policy {
                retain: definition.retain,
                protect: definition.protect,
                timeout: definition.timeout,
            },
            delete_first: definition.delete_first,
            external_id: definition.external_id.clone(),
            nesting,
        })
    }

    /// Goes on only if no operation is under way or can be carried on. One that serves the wish is adopted.
    fn take_lock(&mut self, node: &NodeRef, resource: ResourceId, wish: &Wish) -> Flow<()> {
        let row = self.inventory.resource(resource).ok_or(Halt::Wait)?;
        if let Some(holder) = self.locks.holder(resource) {
            let id = holder.version;
            if self.is_adoptable(holder) && wish.is_served_by(holder, row) {
                self.check_switch(id)?;
                self.adopt(resource, node, Purpose::Finish, wish.policy);
                self.inventory.edit_version(id, |version| version.depend_on(&wish.requires));
                if let Some(operation) = self.locks.operations.edit(&resource) {
                    operation.nesting = wish.nesting.clone();
                }
            }
            return Err(self.wait_for_lock(resource, node));
        }
        let mut parked = row.versions.iter().filter_map(|version| version.parked.as_deref());
        if let Some(operation) = parked.find(|parked| !parked.needs_person && wish.is_served_by(parked, row))
        {
            let operation = Operation { policy: wish.policy, ..operation.clone() };
            self.check_switch(operation.version)?;
            self.settle_upsert(node, operation.version)?;
            return Err(self.start(node, wish, operation));
        }
        Ok(())
    }

    /// Goes on once no undecided create could turn out to be an upsert of this version's object.
    pub fn settle_upsert(&mut self, node: &NodeRef, id: VersionId) -> Flow<()> {
        let row = self.inventory.resource(id.resource).ok_or(Halt::Wait)?;
        let resource_type = &row.version(id).ok_or(Halt::Wait)?.resource_type;
        let can_settle = |other: &&Version| {
            other.id != id
                && other.is_undecided()
                && other.resource_type == *resource_type
                && other.parked.as_ref().is_some_and(|parked| !parked.needs_person)
        };
        match row.versions.iter().find(can_settle) {
            Some(undecided) => Err(self.settle_create(node, undecided.id)),
            None => Ok(()),
        }
    }

    fn choose(&mut self, node: &NodeRef, resource: ResourceId, wish: &Wish) -> Flow<Choice> {
        let row = self.inventory.resource(resource).ok_or(Halt::Wait)?;
        let candidates: Vec<_> =
            decision::candidates(row, &wish.resource_type, &wish.properties).iter().map(|v| v.id).collect();
        let (mut delete_first, mut proposal) = (wish.delete_first, None);
        for id in candidates {
            self.settle_upsert(node, id)?;
            if self.notes(node)?.refused.contains(&id) {
                continue;
            }
            let version = self.upgraded(node, id, &wish.info)?;
            let (step, proposed) = self.step(node, wish, &version)?;
            match step {
                Step::Keep => return Ok(Choice::Keep(version)),
                Step::Update => return Ok(Choice::Update(version)),
                _ => delete_first |= step == Step::ReplaceDeleteFirst,
            }
            proposal = proposal.or(proposed);
        }
        Ok(Choice::Create { delete_first, proposal })
    }

    /// What it takes to bring a version to the wish, with the provider's proposal if it was asked.
    pub fn step(&mut self, node: &NodeRef, wish: &Wish, version: &Version) -> Flow<(Step, Option<Proposal>)> {
        let properties = wish.properties_for(version);
        if let Some(step) = decision::step(&wish.info, version, &properties) {
            return Ok((step, None));
        }
        let proposal = self.plan(node, self.subject(version), Some(version), &properties)?;
        Ok((decision::accept(version, proposal.step), Some(proposal)))
    }

    fn keep(&mut self, node: &NodeRef, wish: &Wish, version: &Version) -> Flow<()> {
        self.check_switch(version.id)?;
        let properties = wish.properties_for(version);
        let settled = version.unfinished.is_none()
            && version.requires == wish.requires
            && version.policy == wish.policy;
        if !settled || version.properties != properties || version.ignored != wish.ignored {
            self.inventory.edit_version(version.id, |version| {
                // A value may have become secret and stayed the same.
                if let Some(state) = &mut version.state {
                    state.attributes = properties.secrets().mark(std::mem::take(&mut state.attributes));
                }
                version.properties = properties;
                (version.policy, version.ignored) = (wish.policy, wish.ignored.clone());
                (version.unfinished, version.parked) = (None, None);
                version.depend_on(&wish.requires);
            });
        }
        self.emit(Arc::default(), EventKind::Kept(1));
        self.converged(node, version.id, Change::Kept);
        Ok(())
    }

    fn update(&mut self, node: &NodeRef, wish: &Wish, version: &Version) -> Flow<()> {
        self.check_switch(version.id)?;
        let properties = wish.properties_for(version);
        let identity = decision::identity(&wish.resource_type, &wish.info, &properties);
        let holds_it = identity == version.identity && version.aliases.is_empty();
        let obstacles = self.obstacles(node, identity.filter(|_| !holds_it), Some(version.id))?;
        self.evict(node, obstacles)?;
        self.permit(&wish.resource_type, node)?;
        if let Some(alias) =
            identity.filter(|alias| identity != version.identity && !version.aliases.contains(alias))
        {
            self.inventory.edit_version(version.id, |version| version.aliases.push(alias));
        }
        let operation = self.new_operation(version.id, &wish.info, Verb::Update, properties, wish.policy);
        Err(self.start(node, wish, operation))
    }

    fn create(
        &mut self,
        node: &NodeRef,
        resource: Option<ResourceId>,
        wish: &Wish,
        delete_first: bool,
        mut proposal: Option<Proposal>,
    ) -> Flow<()> {
        let row = resource.and_then(|id| self.inventory.resource(id));
        let properties = row
            .and_then(Resource::current_version)
            .map_or(wish.properties.clone(), |old| wish.properties_for(old));
        let shell =
            row.and_then(|row| row.versions.iter().find(|version| version.is_shell())).map(|shell| shell.id);
        // A type that has no child stacks would never look after what the shell holds.
        let (shell, unusable_shell) = if wish.info.may_nest() { (shell, None) } else { (None, shell) };
        let undecided =
            row.and_then(|row| row.versions.iter().find(|version| version.is_undecided())).map(|v| v.id);
        let goes_first = |row: &Resource, version: &Version| {
            let half_deleted = row.current == Some(version.id) && version.unfinished == Some(Verb::Delete);
            version.state.is_some() && (delete_first || half_deleted)
        };
        let mut victims: Vec<_> = row
            .iter()
            .flat_map(|row| row.versions.iter().filter(|version| goes_first(row, version)))
            .map(|v| v.id)
            .collect();
        victims.extend(unusable_shell.filter(|_| delete_first));
        if let Some(current) = row.and_then(|row| row.current) {
            self.check_removal(current, "replaced")?;
        }
        self.notes(node)?.refused.extend(unusable_shell);
        if let Some(version) = undecided {
            return Err(self.settle_create(node, version));
        }
        if wish.info.plans && proposal.is_none() {
            let subject = self.new_subject(node, wish);
            proposal = Some(self.plan(node, subject, None, &properties)?);
        }
        if let Some(resource) = resource
            && !std::mem::replace(&mut self.notes(node)?.replacing, true)
        {
            self.foresee(node, resource, wish, proposal)?;
            self.wake_waiters(resource);
        }
        let identity = decision::identity(&wish.resource_type, &wish.info, &properties);
        victims.extend(self.obstacles(node, identity, None)?);
        self.evict(node, victims)?;
        self.permit(&wish.resource_type, node)?;

        let resource = self.resource_row(node.stack, &wish.name);
        let id = self
            .new_version(resource, shell, &wish.resource_type, &wish.info, properties.clone())
            .ok_or(Halt::Wait)?;
        self.inventory.edit_version(id, |version| {
            (version.identity, version.unfinished) = (identity, Some(Verb::Create))
        });
        let operation = self.new_operation(id, &wish.info, Verb::Create, properties, wish.policy);
        Err(self.start(node, wish, operation))
    }

    /// Adds a version with no state yet, or turns a shell into one.
    pub fn new_version(
        &mut self,
        resource: ResourceId,
        shell: Option<VersionId>,
        resource_type: &ResourceType,
        info: &TypeInfo,
        properties: Value,
    ) -> Option<VersionId> {
        let name = self.inventory.resource(resource)?.name.clone();
        let unique_name = self.unique_name(&name);
        let id = shell.or_else(|| self.inventory.add_version(resource, resource_type.clone()))?;
        self.inventory.edit_version(id, |version| {
            version.resource_type = resource_type.clone();
            version.manifest_name = info.provider.manifest_name.clone();
            version.state_version = info.state_version;
            version.unique_name = unique_name;
            version.properties = properties;
            version.condemned = false;
            id
        })
    }

    fn new_subject(&mut self, node: &NodeRef, wish: &Wish) -> Subject {
        let path = self.node_path(StackId::ROOT, node).unwrap_or_default();
        Subject { resource_type: wish.resource_type.clone(), path, unique_name: self.unique_name(&wish.name) }
    }

    fn start(&mut self, node: &NodeRef, wish: &Wish, operation: Operation) -> Halt {
        let resource = operation.version.resource;
        let rewired = self
            .inventory
            .version(operation.version)
            .filter(|version| version.state.is_some() && version.requires != wish.requires);
        let prior = rewired.map(|version| Box::new((version.requires.clone(), version.formerly.clone())));
        self.inventory.edit_version(operation.version, |version| {
            version.depend_on(&wish.requires);
            // Protection begins and ends only with a success.
            version.policy = Policy { protect: version.policy.protect, ..wish.policy };
            version.ignored = wish.ignored.clone();
            version.parked = None;
        });
        self.inventory.outdate_twins(operation.version);
        self.begin(Operation { nesting: wish.nesting.clone(), ..operation }, node, Purpose::Finish);
        if let Some(operation) = self.locks.operations.edit_unstored(&resource) {
            operation.pace.prior_dependencies = prior;
        }
        Halt::Wait
    }

    /// Records an object that something else manages, as it is now.
    fn look_up(&mut self, node: &NodeRef, wish: &Wish, external_id: &Arc<str>) -> Flow<()> {
        let state = if wish.info.reads {
            let subject = self.new_subject(node, wish);
            let method =
                Method::Read { id: external_id.clone(), properties: wish.properties.clone(), state: None };
            self.read(node, subject, method)?
                .ok_or_else(|| format!("no object has the external_id {external_id}"))?
                .state
        } else {
            let attributes = Value::empty_map();
            State {
                id: external_id.clone(),
                reference: None,
                secret_id: false,
                attributes,
                private: Opaque::default(),
            }
        };
        let resource = self.resource_row(node.stack, &wish.name);
        let row = self.inventory.resource(resource).ok_or(Halt::Wait)?;
        let is_same = |version: &&Version| {
            version.resource_type == wish.resource_type
                && version.state.as_ref().is_some_and(|known| known.id == state.id)
        };
        let (id, change) = match row.versions.iter().find(is_same) {
            Some(version) => (Some(version.id), Change::Kept),
            None => {
                row.current.map_or(Ok(()), |current| self.check_removal(current, "replaced"))?;
                (
                    self.new_version(resource, None, &wish.resource_type, &wish.info, Value::Null),
                    Change::Created,
                )
            }
        };
        let id = id.ok_or(Halt::Wait)?;
        self.inventory.edit_version(id, |version| {
            (version.state, version.properties) = (Some(state), wish.properties.clone());
            version.external = Some(external_id.clone());
            version.identify(None);
            (version.unfinished, version.parked, version.policy) = (None, None, wish.policy);
            version.depend_on(&wish.requires);
        });
        self.emit(Arc::default(), EventKind::Kept(1));
        self.converged(node, id, change);
        Ok(())
    }

    /// To go on with another version than the current one is to replace that.
    fn check_switch(&self, to: VersionId) -> Flow<()> {
        match self.inventory.resource(to.resource).and_then(|resource| resource.current) {
            Some(current) if current != to => self.check_removal(current, "replaced"),
            _ => Ok(()),
        }
    }

    /// Ends the node, with `version` as what its dependents get.
    pub fn converged(&mut self, node: &NodeRef, version: VersionId, change: Change) {
        let Some(resource) = self.inventory.resource(version.resource) else { return };
        let replaced = resource.current_version().is_some_and(|old| old.id != version && old.state.is_some());
        if (resource.current != Some(version) || resource.failure.is_some())
            && let Some(row) = self.inventory.resources.edit(&version.resource)
        {
            (row.current, row.failure) = (Some(version), None);
        }
        if replaced {
            self.note_switch(version.resource, change);
        } else {
            self.note_change(version.resource, change);
        }
        self.record_arrival(node, Arrival::Done);
    }
}
