//! Answers the engine's calls with a provider's.

mod describe;
mod diagnostics;
mod operation;
mod plan;
mod proposal;
mod read;
mod record;

use std::sync::Arc;

use prost::Message;
use sinter_model::provider::{Answer, Call, Existing, Failure, Method, Verb};
use sinter_model::{Answered, Secrets, Value};
use sinter_sandbox::Access;
use sinter_sandbox::native::{Reach, presentable, presentable_line};

use crate::process::Called;
use crate::protocol::{Diagnostic, Encoded, Response, Rpc};
use crate::provider::{Loaded, Process, Provider};
use crate::schema::TypeSchema;
use crate::value::{self, Data};
pub use diagnostics::{Setback, errors};
pub use record::foreign_state;

/// One call of the engine's, while it is answered.
pub struct Errand<'a> {
    provider: &'a Provider,
    loaded: &'a Loaded,
    schema: &'a TypeSchema,
    call: &'a Call,
    /// Those that the call is about.
    properties: Value,
    /// Those that it was given, and those that it has met.
    secrets: Secrets,
    audit: Vec<Access>,
    warnings: Vec<String>,
}

impl<'a> Errand<'a> {
    pub fn new(provider: &'a Provider, loaded: &'a Loaded, schema: &'a TypeSchema, call: &'a Call) -> Self {
        let (properties, old, state): (_, Option<&Existing>, _) = match &call.method {
            Method::Create { properties, .. } | Method::LookUp { properties } => (properties, None, None),
            Method::Update { old, properties, .. } => (properties, Some(old), None),
            Method::Delete { old, .. } | Method::Act { old, .. } | Method::Upgrade { old, .. } => {
                (&old.properties, Some(old), None)
            }
            Method::CheckComplete { check, .. } => (&check.properties, check.old.as_ref(), None),
            Method::Plan { old, properties, .. } => (properties, old.as_ref(), None),
            Method::Read { properties, state, .. } => (properties, None, state.as_ref()),
        };
        let mut secrets = properties.secrets();
        old.iter().for_each(|old| secrets.extend(&old.properties));
        old.map(|old| &old.state).or(state).iter().for_each(|state| secrets.extend(&state.attributes));
        let (properties, audit, warnings) = (properties.clone(), Vec::new(), Vec::new());
        Self { provider, loaded, schema, call, properties, secrets, audit, warnings }
    }

    pub async fn run(mut self) -> Answered {
        // If they cannot be had, the call that needs them says so.
        let _ = self.provider.settings(&self.loaded.schemas, &mut self.secrets);
        let answer = match &self.call.method {
            Method::Create { .. } => self.begin(&Verb::Create, None, 0).await,
            Method::Update { old, .. } => self.begin(&Verb::Update, Some(old), 0).await,
            Method::Delete { old, .. } => self.begin(&Verb::Delete, Some(old), 0).await,
            Method::CheckComplete { attempt, check } => self.follow(attempt, check).await,
            Method::Act { .. } => Err(Setback::refused("a type of Terraform's has no actions")),
            Method::Plan { old, .. } => self.propose(old.as_ref()).await.map(Answer::Proposal),
            Method::Read { id, state, .. } => self.read(id, state.as_ref()).await.map(Answer::Read),
            Method::Upgrade { old, .. } => self.upgrade(old).await.map(Answer::Upgraded),
            Method::LookUp { .. } => self.look_up().await.map(Answer::Found),
        };
        Answered {
            answer: answer.unwrap_or_else(|setback| self.answer(setback)),
            audit: self
                .audit
                .iter()
                .map(|access| presentable_line(&access.to_string(), &self.secrets))
                .collect(),
            warnings: self.warnings.iter().map(|text| presentable_line(text, &self.secrets)).collect(),
            log: Vec::new(),
        }
    }

    fn answer(&self, setback: Setback) -> Answer {
        let message = presentable(setback.message(), &self.secrets);
        match setback {
            Setback::Failed { kind, property, .. } => {
                let property = property.map(|pointer| presentable_line(&pointer, &self.secrets));
                Answer::Failure(Failure { kind, message, property, state: None, retry_after: None })
            }
            Setback::Lost(_) => Answer::Lost(message),
            Setback::NotRun(_) => Answer::NotRun(message),
        }
    }

    fn is_operation(&self) -> bool {
        use Method::{CheckComplete, Create, Delete, Update};
        matches!(self.call.method, Create { .. } | Update { .. } | Delete { .. } | CheckComplete { .. })
    }

    fn config(&self) -> Result<Data, Setback> {
        let config = value::configuration(&self.schema.of, &self.properties);
        config
            .map_err(|errors| Setback::of(&errors).unwrap_or_else(|| Setback::refused("invalid properties")))
    }

    /// What Terraform sends for a module that says nothing of itself.
    fn meta(&self) -> Option<Encoded> {
        Data::Null.encode().filter(|_| self.loaded.schemas.takes_meta)
    }

    async fn process(&mut self) -> Result<Arc<Process>, Setback> {
        let reach = if self.is_operation() { Reach::Full } else { Reach::ReadOnly };
        self.provider.configured(self.loaded, reach, &mut self.audit).await.map_err(Setback::NotRun)
    }

    async fn send(&mut self, rpc: Rpc, request: &impl Message) -> Result<Called, Setback> {
        let called = self.process().await?.call(rpc, request.encode_to_vec().into(), &self.secrets).await;
        if rpc == Rpc::Plan && !called.audit.is_empty() {
            self.provider.throttle.note_that_plans_reach_out();
        }
        self.audit.extend(called.audit.iter().cloned());
        Ok(called)
    }

    async fn ask<T: Response>(&mut self, rpc: Rpc, request: &impl Message) -> Result<T, Setback> {
        let called = self.send(rpc, request).await?;
        self.accept(&called)
    }

    /// The answer, if it has no errors.
    fn accept<T: Response>(&mut self, called: &Called) -> Result<T, Setback> {
        let answer: T = Setback::decode(called)?;
        self.judge(answer.diagnostics(), called).map(|()| answer)
    }

    fn judge(&mut self, said: &[Diagnostic], called: &Called) -> Result<(), Setback> {
        let warnings = said.iter().filter(|diagnostic| !diagnostic.is_error());
        self.warnings.extend(warnings.map(|it| diagnostics::place(it, &self.properties).to_string()));
        let mut errors = errors(said, &self.properties);
        if let Some(first) = errors.first_mut() {
            first.message = called.explain(&first.message);
        }
        Setback::of(&errors).map_or(Ok(()), Err)
    }
}
