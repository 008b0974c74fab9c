//! Which configs the other servers have. Each tells its own with every heartbeat, so nothing is stored.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::membership::HostId;
use crate::hold;

/// A host that has missed a few heartbeats no longer counts.
const MEMORY: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(super) struct Peers {
    own: Mutex<Option<String>>,
    heard: Mutex<HashMap<HostId, (String, Instant)>>,
}

impl Peers {
    pub fn set_own(&self, fingerprint: String) {
        *hold(&self.own) = Some(fingerprint);
    }

    /// What this host tells the others, if it has a config to tell of.
    pub fn payload(&self, sender: HostId) -> Option<String> {
        hold(&self.own).as_ref().map(|fingerprint| format!("{sender} config {fingerprint}"))
    }

    /// Ignores a payload of any other kind.
    pub fn hear(&self, payload: &str, own: Option<HostId>) {
        if let Some((sender, fingerprint)) = payload.split_once(" config ")
            && let Ok(sender) = sender.parse()
            && Some(sender) != own
        {
            let mut heard = hold(&self.heard);
            heard.retain(|_, (_, when)| when.elapsed() < MEMORY);
            heard.insert(sender, (fingerprint.into(), Instant::now()));
        }
    }

    pub fn count(&self) -> usize {
        hold(&self.heard).values().filter(|(_, when)| when.elapsed() < MEMORY).count()
    }

    pub fn differing(&self) -> usize {
        let Some(own) = hold(&self.own).clone() else { return 0 };
        hold(&self.heard).values().filter(|(theirs, when)| *theirs != own && when.elapsed() < MEMORY).count()
    }
}
