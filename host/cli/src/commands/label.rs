//! `label`.

use sinter_runtime::api::{Labels, Relabel};
use sinter_runtime::service::StackName;

use super::session::Session;
use crate::error::{Error, Exit};
use crate::interrupt;
use crate::terminal::plain;

#[derive(clap::Args)]
pub struct Label {
    /// The stack's name
    pub stack: StackName,
    /// Labels to set; the others stay
    #[arg(value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Remove this label
    #[arg(long, value_name = "KEY")]
    remove: Vec<String>,
}

impl Label {
    pub fn only_reads(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let labels = if self.only_reads() {
            Labels { labels: interrupt::or_stop(session.client.stack(&self.stack)).await?.labels }
        } else {
            let removed = self.remove.into_iter().map(|key| (key, None));
            let labels = removed.chain(self.set.into_iter().map(|(key, value)| (key, Some(value)))).collect();
            interrupt::or_hold_back(session.client.label(&self.stack, &Relabel { labels })).await?
        };
        session.print(&labels, |Labels { labels }| {
            labels.iter().map(|(key, value)| format!("{}={}\n", plain(key), plain(value))).collect()
        });
        Ok(Exit::Complete)
    }
}

pub fn assignment(word: &str) -> Result<(String, String), &'static str> {
    word.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}
