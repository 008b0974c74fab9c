//! Whether a provider claims only what its service has shown it: when it is refused, cut off, or told
//! something stale.

use sinter_engine::plan::properties::forcing;
use sinter_model::Value;
use sinter_model::provider::{
    Answer, Attempt, Existing, Failure, FailureKind, Method, Progress, Proposal, State, Step, Verb,
};

use super::{Life, disagreement, is_compared, reading};
use crate::provider::kit::operation::{Ending, Work};
use crate::provider::kit::rule::{Rule, Stop};

impl Life<'_> {
    /// Creates an object with properties that the service refuses.
    pub(super) async fn refuse_create(&mut self, properties: &Value) -> Result<(), Stop> {
        self.driver.rename();
        if self.plan_refused(None, properties).await?.is_none() {
            return Ok(());
        }
        let work = Work { verb: Verb::Create, old: None, properties, rule: Rule::RefusalIsPlain };
        let ending = self.driver.attempt(&work).await?;
        is_plain(&work, ending)?;
        // What a failed create leaves would stand in the way of the sample's own object.
        for object in self.driver.objects.clone() {
            self.delete(&object, Rule::Lifecycle).await?;
        }
        Ok(())
    }

    /// Changes the object to properties that the service refuses.
    pub(super) async fn refuse_change(&mut self, properties: &Value) -> Result<(), Stop> {
        let Some(old) = self.current.clone() else { return Ok(()) };
        self.driver.tested.insert(Rule::RefusalKeeps);
        match self.plan_refused(Some(&old), properties).await? {
            None => return Ok(()),
            Some(Step::Update) => {
                let work =
                    Work { verb: Verb::Update, old: Some(&old), properties, rule: Rule::RefusalIsPlain };
                match self.driver.attempt(&work).await? {
                    Ending::NeedsReplacement => {
                        return Rule::RefusalKeeps.broken("the refused update asked for a replacement");
                    }
                    ending => is_plain(&work, ending)?,
                }
            }
            Some(Step::ReplaceCreateFirst) if !self.shares_identity(&old.properties, properties) => {
                return Ok(());
            }
            Some(Step::ReplaceCreateFirst | Step::ReplaceDeleteFirst) => {
                return Rule::RefusalKeeps.broken(
                    "the object would be deleted before its replacement is refused; let `plan` refuse it",
                );
            }
            Some(step) => {
                return Rule::RefusalIsPlain
                    .broken(format!("for refused properties, `plan` proposed {step:?}"));
            }
        }
        if self.can_look() && self.read(&old).await?.is_none() {
            return Rule::RefusalKeeps.broken("after the refused update, `read` does not find the object");
        }
        Ok(())
    }

    /// The step that would be taken, or `None` if `plan` itself refuses the properties.
    async fn plan_refused(
        &mut self,
        old: Option<&Existing>,
        properties: &Value,
    ) -> Result<Option<Step>, Stop> {
        if !self.driver.info.plans {
            return Ok(Some(match old {
                None => Step::Create,
                Some(old) if forcing(&self.driver.info, &old.properties, properties).is_empty() => {
                    Step::Update
                }
                Some(_) => Step::ReplaceCreateFirst,
            }));
        }
        let method = |_| Method::Plan { old: old.cloned(), properties: properties.clone(), child: None };
        Ok(match self.driver.call(Rule::RefusalIsPlain, method).await? {
            Answer::Proposal(Proposal { step, .. }) => Some(step),
            _ => None,
        })
    }

    /// Then the engine deletes first, whatever the plan says.
    fn shares_identity(&self, old: &Value, new: &Value) -> bool {
        self.identity(old).is_some() && self.identity(old) == self.identity(new)
    }

    /// Reads and deletes an object that exists, while the provider cannot reach its service.
    pub(super) async fn hide_service(&mut self, old: &Existing) -> Result<(), Stop> {
        if self.driver.lossy || !self.can_look() {
            return Ok(());
        }
        let Some(read) = self.driver.call_cut_off(reading(old)).await else { return Ok(()) };
        let fault = matches!(read, Answer::Read(None))
            .then(|| "with its requests refused, `read` said that the object is gone".into());
        self.driver.judge(Rule::GoneIsSeen, fault);

        let attempt = Attempt { key: self.driver.fresh_name(), uncertain: false, abandoned: false };
        let delete = self.driver.call_cut_off(Method::Delete { attempt, old: old.clone() }).await;
        if matches!(delete, Some(Answer::Progress(Progress::Done(_))))
            && self.read(old).await?.is_some_and(|found| is_compared(&found))
        {
            let fault = "with its requests refused, the delete succeeded, and the object is still there";
            self.driver.judge(Rule::GoneIsSeen, Some(fault.into()));
        }
        Ok(())
    }

    /// Reads an updated object with the properties that it had before, which is how drift looks to `read`.
    pub(super) async fn read_with_stale(&mut self, stale: &Value) -> Result<(), Stop> {
        let (info, Some(current)) = (self.driver.info.clone(), self.current.clone()) else { return Ok(()) };
        // What was not given may be left out of a `read`, so only what was given before can show.
        let Some(pointer) = disagreement(&info, "", stale, &current.properties).filter(|_| self.can_look())
        else {
            return Ok(());
        };
        let asked = Existing { properties: stale.clone(), ..current };
        if let Answer::Read(Some(found)) = self.driver.call(Rule::ReadAgrees, |_| reading(&asked)).await?
            && is_compared(&found)
        {
            let echoes = disagreement(&info, "", stale, &found.properties).is_none();
            let fault =
                echoes.then(|| format!("after {pointer} was updated, `read` agreed with its earlier value"));
            self.driver.judge(Rule::ReadLooks, fault);
        }
        Ok(())
    }

    /// Looks in the id for a secret attribute that the object was not given.
    pub(super) fn search_id(&mut self, properties: &Value, state: &State) {
        let Value::Map(attributes) = state.attributes.exposed() else { return };
        if !state.secret_id || properties.secrets().contains(&state.id) {
            return;
        }
        let is_in_id = |value: &Value| {
            matches!(value.exposed(), Value::String(_)) && value.secrets().contains(&state.id)
        };
        if let Some((name, _)) = attributes.iter().find(|(_, value)| is_in_id(value)) {
            self.driver.judge(Rule::SecretKept, Some(format!("the id holds the secret attribute `{name}`")));
        }
    }

    /// Looks for the secret attributes of `old` in the state that `source` gave next.
    pub(super) fn compare_secrets(&mut self, source: &str, old: &Existing, new: &State) {
        let Value::Map(attributes) = old.state.attributes.exposed() else { return };
        // One that comes from a secret property may go with it.
        let is_issued = |name: &str, value: &Value| {
            value.has_secret()
                && *value.exposed() != Value::Null
                && !self.driver.info.echoes.iter().any(|(echo, _)| **echo == *name)
        };
        let issued: Vec<_> = attributes.iter().filter(|(name, value)| is_issued(name, value)).collect();
        for (name, _) in issued {
            let is_lost = new.attributes.get(name).is_none_or(|value| {
                value.same_data(&Value::Null) || value.same_data(&Value::String("".into()))
            });
            self.driver.judge(
                Rule::SecretKept,
                is_lost.then(|| format!("{source} dropped the secret attribute `{name}`")),
            );
        }
    }
}

fn is_plain(work: &Work<'_>, ending: Ending) -> Result<(), Stop> {
    let verb = &work.verb;
    match ending {
        Ending::Failed(Failure { kind: FailureKind::Permanent, .. }) => Ok(()),
        Ending::Failed(Failure { kind, message, .. }) => {
            work.rule.broken(format!("the refused {verb} failed as {kind:?}: {message}"))
        }
        _ => {
            work.rule.broken(format!("the {verb} succeeded with properties that the sample lists as refused"))
        }
    }
}
