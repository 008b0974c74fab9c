//! Gets from providers what `decide` needs. Only a permanent failure of `plan` or of a look-up rejects a
//! request: anything else may go better in the run, which retries.

use std::cell::Cell;
use std::sync::Arc;

use sinter_model::id::{ResourceId, VersionId};
use sinter_model::provider::{Answer, ChildResult, FailureKind, Method, Proposal};
use sinter_model::{Diagnostic, Value};
use sinter_template::Part;

use crate::plan::decide::{self, Facts, Need, Reading, Step};
use crate::plan::resolve::ResolvedResource;
use crate::plan::steps::PlannedStep;
use crate::plan::walk::cascade;
use crate::plan::walk::context::Walk;
use crate::plan::walk::frame::Site;
use crate::plan::weight;
use crate::record::resource::Version;
use crate::state::answers::{Question, Subject};

/// One resource while it is planned.
pub(crate) struct Case<'a> {
    pub walk: &'a Walk,
    pub site: Site<'a>,
    pub wanted: ResolvedResource,
    /// What is recorded under its name.
    pub resource: Option<ResourceId>,
    /// The name that its plans give an object that does not exist yet.
    pub provisional_name: Arc<str>,
    /// What the heaviest answer about it has counted against the budget.
    pub answered: Cell<usize>,
}

/// The provider has refused the properties, and that has been reported.
pub(crate) struct Refused;

impl Case<'_> {
    pub fn version(&self, id: Option<VersionId>) -> Option<Version> {
        self.walk.inventory.borrow().version(id?).cloned()
    }

    pub async fn decide(&self, planned: &mut PlannedStep) -> Result<(Step, Facts), Refused> {
        let refused = cascade::taken(self.walk, &self.site, self.resource);
        let mut facts = Facts { ahead: true, refused, ..Facts::default() };
        loop {
            let decided = {
                let inventory = self.walk.inventory.borrow();
                decide::decide(&self.wanted, self.resource.and_then(|id| inventory.resource(id)), &facts)
            };
            match decided {
                Ok(step) => return Ok((step, facts)),
                Err(need) => Box::pin(self.supply(need, &mut facts, planned)).await?,
            }
        }
    }

    pub async fn supply(
        &self,
        need: Need,
        facts: &mut Facts,
        planned: &mut PlannedStep,
    ) -> Result<(), Refused> {
        match need {
            Need::Plan { old, properties } => {
                let proposal = self.plan(self.version(old).as_ref(), &properties, None, planned).await?;
                facts.proposals.push((old, proposal));
            }
            Need::Read => facts.reading = Some(self.read(planned).await),
            Need::LookUp => facts.reading = Some(self.look_up(planned).await?),
            Need::Upgrade(id) => self.upgrade(id, planned).await,
            Need::Settle(_) => unreachable!("nothing is settled ahead of a run"),
        }
        Ok(())
    }

    /// `None` if there is no plan to be had now, which the step's notes then say.
    pub async fn plan(
        &self,
        old: Option<&Version>,
        properties: &Value,
        child: Option<ChildResult>,
        planned: &mut PlannedStep,
    ) -> Result<Option<Proposal>, Refused> {
        if *properties == Value::Unknown {
            return Ok(None);
        }
        let (existing, properties) = (old.and_then(Version::existing), properties.clone());
        // The run never asks about what is unknown, nor tells of a child. A provider may have looked at the real
        // object, so its answer does not outlast a change of what that depends on.
        let may_go_stale = old.is_some() && self.site.awaits_change;
        let recurs = child.is_none() && !(properties.has_unknown() || self.site.frame.trial || may_go_stale);
        let question =
            recurs.then(|| Question::Plan { old: existing.clone(), properties: properties.clone() });
        match self.ask(old, Method::Plan { old: existing, properties, child }).await {
            Answer::Proposal(mut proposal) => {
                if old.is_none() {
                    self.walk.forget_provisional(&mut proposal.attributes);
                    proposal
                        .child
                        .iter_mut()
                        .for_each(|child| self.walk.forget_provisional(&mut child.parameters));
                }
                if let Some(question) = question {
                    let answer = Answer::Proposal(Proposal { child: None, ..proposal.clone() });
                    self.walk.cache.borrow_mut().remember(self.subject(old), question, answer);
                }
                Ok(Some(proposal))
            }
            Answer::Failure(failure) if failure.kind == FailureKind::Permanent => {
                let part = failure.property.as_deref().map_or(Part::Name, Part::Value);
                self.walk.fault(&self.site, part, Diagnostic::new(failure.message));
                Err(Refused)
            }
            other => {
                note_failure(planned, "plan", other);
                Ok(None)
            }
        }
    }

    async fn upgrade(&self, id: VersionId, planned: &mut PlannedStep) {
        let version = self.version(Some(id)).expect("`decide` names versions that exist");
        let old = version.existing().expect("only an object is upgraded");
        let method = Method::Upgrade { from_version: version.state_version, old: old.clone() };
        let new = match self.ask(Some(&version), method).await {
            Answer::Upgraded(new) => new,
            other => {
                note_failure(planned, "upgrade its state", other);
                old
            }
        };
        self.walk.inventory.borrow_mut().upgrade(id, &self.wanted.info, new);
    }

    async fn read(&self, planned: &mut PlannedStep) -> Reading {
        let ResolvedResource { external_id, properties, .. } = &self.wanted;
        let Some(id) = external_id.clone().filter(|_| !properties.has_unknown()) else {
            return Reading::NotYet;
        };
        match self.ask(None, Method::Read { id, properties: properties.clone(), state: None }).await {
            Answer::Read(Some(existing)) => Reading::Found(existing.state),
            Answer::Read(None) if self.site.definition.dependencies.is_empty() => Reading::Missing,
            // What it depends on may yet make it.
            Answer::Read(None) => Reading::NotYet,
            other => {
                note_failure(planned, "read it", other);
                Reading::NotYet
            }
        }
    }

    /// The run takes this answer, so that it works with the values that the plan has shown.
    async fn look_up(&self, planned: &mut PlannedStep) -> Result<Reading, Refused> {
        let properties = self.wanted.properties.clone();
        if properties.has_unknown() || self.site.awaits_change || self.site.frame.trial {
            return Ok(Reading::NotYet);
        }
        let question = Question::LookUp { properties };
        match self.ask(None, question.clone().into()).await {
            Answer::Found(attributes) => {
                self.walk.cache.borrow_mut().remember(
                    self.subject(None),
                    question,
                    Answer::Found(attributes.clone()),
                );
                Ok(Reading::looked_up(attributes))
            }
            Answer::Failure(failure) if failure.kind == FailureKind::Permanent => {
                let part = failure.property.as_deref().map_or(Part::Name, Part::Value);
                self.walk.fault(&self.site, part, Diagnostic::new(failure.message));
                Err(Refused)
            }
            other => {
                note_failure(planned, "look it up", other);
                Ok(Reading::NotYet)
            }
        }
    }

    pub fn subject(&self, version: Option<&Version>) -> Subject {
        let unique_name = version.map_or(&self.provisional_name, |version| &version.unique_name).clone();
        let (resource_type, ignored) = (self.wanted.resource_type.clone(), self.wanted.ignored.clone());
        Subject { resource_type, path: self.site.path(), unique_name, ignored }
    }

    pub async fn ask(&self, version: Option<&Version>, method: Method) -> Answer {
        let answer =
            self.walk.advisor.ask(self.subject(version).call(&self.walk.head.name, None, method)).await;
        self.hold_answer(answer.weight());
        answer
    }

    pub fn hold_answer(&self, weight: usize) {
        let beyond = weight::beyond_allowance(weight, &self.wanted.properties);
        if beyond > self.answered.get() {
            self.walk.hold(&self.site, beyond - self.answered.replace(beyond));
        }
    }
}

fn note_failure(planned: &mut PlannedStep, task: &str, answer: Answer) {
    let reason = match answer {
        Answer::Failure(failure) => failure.message,
        Answer::Lost(reason) | Answer::NotRun(reason) => reason,
        _ => "its answer does not fit the call".into(),
    };
    planned.note(format!("its provider could not {task}: {reason}"));
}
