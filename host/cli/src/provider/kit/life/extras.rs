//! The optional parts of the interface: actions, look-ups and upgrades.

use std::sync::Arc;

use serde_json::Value as Json;
use sinter_engine::plan::properties::forcing;
use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::{Answer, Existing, FailureKind, Method, Step, Verb};
use sinter_sandbox::{Manifest, Schema, TypeManifest};

use super::{Life, differ, joined};
use crate::provider::kit::operation::{Ending, Work, complaint};
use crate::provider::kit::rule::{Rule, Stop};
use crate::provider::kit::samples::{Action, Object};

impl Life<'_> {
    pub(super) async fn act(&mut self, action: &Action) -> Result<(), Stop> {
        let (Some(old), name) = (self.current.clone(), &action.name) else { return Ok(()) };
        self.driver.arguments = Value::from(&Json::Object(action.arguments.clone()));
        let verb = Verb::Act(name.as_str().into());
        let work = Work { verb, old: Some(&old), properties: &old.properties, rule: Rule::Actions };
        let state = match self.driver.carry_out(work).await? {
            Ending::Done(Some(state)) => state,
            _ => old.state.clone(),
        };
        if state.id != old.state.id {
            let (before, after) = (old.state.id_value(), state.id_value());
            return Rule::Actions.broken(format!("`{name}` changed the id from {before:?} to {after:?}"));
        }
        self.check_attributes(&state.attributes)?;
        expect(Rule::Actions, &action.attributes, &state.attributes)?;
        self.compare_secrets(&format!("`{name}`"), &old, &state);
        self.current = Some(Existing { state, ..old });
        Ok(())
    }

    pub async fn look_up(&mut self, wanted: &Json) -> Result<(), Stop> {
        let properties = complete(&self.described.properties, wanted)?;
        match self.driver.call(Rule::LookUps, |_| Method::LookUp { properties: properties.clone() }).await? {
            Answer::Found(found) => {
                self.check_attributes(&found)?;
                expect(Rule::LookUps, &self.sample.attributes, &found)?;
            }
            other => return Rule::LookUps.broken(format!("the look-up {}", complaint(&other))),
        }
        for refused in &self.sample.refused {
            let properties = complete(&self.described.properties, refused)?;
            match self
                .driver
                .call(Rule::LookUps, |_| Method::LookUp { properties: properties.clone() })
                .await?
            {
                Answer::Failure(failure) if failure.kind == FailureKind::Permanent => {}
                Answer::Found(_) => {
                    return Rule::LookUps
                        .broken(format!("it found an object for {properties:?}, which is refused"));
                }
                other => return Rule::LookUps.broken(format!("the refused look-up {}", complaint(&other))),
            }
        }
        Ok(())
    }

    /// Has an earlier build make the object, and this one take it over and delete it.
    pub async fn inherit(&mut self, earlier: &Manifest) -> Result<(), Stop> {
        let Some(then) = earlier.types.get(self.type_name()) else { return Ok(()) };
        let (from_version, to_version) = (then.state_version, self.described.state_version);
        if from_version > to_version {
            return Rule::Upgrades
                .broken(format!("the state version fell from {from_version} to {to_version}"));
        }
        let old = self.create_earlier(earlier, then).await?;
        let mut upgraded = old.clone();
        if from_version < to_version {
            let method = |_| Method::Upgrade { from_version, old: old.clone() };
            upgraded = match self.driver.call(Rule::Upgrades, method).await? {
                Answer::Upgraded(upgraded) => upgraded,
                other => return Rule::Upgrades.broken(format!("`upgrade` {}", complaint(&other))),
            };
        }
        self.driver.tested.insert(Rule::Upgrades);
        self.take_over(upgraded, from_version < to_version).await.map_err(|stop| match stop {
            Stop::Broken(rule, reason) if rule != Rule::AsRecorded => Stop::Broken(Rule::Upgrades, reason),
            other => other,
        })?;
        self.driver.objects.clear();
        self.inherited = None;
        Ok(())
    }

    async fn create_earlier(&mut self, earlier: &Manifest, then: &TypeManifest) -> Result<Existing, Stop> {
        let given = self.sample.earlier.as_ref().unwrap_or(&self.sample.create);
        let properties = then.properties.check(Value::from(given), false).or_else(|errors| {
            let errors = joined(&errors);
            Rule::Schemas
                .broken(format!("the sample does not fit the earlier build: {errors}; give it `earlier`"))
        })?;
        let info = self.driver.info.clone();
        self.driver.info =
            Arc::new(TypeInfo { repeatable_create: then.repeatable_create, ..(*info).clone() });
        self.driver.rename();
        (self.driver.lossy, self.driver.build, self.inherited) =
            (false, Some(earlier.build), Some(earlier.build));
        let work = Work { verb: Verb::Create, old: None, properties: &properties, rule: Rule::Upgrades };
        let ending = self.driver.attempt(&work).await;
        (self.driver.info, self.driver.build) = (info, None);
        match ending? {
            Ending::Done(Some(state)) => Ok(Existing { properties, state, unfinished: None }),
            Ending::Failed(failure) => {
                Rule::Upgrades.broken(format!("the earlier build's create failed: {}", failure.message))
            }
            _ => Rule::Upgrades.broken("the earlier build's create ended with no state"),
        }
    }

    async fn take_over(&mut self, old: Existing, was_upgraded: bool) -> Result<(), Stop> {
        if let Err(errors) = self.described.properties.check(old.properties.clone(), false) {
            let remedy = if was_upgraded { "`upgrade` must mend them" } else { "raise the state version" };
            return Rule::Upgrades
                .broken(format!("the stored properties do not fit: {}; {remedy}", joined(&errors)));
        }
        self.check_attributes(&old.state.attributes)?;
        let properties = complete(&self.described.properties, &self.sample.create)?;
        let (step, because) = match self.plan(Rule::Upgrades, Some(&old), &properties).await? {
            Some(proposal) => (proposal.step, proposal.because),
            None => match forcing(&self.driver.info, &old.properties, &properties) {
                because if !because.is_empty() => (Step::ReplaceCreateFirst, because),
                none if old.properties.same_data(&properties) => (Step::Keep, none),
                none => (Step::Update, none),
            },
        };
        let work =
            Work { verb: Verb::Update, old: Some(&old), properties: &properties, rule: Rule::Upgrades };
        let ending = match step {
            Step::Keep => Ending::Done(Some(old.state.clone())),
            Step::Update => self.driver.carry_out(work).await?,
            _ => Ending::NeedsReplacement,
        };
        let Ending::Done(Some(state)) = ending else {
            let because =
                if because.is_empty() { String::new() } else { format!(", for {}", because.join(", ")) };
            return Rule::Upgrades
                .broken(format!("the object of the earlier build would be replaced{because}"));
        };
        self.settle(properties, state).await?;
        self.end().await
    }
}

/// A sample's properties, with their defaults.
pub(super) fn complete(schema: &Schema, properties: &Json) -> Result<Value, Stop> {
    let checked = schema.check(Value::from(properties), false);
    checked.or_else(|errors| Rule::Schemas.broken(format!("the sample does not fit: {}", joined(&errors))))
}

fn expect(rule: Rule, expected: &Object, attributes: &Value) -> Result<(), Stop> {
    let is_unmet = |(name, value): &(&String, &Json)| differ(Some(Value::from(*value)), attributes.get(name));
    let Some((name, value)) = expected.iter().find(is_unmet) else { return Ok(()) };
    let found = attributes.get(name).unwrap_or_default();
    rule.broken(format!("the attribute `{name}` is {found:?}, and the sample expects {value}"))
}
