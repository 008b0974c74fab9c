//! `events` and `watch`, which print a line for each item.

use std::ops::ControlFlow;

use sinter_runtime::api::{EventsQuery, ProblemKind};
use sinter_runtime::service::StackName;

use super::session::Session;
use crate::client::LONG_POLL;
use crate::error::{Error, Exit};
use crate::{interrupt, render, terminal};

const PAGE: u32 = 10_000;

/// An interrupt is the usual end of a stream.
pub async fn until_interrupted(stream: impl Future<Output = Result<(), Error>>) -> Result<Exit, Error> {
    tokio::select! {
        ended = stream => ended.map(|()| Exit::Complete),
        () = interrupt::first() => Ok(Exit::Complete),
    }
}

#[derive(clap::Args)]
pub struct Events {
    /// The stack's name
    pub stack: StackName,
    /// Go on printing events as they come
    #[arg(long, short)]
    follow: bool,
    /// Also show what each operation reached and was denied
    #[arg(long)]
    audit: bool,
}

impl Events {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let wait = self.follow.then(|| LONG_POLL.into());
        let mut query = EventsQuery { limit: Some(PAGE), wait, audit: self.audit, ..EventsQuery::default() };
        let line = if session.global.json { |event: &_| terminal::json_line(event) } else { render::event };
        until_interrupted(async {
            loop {
                let page = match session.client.events(&self.stack, &query).await {
                    Err(Error { problem: Some(ProblemKind::Expired), .. })
                        if query.after.take().is_some() =>
                    {
                        terminal::note("Some events expired before they could be read.");
                        continue;
                    }
                    page => page?,
                };
                if !page.events.is_empty() {
                    terminal::print(&page.events.iter().map(line).collect::<Vec<_>>().join("\n"));
                }
                if terminal::stdout_is_closed() || !self.follow && page.next.is_none() {
                    return Ok(());
                }
                query.after = Some(page.cursor);
            }
        })
        .await
    }
}

#[derive(clap::Args)]
pub struct Watch {
    /// The stack's name; without it, the stacks themselves are watched
    pub stack: Option<StackName>,
}

impl Watch {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        until_interrupted(session.client.watch(self.stack.as_deref(), |event| {
            if session.global.json {
                terminal::print(&terminal::json_line(&event));
            } else if !event.changes.is_empty() {
                terminal::print(&event.changes.iter().map(render::life).collect::<Vec<_>>().join("\n"));
            }
            if terminal::stdout_is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }))
        .await
    }
}
