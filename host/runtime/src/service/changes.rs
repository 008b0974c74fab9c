//! Requests that start a traversal.

use std::sync::Arc;

use sinter_engine::plan::{Plan, PlanRequest};
use sinter_engine::request::{Command, Limit, Options, Receipt, Refusal, Request};
use sinter_model::Value;
use sinter_model::provider::Action;

use super::conditions::{acknowledge, options};
use super::{Conditions, Service, StackName};
use crate::api::{Act, Cancel, DeleteQuery, Fault, Problem, ProblemKind, Report, Up};
use crate::planning::{self, Planned};

impl Service {
    /// Whatever a preview finds wrong rejects the request before anything is written.
    pub async fn up(&self, stack: &StackName, up: Up, conditions: Conditions) -> Result<Report, Problem> {
        let options = up.options()?;
        let terms = self.terms(stack, conditions, ("up", &up)).await?.approved(up.approval.as_ref())?;
        self.runtime.prepare(stack);
        let tree = self.tree(stack).await?;
        if let Some(receipt) = terms.replay(&tree) {
            return Ok(acknowledge(stack, receipt?));
        }
        let latest = tree.head().latest;
        if let Some(expected) = terms.expect.filter(|expected| *expected != latest) {
            return Err(Refusal::Outdated { expected, latest }.into());
        }

        let request = self.plan_request(up)?;
        let Planned { mut plan, warnings } = planning::up(tree, self.advisor(), request.clone()).await?;
        options.limit.as_ref().map_or(Ok(()), |limit| hold_to(limit, &plan))?;
        let cache = Some(std::mem::take(&mut plan.cache));
        drop(plan);
        let PlanRequest { desired, replace } = request;
        let request = Request { cache, ..terms.request(Command::Up { desired, replace, options }) };
        let warnings = warnings.into_iter().map(Fault::from).collect();
        Ok(Report { warnings, ..acknowledge(stack, self.runtime.submit(stack, request).await?) })
    }

    pub async fn delete(
        &self,
        stack: &StackName,
        query: DeleteQuery,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        let options = options(false, query.parallel, query.timeout.as_deref(), None)?;
        let terms = self.terms(stack, conditions, ("delete", &query)).await?;
        let warnings = self.readers_of(stack).await;
        let receipt = match self.submit(stack, Command::Delete { options }, terms).await {
            Err(missing) if missing.kind == ProblemKind::NotFound => {
                Receipt { request: Default::default(), idle: true }
            }
            receipt => receipt?,
        };
        Ok(Report { warnings, ..acknowledge(stack, receipt) })
    }

    pub async fn cancel(
        &self,
        stack: &StackName,
        cancel: Cancel,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        let terms = self.terms(stack, conditions, ("cancel", &cancel)).await?;
        Ok(acknowledge(
            stack,
            self.submit(stack, Command::Cancel { rollback: cancel.rollback }, terms).await?,
        ))
    }

    pub async fn act(
        &self,
        stack: &StackName,
        action: &str,
        act: Act,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        if act.resource.is_none() && !matches!(action, "suspend" | "resume") {
            let detail =
                format!("a stack has only `suspend` and `resume`: for {action:?}, give a `resource`");
            return Err(ProblemKind::Rejected.because(detail));
        }
        let terms = self.terms(stack, conditions, ("act", action, &act)).await?;
        let arguments = Value::from(&serde_json::Value::Object(act.arguments));
        let (action, path) = (Action { name: action.into(), arguments }, act.resource.map(Arc::from));
        let command = Command::Act { action, path, options: Options::default() };
        Ok(acknowledge(stack, self.submit(stack, command, terms).await?))
    }
}

/// Refuses what can be seen now to go beyond an approval. The engine refuses what shows only later.
fn hold_to(limit: &Limit, plan: &Plan) -> Result<(), Problem> {
    let beyond: Vec<_> = plan.beyond(limit).take(20).collect();
    match beyond.is_empty() {
        true => Ok(()),
        false => Err(ProblemKind::Stale.because(format!(
            "this would delete or replace {} in a way that the approved preview did not show: preview it again",
            beyond.join(", ")
        ))),
    }
}
