//! A disk in memory that fails on purpose.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};

use sinter_store::{Disk, Memory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Writes fail, after storing their first half.
    Write,
    /// Syncs fail, and what they should have stored can still be read but is never stored, as in Linux.
    Sync,
    Full,
    /// Everything fails.
    PowerCut,
}

impl Fault {
    pub const PASSING: [Self; 3] = [Self::Write, Self::Sync, Self::Full];

    pub fn error(self) -> io::Error {
        match self {
            Self::Full => ErrorKind::StorageFull.into(),
            _ => io::Error::other(format!("injected fault: {self:?}")),
        }
    }
}

#[derive(Debug, Default)]
pub struct FaultyDisk(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    cached: Memory,
    stored: Memory,
    unsynced: Vec<(u64, Vec<u8>)>,
    /// It begins once this many more writes and syncs have been done.
    fault: Option<(Fault, usize)>,
    failures: usize,
}

impl FaultyDisk {
    pub fn fail_after(&self, steps: usize, fault: Fault) {
        self.state().fault = Some((fault, steps));
    }

    pub fn heal(&self) {
        self.state().fault = None;
    }

    pub fn failures(&self) -> usize {
        self.state().failures
    }

    /// Cuts the power, and gives the disk as it is found afterwards. `survives` chooses among the writes that
    /// were not synced.
    pub fn after_power_cut(&self, mut survives: impl FnMut() -> bool) -> Arc<Self> {
        self.fail_after(0, Fault::PowerCut);
        let (state, found) = (self.state(), State::default());
        let mut content = vec![0; state.stored.size().unwrap() as usize];
        state.stored.read(0, &mut content).unwrap();
        let size = state.cached.size().unwrap();
        let survivors = state.unsynced.iter().filter(|_| survives()).collect::<Vec<_>>();
        for copy in [&found.cached, &found.stored] {
            copy.write(0, &content).unwrap();
            if !survivors.is_empty() {
                copy.resize(size).unwrap();
            }
            survivors.iter().for_each(|(offset, bytes)| copy.write(*offset, bytes).unwrap());
        }
        Arc::new(Self(found.into()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    /// Counts a step, and fails it if one of `faults` has begun.
    fn step(&mut self, faults: &[Fault]) -> io::Result<()> {
        match &mut self.fault {
            Some((fault, 0)) if *fault == Fault::PowerCut || faults.contains(fault) => {
                self.failures += 1;
                return Err(fault.error());
            }
            Some((_, steps)) => *steps = steps.saturating_sub(1),
            None => {}
        }
        Ok(())
    }

    fn has(&self, fault: Fault) -> bool {
        self.fault == Some((fault, 0))
    }
}

impl Disk for FaultyDisk {
    fn size(&self) -> io::Result<u64> {
        self.state().cached.size()
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        let mut state = self.state();
        state.step(&[Fault::Full])?;
        state.cached.resize(size)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.state().cached.read(offset, buffer)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let result = state.step(&[Fault::Write, Fault::Full]);
        // A disk writes a sector whole or not at all.
        let half = if state.has(Fault::Write) { bytes.len() / 1024 * 512 } else { 0 };
        let written = if result.is_ok() { bytes } else { &bytes[..half] };
        state.cached.write(offset, written)?;
        state.unsynced.push((offset, written.into()));
        result
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state();
        let result = state.step(&[Fault::Sync]);
        if result.is_ok() {
            state.unsynced.iter().try_for_each(|(offset, bytes)| state.stored.write(*offset, bytes))?;
            state.stored.resize(state.cached.size()?)?;
        }
        if result.is_ok() || state.has(Fault::Sync) {
            state.unsynced.clear();
        }
        result
    }
}
