//! The API as other software gets it: with tokens, limits and work on a schedule.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use sinter_runtime::service::Service;
use tokio::signal::unix::Signal;
use tokio::task::JoinSet;

use crate::admission::Admission;
use crate::observe::Metrics;
use crate::{Api, Keyring, Reload, Schedule, mount, reload, warnings};

const MAX_PURGE_INTERVAL: Duration = Duration::from_secs(10 * 60);

pub struct Sidecar {
    pub tokens: Keyring,
    pub files: Box<dyn Reload>,
    /// Each asks for a reload.
    pub hangups: Signal,
    /// When to look for drift, and log it.
    pub drift: Vec<Schedule>,
    /// When to look for drift, and repair it.
    pub repair: Vec<Schedule>,
    /// How long the history of a deleted stack stays.
    pub keep_deleted: Duration,
}

impl Sidecar {
    /// The routes, and the scheduled work, which goes on until the set is dropped.
    pub fn start(self, service: Service) -> (Router, JoinSet<()>) {
        let metrics = Metrics::new(&service);
        let (tokens, files) = (self.tokens, Some(self.files));
        let api = Arc::new(Api { service, tokens, files, admission: Admission::network(), metrics });
        warnings::of_files(&api);
        let (mut chores, checked) = (JoinSet::new(), api.clone());
        chores.spawn(async move { drop(warnings::of_stacks(&checked).await) });
        chores.spawn(reload::on_signal(api.clone(), self.hangups));
        chores.spawn(purge(api.service.clone(), self.keep_deleted));
        for (schedules, repair) in [(self.drift, false), (self.repair, true)] {
            for schedule in schedules {
                chores.spawn(schedule.follow(api.clone(), repair));
            }
        }
        (mount(api), chores)
    }
}

async fn purge(service: Service, age: Duration) {
    loop {
        if let Err(problem) = service.purge(age).await {
            tracing::warn!(%problem, "cannot remove the history of deleted stacks");
        }
        tokio::time::sleep(age.clamp(Duration::from_secs(1), MAX_PURGE_INTERVAL)).await;
    }
}
