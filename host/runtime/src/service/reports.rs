//! The list of stacks, and the outcomes of their requests.

use std::ops::ControlFlow;

use sinter_engine::event::Life;
use sinter_engine::{Head, report};
use sinter_model::Time;
use sinter_model::id::RequestId;
use sinter_store::Store;

use super::filter::{Filter, Standing};
use super::history::{History, heads_from};
use super::refusal::no_such_stack;
use super::repair::next_try;
use super::waiting::deadline;
use super::{Secrecy, Service, StackName, events, labels, timestamp};
use crate::api::{
    Change, Detail, FilterQuery, Outcome, PageQuery, Problem, ProblemKind, Report, StackPage, StackSummary,
};

impl Service {
    pub async fn stacks(&self, query: PageQuery) -> Result<StackPage, Problem> {
        self.stacks_where(query, &FilterQuery::default()).await
    }

    pub async fn stacks_where(&self, query: PageQuery, filter: &FilterQuery) -> Result<StackPage, Problem> {
        let (size, visible, now) = (query.size()?, self.visible.clone(), self.runtime.now());
        let (filter, after) =
            (Filter::new(filter, Standing::Running)?, query.after.filter(|it| !it.is_empty()));
        after.as_deref().map(str::parse::<StackName>).transpose()?;
        let read = move |store: &Store| {
            let mut found = Vec::new();
            heads_from(store, &visible, &filter.prefix, after, |head| {
                let standing = head.outcome.map_or(Standing::Running, Standing::Ended);
                let is_shown =
                    head.life != Life::Dead && filter.admits(&head.name, &head.upkeep.labels, standing);
                found.extend(is_shown.then_some(head));
                if found.len() > size { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            let next = (found.len() > size).then(|| found[size - 1].name.to_string());
            let stacks = found.iter().take(size).map(|head| summary(store, head, now));
            Ok(StackPage { stacks: stacks.collect::<Result<_, Problem>>()?, next, warnings: Vec::new() })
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
        let (deadline, name, runtime) = (deadline(wait)?, stack.clone(), self.runtime.clone());
        if wait.is_some() {
            self.runtime.carry_on(stack);
        }
        self.until(stack, Some(deadline), move |history, late| {
            let head = history.head()?.ok_or_else(|| no_such_stack(&name))?;
            let request = request.unwrap_or(head.latest);
            let found = history.report(request)?.ok_or_else(|| no_such_traversal(&name, request))?;
            if !late && found.outcome.is_none() {
                return Ok(None);
            }
            let logs = events::logs(history, &head, &found)?;
            let mut report = Report { logs, ..whole(history, &name, found, secrecy)? };
            if request == head.latest {
                (report.labels, report.partial) = (labels::of(&head), head.partial);
                report.next_try = next_try(&head, runtime.now());
            }
            Ok(Some(report))
        })
        .await
    }
}

fn no_such_traversal(stack: &str, id: impl std::fmt::Display) -> Problem {
    let kept = sinter_engine::limits::KEPT_REQUESTS;
    ProblemKind::NotFound.because(format!("stack {stack} has no traversal {id} among its last {kept}"))
}

fn summary(store: &Store, head: &Head, now: Time) -> Result<StackSummary, Problem> {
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
        partial: head.partial,
        next_try: next_try(head, now),
        labels: labels::of(head),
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
        output_errors: found.outputs.errors.into_iter().map(|(name, why)| (name.to_string(), why)).collect(),
        ..Report::default()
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
