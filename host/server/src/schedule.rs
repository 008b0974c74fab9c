//! Looks for drift on an interval.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use sinter_runtime::api::{CheckDrift, DriftStatus, Life, Outcome, PageQuery, Problem};
use sinter_runtime::service::{Conditions, Secrecy, StackFilter, StackName};
use tokio::time::sleep;

use super::Api;
use super::observe::Stack;

const STACKS_AT_ONCE: usize = 8;

/// `STACK=INTERVAL`, where `STACK` may end in `*`.
#[derive(Clone, Debug)]
pub struct Schedule {
    pattern: String,
    interval: Duration,
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (pattern, interval) = text.split_once('=').ok_or("expected STACK=INTERVAL, such as web=10m")?;
        if pattern != "*" {
            let name = pattern.strip_suffix('*').unwrap_or(pattern);
            name.parse::<StackName>().map_err(|problem| problem.detail)?;
        }
        match humantime::parse_duration(interval) {
            Ok(interval) if interval >= Duration::from_secs(1) => {
                Ok(Self { pattern: pattern.into(), interval })
            }
            Ok(_) => Err("the interval is at least 1s".into()),
            Err(why) => Err(format!("`{interval}` is not a duration: {why}")),
        }
    }
}

impl Schedule {
    /// Never returns. The interval runs from the end of one round to the start of the next.
    pub(crate) async fn follow(self, api: Arc<Api>, repair: bool) {
        let mut checked = Vec::new();
        loop {
            sleep(self.interval).await;
            let stacks = match self.settled_stacks(&api).await {
                Ok(stacks) => stacks,
                Err(problem) => {
                    tracing::warn!(%problem, "cannot list the stacks to check for drift");
                    continue;
                }
            };
            for stack in checked.iter().filter(|stack| stacks.binary_search(stack).is_err()) {
                api.metrics.drifted.remove(&Stack { stack: StackName::to_string(stack) });
            }
            let checks = futures::stream::iter(&stacks);
            checks.for_each_concurrent(STACKS_AT_ONCE, |stack| check(&api, stack, repair)).await;
            checked = stacks;
        }
    }

    /// The stacks that match and on which nothing runs, in order.
    async fn settled_stacks(&self, api: &Api) -> Result<Vec<StackName>, Problem> {
        let prefix = self.pattern.strip_suffix('*');
        let matching = StackFilter::Prefixes([prefix.unwrap_or(&self.pattern).to_owned()].into());
        let service = api.service.limited_to(matching);
        let (mut stacks, mut query) = (Vec::new(), PageQuery::default());
        loop {
            let page = service.stacks(query.clone()).await?;
            for found in page.stacks {
                // A repair would undo a cancel, a delete or a suspension.
                let settled = found.outcome.is_some_and(|outcome| outcome != Outcome::Cancelled);
                let wanted = found.life == Life::Alive && !found.suspended;
                if settled && wanted && (prefix.is_some() || found.stack == self.pattern) {
                    stacks.push(found.stack.parse()?);
                }
            }
            query.after = page.next;
            if query.after.is_none() {
                return Ok(stacks);
            }
        }
    }
}

async fn check(api: &Api, stack: &StackName, repair: bool) {
    match api.service.drift(stack, CheckDrift { repair }, Conditions::default(), Secrecy::Masked).await {
        Ok(drift) => {
            let drifted = drift.resources.iter().filter(|found| found.status != DriftStatus::Unreadable);
            let label = Stack { stack: stack.to_string() };
            api.metrics.drifted.get_or_create(&label).set(drifted.count() as i64);
            for found in &drift.resources {
                let properties: Vec<_> = found.differences.iter().map(|change| &*change.property).collect();
                tracing::warn!(
                    %stack,
                    resource = found.name,
                    status = ?found.status,
                    properties = properties.join(" "),
                    reason = found.reason,
                    repaired_by = drift.traversal,
                    "drift"
                );
            }
        }
        Err(problem) => tracing::warn!(%stack, %problem, "cannot check for drift"),
    }
}
