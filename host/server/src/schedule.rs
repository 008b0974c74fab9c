//! Looks for drift on an interval and, with a repair, tries failed stacks again.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use sinter_runtime::api::{Drift, DriftStatus, FilterQuery, PageQuery, Problem};
use sinter_runtime::service::StackName;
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
    /// Never returns.
    pub(crate) async fn follow(self, api: Arc<Api>, repair: bool) {
        let checks = self.keep_checking(&api, repair);
        if repair {
            tokio::join!(checks, api.service.keep_retrying(|stack| self.covers(stack)));
        } else {
            checks.await;
        }
    }

    fn covers(&self, stack: &str) -> bool {
        self.pattern.strip_suffix('*').map_or(stack == self.pattern, |prefix| stack.starts_with(prefix))
    }

    /// The interval runs from the end of one round to the start of the next.
    async fn keep_checking(&self, api: &Api, repair: bool) {
        let mut checked = BTreeSet::new();
        loop {
            sleep(self.interval).await;
            let stacks = match self.stacks(api).await {
                Ok(stacks) => stacks,
                Err(problem) => {
                    tracing::warn!(%problem, "cannot list the stacks to check for drift");
                    continue;
                }
            };
            let checks = futures::stream::iter(stacks).map(|stack| self.check(api, stack, repair));
            let checks = checks.buffer_unordered(STACKS_AT_ONCE).filter_map(std::future::ready);
            let before = std::mem::replace(&mut checked, checks.collect().await);
            for stack in before.difference(&checked) {
                api.metrics.drifted.remove(&label(stack));
            }
        }
    }

    async fn stacks(&self, api: &Api) -> Result<Vec<StackName>, Problem> {
        let filter =
            FilterQuery { prefix: Some(self.pattern.trim_end_matches('*').into()), ..FilterQuery::default() };
        let (mut stacks, mut query) = (Vec::new(), PageQuery::default());
        loop {
            let page = api.service.stacks_where(query.clone(), &filter).await?;
            for found in page.stacks.iter().filter(|found| self.covers(&found.stack)) {
                stacks.push(found.stack.parse()?);
            }
            query.after = page.next;
            if query.after.is_none() {
                return Ok(stacks);
            }
        }
    }

    /// Gives the stack back if this host has checked it.
    async fn check(&self, api: &Api, stack: StackName, repair: bool) -> Option<StackName> {
        let checked = api.service.check_in_turn(&stack, self.interval, repair).await;
        let drift = checked
            .inspect_err(|problem| tracing::warn!(%stack, %problem, "cannot check for drift"))
            .ok()??;
        let drifted = drift.resources.iter().filter(|found| found.status != DriftStatus::Unreadable);
        api.metrics.drifted.get_or_create(&label(&stack)).set(drifted.count() as i64);
        log(&drift);
        Some(stack)
    }
}

fn label(stack: &StackName) -> Stack {
    Stack { stack: stack.to_string() }
}

fn log(drift: &Drift) {
    for found in &drift.resources {
        let properties: Vec<_> = found.differences.iter().map(|change| &*change.property).collect();
        tracing::warn!(
            stack = drift.stack,
            resource = found.name,
            status = ?found.status,
            properties = properties.join(" "),
            reason = found.reason,
            repaired_by = drift.traversal,
            "drift"
        );
    }
}
