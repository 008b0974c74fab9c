//! What the walk has found of one stack, which is also what that stack's expressions see.

use std::collections::HashMap;
use std::sync::Arc;

use ahash::RandomState;
use indexmap::IndexMap;
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::ChildResult;
use sinter_model::{Diagnostic, Value};
use sinter_template::{Resolved, Scope};

use crate::plan::resolve;
use crate::plan::steps::PlannedStep;
use crate::record::report::Change;

#[derive(Default)]
pub(crate) struct Level {
    /// In the blueprint's order. `None` until the resource has been walked, or if it is at fault.
    pub resources: IndexMap<Arc<str>, Option<Foreseen>, RandomState>,
    pub deleted: Vec<PlannedStep>,
    pub outputs: Vec<(Arc<str>, Result<Value, Diagnostic>)>,
}

pub(crate) struct Foreseen {
    pub step: PlannedStep,
    pub info: Arc<TypeInfo>,
    pub looks_up: bool,
    pub resolved: Resolved,
    /// It may get attributes that `resolved` does not list.
    pub partial: bool,
    /// Its child stack, if the walk could descend into it.
    pub child: Option<Box<Level>>,
    /// What goes with the child stack of an object that is replaced, or the members that a stand-in has so far.
    pub outgoing: Vec<PlannedStep>,
}

impl Foreseen {
    /// Nothing is known of it but its type.
    pub fn vague(step: PlannedStep, info: Arc<TypeInfo>, looks_up: bool) -> Self {
        Self {
            step,
            info,
            looks_up,
            resolved: Resolved::UNKNOWN,
            partial: true,
            child: None,
            outgoing: Vec::new(),
        }
    }

    /// The attributes that it has, if `attribute` is certainly not one of them.
    pub fn refute(&self, attribute: &str) -> Option<Vec<Arc<str>>> {
        if self.info.attributes.is_some() || resolve::may_reach_members(&self.info, attribute) {
            return resolve::refute(&self.info, attribute);
        }
        // With an open schema, only a child that has been walked tells all that there will be.
        let child = self.child.as_ref().filter(|_| !self.partial)?;
        let Value::Map(known) = &self.resolved.attributes else { return None };
        let is_absent = !known.contains_key(attribute) && child.failed_output(attribute).is_none();
        is_absent.then(|| known.keys().cloned().collect())
    }
}

impl Level {
    fn find(&self, path: &[&str]) -> Option<&Foreseen> {
        let (first, rest) = path.split_first()?;
        let first = self.resources.get(*first)?.as_ref()?;
        rest.iter().try_fold(first, |parent, name| parent.child.as_ref()?.resources.get(*name)?.as_ref())
    }

    pub fn failed_output(&self, name: &str) -> Option<&Diagnostic> {
        self.outputs.iter().find(|(own, _)| &**own == name)?.1.as_ref().err()
    }

    /// Whether all of it, at every depth, is kept.
    pub fn is_kept(&self) -> bool {
        let is_kept =
            |found: &Option<Foreseen>| found.as_ref().is_some_and(|it| it.step.change == Change::Kept);
        self.deleted.is_empty() && self.resources.values().all(is_kept)
    }

    /// Whether the run finds the resource as the walk has.
    pub fn is_settled(&self, name: &str) -> bool {
        let found = self.resources.get(name).and_then(Option::as_ref);
        found.is_some_and(|it| it.step.change == Change::Kept && !it.step.tentative)
    }

    pub fn output_values(&self) -> Value {
        Value::map(self.outputs.iter().filter_map(|(name, value)| Some((name.clone(), value.clone().ok()?))))
    }

    /// What the parent's provider is told.
    pub fn result(&self) -> ChildResult {
        let describe = |found: &Option<Foreseen>| {
            let Resolved { reference, attributes, .. } =
                found.as_ref().map_or(Resolved::UNKNOWN, |it| it.resolved.clone());
            let attributes =
                if found.as_ref().is_some_and(|it| it.partial) { Value::Unknown } else { attributes };
            Value::map([("reference", reference), ("attributes", attributes)])
        };
        let is_look_up = |found: &Option<Foreseen>| found.as_ref().is_some_and(|it| it.looks_up);
        let resources = self
            .resources
            .iter()
            .filter(|(_, found)| !is_look_up(found))
            .map(|(name, found)| (name.clone(), describe(found)));
        ChildResult { outputs: self.output_values(), resources: Value::map(resources) }
    }

    /// Every step at every depth, each parent before its children.
    pub fn flatten(self, into: &mut Vec<PlannedStep>) {
        into.reserve(self.resources.len());
        for Foreseen { step, child, outgoing, .. } in self.resources.into_values().flatten() {
            into.push(step);
            let members = into.len();
            child.into_iter().for_each(|child| child.flatten(into));
            if !outgoing.is_empty() {
                add_outgoing(into, members, outgoing);
            }
        }
        into.extend(self.deleted);
    }
}

/// An old child stack has the paths of the new one, whose steps start at `members`. A path gets one step.
fn add_outgoing(steps: &mut Vec<PlannedStep>, members: usize, outgoing: Vec<PlannedStep>) {
    let mut places: HashMap<_, _> =
        steps[members..].iter().map(|step| step.path.clone()).zip(members..).collect();
    for old in outgoing {
        let place = *places.entry(old.path.clone()).or_insert(steps.len());
        match steps.get_mut(place) {
            None => steps.push(old),
            Some(step) if step.change == Change::Deleted => {}
            Some(step) => {
                step.may_destroy = true;
                step.note("what an older child stack has at this path is deleted");
            }
        }
    }
}

impl Scope for Level {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        if let Some(found) = self.find(path) {
            return Some(found.resolved.clone());
        }
        // Only a stack that has been walked can be said to lack a member.
        let (name, parents) = path.split_last()?;
        let siblings = self.find(parents).and_then(|parent| parent.child.as_ref());
        let declared = name.split_once('/').map_or(*name, |(declared, _)| declared);
        let may_have =
            |level: &Self| level.resources.contains_key(*name) || level.resources.contains_key(declared);
        siblings.map(Box::as_ref).is_none_or(may_have).then_some(Resolved::UNKNOWN)
    }

    fn failed_output(&self, path: &[&str], name: &str) -> Option<String> {
        Level::failed_output(self.find(path)?.child.as_ref()?, name).map(Diagnostic::to_string)
    }

    fn is_partial(&self, path: &[&str]) -> bool {
        self.find(path).is_none_or(|found| found.partial)
    }
}
