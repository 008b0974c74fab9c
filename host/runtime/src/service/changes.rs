//! Requests that start a traversal.

use std::sync::Arc;

use sinter_engine::event::Life;
use sinter_engine::plan::PlanRequest;
use sinter_engine::request::{Command, Options, Receipt, Refusal, Request};
use sinter_model::provider::Action;
use sinter_model::{Diagnostic, Value};

use super::conditions::{acknowledge, options};
use super::plan::{Rehearsal, read_ahead};
use super::{Conditions, Service, StackName, labels};
use crate::api::{Act, Cancel, DeleteQuery, Fault, Problem, ProblemKind, Report, Up};
use crate::planning::Planned;

impl Service {
    /// Whatever a preview finds wrong rejects the request before anything is written.
    pub async fn up(&self, stack: &StackName, up: Up, conditions: Conditions) -> Result<Report, Problem> {
        up.check()?;
        if up.save {
            return Err(ProblemKind::Malformed.because("`save` is for a preview"));
        }
        let terms = self.terms(stack, conditions, ("up", &up)).await?;
        let (tree, library) = tokio::join!(self.runtime.tree_to_change(stack), read_ahead(&up));
        let tree = self.with_its_tenant(stack, tree?)?;
        if let Some(receipt) = terms.replay(&tree) {
            return Ok(acknowledge(stack, receipt?));
        }
        let (head, providers) = (tree.head().clone(), self.providers(stack));
        let is_saved = up.plan.is_some();
        let mut up = self.with_sources(stack, &head, up).await?;
        let mut terms = terms.saying(up.message.as_deref())?.approved(up.approval.as_ref())?;
        if let Some(expected) = terms.expect.filter(|expected| *expected != head.latest) {
            return Err(Refusal::Outdated { expected, latest: head.latest }.into());
        }
        self.check_digest(stack, &up)?;
        if is_saved && up.rollback && !up.no_destroy && tree.is_astray() && !head.partial {
            let why = "the last run did not complete, so a rollback would reach beyond this plan: leave out --rollback";
            return Err(Refusal::Invalid(why.into()).into());
        }
        if up.refresh {
            // What is read holds only for the records that it is compared with.
            terms.expect = Some(head.latest);
        }

        let (options, labels) = (up.options()?, up.labels.take().map(labels::checked).transpose()?);
        let Rehearsal { request: PlanRequest { desired, replace }, planned, refreshed } =
            self.rehearse(stack, tree, up, library).await?;
        let Planned { mut plan, warnings } = planned;
        let command = Command::Up { desired: plan.amend(desired), replace, options };
        let (footprint, cache) = (Some(providers.footprint(&plan)), Some(std::mem::take(&mut plan.cache)));
        drop(plan);
        let request =
            Request { observed: refreshed.observed, labels, footprint, cache, ..terms.request(command) };
        let mut warnings: Vec<_> = warnings.into_iter().map(Fault::from).collect();
        let hosts_differ = self.runtime.store().cluster().is_some_and(|cluster| cluster.differing() > 0);
        if hosts_differ && head.life == Life::Dead && providers.tenant().is_none() {
            let warning =
                Diagnostic::new("this new stack is no tenant's here, and other hosts have another config")
                    .with_hint("if theirs gives it to a tenant, it may be made with the wrong providers");
            warnings.push(warning.into());
        }
        Ok(Report { warnings, ..acknowledge(stack, self.runtime.submit(stack, request).await?) })
    }

    pub async fn delete(
        &self,
        stack: &StackName,
        query: DeleteQuery,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        let options = options(false, query.parallel, query.timeout.as_deref(), None)?;
        let terms =
            self.terms(stack, conditions, ("delete", &query)).await?.saying(query.message.as_deref())?;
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
