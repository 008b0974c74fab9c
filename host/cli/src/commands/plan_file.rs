//! The file of a saved plan. Only a host can read what it says.

use std::io::{self, Write};
use std::path::Path;

use super::desired::read_text;
use crate::error::Error;

pub fn read(path: &str) -> Result<String, Error> {
    read_text(path).map_err(|why| Error::rejected(format!("cannot read the plan {path}: {why}")))
}

/// Whole or not at all.
pub fn write(path: &Path, plan: &str) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        // A pipe or a device is written to, and never replaced.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, format!("{plan}\n"));
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
        writeln!(file, "{plan}")?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|why| Error::rejected(format!("cannot write the plan to {}: {why}", path.display())))
}
