//! What would happen to one resource. This follows the engine's converge node, step by step.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use sinter_engine::decision;
use sinter_engine::inventory::{self, Version};
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::{Proposal, ResourceType, State, Step};
use sinter_model::{Diagnostic, Map, Value};
use sinter_template::{Part, Resolved};

use super::frame::Site;
use super::level::{Foreseen, Level};
use super::walk::{Move, Walk};
use super::{Change, Resource, difference};

/// A resource's definition, evaluated.
pub(super) struct Wish<'a> {
    pub site: Site<'a>,
    pub resource_type: ResourceType,
    pub info: Arc<TypeInfo>,
    pub properties: Value,
    /// What is recorded under its name.
    pub row: Option<inventory::Resource>,
    /// The name that its plans give an object that does not exist yet.
    pub provisional_name: Arc<str>,
}

/// How the wish would be met.
pub(super) struct Choice {
    /// The version that is kept or updated. With none, an object is made.
    pub version: Option<Version>,
    pub step: Step,
    /// With what `ignore_changes` names as the object has it.
    pub properties: Value,
    pub proposal: Option<Proposal>,
    /// The properties that force a replacement.
    pub forcing: Vec<String>,
}

impl Wish<'_> {
    /// The object that references see now.
    pub fn current(&self) -> Option<&Version> {
        self.row.as_ref()?.current_version().filter(|version| version.state.is_some())
    }

    fn properties_for(&self, version: &Version) -> Value {
        decision::ignoring(&self.properties, &version.properties, &self.site.definition.ignore_changes)
    }
}

impl Walk {
    /// `None` if not even its type is known.
    pub async fn resource(&self, site: Site<'_>, level: &RefCell<Level>) -> Option<Foreseen> {
        self.check_attributes(site.frame, site.blueprint, Some(site.index), &level.borrow());
        let (resource_type, info) = self.resolve(&site)?;
        let mut found =
            Foreseen::vague(Resource::new(site.path(), resource_type.clone(), Change::Created), info.clone());
        let row = site
            .frame
            .stored
            .and_then(|stack| self.tree.borrow().inventory().named(stack, site.name).cloned());
        if let Some(row) = &row
            && let Some(Move::Made { from }) = self.moved.borrow().get(&row.id)
        {
            found.entry.notes.push(format!("moved from `{from}`"));
        }
        if site.definition.tentative {
            found.entry.change = if row.is_some() { Change::Updated } else { Change::Created };
            found.entry.notes.push("its condition is known only later".into());
            return Some(found);
        }
        let Some(properties) = self.evaluate(site, &resource_type, &level.borrow()) else {
            return Some(found);
        };
        found.entry.properties = properties.clone();
        let site = Site { concealed: properties.has_secret(), ..site };
        let provisional_name =
            if info.plans || info.reads { self.provisional_name() } else { Arc::default() };
        let wish = Wish { site, resource_type, info, properties, row, provisional_name };

        if let Some(id) = &site.definition.external_id {
            Box::pin(self.look_up(&wish, id, &mut found)).await;
            self.check_protection(&wish, &found.entry, &level.borrow());
            return Some(found);
        }
        if site.definition.is("stack", "Group") && Box::pin(self.try_one_member(&wish, level)).await.is_none()
        {
            return Some(found);
        }
        let Some(choice) = self.choose(&wish, &mut found.entry).await else { return Some(found) };
        self.record(&wish, &choice, &mut found);
        self.claim_identity(&wish, &choice, &mut found.entry);
        self.check_protection(&wish, &found.entry, &level.borrow());
        if choice.proposal.is_some() {
            Box::pin(self.descend(&wish, choice, level, &mut found)).await;
        }
        Some(found)
    }

    /// `None` if the provider refuses the properties.
    async fn choose(&self, wish: &Wish<'_>, entry: &mut Resource) -> Option<Choice> {
        let row = wish.row.as_ref().filter(|_| !self.replace.contains(&entry.path));
        let candidates = row.map(|row| decision::candidates(row, &wish.resource_type, &wish.properties));
        let (mut step, mut forcing) = (Step::Create, None);
        for candidate in candidates.into_iter().flatten() {
            let mut version = candidate.clone();
            if version.state_version < wish.info.state_version {
                Box::pin(self.upgrade(wish, &mut version, entry)).await;
            }
            let properties = wish.properties_for(&version);
            let decided = decision::step(&wish.info, &version, &properties);
            // Only a plan tells what is in a child stack, whatever has been decided of its parent.
            let proposal = match wish.info.plans && (decided.is_none() || version.child.is_some()) {
                true => Box::pin(self.plan(wish, Some(&version), &properties, None, entry)).await.ok()?,
                false => None,
            };
            let proposed = proposal.as_ref().map(|proposal| decision::accept(&version, proposal.step));
            let own = decided.or(proposed).unwrap_or_else(|| {
                let by_schema = TypeInfo { plans: false, ..TypeInfo::clone(&wish.info) };
                decision::step(&by_schema, &version, &properties).unwrap_or(Step::Update)
            });
            if matches!(own, Step::Keep | Step::Update) {
                return Some(Choice {
                    version: Some(version),
                    step: own,
                    properties,
                    proposal,
                    forcing: Vec::new(),
                });
            }
            step = if step == Step::ReplaceDeleteFirst { step } else { own };
            let because = proposal.map(|proposal| proposal.because).filter(|because| !because.is_empty());
            forcing.get_or_insert(
                because.unwrap_or_else(|| decision::forcing(&wish.info, &version.properties, &properties)),
            );
        }
        let properties =
            wish.current().map_or_else(|| wish.properties.clone(), |old| wish.properties_for(old));
        let proposal = match wish.info.plans {
            true => Box::pin(self.plan(wish, None, &properties, None, entry)).await.ok()?,
            false => None,
        };
        Some(Choice { version: None, step, properties, proposal, forcing: forcing.unwrap_or_default() })
    }

    /// Fills in the change, the differences, and what is known of the object afterwards.
    fn record(&self, wish: &Wish, choice: &Choice, found: &mut Foreseen) {
        let (info, entry, current) = (&wish.info, &mut found.entry, wish.current());
        let old = current.map_or_else(Value::empty_map, |version| version.properties.clone());
        entry.change = match (&choice.version, current) {
            (Some(version), Some(current)) if version.id != current.id => Change::Replaced,
            (Some(_), _) if choice.step == Step::Keep => Change::Kept,
            // It is visited, and is kept unless something inside changes.
            (Some(version), _)
                if version.child.is_some()
                    && version.unfinished.is_none()
                    && decision::equivalent(info, "", &version.properties, &choice.properties) =>
            {
                Change::Kept
            }
            (Some(_), _) => Change::Updated,
            (None, Some(_)) => Change::Replaced,
            (None, None) => Change::Created,
        };
        if entry.change != Change::Kept {
            entry.differences = difference::between(info, &old, &choice.properties, &choice.forcing);
        }
        if let Some(current) = current.filter(|_| entry.change != Change::Kept) {
            let replaced = choice.version.is_none();
            entry.delete_first =
                replaced && (wish.site.definition.delete_first || choice.step == Step::ReplaceDeleteFirst);
            entry.notes.extend(self.reason(wish, current, entry));
        }
        let others = wish.row.iter().flat_map(|row| &row.versions).filter(|version| {
            version.state.is_some()
                && ![current, choice.version.as_ref()].into_iter().flatten().any(|it| it.id == version.id)
        });
        entry
            .notes
            .extend(others.take(1).map(|_| "objects that an earlier run replaced are cleaned up".to_owned()));
        if let Some(old) = current.filter(|_| entry.change == Change::Replaced) {
            found.outgoing =
                self.outgoing(wish, old, choice.proposal.as_ref().is_some_and(|it| it.child.is_some()));
        }

        let state = choice.version.as_ref().and_then(|version| version.state.as_ref());
        let untouched = choice.step == Step::Keep || found.entry.change == Change::Kept;
        match state.filter(|_| untouched) {
            Some(state) => found.settle(state, &choice.properties),
            None => found.predict(state, &choice.properties, choice.proposal.as_ref()),
        }
    }

    /// Why it changes, where the differences do not tell.
    fn reason(&self, wish: &Wish, current: &Version, entry: &Resource) -> Option<String> {
        if current.resource_type != wish.resource_type {
            Some(format!("its type was {}", current.resource_type))
        } else if self.replace.contains(&entry.path) || current.condemned {
            Some("its replacement was asked for".into())
        } else {
            current.unfinished.as_ref().map(|verb| format!("its last {verb} did not finish"))
        }
    }

    fn claim_identity(&self, wish: &Wish, choice: &Choice, entry: &mut Resource) {
        let identity = decision::identity(&wish.resource_type, &wish.info, &choice.properties);
        let Some(identity) = identity.filter(|_| !wish.site.frame.trial) else { return };
        match self.identities.borrow_mut().entry(identity) {
            Entry::Vacant(free) => _ = free.insert(entry.path.clone()),
            Entry::Occupied(taken) => {
                let names: Vec<_> =
                    wish.info.identity.iter().map(|pointer| pointer.trim_start_matches('/')).collect();
                let message = format!(
                    "it would be the same object as `{}`: they have the same {}",
                    taken.get(),
                    names.join(" and ")
                );
                let first = wish.info.identity.first().map_or(Part::Name, |pointer| Part::Value(pointer));
                return self.fault(&wish.site, first, Diagnostic::new(message));
            }
        }
        let tree = self.tree.borrow();
        let own = choice.version.as_ref().map(|version| version.id);
        for holder in
            tree.inventory().with_identity(identity).filter(|it| Some(it.id) != own && it.state.is_some())
        {
            entry.delete_first = true;
            if wish.row.as_ref().is_none_or(|row| row.id != holder.id.resource) {
                entry
                    .notes
                    .push(format!("it takes the place of `{}`", tree.inventory().path(holder.id.resource)));
            }
        }
    }

    fn check_protection(&self, wish: &Wish, entry: &Resource, level: &Level) {
        if entry.change != Change::Replaced || !wish.current().is_some_and(|current| current.policy.protect) {
            return;
        }
        // What an update upstream leaves unknown may well stay the same. If not, the run stops there.
        let is_new = |name| matches!(level.resources.get(name), Some(Some(it)) if matches!(it.entry.change, Change::Created | Change::Replaced));
        let mut forcing =
            entry.differences.iter().filter(|difference| difference.forces_replacement).peekable();
        let doubtful =
            forcing.peek().is_some() && forcing.all(|it| it.new.as_ref().is_some_and(Value::has_unknown));
        if !doubtful || wish.site.definition.dependencies.iter().any(is_new) {
            let fault = Diagnostic::new("it is protected, and this would replace it");
            self.fault(&wish.site, Part::Name, fault.with_hint(super::removal::LIFT_PROTECTION));
        }
    }
}

impl Foreseen {
    /// The object stays as it is.
    pub fn settle(&mut self, state: &State, properties: &Value) {
        // A value may have become secret and stayed the same.
        let attributes = properties.secrets().mark(state.attributes.clone());
        self.resolved =
            Resolved { reference: state.reference_value(), attributes, members: self.info.members };
        self.partial = false;
    }

    /// What the schemas tell of an object that changes, with what its provider has proposed.
    pub fn predict(&mut self, updated: Option<&State>, properties: &Value, proposal: Option<&Proposal>) {
        self.resolved = decision::predict(&self.info, updated, properties);
        self.partial = self.info.attributes.is_none();
        let Some(Value::Map(proposed)) = proposal.map(|proposal| &proposal.attributes) else { return };
        let mut known = match &self.resolved.attributes {
            Value::Map(predicted) => Map::clone(predicted),
            _ => Map::new(),
        };
        for (name, value) in proposed.iter() {
            if *value != Value::Unknown || !known.contains_key(name) {
                known.insert(name.clone(), value.clone());
            }
        }
        self.resolved.attributes = Value::Map(Arc::new(known));
    }
}
