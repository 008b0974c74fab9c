//! `suspend`, `resume` and `act`.

use sinter_runtime::api;
use sinter_runtime::service::StackName;

use super::desired::assignments;
use super::session::Session;
use super::traversal::Detach;
use crate::error::{Error, Exit};
use crate::interrupt;

#[derive(clap::Args)]
pub struct Whole {
    /// The stack's name
    pub stack: StackName,
    #[command(flatten)]
    detach: Detach,
}

impl Whole {
    pub async fn run(self, session: &Session<'_>, action: &str) -> Result<Exit, Error> {
        self.detach.check(session)?;
        session.confirm(format!("Run {action} on each resource of {} that has it?", self.stack)).await?;
        self.detach
            .follow(
                session,
                interrupt::or_hold_back(session.client.act(&self.stack, action, &api::Act::default()))
                    .await?,
            )
            .await
    }
}

#[derive(clap::Args)]
pub struct Act {
    /// The stack's name
    pub stack: StackName,
    /// The resource's path, such as `db` or `pool/0`
    resource: String,
    /// One of those that `sinter provider inspect` lists for its type
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    action: String,
    /// An argument, as a string; KEY=@FILE takes a file's text
    #[arg(short, long, value_name = "KEY=VALUE")]
    parameter: Vec<String>,
    #[command(flatten)]
    detach: Detach,
}

impl Act {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let Self { stack, resource, action, parameter, detach } = self;
        detach.check(session)?;
        let arguments = assignments(&parameter)?;
        session.confirm(format!("Run {action} on {resource} in {stack}?")).await?;
        let act = api::Act { resource: Some(resource), arguments };
        detach
            .follow(session, interrupt::or_hold_back(session.client.act(&stack, &action, &act)).await?)
            .await
    }
}
