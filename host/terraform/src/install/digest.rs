//! SHA-256 of files that may have more than a gigabyte.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use sinter_model::provider::Build;
use sinter_sandbox::native::Cache;
use sinter_sandbox::registry::write_whole;

/// It is remembered until the file changes.
pub fn of_file(path: &Path) -> io::Result<Build> {
    let note = note_on(path)?;
    let _turn = note.as_deref().map(Cache::lock);
    if let Some(known) = note.as_deref().and_then(read_note) {
        return Ok(known);
    }
    let build = copy(&mut File::open(path)?, &mut io::sink(), |_| Ok(()))?;
    note.inspect(|note| write_note(note, build));
    Ok(build)
}

/// For a file that has just been written.
pub fn remember(path: &Path, build: Build) {
    if let Ok(Some(note)) = note_on(path) {
        write_note(&note, build);
    }
}

fn note_on(path: &Path) -> io::Result<Option<PathBuf>> {
    let about = fs::metadata(path)?;
    if !about.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let stamp = (about.dev(), about.ino(), about.len(), about.modified()?, about.ctime(), about.ctime_nsec());
    Ok(Cache::open().map(|cache| cache.entry(of_text(&format!("{stamp:?}")), "digest")))
}

pub fn read_note(note: &Path) -> Option<Build> {
    fs::read(note).ok()?.try_into().ok().map(Build)
}

pub fn write_note(note: &Path, build: Build) {
    if let Err(error) = write_whole(note, &build.0) {
        tracing::warn!("cannot write {}: {error}", note.display());
    }
}

pub fn of_text(text: &str) -> Build {
    Build(Sha256::digest(text).into())
}

/// The digest of what is copied. `watch` hears how many bytes have been read, and may end the copy.
pub fn copy(
    from: &mut impl Read,
    to: &mut impl Write,
    mut watch: impl FnMut(u64) -> io::Result<()>,
) -> io::Result<Build> {
    let (mut hasher, mut buffer, mut done) = (Sha256::new(), vec![0; 1 << 18], 0);
    while let length @ 1.. = from.read(&mut buffer)? {
        done += length as u64;
        watch(done)?;
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
    Ok(Build(hasher.finalize().into()))
}
