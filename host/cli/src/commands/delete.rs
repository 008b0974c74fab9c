//! `delete`.

use sinter_runtime::api::{DeleteQuery, Outcome, ProblemKind, Report};
use sinter_runtime::service::StackName;

use super::desired::{Pace, Why};
use super::session::Session;
use super::traversal::{Detach, conclude};
use crate::error::{Error, Exit};
use crate::{interrupt, render};

#[derive(clap::Args)]
pub struct Delete {
    /// The stack's name
    pub stack: StackName,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    detach: Detach,
    #[command(flatten)]
    why: Why,
}

impl Delete {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        self.detach.check(session)?;
        let (stack, client) = (&self.stack, &session.client);
        let mut seen = None;
        if !session.global.yes {
            if let Err(Error { problem: Some(ProblemKind::NotFound), .. }) =
                interrupt::or_stop(client.stack(stack)).await
            {
                let report = Report {
                    stack: stack.to_string(),
                    outcome: Some(Outcome::Complete),
                    ..Report::default()
                };
                return Ok(conclude(session, &report).await);
            }
            let preview = interrupt::or_stop(client.preview_delete(stack)).await?;
            session.warn(&preview.warnings);
            session.present(&render::preview(&preview, &render::Extent::default()));
            session.confirm(format!("Delete {stack}?")).await?;
            seen = preview.approval.traversal;
        }
        let query = DeleteQuery {
            timeout: self.pace.timeout(),
            parallel: self.pace.parallel,
            message: self.why.message,
        };
        self.detach
            .follow(session, interrupt::or_hold_back(client.delete(stack, query, seen.as_deref())).await?)
            .await
    }
}
