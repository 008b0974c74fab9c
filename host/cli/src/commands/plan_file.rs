//! The file of a saved plan. Only a host can read what it says.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use super::desired::read_text;
use crate::error::Error;

/// How the plans of every release begin.
const MARK: &[u8] = b"sinter-plan-";

pub fn read(path: &str) -> Result<String, Error> {
    read_text(path).map_err(|why| Error::rejected(format!("cannot read the plan {path}: {why}")))
}

/// Whole or not at all. It replaces nothing but an earlier plan, or an empty file.
pub fn write(path: &Path, plan: &str) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        // A pipe or a device is written to, and never replaced.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, format!("{plan}\n"));
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        if holds_something_else(&path)? {
            return Err(io::Error::other("that file is no plan, so it is left as it is"));
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")).canonicalize()?)?;
        writeln!(file, "{plan}")?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|why| Error::rejected(format!("cannot write the plan to {}: {why}", path.display())))
}

fn holds_something_else(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    match File::open(path) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => return Ok(false),
        file => file?.take(MARK.len() as u64).read_to_end(&mut start)?,
    };
    Ok(!MARK.starts_with(&start))
}
