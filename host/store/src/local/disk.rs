//! What redb writes to.

use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use crate::hold;

/// A file, or a stand-in for one. Only what was synced need survive a loss of power.
pub trait Disk: Debug + Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// New bytes are zero.
    fn resize(&self, size: u64) -> io::Result<()>;
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

impl Disk for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data().inspect_err(|_| {
            // The next process must read what the disk has, and not what the cache failed to store.
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fadvise(self, 0, None, rustix::fs::Advice::DontNeed);
        })
    }
}

#[derive(Debug, Default)]
pub struct Memory(Mutex<Vec<u8>>);

impl Disk for Memory {
    fn size(&self) -> io::Result<u64> {
        Ok(hold(&self.0).len() as u64)
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        hold(&self.0).resize(size as usize, 0);
        Ok(())
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (content, start) = (hold(&self.0), offset as usize);
        buffer.copy_from_slice(content.get(start..start + buffer.len()).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut content, start) = (hold(&self.0), offset as usize);
        let size = content.len().max(start + bytes.len());
        content.resize(size, 0);
        content[start..start + bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
