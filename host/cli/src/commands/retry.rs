//! `retry`.

use sinter_runtime::service::StackName;

use super::session::Session;
use super::traversal::Detach;
use crate::error::{Error, Exit};
use crate::interrupt;

#[derive(clap::Args)]
pub struct Retry {
    /// The stack's name
    pub stack: StackName,
    #[command(flatten)]
    detach: Detach,
}

impl Retry {
    /// It asks nothing, since it does only what was approved for the request that failed.
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        self.detach.check(session)?;
        let accepted = interrupt::or_hold_back(session.client.retry(&self.stack)).await?;
        self.detach.follow(session, accepted).await
    }
}
