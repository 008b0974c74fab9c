//! The host's own affairs: readiness, backups, and forgetting deleted stacks.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use futures::Stream;
use sinter_engine::event::Life;
use sinter_engine::request::{Command, Request};
use sinter_store::Store;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::history::heads;
use super::waiting::stopping;
use super::{Service, StackFilter};
use crate::api::{Problem, ProblemKind};
use crate::{Health, SubmitError};

const CHUNK_BYTES: usize = 64 * 1024;
/// A backup holds a snapshot, beside which the store reuses no room. So a client may not stall it for long.
const MAX_STALL: Duration = Duration::from_secs(10);
/// Bytes that earn a second of patience back. One chunk must not earn all of it, since a connection may take one
/// into its buffer though the client has read nothing.
const MIN_PACE: f64 = 64.0 * 1024.0;

impl Service {
    pub fn readiness(&self) -> Result<(), Problem> {
        self.runtime.store().check().map_err(|why| ProblemKind::Unavailable.because(why))?;
        match self.runtime.health() {
            Health::Working if !self.closed.is_cancelled() => Ok(()),
            Health::Working | Health::Draining => Err(stopping()),
            Health::Paused(why) | Health::Stopped(why) => Err(ProblemKind::Unavailable.because(why)),
        }
    }

    /// A stream that ends in an error is not a whole backup.
    pub fn backup(&self) -> impl Stream<Item = io::Result<Vec<u8>>> + use<> {
        let (sender, mut chunks) = mpsc::channel(4);
        let store = self.runtime.store().clone();
        let mut writing = Some(tokio::task::spawn_blocking(move || {
            let mut out = BufWriter::with_capacity(CHUNK_BYTES, Chunks { sender, patience: MAX_STALL });
            let written = store.backup(&mut out).map_err(io::Error::other).and_then(|_| out.flush());
            // Dropping the buffer would wait for the client once more.
            drop(out.into_parts());
            written.inspect_err(|error| tracing::warn!(%error, "a backup was given up"))
        }));
        futures::stream::poll_fn(move |context| {
            if let Some(chunk) = std::task::ready!(chunks.poll_recv(context)) {
                return Some(Ok(chunk)).into();
            }
            let Some(task) = &mut writing else { return None.into() };
            let ended = std::task::ready!(std::pin::Pin::new(task).poll(context));
            writing = None;
            ended.map_err(io::Error::other).flatten().err().map(Err).into()
        })
    }

    /// Removes the history of the stacks that were deleted longer ago than `age`.
    pub async fn purge(&self, age: Duration) -> Result<(), Problem> {
        let now = self.runtime.now();
        let find = move |store: &Store| {
            let mut old = Vec::new();
            heads(store, &StackFilter::All, |head| {
                old.extend((head.life == Life::Dead && now.since(head.updated) >= age).then_some(head));
                ControlFlow::Continue(())
            })
            .map(|()| old)
        };
        for head in self.runtime.read(find).await? {
            let request = Request { expect: Some(head.latest), ..Command::Purge.into() };
            match self.runtime.submit(&head.name, request).await {
                // The name is in use again.
                Ok(_) | Err(SubmitError::Refused(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

struct Chunks {
    sender: mpsc::Sender<Vec<u8>>,
    patience: Duration,
}

fn patience_after(patience: Duration, waited: Duration, bytes: usize) -> Duration {
    (patience.saturating_sub(waited) + Duration::from_secs_f64(bytes as f64 / MIN_PACE)).min(MAX_STALL)
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        let began = Instant::now();
        let sent = Handle::current().block_on(self.sender.send_timeout(chunk.to_vec(), self.patience));
        self.patience = patience_after(self.patience, began.elapsed(), chunk.len());
        sent.map(|()| chunk.len()).map_err(|_| io::Error::other("the client has stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_that_a_stalled_connection_buffers_earns_one_second_and_a_fast_client_keeps_all() {
        assert_eq!(patience_after(MAX_STALL, MAX_STALL, CHUNK_BYTES), Duration::from_secs(1));
        assert_eq!(patience_after(MAX_STALL, Duration::from_millis(5), CHUNK_BYTES), MAX_STALL);
    }
}
