//! Requests that start a traversal.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_engine::request::{Command, Options, Receipt, Refusal};
use sinter_model::Value;
use sinter_model::provider::Action;

use super::conditions::{acknowledge, options};
use super::plan::{desire, destroyed};
use super::{Conditions, Service, StackName};
use crate::api::{Act, Cancel, DeleteQuery, Problem, ProblemKind, Report, Up};
use crate::preview;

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

        let desire = desire(up)?;
        let desired = desire.desired.clone();
        let replace = desire.replace.iter().map(|path| path.as_str().into()).collect();
        let found = preview::up(self.runtime.providers(), tree, desire).await?;
        options.approved.as_ref().map_or(Ok(()), |approved| hold_to(approved, &found))?;
        drop(found);
        Ok(acknowledge(stack, self.submit(stack, Command::Up { desired, replace, options }, terms).await?))
    }

    pub async fn delete(
        &self,
        stack: &StackName,
        query: DeleteQuery,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        let options = options(false, query.parallel, query.timeout.as_deref(), None)?;
        let terms = self.terms(stack, conditions, ("delete", &query)).await?;
        let receipt = match self.submit(stack, Command::Delete { options }, terms).await {
            Err(missing) if missing.kind == ProblemKind::NotFound => {
                Receipt { request: Default::default(), idle: true }
            }
            receipt => receipt?,
        };
        Ok(acknowledge(stack, receipt))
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
fn hold_to(approved: &BTreeSet<Arc<str>>, found: &preview::Preview) -> Result<(), Problem> {
    let covered = |path: &str| {
        approved.contains(path) || path.match_indices('/').any(|(end, _)| approved.contains(&path[..end]))
    };
    let beyond: Vec<_> = destroyed(found).filter(|path| !covered(path)).take(20).collect();
    match beyond.is_empty() {
        true => Ok(()),
        false => Err(ProblemKind::Stale.because(format!(
            "this would delete or replace {}, which the approved preview did not show: preview it again",
            beyond.join(", ")
        ))),
    }
}
