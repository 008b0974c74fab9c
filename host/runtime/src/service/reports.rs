//! The list of stacks, and the outcomes of their requests.

use std::ops::ControlFlow;

use sinter_engine::event::Life;
use sinter_engine::{Head, report};
use sinter_model::id::RequestId;
use sinter_store::Store;

use super::history::{History, heads};
use super::refusal::no_such_stack;
use super::waiting::deadline;
use super::{Secrecy, Service, StackName, timestamp};
use crate::api::{Change, Detail, Outcome, PageQuery, Problem, ProblemKind, Report, StackPage, StackSummary};

impl Service {
    pub async fn stacks(&self, query: PageQuery) -> Result<StackPage, Problem> {
        let (size, visible) = (query.size()?, self.visible.clone());
        let after = query.after.filter(|after| !after.is_empty());
        after.as_deref().map(str::parse::<StackName>).transpose()?;
        let read = move |store: &Store| {
            let mut found = Vec::new();
            heads(store, after, |head| {
                found.extend((head.life != Life::Dead && visible.covers(&head.name)).then_some(head));
                if found.len() > size { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            let next = (found.len() > size).then(|| found[size - 1].name.to_string());
            let stacks = found.iter().take(size).map(|head| summary(store, head));
            Ok(StackPage { stacks: stacks.collect::<Result<_, Problem>>()?, next })
        };
        self.runtime.read(read).await
    }

    /// The latest traversal of a stack that exists.
    pub async fn stack(
        &self,
        stack: &StackName,
        wait: Option<&str>,
        secrecy: Secrecy,
    ) -> Result<Report, Problem> {
        match self.history(stack, History::head).await? {
            Some(head) if head.life != Life::Dead => self.outcome(stack, None, wait, secrecy).await,
            _ => Err(no_such_stack(stack)),
        }
    }

    pub async fn traversal(
        &self,
        stack: &StackName,
        id: &str,
        wait: Option<&str>,
        secrecy: Secrecy,
    ) -> Result<Report, Problem> {
        let request = match id {
            "latest" => None,
            id => Some(RequestId(id.parse().map_err(|_| no_such_traversal(stack, id))?)),
        };
        self.outcome(stack, request, wait, secrecy).await
    }

    /// With no `request`, it follows whichever is the latest.
    async fn outcome(
        &self,
        stack: &StackName,
        request: Option<RequestId>,
        wait: Option<&str>,
        secrecy: Secrecy,
    ) -> Result<Report, Problem> {
        let (deadline, name) = (deadline(wait)?, stack.clone());
        if wait.is_some() {
            self.runtime.carry_on(stack);
        }
        self.until(stack, Some(deadline), move |history, late| {
            let head = history.head()?.ok_or_else(|| no_such_stack(&name))?;
            let request = request.unwrap_or(head.latest);
            let found = history.report(request)?.ok_or_else(|| no_such_traversal(&name, request))?;
            (late || found.outcome.is_some()).then(|| whole(history, &name, found, secrecy)).transpose()
        })
        .await
    }
}

fn no_such_traversal(stack: &str, id: impl std::fmt::Display) -> Problem {
    let kept = sinter_engine::limits::KEPT_REQUESTS;
    ProblemKind::NotFound.because(format!("stack {stack} has no traversal {id} among its last {kept}"))
}

fn summary(store: &Store, head: &Head) -> Result<StackSummary, Problem> {
    let reason = match head.outcome {
        None | Some(report::Outcome::Complete) => None,
        Some(_) => History::of(store, &head.name)?.report(head.latest)?.and_then(|report| report.reason),
    };
    Ok(StackSummary {
        stack: head.name.to_string(),
        id: head.id.to_string(),
        life: head.life.into(),
        traversal: head.latest.to_string(),
        outcome: head.outcome.map(Outcome::from),
        reason,
        suspended: head.suspended,
        resources: head.resources,
        updated: timestamp(head.updated),
    })
}

fn whole(history: &History, stack: &str, found: report::Report, secrecy: Secrecy) -> Result<Report, Problem> {
    let entries = history.entries(found.request)?;
    let details = report::details(&entries).into_iter().map(|(path, it)| (path.to_string(), it.into()));
    let changes = report::changes(entries).into_iter();
    let changes = changes.map(|(path, change)| (path.to_string(), Change::from(change)));
    let (nested_changes, changes) = changes.partition(|(path, _)| path.contains('/'));
    Ok(Report {
        stack: stack.into(),
        traversal: Some(found.request.to_string()),
        outcome: found.outcome.map(Outcome::from),
        reason: found.reason,
        outputs: secrecy.object(&found.outputs.values),
        changes,
        nested_changes,
        details: details.collect(),
        warnings: Vec::new(),
        output_errors: found.outputs.errors.into_iter().map(|(name, why)| (name.to_string(), why)).collect(),
    })
}

impl From<report::Outcome> for Outcome {
    fn from(outcome: report::Outcome) -> Self {
        match outcome {
            report::Outcome::Complete => Self::Complete,
            report::Outcome::Failed => Self::Failed,
            report::Outcome::RolledBack => Self::RolledBack,
            report::Outcome::Cancelled => Self::Cancelled,
            report::Outcome::Superseded => Self::Superseded,
        }
    }
}

impl From<report::Change> for Change {
    fn from(change: report::Change) -> Self {
        match change {
            report::Change::Created => Self::Created,
            report::Change::Updated => Self::Updated,
            report::Change::Replaced => Self::Replaced,
            report::Change::Deleted => Self::Deleted,
            report::Change::Kept => Self::Kept,
        }
    }
}

impl From<report::Detail> for Detail {
    fn from(detail: report::Detail) -> Self {
        match detail {
            report::Detail::Imported => Self::Imported,
            report::Detail::LookedUp => Self::LookedUp,
            report::Detail::Forgotten => Self::Forgotten,
            report::Detail::Retained => Self::Retained,
        }
    }
}
