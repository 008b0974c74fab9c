//! `feed`.

use sinter_runtime::api::{FeedEntry, FeedQuery, FilterQuery};

use super::filter::Filter;
use super::session::Session;
use super::stream::until_interrupted;
use crate::client::LONG_POLL;
use crate::error::{Error, Exit};
use crate::{render, terminal};

#[derive(clap::Args)]
pub struct Feed {
    /// Go on printing entries as they come
    #[arg(long, short)]
    follow: bool,
    /// Start after the entry with this id, which --json gives, or `now`
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    #[command(flatten)]
    filter: Filter,
}

impl Feed {
    /// A cursor that has expired is an error, since whoever reads the feed must know of a gap.
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let mut query =
            FeedQuery { after: self.after, limit: None, wait: self.follow.then(|| LONG_POLL.into()) };
        let filter = FilterQuery::from(self.filter);
        let line: fn(&FeedEntry) -> String =
            if session.global.json { |entry| terminal::json_line(entry) } else { render::feed_entry };
        until_interrupted(async {
            loop {
                let page = session.client.feed(&query, &filter).await?;
                if !page.entries.is_empty() {
                    terminal::print(&page.entries.iter().map(line).collect::<Vec<_>>().join("\n"));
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
