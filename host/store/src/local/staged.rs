//! Keeps redb from changing a file that has not been accepted yet.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use redb::{BackendError, StorageBackend};

use super::Disk;

/// Holds redb's writes in memory until the first commit.
///
/// redb writes as it opens and repairs a file, before anybody can tell whether the file is whole, of a known
/// format and encrypted with our key. Behind this, a refusal changes nothing, a command that only reads
/// writes nothing, and a full disk can still be read.
#[derive(Clone, Debug)]
pub(super) struct Staged(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    disk: Arc<dyn Disk>,
    mode: RwLock<Mode>,
    failed: AtomicBool,
}

#[derive(Debug)]
enum Mode {
    Holding(Vec<Step>),
    Direct,
    Detached,
}

#[derive(Debug)]
enum Step {
    Resize(u64),
    Write(u64, Vec<u8>),
    Sync,
}

impl Staged {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self(Arc::new(Shared { disk, mode: Mode::Holding(Vec::new()).into(), failed: false.into() }))
    }

    /// Does what was held, in order, and lets later writes through.
    pub fn release(&self) -> io::Result<()> {
        let mut mode = self.mode();
        let Mode::Holding(steps) = &*mode else { return Ok(()) };
        let disk = &self.0.disk;
        let done = disk.size().and_then(|size| {
            // A new file has nothing to protect, and the commit that follows syncs it.
            steps.iter().try_for_each(|step| match step {
                Step::Resize(size) => disk.resize(*size),
                Step::Write(offset, bytes) => disk.write(*offset, bytes),
                Step::Sync if size == 0 => Ok(()),
                Step::Sync => disk.sync(),
            })
        });
        *mode = if done.is_ok() { Mode::Direct } else { Mode::Detached };
        self.note(done)
    }

    /// Cuts redb off from the disk, so that another instance may open it.
    pub fn detach(&self) {
        *self.mode() = Mode::Detached;
    }

    /// After an error, redb refuses everything until it is opened again.
    pub fn has_failed(&self) -> bool {
        self.0.failed.load(Ordering::Relaxed)
    }

    pub fn fail(&self) {
        self.0.failed.store(true, Ordering::Relaxed);
    }

    fn mode(&self) -> RwLockWriteGuard<'_, Mode> {
        self.0.mode.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn note<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|_| self.fail())
    }

    fn inspect<T>(&self, look: impl FnOnce(&dyn Disk, &[Step]) -> io::Result<T>) -> Result<T, BackendError> {
        let result = match &*self.0.mode.read().unwrap_or_else(PoisonError::into_inner) {
            Mode::Holding(steps) => look(&*self.0.disk, steps),
            Mode::Direct => look(&*self.0.disk, &[]),
            Mode::Detached => Err(detached()),
        };
        Ok(self.note(result)?)
    }

    fn change(
        &self,
        held: impl FnOnce() -> Step,
        direct: impl FnOnce(&dyn Disk) -> io::Result<()>,
    ) -> Result<(), BackendError> {
        // Readers go on during a sync, so the exclusive lock is taken only to hold a step.
        let holding = matches!(*self.0.mode.read().unwrap_or_else(PoisonError::into_inner), Mode::Holding(_));
        if holding && let Mode::Holding(steps) = &mut *self.mode() {
            steps.push(held());
            return Ok(());
        }
        self.inspect(|disk, _| direct(disk))
    }
}

impl StorageBackend for Staged {
    fn len(&self) -> Result<u64, BackendError> {
        self.inspect(size_after)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        self.inspect(|disk, steps| match steps {
            [] => disk.read(offset, buffer),
            _ => read_after(disk, steps, offset, buffer),
        })
    }

    fn set_len(&self, size: u64) -> Result<(), BackendError> {
        self.change(|| Step::Resize(size), |disk| disk.resize(size))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.change(|| Step::Sync, |disk| disk.sync())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
        self.change(|| Step::Write(offset, bytes.to_vec()), |disk| disk.write(offset, bytes))
    }
}

fn detached() -> io::Error {
    io::Error::other("the file was closed")
}

fn size_after(disk: &dyn Disk, steps: &[Step]) -> io::Result<u64> {
    Ok(steps.iter().fold(disk.size()?, grow))
}

fn grow(size: u64, step: &Step) -> u64 {
    match step {
        Step::Resize(size) => *size,
        Step::Write(offset, bytes) => size.max(offset + bytes.len() as u64),
        Step::Sync => size,
    }
}

/// Reads what the disk would hold after `steps`.
fn read_after(disk: &dyn Disk, steps: &[Step], offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    let size = disk.size()?;
    let end = offset.saturating_add(buffer.len() as u64);
    if end > steps.iter().fold(size, grow) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let index = |position: u64| (position.clamp(offset, end) - offset) as usize;
    let (stored, beyond) = buffer.split_at_mut(index(size));
    if !stored.is_empty() {
        disk.read(offset, stored)?;
    }
    beyond.fill(0);
    for step in steps {
        match step {
            Step::Resize(size) => buffer[index(*size)..].fill(0),
            Step::Write(start, bytes) => {
                let overlap = &mut buffer[index(*start)..index(start + bytes.len() as u64)];
                let skipped = (offset.saturating_sub(*start) as usize).min(bytes.len());
                overlap.copy_from_slice(&bytes[skipped..][..overlap.len()]);
            }
            Step::Sync => {}
        }
    }
    Ok(())
}
