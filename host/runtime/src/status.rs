//! What the writer tells the rest of the process about itself.

use std::time::{Duration, Instant};

use tokio::sync::watch;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Working,
    /// The store fails, for this reason. No call starts, and the writer keeps trying.
    Paused(String),
    Draining,
    Stopped(String),
}

/// No more progress will be made here, for this reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Stopped(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    /// Since when the store has failed, and why it last did.
    pub trouble: Option<(Instant, String)>,
    pub draining: bool,
    pub stopped: Option<Stopped>,
}

impl Status {
    pub fn health(&self) -> Health {
        match self {
            Self { stopped: Some(Stopped(reason)), .. } => Health::Stopped(reason.clone()),
            Self { trouble: Some((_, reason)), .. } => Health::Paused(reason.clone()),
            Self { draining: true, .. } => Health::Draining,
            _ => Health::Working,
        }
    }
}

/// It changes far more often than the [`Status`], which every watch follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Activity {
    /// Some root is being carried on.
    pub busy: bool,
    /// Some effect has yet to end, or its result to be committed.
    pub calling: bool,
}

pub(crate) async fn stopped(status: &mut watch::Receiver<Status>) -> Stopped {
    let found = status.wait_for(|status| status.stopped.is_some()).await;
    found.ok().and_then(|status| status.stopped.clone()).unwrap_or_else(|| Stopped(GONE.into()))
}

/// Ends, with the reason, once the store has failed for `grace` on end.
pub(crate) async fn troubled_for(mut status: watch::Receiver<Status>, grace: Duration) -> String {
    loop {
        let trouble = status.borrow_and_update().trouble.clone();
        let left = match trouble {
            Some((since, reason)) if since.elapsed() >= grace => return reason,
            Some((since, _)) => grace.saturating_sub(since.elapsed()),
            None => Duration::MAX,
        };
        if let Ok(Err(_)) = tokio::time::timeout(left, status.changed()).await {
            return GONE.into();
        }
    }
}

pub(crate) const GONE: &str = "the host has stopped";
