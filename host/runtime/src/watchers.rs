//! Telling readers that there is something new to read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use crate::status::{self, Status, Stopped};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Root(Arc<str>),
    Announcements,
}

/// Holds a channel for each topic that is watched. Its value says why the root cannot go on, if so.
#[derive(Clone, Default)]
pub(crate) struct Watchers(Arc<Mutex<HashMap<Topic, watch::Sender<Option<Stopped>>>>>);

impl Watchers {
    pub fn watch(&self, topic: Topic, status: watch::Receiver<Status>) -> Watch {
        let changes = self.topics().entry(topic.clone()).or_default().subscribe();
        Watch { watchers: self.clone(), topic, changes, status }
    }

    pub fn notify(&self, topic: &Topic) {
        self.send(topic, None);
    }

    /// Tells those who wait for a root that they would wait in vain.
    pub fn fail(&self, root: &Arc<str>, reason: &str) {
        self.send(&Topic::Root(root.clone()), Some(Stopped(reason.into())));
    }

    pub fn notify_all(&self) {
        self.topics().values().for_each(|channel| channel.send_modify(|_| {}));
    }

    fn send(&self, topic: &Topic, value: Option<Stopped>) {
        if let Some(channel) = self.topics().get(topic) {
            channel.send_replace(value);
        }
    }

    fn topics(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<Option<Stopped>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Take it before reading. It has no queue, so a slow reader costs nothing and holds up nobody.
pub struct Watch {
    watchers: Watchers,
    topic: Topic,
    changes: watch::Receiver<Option<Stopped>>,
    status: watch::Receiver<Status>,
}

impl Watch {
    /// Waits for a commit since the last call, on any host. It may also wake for nothing.
    pub async fn changed(&mut self) -> Result<(), Stopped> {
        tokio::select! {
            biased;
            Ok(()) = self.changes.changed() => self.changes.borrow().clone().map_or(Ok(()), Err),
            stopped = status::stopped(&mut self.status) => Err(stopped),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut topics = self.watchers.topics();
        // The receiver must go while the lock is held, or two last watches could each count the other.
        self.changes = watch::channel(None).1;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}
