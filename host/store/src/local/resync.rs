//! Makes a sync that succeeds cover the writes of those that failed before it.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex};

use super::Disk;
use crate::hold;

/// After a failed sync, Linux may go on serving the pages that it could not store, and count them as clean.
/// redb would then find the failed commit whole and build on it, and a later loss of power would leave holes
/// in commits that were acknowledged. So such pages are written again before the next sync.
#[derive(Debug)]
pub(super) struct Resync {
    disk: Arc<dyn Disk>,
    /// The offsets and lengths of the writes since the last sync.
    unsynced: Mutex<Vec<(u64, usize)>>,
    /// Those of the writes whose sync failed.
    doubtful: Mutex<BTreeSet<(u64, usize)>>,
}

impl Resync {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, unsynced: Mutex::default(), doubtful: Mutex::default() }
    }

    fn write_again(&self, offset: u64, length: usize) -> io::Result<()> {
        let mut bytes = vec![0; length.min(self.disk.size()?.saturating_sub(offset) as usize)];
        if !bytes.is_empty() {
            self.disk.read(offset, &mut bytes)?;
            self.disk.write(offset, &bytes)?;
        }
        Ok(())
    }
}

impl Disk for Resync {
    fn size(&self) -> io::Result<u64> {
        self.disk.size()
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.disk.resize(size)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.disk.read(offset, buffer)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut unsynced = hold(&self.unsynced);
        self.disk.write(offset, bytes)?;
        unsynced.push((offset, bytes.len()));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut doubtful = hold(&self.doubtful);
        let covered = {
            let mut unsynced = hold(&self.unsynced);
            doubtful.iter().try_for_each(|(offset, length)| self.write_again(*offset, *length))?;
            std::mem::take(&mut *unsynced)
        };
        self.disk.sync().inspect(|()| doubtful.clear()).inspect_err(|_| doubtful.extend(covered))
    }
}
