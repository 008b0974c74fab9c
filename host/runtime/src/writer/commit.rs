//! One batch: its inputs are applied, its rows committed, and only then does anything else hear of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use sinter_engine::record::encode;
use sinter_model::commit::{Commit, Write};
use sinter_store::Batch;

use super::Writer;
use super::slot::{Asker, Flushed, Taken};
use crate::CarryOn;
use crate::handle::now;
use crate::status::Stopped;
use crate::watchers::Topic;

/// The jobs of one root that are applied before the next root has its turn.
const TURN: usize = 128;
/// A batch is committed once it has this many jobs or has taken this long, whatever else is waiting.
const BATCH: usize = 8192;
const BATCH_TIME: Duration = Duration::from_millis(50);

/// The store promises to keep a build for a day after it was asked to.
const KEEP_BUILD_AGAIN: Duration = Duration::from_secs(60 * 60);

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Writer {
    pub(super) fn commit_batch(&mut self) -> Result<(), Stopped> {
        let mut batch = self.shared.store.batch();
        let mut announced = false;
        let mut parts = Vec::new();
        for root in self.take_turns() {
            let mut flushed = self.flush(&root);
            let changed = flushed.commit.is_some();
            if let Some(commit) = flushed.commit.take() {
                announced |= !commit.announcements.is_empty();
                self.add(&mut batch, commit)?;
            }
            for taken in &flushed.taken {
                if let Asker::Elsewhere { message, .. } = taken.asker {
                    batch.reply(&root, message, &encode(&taken.answer));
                }
            }
            parts.push((root, changed, flushed));
        }

        let lost = self.commit(batch)?;

        let mut answers = Vec::new();
        for (root, changed, Flushed { effects, taken, .. }) in parts {
            if lost.contains(&root) {
                self.lose(&root, taken);
                continue;
            }
            self.roots.change(&root, |slot| slot.dispatch(effects));
            answers.extend(taken);
            if changed {
                self.shared.watchers.notify(&Topic::Root(root));
            }
        }
        if announced {
            self.shared.watchers.notify(&Topic::Announcements);
        }
        // Whoever gets a receipt must find the host busy with it.
        self.publish_activity();
        for Taken { asker, answer, .. } in answers {
            if let Asker::Here(client) = asker {
                client.answer(answer.map_err(Into::into));
            }
        }
        Ok(())
    }

    /// Returns the roots that had a turn.
    fn take_turns(&mut self) -> IndexSet<Arc<str>> {
        let (began, mut jobs, mut roots) = (Instant::now(), 0, IndexSet::new());
        while jobs < BATCH
            && began.elapsed() < BATCH_TIME
            && let Some(root) = self.roots.next_in_turn()
        {
            jobs += self.roots.change(&root, |slot| {
                let faults = slot.faults();
                let count = slot.take_turn(now(), TURN);
                self.shared.metrics.faults.inc_by((slot.faults() - faults).into());
                count
            });
            roots.insert(root);
        }
        roots
    }

    fn flush(&mut self, root: &Arc<str>) -> Flushed {
        let kept_events = self.shared.kept_events.load(Ordering::Relaxed);
        self.roots.change(root, |slot| slot.flush(kept_events))
    }

    /// Adds a commit to the batch, after seeing that the store has the builds that it names.
    fn add(&mut self, batch: &mut Batch, commit: Commit) -> Result<(), Stopped> {
        for build in &commit.builds {
            if self.kept_builds.get(build).is_none_or(|asked| asked.elapsed() > KEEP_BUILD_AGAIN)
                && let Some(code) = self.setup.view(&commit.root).code(*build)
            {
                self.persist(|| self.shared.store.keep_component(*build, (*code).as_ref()))?;
                self.kept_builds.insert(*build, Instant::now());
            }
        }
        let size =
            |write: &Write| if let Write::Put(key, value) = write { key.len() + value.len() } else { 0 };
        self.shared.metrics.rows_written.inc_by(commit.writes.len() as u64);
        self.shared.metrics.bytes_written.inc_by(commit.writes.iter().map(size).sum::<usize>() as u64);
        batch.push(commit);
        Ok(())
    }

    /// Returns the roots that were left out, because their leases are lost.
    fn commit(&self, mut batch: Batch) -> Result<Vec<Arc<str>>, Stopped> {
        let mut lost = Vec::new();
        if !batch.is_empty() {
            let began = Instant::now();
            self.persist(|| self.shared.store.commit(&mut batch, &mut lost))?;
            self.shared.metrics.commits.inc();
            self.shared.metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        }
        Ok(lost)
    }

    /// Repeats `write` until it succeeds. Meanwhile no call starts, and the answers of those under way wait
    /// in memory, so that none is lost if the store comes back.
    pub(super) fn persist<T>(
        &self,
        mut write: impl FnMut() -> sinter_store::Result<T>,
    ) -> Result<T, Stopped> {
        let status = &self.shared.status;
        let (mut since, mut pause) = (None, FIRST_PAUSE);
        loop {
            let error = match write() {
                Ok(value) => {
                    if status.send_if_modified(|status| status.trouble.take().is_some()) {
                        tracing::warn!("the state can be written again, and the work goes on");
                    }
                    return Ok(value);
                }
                Err(error) => error,
            };
            self.shared.metrics.store_failures.inc();
            let since = *since.get_or_insert_with(|| {
                tracing::error!("{error}; no provider is called until it can be written");
                Instant::now()
            });
            status.send_modify(|status| status.trouble = Some((since, error.to_string())));
            let is_final = matches!(error, sinter_store::Error::Key(_) | sinter_store::Error::Newer { .. });
            if is_final || since.elapsed() >= self.patience() {
                return Err(Stopped(error.to_string()));
            }
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// How long the store may fail before the host stops, as in a crash.
    fn patience(&self) -> Duration {
        let draining = self.shared.status.borrow().draining;
        match (self.shared.carry_on, draining, self.shared.store.is_shared()) {
            (CarryOn::All, false, _) => Duration::MAX,
            (CarryOn::Asked, false, true) => Duration::from_secs(120),
            (_, true, true) => Duration::from_secs(15),
            (_, _, false) => Duration::from_secs(2),
        }
    }
}
