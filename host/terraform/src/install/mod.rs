//! Finds the binary that a table's source names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use sinter_model::provider::Build;
use sinter_sandbox::native::Cache;
use sinter_sandbox::registry::write_whole;
use sinter_sandbox::{Stage, TerraformSource};

pub struct Binary {
    pub path: PathBuf,
    pub build: Build,
    /// Empty if it is not known.
    pub version: String,
}

/// Blocks. The error continues a sentence about the source.
pub fn obtain(
    _name: &str,
    source: &TerraformSource,
    _folder: Option<&Path>,
    _report: &dyn Fn(Stage),
) -> Result<Binary, String> {
    let TerraformSource::File { path, .. } = source;
    let build = digest(path).map_err(|error| format!("cannot be read: {error}"))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let version = name.split('_').find_map(|part| part.strip_prefix('v')).unwrap_or_default().into();
    Ok(Binary { path: path.clone(), build, version })
}

/// A binary may have more than a gigabyte, so its digest is remembered until the file changes.
fn digest(path: &Path) -> io::Result<Build> {
    let about = fs::metadata(path)?;
    if !about.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let stamp = (about.dev(), about.ino(), about.len(), about.modified()?, about.ctime(), about.ctime_nsec());
    let key = Build(Sha256::digest(format!("{stamp:?}")).into());
    let entry = Cache::open().map(|cache| cache.entry(key, "digest"));
    let _turn = entry.as_deref().map(Cache::lock);
    if let Some(known) = entry.as_ref().and_then(|entry| fs::read(entry).ok()?.try_into().ok()) {
        return Ok(Build(known));
    }
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    let build = Build(hasher.finalize().into());
    if let Some(Err(error)) = entry.map(|entry| write_whole(&entry, &build.0)) {
        tracing::warn!("cannot cache the digest of {}: {error}", path.display());
    }
    Ok(build)
}
