//! Carries one operation to its end as the engine would, if need be losing answers on the way.

mod rehearsal;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::{
    Action, Answer, Attempt, Build, Call, Check, ChildOutcome, ChildResult, Existing, Failure, FailureKind,
    Method, Progress, ResourceType, State, Verb,
};
use sinter_sandbox::Sandbox;

use super::recording::{Departure, Service};
use super::rule::{Rule, Stop, Warning};
use super::{Bench, samples};
use rehearsal::Rehearsals;

const RETRIES: usize = 5;
const PAUSE: Duration = Duration::from_millis(200);

/// Makes the calls about one sample.
pub struct Driver<'a> {
    pub sandbox: &'a Sandbox,
    /// The same provider with its network withheld, if it has one.
    pub cut_off: Option<&'a Sandbox>,
    service: &'a Service,
    /// The provider can reach nothing but HTTP, so a call whose requests go nowhere has no effect.
    has_only_http: bool,
    /// The sample's place in its file, from 1.
    number: usize,
    /// How many calls of each function there have been, and how many names.
    counts: BTreeMap<&'static str, usize>,
    rehearsals: Rehearsals,
    /// The build to call, if not the configured one.
    pub build: Option<Build>,
    /// Those of the action that is under way.
    pub arguments: Value,
    /// The log and the stack of the last call, if it failed.
    pub last_words: Vec<String>,
    pub resource_type: ResourceType,
    pub info: Arc<TypeInfo>,
    pub child: ChildResult,
    pub timeout: Duration,
    pub unique_name: Arc<str>,
    /// Each call is made twice, as if its first answer had been lost.
    pub lossy: bool,
    /// The last call sent an HTTP request that does more than read.
    pub has_written: bool,
    pub tested: BTreeSet<Rule>,
    pub warnings: Vec<Warning>,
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
    Failed(Failure),
}

impl<'a> Driver<'a> {
    pub fn new(
        bench: &'a Bench,
        number: usize,
        resource_type: ResourceType,
        info: Arc<TypeInfo>,
        child: &samples::Child,
    ) -> Self {
        let value = |entries: &samples::Object| Value::from(&serde_json::Value::Object(entries.clone()));
        let grants = bench.subject.sandbox.config().grants(&resource_type.provider);
        Self {
            sandbox: &bench.subject.sandbox,
            cut_off: bench.cut_off.as_ref(),
            service: &bench.service,
            has_only_http: grants.iter().all(|(capability, _)| !matches!(*capability, "dirs" | "tcp")),
            number,
            counts: BTreeMap::new(),
            rehearsals: Rehearsals::default(),
            build: None,
            arguments: Value::Null,
            last_words: Vec::new(),
            resource_type,
            info,
            child: ChildResult { outputs: value(&child.outputs), resources: value(&child.resources) },
            timeout: bench.timeout,
            unique_name: bench.service.name(&format!("sample {number}")).into(),
            lossy: false,
            has_written: false,
            tested: BTreeSet::from([Rule::Schemas]),
            warnings: Vec::new(),
            objects: Vec::new(),
        }
    }

    /// Such as `sample 1: create 2`. It is the same in every run that goes the same way.
    fn label(&mut self, what: &'static str) -> String {
        let count = self.counts.entry(what).or_default();
        *count += 1;
        format!("sample {}: {what} {count}", self.number)
    }

    pub fn fresh_name(&mut self) -> Arc<str> {
        self.service.name(&self.label("name")).into()
    }

    /// The next calls are about another object.
    pub fn rename(&mut self) {
        self.unique_name = self.fresh_name();
    }

    /// Whether the objects that answers name can exist outside a recording.
    pub fn is_real(&self) -> bool {
        !(self.service.is_replayed() && self.has_only_http)
    }

    async fn pause(&self, asked: Option<Duration>) {
        if self.is_real() {
            tokio::time::sleep(asked.unwrap_or(PAUSE).min(self.timeout)).await;
        }
    }

    async fn call_once(&mut self, method: Method) -> Result<Answer, Stop> {
        let label = self.label(method.name());
        let call = self.sandbox.call(self.addressed(method.clone()));
        let (reply, heard) = self.service.tap(&label).around(call).await;
        self.last_words = reply.last_words;
        self.has_written = reply.audit.iter().any(|access| {
            access.target.split_once(" http").is_some_and(|(method, _)| !matches!(method, "GET" | "HEAD"))
        });
        match self.service.note(&label, &heard) {
            _ if matches!(reply.answer, Answer::NotRun(_)) => {}
            Some(Departure::Unanswered(reason)) => return Rule::AsRecorded.broken(reason),
            Some(Departure::Changed(reason)) => self.judge(Rule::AsRecorded, Some(reason)),
            None if self.service.is_replayed() => self.judge(Rule::AsRecorded, None),
            None => {}
        }
        if self.has_only_http && !self.lossy && self.build.is_none() && heard.is_whole() {
            self.rehearse(&method, &heard.exchanges, &reply.answer).await;
        }
        Ok(reply.answer)
    }

    /// Notes that a rule was put to the test, and the first fault that was found with it.
    pub fn judge(&mut self, rule: Rule, fault: Option<String>) {
        self.tested.insert(rule);
        let is_first = self.warnings.iter().all(|warning| warning.rule != rule);
        self.warnings.extend(fault.filter(|_| is_first).map(|reason| Warning { rule, reason }));
    }

    /// What the provider answers when every request of its own is refused. `None` if it has no network.
    pub async fn call_cut_off(&self, method: Method) -> Option<Answer> {
        Some(self.cut_off?.call(self.addressed(method)).await.answer)
            .filter(|answer| !matches!(answer, Answer::NotRun(_)))
    }

    fn addressed(&self, method: Method) -> Call {
        Call {
            resource_type: self.resource_type.clone(),
            build: self.build,
            stack: "sinter-test".into(),
            resource_name: "sample".into(),
            unique_name: self.unique_name.clone(),
            ignored: Vec::new(),
            method,
        }
    }

    /// Tries again after a failure that invites it. Gives any other failure as an answer.
    pub async fn call(&mut self, rule: Rule, method: impl Fn(bool) -> Method) -> Result<Answer, Stop> {
        self.tested.insert(rule);
        let (mut uncertain, mut retries) = (false, 0..RETRIES);
        loop {
            let method = method(uncertain);
            let repeatable = self.info.repeatable_create || !matches!(method, Method::Create { .. });
            match self.call_once(method).await? {
                Answer::NotRun(reason) => return Err(Stop::Unusable(reason)),
                Answer::Lost(reason) => return rule.broken(reason),
                Answer::Failure(Failure { kind, retry_after, .. })
                    if (kind == FailureKind::Transient
                        || (kind == FailureKind::Interrupted && repeatable))
                        && retries.next().is_some() =>
                {
                    uncertain |= kind == FailureKind::Interrupted;
                    self.pause(retry_after).await;
                }
                answer => return Ok(answer),
            }
        }
    }

    /// As [`Self::attempt`], for work that must not fail.
    pub async fn carry_out(&mut self, work: Work<'_>) -> Result<Ending, Stop> {
        match self.attempt(&work).await? {
            Ending::Failed(failure) => {
                self.blame(&work).broken(format!("the {} failed: {}", work.verb, failure.message))
            }
            ending => Ok(ending),
        }
    }

    /// The rule for repeating the work's first call, if that may be repeated.
    fn repetition(&self, work: &Work<'_>) -> Option<Rule> {
        match work.verb {
            Verb::Create => self.info.repeatable_create.then_some(Rule::RepeatCreate),
            Verb::Update => Some(Rule::RepeatUpdate),
            Verb::Delete => Some(Rule::RepeatDelete),
            Verb::Act(_) => Some(Rule::RepeatAction),
        }
    }

    /// What went well undisturbed and fails in a lossy life is the fault of a repetition.
    fn blame(&self, work: &Work<'_>) -> Rule {
        if self.lossy { self.repetition(work).unwrap_or(Rule::RepeatCheck) } else { work.rule }
    }

    pub async fn attempt(&mut self, work: &Work<'_>) -> Result<Ending, Stop> {
        let (key, arguments, began) = (self.fresh_name(), self.arguments.clone(), Instant::now());
        let attempt = |uncertain| Attempt { key: key.clone(), uncertain, abandoned: false };
        let (old, properties) = (work.old.cloned(), work.properties);
        let start = |uncertain| match (&work.verb, old.clone()) {
            (Verb::Update, Some(old)) => {
                Method::Update { attempt: attempt(uncertain), old, properties: properties.clone() }
            }
            (Verb::Delete, Some(old)) => Method::Delete { attempt: attempt(uncertain), old },
            (Verb::Act(name), Some(old)) => {
                let action = Action { name: name.clone(), arguments: arguments.clone() };
                Method::Act { attempt: attempt(uncertain), action, old }
            }
            _ => Method::Create { attempt: attempt(uncertain), properties: properties.clone() },
        };
        let rule = self.blame(work);
        let mut may_doubt = self.repetition(work) == Some(Rule::RepeatCreate);
        let mut answer = self.step(work, self.repetition(work), &mut may_doubt, start).await?;
        let mut latest = old.as_ref().map(|old| old.state.clone());
        loop {
            let (state, checkpoint, child) = match answer {
                Answer::Progress(Progress::Done(state)) => return Ok(Ending::Done(state)),
                Answer::Progress(Progress::Pending { state, checkpoint, retry_after, .. }) => {
                    self.pause(retry_after).await;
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
                Answer::Failure(failure) => return Ok(Ending::Failed(failure)),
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
                unwanted: false,
            };
            let method = |uncertain| Method::CheckComplete {
                attempt: attempt(uncertain),
                check: Box::new(check.clone()),
            };
            answer = self.step(work, Some(Rule::RepeatCheck), &mut may_doubt, method).await?;
        }
    }

    /// One call, and in a lossy life its repetition, which is held to `repeat`. `may_doubt` holds until a
    /// create has written something or given a state.
    async fn step(
        &mut self,
        work: &Work<'_>,
        repeat: Option<Rule>,
        may_doubt: &mut bool,
        method: impl Fn(bool) -> Method,
    ) -> Result<Answer, Stop> {
        let first = self.call(work.rule, &method).await?;
        self.note(work, &first);
        let Some(rule) = repeat.filter(|_| self.lossy && matches!(first, Answer::Progress(_))) else {
            return Ok(first);
        };
        // A call that only records what it saw has nothing to wait for, and leaves nothing to be in doubt about.
        let only_looked = !self.has_written
            && matches!(first, Answer::Progress(Progress::Pending { retry_after: Some(Duration::ZERO), .. }));
        if *may_doubt && !only_looked {
            self.refuse_repeat(work, method(true)).await;
        }
        *may_doubt &= only_looked && state_of(&first).is_none();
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

    /// Repeats a create that has taken effect, while the provider cannot find that out.
    async fn refuse_repeat(&mut self, work: &Work<'_>, create: Method) {
        let fault = match self.call_cut_off(create).await {
            None => return,
            Some(Answer::Failure(Failure { kind: FailureKind::Permanent, state: None, .. })) => Some(
                "with `uncertain` set and its requests refused, the create failed as permanent with no state"
                    .into(),
            ),
            Some(answer) => {
                self.note(work, &answer);
                None
            }
        };
        self.judge(Rule::DoubtStays, fault);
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
