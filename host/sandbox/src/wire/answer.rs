//! Checks what a provider answered, marks its secrets, and turns it into the engine's types.

use std::time::Duration;

use sinter_model::provider::{
    Action, Answer, ChildStack, ChildWork, Existing, Failure, FailureKind, Method, Opaque, Progress,
    Proposal, State, Step, TemplateSource, Verb,
};
use sinter_model::{Secrets, Value};

use super::{Returned, value, wit};
use crate::grants::tap::Tap;
use crate::manifest::TypeManifest;
use crate::schema::Schema;
use crate::text::{presentable, presentable_line};

const MAX_ID: usize = 8 * 1024;

pub struct Decoder<'a> {
    pub resource_type: &'a TypeManifest,
    pub asked: &'a Method,
    /// Those that the call was given. Those that the answer marks are added.
    pub secrets: &'a mut Secrets,
}

/// An object, with the marks of its provider and of its schema.
fn decode(what: &str, value: &wit::Value, schema: Option<&Schema>, planned: bool) -> Result<Value, String> {
    let value = value::decode(value, planned).map_err(|fault| format!("`{what}` {fault}"))?;
    let value = match value.exposed() {
        Value::Map(_) | Value::Unknown => value,
        Value::Null if planned => Value::Unknown,
        _ => return Err(format!("`{what}` is not a JSON object")),
    };
    Ok(match schema {
        Some(schema) => schema.mark_secrets(value),
        None => value,
    })
}

impl Decoder<'_> {
    /// The error says what is malformed.
    pub fn answer(mut self, returned: Returned) -> Result<Answer, String> {
        Ok(match returned {
            Returned::Progress(progress) => Answer::Progress(self.progress(progress)?),
            Returned::Proposal(proposal) => Answer::Proposal(self.proposal(proposal)?),
            // Wholly unknown properties say that there was nothing to compare.
            Returned::ReadAgain(Some(found)) if found.properties.unknown == [""] => {
                let state = self.state(found.state)?;
                Answer::Read(Some(Existing { properties: Value::Unknown, state, unfinished: None }))
            }
            Returned::Read(found) | Returned::ReadAgain(found) => {
                Answer::Read(found.map(|found| self.existing(found)).transpose()?)
            }
            Returned::Upgraded(upgraded) => Answer::Upgraded(self.existing(upgraded)?),
            Returned::Matches(matches) => self.only_match(&matches)?,
            Returned::Failure(failure) => Answer::Failure(self.failure(failure)?),
        })
    }

    fn only_match(&mut self, matches: &[wit::Value]) -> Result<Answer, String> {
        let Method::LookUp { properties } = self.asked else { return Err("nothing was looked up".into()) };
        let message = match matches {
            [only] => {
                let found = self.object("attributes", only, Some(&self.resource_type.attributes), false)?;
                return Ok(Answer::Found(found));
            }
            [] => format!("nothing was found for {properties:?}"),
            several => {
                // None is passed on, but the call's log and HTTP may hold their secrets.
                let schema = Some(&self.resource_type.attributes);
                let found = several.iter().filter_map(|it| decode("attributes", it, schema, false).ok());
                self.backstop(Value::list(found));
                format!("several objects were found for {properties:?}; a look-up must find just one")
            }
        };
        Ok(Answer::Failure(Failure {
            kind: FailureKind::Permanent,
            message: self.line(&message),
            property: None,
            state: None,
            retry_after: None,
        }))
    }

    fn object(
        &mut self,
        what: &str,
        value: &wit::Value,
        schema: Option<&Schema>,
        planned: bool,
    ) -> Result<Value, String> {
        decode(what, value, schema, planned).map(|value| self.backstop(value))
    }

    /// Whatever contains a secret is secret too, whether or not the provider said so.
    fn backstop(&mut self, value: Value) -> Value {
        self.secrets.extend(&value);
        if self.secrets.is_empty() {
            return value;
        }
        let value = self.secrets.mark(value);
        if let Some(tap) = Tap::current() {
            tap.learn_marks(&value);
        }
        value
    }

    fn state(&mut self, state: wit::State) -> Result<State, String> {
        if state.id.is_empty() || state.id.len() > MAX_ID {
            return Err(format!("`id` has {} bytes, and must have from 1 to {MAX_ID}", state.id.len()));
        }
        let attributes =
            self.object("attributes", &state.attributes, Some(&self.resource_type.attributes), false)?;
        Ok(State {
            secret_id: std::iter::once(&state.id)
                .chain(&state.reference)
                .any(|text| self.secrets.contains(text)),
            id: state.id.into(),
            reference: state.reference.map(Into::into),
            attributes,
            private: Opaque(state.private.into()),
        })
    }

    fn optional_state(&mut self, state: Option<wit::State>) -> Result<Option<State>, String> {
        state.map(|state| self.state(state)).transpose()
    }

    fn existing(&mut self, existing: wit::Existing) -> Result<Existing, String> {
        Ok(Existing {
            properties: self.object(
                "properties",
                &existing.properties,
                Some(&self.resource_type.properties),
                false,
            )?,
            state: self.state(existing.state)?,
            unfinished: existing.unfinished.map(|verb| match verb {
                wit::Verb::Create => Verb::Create,
                wit::Verb::Update => Verb::Update,
                wit::Verb::Delete => Verb::Delete,
                wit::Verb::Act(name) => Verb::Act(self.line(&name).into()),
            }),
        })
    }

    fn progress(&mut self, progress: wit::Progress) -> Result<Progress, String> {
        Ok(match progress {
            wit::Progress::Done(state) => Progress::Done(self.optional_state(state)?),
            wit::Progress::Pending(waiting) => Progress::Pending {
                state: self.optional_state(waiting.state)?,
                checkpoint: Opaque(waiting.checkpoint.into()),
                retry_after: waiting.retry_after_ms.map(milliseconds),
                note: waiting.note.map(|note| self.line(&note)),
            },
            wit::Progress::Child(delegation) => Progress::Child {
                state: self.state(delegation.state)?,
                checkpoint: Opaque(delegation.checkpoint.into()),
                work: match delegation.work {
                    wit::ChildWork::Converge(child) => ChildWork::Converge(self.child_stack(child, false)?),
                    wit::ChildWork::Delete => ChildWork::Delete,
                    wit::ChildWork::Act(action) => {
                        let arguments = value::parse(&action.arguments)
                            .map_err(|fault| format!("`arguments` {fault}"))?;
                        ChildWork::Act(Action {
                            name: self.line(&action.name).into(),
                            arguments: self.backstop(arguments),
                        })
                    }
                },
            },
        })
    }

    fn child_stack(&mut self, child: wit::ChildStack, planned: bool) -> Result<ChildStack, String> {
        Ok(ChildStack {
            template: match child.template {
                wit::TemplateSource::Inline(text) => TemplateSource::Inline(text.into()),
                wit::TemplateSource::Bundled(name) => TemplateSource::Bundled(name.into()),
            },
            parameters: self.object("parameters", &child.parameters, None, planned)?,
            keep: child.keep.into_iter().map(Into::into).collect(),
        })
    }

    fn proposal(&mut self, proposal: wit::Proposal) -> Result<Proposal, String> {
        Ok(Proposal {
            step: match proposal.change {
                wit::Change::Keep => Step::Keep,
                wit::Change::Create => Step::Create,
                wit::Change::Update => Step::Update,
                wit::Change::ReplaceCreateFirst => Step::ReplaceCreateFirst,
                wit::Change::ReplaceDeleteFirst => Step::ReplaceDeleteFirst,
            },
            attributes: self.object(
                "attributes",
                &proposal.attributes,
                Some(&self.resource_type.attributes),
                true,
            )?,
            child: proposal.child.map(|child| self.child_stack(child, true)).transpose()?,
            because: proposal.because.iter().map(|pointer| self.line(pointer)).collect(),
        })
    }

    fn failure(&mut self, failure: wit::Failure) -> Result<Failure, String> {
        Ok(Failure {
            kind: match failure.kind {
                wit::FailureKind::Permanent => FailureKind::Permanent,
                wit::FailureKind::Transient => FailureKind::Transient,
                wit::FailureKind::Interrupted => FailureKind::Interrupted,
                wit::FailureKind::Undecidable => FailureKind::Undecidable,
                wit::FailureKind::NeedsReplacement => FailureKind::NeedsReplacement,
            },
            state: self.optional_state(failure.state)?,
            message: presentable(&failure.message, self.secrets),
            property: failure.property.map(|pointer| self.line(&pointer)),
            retry_after: failure.retry_after_ms.map(milliseconds),
        })
    }

    fn line(&self, text: &str) -> String {
        presentable_line(text, self.secrets)
    }
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
