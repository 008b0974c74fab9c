//! Notices that the state's file is no longer where the next process would look for it.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub(crate) struct Home {
    path: PathBuf,
    file: (u64, u64),
}

impl Home {
    pub fn of(file: &File, path: PathBuf) -> io::Result<Self> {
        Ok(Self { path, file: identity(&file.metadata()?) })
    }

    /// An open file can still be written once it is removed, and all of that would be lost.
    pub fn check(&self) -> Result<(), String> {
        let fate = match fs::metadata(&self.path) {
            Ok(found) if identity(&found) == self.file => return Ok(()),
            Ok(_) => "was replaced",
            Err(error) if error.kind() == io::ErrorKind::NotFound => "was removed or moved",
            Err(error) => return Err(format!("cannot look at {}: {error}", self.path.display())),
        };
        Err(format!(
            "{} {fate} while this process used it. Move it back, or save what this process still has with \
             `sinter backup --server`, and stop it",
            self.path.display()
        ))
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
