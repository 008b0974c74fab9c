//! Seeing an accepted request through, and the commands `wait` and `cancel`, which do nothing else.

use sinter_runtime::api::{Outcome, ProblemKind, Report};
use sinter_runtime::service::StackName;

use super::session::Session;
use crate::error::{Error, Exit};
use crate::progress::Progress;
use crate::{interrupt, render, terminal};

#[derive(clap::Args)]
pub struct Detach {
    /// Return as soon as the server has accepted the request
    #[arg(long)]
    detach: bool,
}

impl Detach {
    pub fn check(&self, session: &Session<'_>) -> Result<(), Error> {
        if self.detach && session.global.server.is_none() {
            return Err(Error::rejected(
                "--detach needs a server to go on with the work: start `sinter serve`, and pass --server URL",
            ));
        }
        Ok(())
    }

    async fn report(&self, session: &Session<'_>, accepted: Report) -> Result<Report, Error> {
        session.warn(&accepted.warnings);
        if self.detach {
            return Ok(accepted);
        }
        Ok(Report { warnings: accepted.warnings.clone(), ..follow(session, accepted).await? })
    }

    pub async fn follow(&self, session: &Session<'_>, accepted: Report) -> Result<Exit, Error> {
        Ok(conclude(session, &self.report(session, accepted).await?).await)
    }
}

/// Shows a request's progress until it has an outcome. An interrupt cancels it.
pub async fn follow(session: &Session<'_>, accepted: Report) -> Result<Report, Error> {
    let Some(traversal) = accepted.traversal.as_deref() else { return Ok(accepted) };
    let (stack, client) = (&accepted.stack, &session.client);
    let outcome = async {
        tokio::select! {
            report = client.outcome(stack, traversal) => return report,
            () = interrupt::first() => {}
        }
        terminal::note("Cancelling, and waiting for the calls under way. Press Ctrl-C again to exit now.");
        match client.cancel(stack, false, Some(traversal)).await {
            Ok(Report { traversal: Some(cancel), .. }) => drop(client.outcome(stack, &cancel).await?),
            // It has ended, or what runs now is somebody else's.
            Ok(_) | Err(Error { problem: Some(ProblemKind::Stale | ProblemKind::NotFound), .. }) => {}
            Err(error) => return Err(error),
        }
        client.outcome(stack, traversal).await
    };
    Progress::new(client, stack, traversal, session.global.json).during(outcome).await.map_err(|error| {
        let wait = session.global.suggest(&format!("wait {stack}"));
        Error::failed(format!("{error}\nTraversal {traversal} was accepted, and `{wait}` carries it on."))
    })
}

/// Prints a report. One that is not complete ends with what failed, why, and what to run next.
pub async fn conclude(session: &Session<'_>, report: &Report) -> Exit {
    session.print(report, render::report);
    explain(session, report).await
}

/// As [`conclude`], for a command that has printed its result.
pub async fn explain(session: &Session<'_>, report: &Report) -> Exit {
    let outcome = report.outcome.unwrap_or(Outcome::Accepted);
    let troubled = match outcome {
        Outcome::Failed => {
            interrupt::or_stop(session.client.resources(&report.stack)).await.unwrap_or_default()
        }
        _ => Vec::new(),
    };
    if let Some(ending) = render::ending(report, &troubled, session.global) {
        terminal::note(&ending);
    }
    outcome.into()
}

/// An interrupt only ends the waiting: the work may be somebody else's.
pub async fn wait(session: &Session<'_>, stack: &str) -> Result<Exit, Error> {
    let client = &session.client;
    let report = interrupt::or_stop(async {
        let report = client.traversal(stack, "latest").await?;
        match report.traversal.as_deref().filter(|_| report.outcome.is_none()) {
            Some(running) => {
                Progress::new(client, stack, running, session.global.json)
                    .during(client.outcome(stack, "latest"))
                    .await
            }
            None => Ok(report),
        }
    });
    let report = report.await.map_err(|error| match error.outcome {
        Outcome::Cancelled => {
            let cancel = session.global.suggest(&format!("cancel {stack}"));
            Error::cancelled(format!("stopped waiting; to stop the work too, run `{cancel}`"))
        }
        _ => error,
    })?;
    Ok(conclude(session, &report).await)
}

#[derive(clap::Args)]
pub struct Cancel {
    /// The stack's name
    pub stack: StackName,
    /// Then go back to the last state that was complete
    #[arg(long)]
    rollback: bool,
    #[command(flatten)]
    detach: Detach,
}

impl Cancel {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        self.detach.check(session)?;
        let stack = &self.stack;
        // Stopping is urgent and changes no object, so only a rollback is asked about.
        if self.rollback {
            session
                .confirm(format!("Stop what runs on {stack}, and go back to its last complete state?"))
                .await?;
        }
        let accepted = interrupt::or_hold_back(session.client.cancel(stack, self.rollback, None)).await?;
        let report = self.detach.report(session, accepted).await?;
        if report.outcome != Some(if self.rollback { Outcome::RolledBack } else { Outcome::Cancelled }) {
            return Ok(conclude(session, &report).await);
        }
        session.print(&report, render::report);
        Ok(Exit::Complete)
    }
}
