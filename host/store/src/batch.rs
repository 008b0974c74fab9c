//! The writes of one transaction, encrypted and ready for a backend.

use std::sync::Arc;

use sinter_model::commit::{Commit, Write};
use sinter_model::provider::Build;

use crate::MessageId;
use crate::backend::{ANNOUNCEMENT, row_key};
use crate::key::Sealer;

/// The commits of several roots, at most one of each.
pub struct Batch {
    pub(crate) parts: Vec<Part>,
    sealer: Sealer,
}

/// One root's share of a batch.
pub(crate) struct Part {
    pub root: Arc<str>,
    /// Whether it is running, and its builds. `None` leaves both as they are.
    pub state: Option<(bool, Vec<Build>)>,
    pub writes: Vec<Write>,
    pub announcements: Vec<Vec<u8>>,
    pub replies: Vec<(MessageId, Vec<u8>)>,
}

impl Batch {
    pub(crate) fn new(sealer: Sealer) -> Self {
        Self { parts: Vec::new(), sealer }
    }

    pub fn push(&mut self, commit: Commit) {
        let Commit { root, writes, running, builds, announcements } = commit;
        let sealer = &mut self.sealer;
        let writes = writes.into_iter().map(|write| match write {
            Write::Put(key, value) => {
                let key = row_key(&root, &key);
                let value = sealer.seal(&key, &value);
                Write::Put(key, value)
            }
            Write::Delete(key) => Write::Delete(row_key(&root, &key)),
            Write::DeleteRange(keys) => {
                Write::DeleteRange(row_key(&root, &keys.start)..row_key(&root, &keys.end))
            }
        });
        let writes = writes.collect();
        let announcements = announcements.iter().map(|entry| sealer.seal(ANNOUNCEMENT, entry)).collect();
        let state = Some((running, builds));
        self.parts.push(Part { root, state, writes, announcements, replies: Vec::new() });
    }

    /// Answers a message of the inbox in the transaction that acts on it, so that it is acted on once.
    /// Comes after the root's commit, if it has one.
    pub fn reply(&mut self, root: &Arc<str>, message: MessageId, reply: &[u8]) {
        let reply = (message, self.sealer.seal(&message.reply_context(), reply));
        match self.parts.iter_mut().rfind(|part| part.root == *root) {
            Some(part) => part.replies.push(reply),
            None => self.parts.push(Part {
                root: root.clone(),
                state: None,
                writes: Vec::new(),
                announcements: Vec::new(),
                replies: vec![reply],
            }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}
