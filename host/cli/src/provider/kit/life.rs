//! One sample's life, with what must hold after each of its operations.

mod extras;
mod honesty;

use std::collections::BTreeSet;

use sinter_engine::plan::properties::reads_back;
use sinter_engine::record::Identity;
use sinter_model::catalog::{Catalog, PropertyError, TypeInfo};
use sinter_model::provider::{Answer, Build, Existing, Method, Proposal, ResourceType, State, Step, Verb};
use sinter_model::{Value, pointer};
use sinter_sandbox::TypeManifest;

use super::Bench;
use super::operation::{Driver, Ending, Work, complaint};
use super::rule::{Rule, Stop, Warning};
use super::samples::Sample;
use crate::provider::subject::Subject;

pub struct Life<'a> {
    driver: Driver<'a>,
    sample: &'a Sample,
    described: &'a TypeManifest,
    current: Option<Existing>,
    /// The earlier build, while the objects are of its making.
    inherited: Option<Build>,
}

impl<'a> Life<'a> {
    pub fn new(bench: &'a Bench, number: usize, sample: &'a Sample) -> Result<Self, String> {
        let Subject { name, sandbox, manifest, .. } = &bench.subject;
        let wanted = ResourceType { provider: name.as_str().into(), name: sample.type_name.as_str().into() };
        let (described, info) = match sample.look_up {
            Some(_) => (manifest.find_look_up(&wanted)?, sandbox.describe_look_up(&wanted)),
            None => (manifest.find(&wanted)?, sandbox.describe(&wanted)),
        };
        let driver =
            Driver::new(bench, number, wanted, info.map_err(|error| error.to_string())?, &sample.child);
        Ok(Self { driver, sample, described, current: None, inherited: None })
    }

    /// The log and the stack of the last call, if it failed.
    pub fn take_last_words(&mut self) -> Vec<String> {
        std::mem::take(&mut self.driver.last_words)
    }

    pub fn type_name(&self) -> &str {
        &self.sample.type_name
    }

    pub fn tested(&self) -> BTreeSet<Rule> {
        self.driver.tested.clone()
    }

    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.driver.warnings)
    }

    /// Creates the object, and takes it through every update, refusal and action.
    pub async fn begin(&mut self, lossy: bool) -> Result<(), Stop> {
        self.driver.lossy = lossy;
        let check = |properties| extras::complete(&self.described.properties, properties);
        let steps = std::iter::once(&self.sample.create)
            .chain(&self.sample.updates)
            .map(check)
            .collect::<Result<Vec<_>, _>>()?;
        let refused =
            self.sample.refused.iter().filter(|_| !lossy).map(check).collect::<Result<Vec<_>, _>>()?;
        for properties in &refused {
            self.refuse_create(properties).await?;
        }
        for properties in steps {
            match self.current.clone() {
                Some(old) => self.change(old, properties).await?,
                None => self.create(properties).await?,
            }
        }
        for properties in &refused {
            self.refuse_change(properties).await?;
        }
        for action in &self.sample.actions {
            self.act(action).await?;
        }
        Ok(())
    }

    /// Deletes the object, twice.
    pub async fn end(&mut self) -> Result<(), Stop> {
        let Some(old) = self.current.take() else { return Ok(()) };
        self.hide_service(&old).await?;
        self.delete(&old, Rule::Lifecycle).await?;
        if self.can_look() && self.read(&old).await?.is_some_and(|found| is_compared(&found)) {
            return Rule::ReadAgrees.broken("after its delete, `read` still finds the object");
        }
        if self.driver.lossy { Ok(()) } else { self.delete(&old, Rule::DeleteTwice).await }
    }

    /// Deletes what a broken rule left behind, and gives the ids of what stays.
    pub async fn clean_up(&mut self) -> Vec<String> {
        if !self.driver.is_real() {
            return Vec::new();
        }
        (self.driver.lossy, self.driver.build) = (false, self.inherited);
        for object in self.driver.objects.clone() {
            // An object that stays is reported below.
            let _ = self.delete(&object, Rule::Lifecycle).await;
        }
        self.driver.objects.iter().map(|object| format!("{:?}", object.state.id_value())).collect()
    }

    async fn create(&mut self, properties: Value) -> Result<(), Stop> {
        self.driver.rename();
        if let Some(step) = self
            .plan(Rule::Lifecycle, None, &properties)
            .await?
            .map(|plan| plan.step)
            .filter(|step| *step != Step::Create)
        {
            return Rule::Lifecycle.broken(format!("with no old object, `plan` proposed {step:?}"));
        }
        let work = Work { verb: Verb::Create, old: None, properties: &properties, rule: Rule::Lifecycle };
        match self.driver.carry_out(work).await? {
            Ending::Done(Some(state)) => self.settle(properties, state).await,
            _ => Rule::Lifecycle.broken("the create ended with no state"),
        }
    }

    async fn change(&mut self, old: Existing, properties: Value) -> Result<(), Stop> {
        let step = match self.plan(Rule::Lifecycle, Some(&old), &properties).await? {
            Some(Proposal { step: Step::Keep, child: Some(_), .. }) => Step::Update,
            Some(plan) => plan.step,
            None if self
                .driver
                .info
                .replace
                .iter()
                .any(|pointer| old.properties.at(pointer) != properties.at(pointer)) =>
            {
                Step::ReplaceDeleteFirst
            }
            None => Step::Update,
        };
        let work =
            Work { verb: Verb::Update, old: Some(&old), properties: &properties, rule: Rule::Lifecycle };
        let ending = match step {
            Step::Keep => return Ok(()),
            Step::Create => return Rule::Lifecycle.broken("with an old object, `plan` proposed Create"),
            Step::Update => self.driver.carry_out(work).await?,
            Step::ReplaceCreateFirst | Step::ReplaceDeleteFirst => Ending::NeedsReplacement,
        };
        let state = match ending {
            Ending::NeedsReplacement => {
                self.end().await?;
                return self.create(properties).await;
            }
            Ending::Done(Some(state)) => state,
            _ => return Rule::Lifecycle.broken("the update ended with no state"),
        };
        if self.identity(&old.properties) != self.identity(&properties) && state.id != old.state.id {
            // It was renamed in place.
            self.driver.objects.retain(|object| object.state.id != old.state.id);
        } else if state.id != old.state.id {
            return Rule::Lifecycle.broken(format!(
                "the update changed the id from {:?} to {:?}",
                old.state.id_value(),
                state.id_value()
            ));
        }
        if let Some(name) = self
            .driver
            .info
            .stable
            .iter()
            .find(|name| differ(old.state.attributes.get(name), state.attributes.get(name)))
        {
            return Rule::Schemas
                .broken(format!("the update changed the attribute `{name}`, which is `x-stable`"));
        }
        self.compare_secrets("the update", &old, &state);
        self.settle(properties, state).await?;
        self.read_with_stale(&old.properties).await
    }

    async fn delete(&mut self, old: &Existing, rule: Rule) -> Result<(), Stop> {
        self.driver
            .carry_out(Work { verb: Verb::Delete, old: Some(old), properties: &old.properties, rule })
            .await?;
        self.driver.objects.retain(|object| object.state.id != old.state.id);
        Ok(())
    }

    fn check_attributes(&self, attributes: &Value) -> Result<(), Stop> {
        let checked = self.described.attributes.validate(attributes);
        checked
            .or_else(|errors| Rule::Schemas.broken(format!("the attributes do not fit: {}", joined(&errors))))
    }

    /// Checks a finished object.
    async fn settle(&mut self, properties: Value, state: State) -> Result<(), Stop> {
        self.check_attributes(&state.attributes)?;
        self.search_id(&properties, &state);
        let info = self.driver.info.clone();
        let unlike = |name, pointer| {
            properties.at(pointer).is_some_and(|given| differ(Some(given), state.attributes.get(name)))
        };
        if let Some((name, pointer)) = info.echoes.iter().find(|(name, pointer)| unlike(name, pointer)) {
            return Rule::Schemas.broken(format!(
                "the attribute `{name}` does not equal the property {pointer}, as `x-echo` says"
            ));
        }
        let made = Existing { properties, state, unfinished: None };
        match self.plan(Rule::PlanKeeps, Some(&made), &made.properties).await? {
            // Whether a child stack changes is for the engine to find out.
            None
            | Some(Proposal { step: Step::Keep, .. } | Proposal { step: Step::Update, child: Some(_), .. }) =>
                {}
            Some(Proposal { step, .. }) => {
                return Rule::PlanKeeps.broken(format!("with the same properties, `plan` proposed {step:?}"));
            }
        }
        if info.reads {
            let Some(found) = self.read(&made).await? else {
                return Rule::ReadAgrees.broken("`read` does not find the object");
            };
            if found.state.id != made.state.id {
                return Rule::ReadAgrees.broken(format!(
                    "`read` gives the id {:?} for {:?}",
                    found.state.id_value(),
                    made.state.id_value()
                ));
            }
            self.compare_secrets("`read`", &made, &found.state);
            if let Some(pointer) =
                disagreement(&info, "", &made.properties, &found.properties).filter(|_| is_compared(&found))
            {
                let [given, read] =
                    [&made, &found].map(|existing| existing.properties.at(&pointer).unwrap_or_default());
                return Rule::ReadAgrees
                    .broken(format!("{pointer} was set to {given:?}, and is read as {read:?}"));
            }
        }
        self.current = Some(made);
        Ok(())
    }

    /// `None` if the type leaves planning to the host.
    async fn plan(
        &mut self,
        rule: Rule,
        old: Option<&Existing>,
        properties: &Value,
    ) -> Result<Option<Proposal>, Stop> {
        if !self.driver.info.plans {
            return Ok(None);
        }
        match self
            .driver
            .call(rule, |_| Method::Plan { old: old.cloned(), properties: properties.clone(), child: None })
            .await?
        {
            Answer::Proposal(proposal) => Ok(Some(proposal)),
            other => rule.broken(format!("`plan` {}", complaint(&other))),
        }
    }

    fn identity(&self, properties: &Value) -> Option<Identity> {
        Identity::of(&self.driver.resource_type, &self.driver.info, properties)
    }

    /// A provider with no grants reads only the state that it is given.
    fn can_look(&self) -> bool {
        self.driver.info.reads
            && !self.driver.sandbox.config().grants(&self.driver.resource_type.provider).is_empty()
    }

    async fn read(&mut self, made: &Existing) -> Result<Option<Existing>, Stop> {
        match self.driver.call(Rule::ReadAgrees, |_| reading(made)).await? {
            Answer::Read(found) => Ok(found),
            other => Rule::ReadAgrees.broken(format!("`read` {}", complaint(&other))),
        }
    }
}

fn reading(Existing { properties, state, .. }: &Existing) -> Method {
    Method::Read { id: state.id.clone(), properties: properties.clone(), state: Some(state.clone()) }
}

/// A `read` that could compare nothing says so with unknown properties.
fn is_compared(found: &Existing) -> bool {
    found.properties != Value::Unknown
}

fn joined(errors: &[PropertyError]) -> String {
    errors.iter().map(|error| error.message.as_str()).collect::<Vec<_>>().join("; ")
}

fn differ(left: Option<Value>, right: Option<Value>) -> bool {
    !left.unwrap_or_default().same_data(&right.unwrap_or_default())
}

/// The first given property that is read differently. What was not given may be read as anything.
fn disagreement(info: &TypeInfo, pointer: &str, given: &Value, read: &Value) -> Option<String> {
    if reads_back(info, pointer, given, read) {
        return None;
    }
    let (Value::Map(entries), Value::Map(_)) = (given.exposed(), read.exposed()) else {
        return Some(pointer.into());
    };
    entries.iter().find_map(|(key, given)| {
        disagreement(info, &pointer::child(pointer, key), given, &read.get(key).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sinter_model::catalog::{ChildGrant, ProviderInfo};
    use sinter_model::provider::Build;

    use super::*;

    #[test]
    fn a_list_must_be_read_back_as_a_drift_check_would_have_it() {
        let (build, child_stacks) = (Build([0; 32]), ChildGrant::Denied);
        let provider = ProviderInfo { manifest_name: "any".into(), build, parallel: 1, child_stacks };
        let info = TypeInfo {
            write_only: vec!["/rules/*/key".into()],
            unordered: vec!["/rules".into()],
            ..TypeInfo::plain(provider.into())
        };
        let given = Value::from(&json!({"rules": [{"a": 1, "key": "k"}, {"a": 1, "b": 2}]}));
        let differs =
            |rules| disagreement(&info, "", &given, &Value::from(&json!({"rules": rules, "more": 1})));
        assert_eq!(differs(json!([{"a": 1, "b": 2}, {"a": 1}])), None);
        assert_eq!(differs(json!([{"a": 1, "c": 3}, {"a": 1, "b": 2}])).as_deref(), Some("/rules"));
    }
}
