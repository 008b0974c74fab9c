//! `drift`.

use serde::Serialize;
use sinter_runtime::api::{self, DriftStatus, Outcome, Report};
use sinter_runtime::service::StackName;

use super::desired::Full;
use super::session::Session;
use super::traversal::{explain, follow};
use crate::error::{Error, Exit};
use crate::{interrupt, render};

#[derive(clap::Args)]
pub struct Drift {
    /// The stack's name
    pub stack: StackName,
    /// Exit with 4 if anything has drifted
    #[arg(long)]
    check: bool,
    /// Converge what has drifted, and make again what was deleted
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    full: Full,
}

/// What `--repair` prints: how the repair ended, and what was found before it.
#[derive(Serialize)]
struct Repaired<'a> {
    #[serde(flatten)]
    report: &'a Report,
    time: &'a str,
    drifted: bool,
    in_sync: u64,
    unchecked: u64,
    resources: &'a [api::DriftedResource],
}

impl Drift {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let (stack, client) = (&self.stack, &session.client);
        if !self.repair {
            let found = interrupt::or_stop(client.drift(stack, false, None)).await?;
            session.print(&found, |found| render::drift(found, &self.full.extent()));
            return Ok(self.exit(&found));
        }
        let found = if session.global.yes {
            let found = interrupt::or_hold_back(client.drift(stack, true, None)).await?;
            session.present(&render::drift(&found, &self.full.extent()));
            found
        } else {
            let seen = interrupt::or_stop(client.stack(stack)).await?.traversal;
            let found = interrupt::or_stop(client.drift(stack, false, None)).await?;
            session.present(&render::drift(&found, &self.full.extent()));
            if found.drifted {
                session.confirm(format!("Repair {stack}?")).await?;
                interrupt::or_hold_back(client.drift(stack, true, seen.as_deref())).await?
            } else {
                found
            }
        };
        let (traversal, outcome) = (found.traversal.clone(), Some(Outcome::Complete));
        let report =
            follow(session, Report { stack: stack.to_string(), traversal, outcome, ..Report::default() })
                .await?;
        let api::Drift { time, drifted, in_sync, unchecked, resources, .. } = &found;
        let repaired = Repaired {
            report: &report,
            time,
            drifted: *drifted,
            in_sync: *in_sync,
            unchecked: *unchecked,
            resources,
        };
        session.print(&repaired, |it| render::report(it.report));
        Ok(match explain(session, &report).await {
            Exit::Complete => self.exit(&found),
            other => other,
        })
    }

    fn exit(&self, found: &api::Drift) -> Exit {
        if found.resources.iter().any(|resource| resource.status == DriftStatus::Unreadable) {
            Exit::Failed
        } else if self.check && found.drifted {
            Exit::Differences
        } else {
            Exit::Complete
        }
    }
}
