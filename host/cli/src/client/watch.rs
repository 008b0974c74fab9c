//! A lifecycle watch that outlives its connections.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use axum::http::{HeaderName, Method};
use futures::TryStreamExt;
use sinter_runtime::api::{Life, LifeChange, ProblemKind, WatchEvent};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::{Backoff, Client, Request};
use crate::error::Error;

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

impl Client {
    /// Hands on each event about a stack's resources, or about the stacks, until `each` has had enough
    /// or the stack has gone.
    pub async fn watch(
        &self,
        stack: Option<&str>,
        mut each: impl FnMut(WatchEvent) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let target = stack.map_or("/v1/watch".into(), |stack| format!("/v1/stacks/{stack}/watch"));
        let mut seen = Seen::default();
        let mut backoff = Backoff::new();
        loop {
            let request =
                Request::new(Method::GET, target.clone()).header(LAST_EVENT_ID, seen.cursor.as_deref());
            let body = match self.stream(request).await {
                Err(Error { problem: Some(ProblemKind::Expired), .. }) if seen.cursor.take().is_some() => {
                    continue;
                }
                Err(Error { problem: Some(ProblemKind::NotFound), .. }) if seen.begun => {
                    seen.cursor = None;
                    let _ = seen.news(WatchEvent::default(), String::new()).map(each);
                    return Ok(());
                }
                body => body?,
            };
            let mut lines = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)).lines();
            let (mut id, mut data) = (String::new(), String::new());
            while let Ok(Some(line)) = lines.next_line().await {
                if let Some(value) = line.strip_prefix("id:") {
                    id = value.trim().into();
                } else if let Some(value) = line.strip_prefix("data:") {
                    data += value;
                } else if line.is_empty() && !data.is_empty() {
                    let event = serde_json::from_str(&std::mem::take(&mut data)).map_err(Error::failed)?;
                    if seen.news(event, id.clone()).is_some_and(|news| each(news).is_break()) {
                        return Ok(());
                    }
                    backoff = Backoff::new();
                }
            }
            backoff.pause().await;
        }
    }
}

/// What has been handed on, so that a new snapshot after an expired cursor can be told as changes.
#[derive(Default)]
struct Seen {
    begun: bool,
    cursor: Option<String>,
    living: BTreeMap<String, LifeChange>,
}

impl Seen {
    fn news(&mut self, event: WatchEvent, cursor: String) -> Option<WatchEvent> {
        let is_snapshot = self.cursor.replace(cursor).is_none();
        let is_first = !std::mem::replace(&mut self.begun, true);
        let mut changes = event.changes;
        if is_snapshot && !is_first {
            let mut gone = self.living.clone();
            changes.retain(|change| match gone.remove(&change.id) {
                Some(known) => known.life != change.life,
                None => change.life != Life::Dead,
            });
            changes.extend(gone.into_values().map(|known| LifeChange { life: Life::Dead, ..known }));
        }
        for change in &changes {
            match change.life {
                Life::Dead => self.living.remove(&change.id),
                Life::Alive | Life::Dying => self.living.insert(change.id.clone(), change.clone()),
            };
        }
        (is_first || !changes.is_empty()).then_some(WatchEvent { changes })
    }
}
