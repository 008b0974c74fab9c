//! Carries one operation to its end as the engine would, if need be losing answers on the way.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::{
    Answer, Attempt, Call, Check, ChildOutcome, ChildResult, Existing, Failure, FailureKind, Method,
    Progress, ResourceType, State, Verb,
};
use sinter_sandbox::Sandbox;

use super::rule::{Rule, Stop};

const RETRIES: usize = 5;
const PAUSE: Duration = Duration::from_millis(200);

/// Makes the calls about one sample.
pub struct Driver<'a> {
    pub sandbox: &'a Sandbox,
    pub resource_type: ResourceType,
    pub info: Arc<TypeInfo>,
    pub child: ChildResult,
    pub timeout: Duration,
    pub unique_name: Arc<str>,
    /// Each call is made twice, as if its first answer had been lost.
    pub lossy: bool,
    pub tested: BTreeSet<Rule>,
    /// Every object that an answer has named and no delete has removed.
    pub objects: Vec<Existing>,
}

/// What an operation works on.
pub struct Work<'a> {
    pub verb: Verb,
    pub old: Option<&'a Existing>,
    pub properties: &'a Value,
    /// The rule that an outright failure breaks.
    pub rule: Rule,
}

pub enum Ending {
    Done(Option<State>),
    NeedsReplacement,
}

pub fn fresh_name() -> Arc<str> {
    format!("sinter-test-{:016x}", getrandom::u64().expect("the system has randomness")).into()
}

impl Driver<'_> {
    /// Tries again after a failure that invites it. Gives any other failure as an answer.
    pub async fn call(&mut self, rule: Rule, method: impl Fn(bool) -> Method) -> Result<Answer, Stop> {
        self.tested.insert(rule);
        let (mut uncertain, mut retries) = (false, 0..RETRIES);
        loop {
            let method = method(uncertain);
            let repeatable = self.info.repeatable_create || !matches!(method, Method::Create { .. });
            let (resource_type, unique_name) = (self.resource_type.clone(), self.unique_name.clone());
            let call = Call {
                resource_type,
                build: None,
                stack: "sinter-test".into(),
                resource_name: "sample".into(),
                unique_name,
                method,
            };
            match self.sandbox.call(call).await.answer {
                Answer::NotRun(reason) => return Err(Stop::Unusable(reason)),
                Answer::Lost(reason) => return rule.broken(reason),
                Answer::Failure(Failure { kind, retry_after, .. })
                    if (kind == FailureKind::Transient
                        || (kind == FailureKind::Interrupted && repeatable))
                        && retries.next().is_some() =>
                {
                    uncertain |= kind == FailureKind::Interrupted;
                    tokio::time::sleep(retry_after.unwrap_or(PAUSE).min(self.timeout)).await;
                }
                answer => return Ok(answer),
            }
        }
    }

    pub async fn carry_out(&mut self, work: Work<'_>) -> Result<Ending, Stop> {
        let (key, began) = (fresh_name(), Instant::now());
        let attempt = |uncertain| Attempt { key: key.clone(), uncertain, abandoned: false };
        let (old, properties) = (work.old.cloned(), work.properties);
        let start = |uncertain| match (&work.verb, old.clone()) {
            (Verb::Update, Some(old)) => {
                Method::Update { attempt: attempt(uncertain), old, properties: properties.clone() }
            }
            (Verb::Delete, Some(old)) => Method::Delete { attempt: attempt(uncertain), old },
            _ => Method::Create { attempt: attempt(uncertain), properties: properties.clone() },
        };
        let repeat = match work.verb {
            Verb::Create => self.info.repeatable_create.then_some(Rule::RepeatCreate),
            Verb::Update => Some(Rule::RepeatUpdate),
            _ => Some(Rule::RepeatDelete),
        };
        // What went well undisturbed and fails now is the fault of a repetition.
        let rule = repeat.or(Some(Rule::RepeatCheck)).filter(|_| self.lossy).unwrap_or(work.rule);
        let mut answer = self.step(&work, repeat, start).await?;
        let mut latest = old.as_ref().map(|old| old.state.clone());
        loop {
            let (state, checkpoint, child) = match answer {
                Answer::Progress(Progress::Done(state)) => return Ok(Ending::Done(state)),
                Answer::Progress(Progress::Pending { state, checkpoint, retry_after, .. }) => {
                    tokio::time::sleep(retry_after.unwrap_or(PAUSE).min(self.timeout)).await;
                    (state, checkpoint, None)
                }
                Answer::Progress(Progress::Child { state, checkpoint, .. }) => {
                    (Some(state), checkpoint, Some(ChildOutcome::Complete(self.child.clone())))
                }
                Answer::Failure(Failure { kind: FailureKind::NeedsReplacement, .. })
                    if work.verb == Verb::Update =>
                {
                    return Ok(Ending::NeedsReplacement);
                }
                other => return rule.broken(format!("the {} {}", work.verb, complaint(&other))),
            };
            if began.elapsed() > self.timeout {
                let timeout = humantime::format_duration(self.timeout);
                return rule.broken(format!(
                    "the {} had not ended after {timeout}; `--timeout` allows more",
                    work.verb
                ));
            }
            latest = state.or(latest);
            let check = Check {
                verb: work.verb.clone(),
                old: old.clone(),
                properties: properties.clone(),
                state: latest.clone(),
                checkpoint,
                child,
            };
            let method = |uncertain| Method::CheckComplete {
                attempt: attempt(uncertain),
                check: Box::new(check.clone()),
            };
            answer = self.step(&work, Some(Rule::RepeatCheck), method).await?;
        }
    }

    /// One call, and in a lossy life its repetition, which is held to `repeat`.
    async fn step(
        &mut self,
        work: &Work<'_>,
        repeat: Option<Rule>,
        method: impl Fn(bool) -> Method,
    ) -> Result<Answer, Stop> {
        let first = self.call(work.rule, &method).await?;
        self.note(work, &first);
        let Some(rule) = repeat.filter(|_| self.lossy && matches!(first, Answer::Progress(_))) else {
            return Ok(first);
        };
        let second = self.call(rule, |_| method(true)).await?;
        self.note(work, &second);
        match (&second, state_of(&first).zip(state_of(&second))) {
            // Admitting that it cannot tell makes no second object, though it shows nothing more.
            (Answer::Failure(Failure { kind: FailureKind::Undecidable, .. }), _)
                if work.verb == Verb::Create =>
            {
                Ok(first)
            }
            (Answer::Failure(_), _) => {
                rule.broken(format!("repeated with `uncertain` set, the call {}", complaint(&second)))
            }
            (_, Some((before, after))) if before.id != after.id => rule.broken(format!(
                "the lost answer had the id {:?}, and the next has {:?}",
                before.id_value(),
                after.id_value()
            )),
            _ => Ok(second),
        }
    }

    fn note(&mut self, work: &Work<'_>, answer: &Answer) {
        if let Some(state) = state_of(answer).filter(|_| work.verb != Verb::Delete) {
            self.objects.retain(|object| object.state.id != state.id);
            self.objects.push(Existing {
                properties: work.properties.clone(),
                state: state.clone(),
                unfinished: Some(work.verb.clone()),
            });
        }
    }
}

fn state_of(answer: &Answer) -> Option<&State> {
    match answer {
        Answer::Progress(Progress::Done(state) | Progress::Pending { state, .. })
        | Answer::Failure(Failure { state, .. }) => state.as_ref(),
        Answer::Progress(Progress::Child { state, .. }) => Some(state),
        _ => None,
    }
}

/// Continues a sentence about the call that gave this answer.
pub fn complaint(answer: &Answer) -> String {
    match answer {
        Answer::Failure(failure) => format!("failed: {}", failure.message),
        _ => "gave an answer of the wrong kind".into(),
    }
}
