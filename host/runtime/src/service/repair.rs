//! Keeping a stack converged: trying a failed request again, and looking for drift in turns with other hosts.
//!
//! The time of the next try and of the last check are in the stack's head, and the engine takes or refuses each
//! step. So any number of hosts may do this at once, and none has anything to hand over.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use sinter_engine::Head;
use sinter_engine::event::Life;
use sinter_engine::record::upkeep::NextTry;
use sinter_engine::report::Outcome;
use sinter_engine::request::chore::Chore;
use sinter_engine::request::{Command, Refusal};
use sinter_model::Time;
use sinter_store::Store;
use tokio::time::{sleep, timeout};

use super::conditions::acknowledge;
use super::feed::ended_after;
use super::history::{History, heads};
use super::waiting::REST;
use super::{Conditions, Secrecy, Service, StackFilter, StackName};
use crate::SubmitError;
use crate::api::{CheckDrift, Drift, DriftStatus, Problem, Report};

/// Failures are learnt of from the log. All stacks are looked at this often, for those that something went wrong with.
const ROUND: Duration = Duration::from_secs(30);
const AFTER_TROUBLE: Duration = Duration::from_secs(2);
const STACKS_AT_ONCE: usize = 16;
/// A try that is this late is not shown, since no host is going to make it.
const OVERDUE: Duration = Duration::from_secs(60);

impl Service {
    /// Carries the request that failed out once more, within the limits that it had.
    pub async fn retry(&self, stack: &StackName, conditions: Conditions) -> Result<Report, Problem> {
        let terms = self.terms(stack, conditions, "retry").await?;
        Ok(acknowledge(stack, self.submit(stack, Command::Chore(Chore::Retry), terms).await?))
    }

    /// Tries each of these stacks again whenever it has failed, with back-off. It never returns.
    pub async fn keep_retrying(&self, covers: impl Fn(&str) -> bool + Sync) {
        loop {
            if let Err(problem) = self.retry_for_a_round(&covers).await {
                tracing::warn!(%problem, "cannot find the stacks to try again");
                sleep(AFTER_TROUBLE).await;
            }
        }
    }

    async fn retry_for_a_round(&self, covers: &(impl Fn(&str) -> bool + Sync)) -> Result<(), Problem> {
        let mut commits = self.runtime.watch_announcements();
        let (mut position, mut failed) = self.runtime.read(all_failed).await?;
        let (end, mut planned) = (self.runtime.now() + ROUND, BTreeMap::<Arc<str>, Time>::new());
        while self.runtime.now() < end {
            let now = self.runtime.now();
            planned.extend(failed.into_iter().filter(|stack| covers(stack)).map(|stack| (stack, now)));
            let due: Vec<_> =
                planned.extract_if(.., |_, time| *time <= now).map(|(stack, _)| stack).collect();
            let mut steps = futures::stream::iter(due)
                .map(|stack| async move { (self.step_toward_retry(&stack).await, stack) })
                .buffer_unordered(STACKS_AT_ONCE);
            while let Some((next, stack)) = steps.next().await {
                match next {
                    Ok(next) => planned.extend(next.map(|time| (stack, time))),
                    Err(problem) => tracing::warn!(%stack, %problem, "cannot try the stack again"),
                }
            }

            sleep(REST).await;
            let pause =
                planned.values().fold(end, |soonest, time| soonest.min(*time)).since(self.runtime.now());
            timeout(pause, self.changed(&mut commits)).await.unwrap_or(Ok(()))?;
            (position, failed) = self.runtime.read(move |store| failed_after(store, position)).await?;
        }
        Ok(())
    }

    /// Plans a failed stack's next try, or makes it if it is due. Gives the time to come back at.
    async fn step_toward_retry(&self, stack: &str) -> Result<Option<Time>, Problem> {
        let stack: &StackName = &stack.parse()?;
        let mut head = self.history(stack, History::head).await?;
        if head.as_ref().is_some_and(|head| has_failed(head) && head.upkeep.next_try.is_none()) {
            self.try_chore(stack, Chore::PlanRetry).await?;
            head = self.history(stack, History::head).await?;
        }
        let planned = |head: Option<Head>| head.and_then(|head| head.upkeep.next_try);
        let Some(NextTry::At(time)) = planned(head) else { return Ok(None) };
        if time > self.runtime.now() {
            return Ok(Some(time));
        }
        match self.try_chore(stack, Chore::PlannedRetry).await? {
            None => tracing::info!(%stack, "trying again"),
            // Nobody has come first, so the stack stays failed until a person acts.
            Some(refusal)
                if planned(self.history(stack, History::head).await?) == Some(NextTry::At(time)) =>
            {
                return Err(refusal.into());
            }
            Some(_) => {}
        }
        Ok(None)
    }

    /// Looks for drift as a schedule with this interval does. `None` if it is another host's turn, or the stack is
    /// in no state for it.
    pub async fn check_in_turn(
        &self,
        stack: &StackName,
        interval: Duration,
        repairs: bool,
    ) -> Result<Option<Drift>, Problem> {
        let Some(head) = self.history(stack, History::head).await?.filter(is_settled) else {
            return Ok(None);
        };
        if self.runtime.store().is_shared()
            && !(head.upkeep.is_check_due(self.runtime.now(), interval, repairs)
                && self.try_chore(stack, Chore::BeginCheck { interval, repairs }).await?.is_none())
        {
            return Ok(None);
        }
        let check = async |repair, head: &Head| {
            let expected = Some(super::Expected::OneOf(vec![head.latest.to_string()])).filter(|_| repair);
            self.drift(
                stack,
                CheckDrift { repair },
                Conditions { expected, ..of_schedule() },
                Secrecy::Masked,
            )
            .await
        };
        let is_left_to_retries = has_failed(&head) && head.upkeep.next_try != Some(NextTry::Pointless);
        let drift = check(repairs && !is_left_to_retries, &head).await?;
        // A retry reads no object, so what has changed outside since the failure still needs a repair.
        let is_new =
            drift.resources.iter().any(|it| it.status != DriftStatus::Unreadable && it.reason.is_none());
        if repairs && is_left_to_retries && is_new && head.upkeep.next_try != Some(NextTry::Stopped) {
            return check(true, &head).await.map(Some);
        }
        Ok(Some(drift))
    }

    /// Gives the refusal, if there is one, as when another host or a person has come first.
    async fn try_chore(&self, stack: &StackName, chore: Chore) -> Result<Option<Refusal>, Problem> {
        let terms = self.terms(stack, of_schedule(), ()).await?;
        match self.runtime.submit(stack, terms.request(Command::Chore(chore))).await {
            Ok(_) => Ok(None),
            Err(SubmitError::Refused(refusal)) => {
                tracing::debug!(%stack, %refusal, "scheduled work was refused");
                Ok(Some(refusal))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// When the stack is tried again, as it is shown.
pub fn next_try(head: &Head, now: Time) -> Option<String> {
    match head.upkeep.next_try {
        Some(NextTry::At(time)) if now.since(time) < OVERDUE => Some(super::timestamp(time)),
        _ => None,
    }
}

fn of_schedule() -> Conditions {
    Conditions { actor: Some("schedule".into()), ..Conditions::default() }
}

fn has_failed(head: &Head) -> bool {
    head.outcome == Some(Outcome::Failed)
}

/// A repair would undo a cancel, a delete or a suspension.
fn is_settled(head: &Head) -> bool {
    head.outcome.is_some_and(|outcome| outcome != Outcome::Cancelled)
        && head.life == Life::Alive
        && !head.suspended
}

/// A position in the log, and the stacks that had failed by then.
fn all_failed(store: &Store) -> Result<(u64, Vec<Arc<str>>), Problem> {
    let (position, mut failed) = (store.announcements(0, 0)?.last, Vec::new());
    heads(store, &StackFilter::All, |head| {
        failed.extend(has_failed(&head).then_some(head.name));
        ControlFlow::Continue(())
    })?;
    Ok((position, failed))
}

fn failed_after(store: &Store, mut position: u64) -> Result<(u64, Vec<Arc<str>>), Problem> {
    let ended = ended_after(store, &mut position)?.into_iter();
    Ok((position, ended.filter(|(_, outcome)| *outcome == Outcome::Failed).map(|(stack, _)| stack).collect()))
}
