//! The model providers. They keep the WIT's contract, and assert that the host keeps its side.

use std::sync::Arc;
use std::time::Duration;

use sinter_model::Value;
use sinter_model::provider::{
    Action, Answer, Attempt, Call, Check, ChildOutcome, ChildStack, ChildWork, Existing, Failure,
    FailureKind, Method, Opaque, Progress, Proposal, State, Step, TemplateSource, Verb,
};

use crate::cloud::{Cloud, Phase, Settings, text, texts};
use crate::design::{EXTERNAL, INPUT, Kind, RETAINED, SECRET};

/// What can go wrong with one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    NotRun,
    Transient,
    Throttled,
    /// Throttled, and told to come back at once.
    Rebuffed,
    Refused,
    TrappedBefore,
    UndecidableBefore,
    // With those below, the call takes effect.
    TrappedAfter,
    Interrupted,
    FailedAfter,
    UndecidableAfter,
    Garbled,
}

impl Mishap {
    pub(crate) const ALL: [Self; 12] = {
        use Mishap::*;
        [
            NotRun,
            Transient,
            Throttled,
            Rebuffed,
            Refused,
            TrappedBefore,
            UndecidableBefore,
            TrappedAfter,
            Interrupted,
            FailedAfter,
            UndecidableAfter,
            Garbled,
        ]
    };
}

/// How an operation goes in the cloud. The default is done in one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// How many answers are `pending`.
    pub polls: u32,
    /// It takes effect in its last call, not its first.
    pub deferred: bool,
    /// A create gives its state only when it is done.
    pub reticent: bool,
}

pub(crate) struct Job {
    pub pace: Pace,
    pub applied: bool,
    object: Option<Arc<str>>,
}

/// One call of an operation, whichever export it came through.
pub(crate) struct Order<'a> {
    pub attempt: &'a Attempt,
    pub verb: Verb,
    pub old: Option<&'a Existing>,
    pub properties: &'a Value,
    pub check: Option<&'a Check>,
}

impl<'a> Order<'a> {
    pub fn of(method: &'a Method) -> Option<Self> {
        let (attempt, verb, old, properties, check) = match method {
            Method::Create { attempt, properties } => (attempt, Verb::Create, None, properties, None),
            Method::Update { attempt, old, properties } => {
                (attempt, Verb::Update, Some(old), properties, None)
            }
            Method::Delete { attempt, old } => (attempt, Verb::Delete, Some(old), &old.properties, None),
            Method::Act { attempt, action, old } => {
                (attempt, Verb::Act(action.name.clone()), Some(old), &old.properties, None)
            }
            Method::CheckComplete { attempt, check } => {
                (attempt, check.verb.clone(), check.old.as_ref(), &check.properties, Some(&**check))
            }
            Method::Plan { .. } | Method::Read { .. } | Method::Upgrade { .. } | Method::LookUp { .. } => {
                return None;
            }
        };
        Some(Self { attempt, verb, old, properties, check })
    }
}

type Trouble = (FailureKind, String);

fn refusal(message: String) -> Trouble {
    (FailureKind::Permanent, message)
}

fn failure((kind, message): Trouble, state: Option<State>) -> Failure {
    Failure { kind, message, property: None, state, retry_after: None }
}

/// A careless provider names the secret in its token. As in the sandbox, only the marks on what the call
/// was given can keep that out of sight.
fn blurt(properties: &Value) -> String {
    let token = properties.get("token").map(|token| text(token.exposed())).unwrap_or_default();
    if token.contains(SECRET) {
        properties.secrets().redact(&format!(" for {SECRET}"))
    } else {
        String::new()
    }
}

pub(crate) fn kind_of(call: &Call) -> Kind {
    Kind::named(&call.resource_type.name).expect("the catalog has no other types")
}

impl Cloud {
    /// `configured` is the release that serves a call which names no build. `pace` counts in an operation's first call.
    pub fn serve(&mut self, call: &Call, configured: u8, pace: Pace, mishap: Option<Mishap>) -> Answer {
        let release = call.build.map_or(configured, |build| build.0[0]);
        let order = Order::of(&call.method);
        if let Some(order) = &order {
            self.open_job(call, order, release, pace);
        }
        let takes_effect = mishap.is_none_or(|mishap| mishap as u8 >= Mishap::TrappedAfter as u8);
        let result = takes_effect.then(|| match &order {
            Some(order) if kind_of(call).nests() => self.delegate(call, order, release).map(Answer::Progress),
            Some(order) => self.work(call, order, release).map(Answer::Progress),
            None => Ok(self.query(call, release)),
        });
        let mut trouble = match (mishap, result) {
            (None, Some(Ok(answer))) => return answer,
            (None, Some(Err(trouble))) => trouble,
            (Some(Mishap::NotRun), _) => return Answer::NotRun("a credential is missing".into()),
            (Some(Mishap::TrappedBefore | Mishap::TrappedAfter), _) => {
                return Answer::Lost("it trapped".into());
            }
            (Some(Mishap::Garbled), _) if order.is_some() => return Answer::Read(None),
            (Some(Mishap::Transient | Mishap::Throttled | Mishap::Rebuffed), _) => {
                (FailureKind::Transient, "try later".into())
            }
            (Some(Mishap::UndecidableBefore | Mishap::UndecidableAfter), _)
                if kind_of(call) != Kind::Upsert =>
            {
                return Answer::Failure(failure((FailureKind::Undecidable, "who knows".into()), None));
            }
            // A delete that has begun cannot truthfully be called refused.
            (Some(Mishap::FailedAfter), _)
                if order.as_ref().is_none_or(|order| order.verb != Verb::Delete) =>
            {
                refusal("it broke".into())
            }
            (Some(Mishap::Refused), _) => refusal("quota exceeded".into()),
            _ => {
                return Answer::Failure(failure(
                    (FailureKind::Interrupted, "the connection broke".into()),
                    None,
                ));
            }
        };
        if let Some(order) = order.as_ref().filter(|_| mishap.is_some()) {
            trouble.1 += &blurt(order.properties);
        }
        let state = order
            .filter(|_| trouble.0 == FailureKind::Permanent)
            .and_then(|order| self.state_of(&order, release));
        let retry_after = match mishap {
            Some(Mishap::Throttled) => Some(Duration::from_secs(20)),
            Some(Mishap::Rebuffed) => Some(Duration::ZERO),
            _ => None,
        };
        Answer::Failure(Failure { retry_after, ..failure(trouble, state) })
    }

    fn open_job(&mut self, call: &Call, order: &Order, release: u8, pace: Pace) {
        let object = order.old.map(|old| old.state.id.clone());
        assert!(object.as_deref() != Some(EXTERNAL), "an external object was given a {}", order.verb);
        for state in order
            .old
            .map(|old| &old.state)
            .into_iter()
            .chain(order.check.and_then(|check| check.state.as_ref()))
        {
            assert_eq!(*state.private.0, [release], "a build was given the state of another release");
        }
        let job = self.jobs.entry(order.attempt.key.clone()).or_insert(Job { pace, applied: false, object });
        if order.check.is_none() {
            assert!(
                order.attempt.uncertain || !job.applied,
                "a call that took effect was repeated without `uncertain`"
            );
            let fragile = order.verb == Verb::Create && kind_of(call) == Kind::Fragile;
            assert!(!(fragile && order.attempt.uncertain), "a create that cannot be repeated was repeated");
        }
    }

    fn job(&mut self, order: &Order) -> &mut Job {
        self.jobs.get_mut(&order.attempt.key).expect("it was opened")
    }

    fn state_of(&self, order: &Order, release: u8) -> Option<State> {
        Some(self.object(self.jobs.get(&order.attempt.key)?.object.as_ref()?)?.state(release))
    }

    fn work(&mut self, call: &Call, order: &Order, release: u8) -> Result<Progress, Trouble> {
        let pace = self.job(order).pace;
        if !pace.deferred || pace.polls == 0 {
            self.take_effect(call, order)?;
        }
        if order.verb == Verb::Create && self.job(order).applied && self.state_of(order, release).is_none() {
            return Err(refusal("what it made has been deleted".into()));
        }
        if pace.polls == 0 {
            return Ok(self.finish(order, release));
        }
        self.job(order).pace.polls -= 1;
        let state = self.state_of(order, release).filter(|_| !pace.reticent);
        Ok(Progress::Pending { state, checkpoint: Opaque::default(), retry_after: None, note: None })
    }

    fn take_effect(&mut self, call: &Call, order: &Order) -> Result<(), Trouble> {
        let job = self.job(order);
        if job.applied {
            return Ok(());
        }
        let id = job.object.clone().unwrap_or_default();
        match &order.verb {
            Verb::Create => {
                let twin = self.made_as(&call.unique_name).map(|twin| &twin.id);
                assert!(twin.is_none(), "a second object was made for the version that has {twin:?}");
                let object = self
                    .make(kind_of(call), &call.unique_name, Settings::read(order.properties))
                    .map_err(refusal)?;
                object.outlives = &*call.resource_name == RETAINED;
                self.job(order).object = Some(object.id.clone());
            }
            Verb::Update => {
                let new = Settings::read(order.properties);
                if let Some(object) = self.object(&id).filter(|object| object.kind != Kind::Upsert) {
                    let old = &object.settings;
                    assert!(
                        old.zone == new.zone && old.anchor == new.anchor,
                        "{id} was updated where it must be replaced"
                    );
                    if old.shape != new.shape {
                        return Err((FailureKind::NeedsReplacement, "the shape is fixed".into()));
                    }
                }
                // A half-deleted version that has a child stack is offered to its provider again.
                if self.object(&id).is_none()
                    && kind_of(call).nests()
                    && order.old.is_some_and(|old| old.unfinished.is_some())
                {
                    return Err((FailureKind::NeedsReplacement, "it is gone".into()));
                }
                self.change(&id, new).map_err(refusal)?;
            }
            Verb::Delete => self.begin_delete(&id).map_err(refusal)?,
            Verb::Act(name) => {
                if let Some(object) = self.objects.get_mut(&id) {
                    object.suspended = &**name == "suspend";
                }
            }
        }
        self.job(order).applied = true;
        Ok(())
    }

    fn finish(&mut self, order: &Order, release: u8) -> Progress {
        let id = self.job(order).object.clone().unwrap_or_default();
        if order.verb == Verb::Delete {
            self.objects.remove(&id);
        } else if let Some(object) = self.objects.get_mut(&id)
            && (order.verb == Verb::Create || (order.verb == Verb::Update && object.kind.nests()))
        {
            object.phase = Phase::Ready;
        }
        Progress::Done(self.state_of(order, release))
    }

    /// The checkpoint counts the batches that have been asked for.
    fn delegate(&mut self, call: &Call, order: &Order, release: u8) -> Result<Progress, Trouble> {
        self.take_effect(call, order)?;
        let asked = order.check.map_or(0, |check| check.checkpoint.0[0]);
        let batches = texts(order.properties, "batches");
        let converging = matches!(order.verb, Verb::Create | Verb::Update);
        match order
            .check
            .map(|check| check.child.as_ref().expect("a `child` answer is followed by the child's outcome"))
        {
            Some(ChildOutcome::Failed(reason)) => return Err(refusal(reason.clone())),
            Some(ChildOutcome::Complete(_)) if converging && usize::from(asked) < batches.len() => {}
            Some(ChildOutcome::Complete(result)) if converging => {
                let id = self.job(order).object.clone().unwrap_or_default();
                // A limited run may have left out what it comes from.
                if let Some((object, handle)) = self.objects.get_mut(&id).zip(result.outputs.get("handle")) {
                    object.handle = text(&handle);
                }
                return Ok(self.finish(order, release));
            }
            Some(_) if converging => panic!("a child that was to converge is missing or cancelled"),
            Some(_) => return Ok(self.finish(order, release)),
            None => {}
        }
        let work = match &order.verb {
            Verb::Create | Verb::Update => ChildWork::Converge(child_stack(
                order.properties,
                batches.into_iter().skip(usize::from(asked) + 1).collect(),
            )),
            Verb::Delete if kind_of(call) == Kind::Composite => return Ok(self.finish(order, release)),
            Verb::Delete => ChildWork::Delete,
            Verb::Act(name) => ChildWork::Act(Action { name: name.clone(), arguments: Value::Null }),
        };
        let state = self.state_of(order, release).or_else(|| order.old.map(|old| old.state.clone()));
        Ok(Progress::Child {
            work,
            state: state.expect("a create has made its object"),
            checkpoint: Opaque([asked + 1].into()),
        })
    }

    fn query(&self, call: &Call, release: u8) -> Answer {
        match &call.method {
            Method::Plan { old, properties, child } => {
                let nests = kind_of(call).nests();
                let handle = child.as_ref().and_then(|child| child.outputs.get("handle"));
                Answer::Proposal(Proposal {
                    step: old.as_ref().map_or(Step::Create, |old| plan(old, properties, release, nests)),
                    because: Vec::new(),
                    attributes: handle.map_or(Value::Unknown, |handle| Value::map([("handle", handle)])),
                    child: nests.then(|| child_stack(properties, Vec::new())),
                })
            }
            Method::Read { id, properties, .. } => {
                Answer::Read(self.object(id).map(|object| object.existing(properties, release)))
            }
            Method::LookUp { properties } => {
                Answer::Found(Value::map([("handle", Value::String(Settings::read(properties).first_use()))]))
            }
            Method::Upgrade { from_version, old } => {
                assert_eq!(
                    u32::from(old.state.private.0[0]),
                    *from_version,
                    "an upgrade was told the wrong version"
                );
                Answer::Upgraded(Existing {
                    state: State { private: Opaque([release].into()), ..old.state.clone() },
                    ..old.clone()
                })
            }
            _ => unreachable!("the others belong to operations"),
        }
    }
}

fn child_stack(properties: &Value, keep: Vec<Arc<str>>) -> ChildStack {
    let template = match properties.get("file") {
        Some(name) => TemplateSource::Bundled(text(&name)),
        None => TemplateSource::Inline(text(&properties.get("text").unwrap_or_default())),
    };
    let input = properties.at("/uses/0").unwrap_or("".into());
    let parameters =
        Value::map([(INPUT, input), ("token", properties.get("token").unwrap_or("none".into()))]);
    ChildStack { template, parameters, keep }
}

fn plan(existing: &Existing, properties: &Value, release: u8, nests: bool) -> Step {
    assert_eq!(*existing.state.private.0, [release], "a plan was given the state of another release");
    let (old, new) = (Settings::read(&existing.properties), Settings::read(properties));
    match existing.unfinished {
        _ if old.shape != new.shape && !nests => Step::ReplaceDeleteFirst,
        _ if old.zone != new.zone || old.anchor != new.anchor => Step::ReplaceCreateFirst,
        _ if nests => Step::Update,
        Some(Verb::Create | Verb::Delete) => Step::ReplaceCreateFirst,
        None if old == new => Step::Keep,
        _ => Step::Update,
    }
}
