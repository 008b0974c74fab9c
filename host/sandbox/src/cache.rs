//! The user's own cache of precompiled and downloaded components.
//!
//! Precompiled code is native code, so the folder is used only if nobody else can write to it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sinter_model::provider::Build;

/// Precompiled code that nothing has read for so long is removed.
const UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// `None` if there is no folder that can be trusted. Everything then works, but slowly.
    pub fn open() -> Option<Self> {
        let chosen = std::env::var_os("SINTER_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("sinter")))?;
        let cache = Self::at(&folder);
        cache
            .inspect_err(|error| tracing::warn!("not caching providers in {}: {error}", folder.display()))
            .ok()
    }

    fn at(folder: &Path) -> io::Result<Self> {
        let folder = folder.join("providers");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let metadata = fs::metadata(&folder)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            return Err(io::Error::other("somebody else can write there"));
        }
        Ok(Self { folder })
    }

    /// A downloaded component. It is checked against its digest whenever it is read.
    pub fn component(&self, build: Build) -> PathBuf {
        self.folder.join(format!("{}.wasm", hex::encode(build.0)))
    }

    /// Anything else that is known of a build, and can be found out again.
    pub fn entry(&self, build: Build, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", hex::encode(build.0)))
    }

    pub fn precompiled(&self, build: Build, compatibility: u64) -> PathBuf {
        self.folder.join(format!("{}-{compatibility:016x}.cwasm", hex::encode(build.0)))
    }

    /// The files in which any release of the engine has kept a build's manifest.
    pub fn manifests(&self, build: Build) -> impl Iterator<Item = PathBuf> + use<> {
        let prefix = format!("{}-", hex::encode(build.0));
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_one = move |name: &str| name.starts_with(&prefix) && name.ends_with(".json");
        entries.filter(move |entry| entry.file_name().to_str().is_some_and(&is_one)).map(|entry| entry.path())
    }

    /// Waits until no other process compiles this entry. The kernel frees the lock if its holder dies.
    pub fn lock(entry: &Path) -> io::Result<File> {
        let file = File::create(entry.with_extension("lock"))?;
        file.lock()?;
        Ok(file)
    }

    pub fn prune(&self) {
        for path in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let read = fs::metadata(&path).and_then(|metadata| metadata.accessed());
            let unused = read.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > UNUSED));
            // A downloaded provider stays, so that its project keeps working offline.
            if unused
                && path.extension().is_none_or(|extension| extension != "wasm" && extension != "provider")
            {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Replaces a file whole, so that a reader, or a process that has mapped it, never sees it change.
/// The file keeps its permissions, and a symbolic link to it stays one.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o644), |file| file.permissions());
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_others_can_write_is_not_trusted() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::at(home.path()).unwrap();
        fs::set_permissions(&cache.folder, Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::at(home.path()).is_err());
    }
}
