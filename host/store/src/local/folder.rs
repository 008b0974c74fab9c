//! The files of a state folder.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use super::Local;
use super::home::Home;
use crate::key::KeyId;
use crate::{Error, Key, Result};

const LOCK: &str = "lock";
const STATE: &str = "state.redb";
/// Becomes `STATE` once it is whole, so that a crash on first use is not taken for damage.
const NEW_STATE: &str = "state.redb.new";
const KEY: &str = "key";
/// Becomes `KEY` once the rows are encrypted with it.
const NEXT_KEY: &str = "key.new";

#[derive(Clone, Copy)]
pub(crate) struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    /// Locks the folder, and opens or makes its state. Without `key`, the key file is used.
    pub fn open(self, key: Option<Key>) -> Result<(Local, Key)> {
        let lock = self.lock()?;
        let place = self.0.display().to_string();
        let home =
            |file: &File| Home::of(file, self.0.join(STATE)).map_err(|why| self.unwritable(STATE, why));
        match OpenOptions::new().read(true).write(true).open(self.0.join(STATE)) {
            Ok(file) => {
                let home = home(&file)?;
                let local = Local::open(Arc::new(file), &place, None, Some(lock))?.at(home);
                let id = local.key_id()?;
                let key = key.map_or_else(|| self.key_for(&id), Ok)?;
                Ok((local, key.require(&id, &format!("the state in {place}"))?))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let key = key.map_or_else(|| self.first_key(), Ok)?;
                let file = self.create(NEW_STATE)?;
                let home = home(&file)?;
                let local = Local::open(Arc::new(file), &place, Some(key.id()), Some(lock))?;
                self.rename(NEW_STATE, STATE)?;
                Ok((local.at(home), key))
            }
            Err(error) => Err(self.unwritable(STATE, error)),
        }
    }

    pub fn has_state(self) -> bool {
        // Whatever cannot be looked at is for `open` to explain.
        !fs::metadata(self.0.join(STATE)).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    pub fn stored_key(self) -> Result<Option<Key>> {
        let path = self.0.join(KEY);
        path.exists().then(|| Key::from_file(&path)).transpose()
    }

    pub fn write_next_key(self, key: &Key) -> Result<()> {
        let mut file = self.create(NEXT_KEY)?;
        writeln!(file, "{}", *key.to_base64())
            .and_then(|()| file.sync_all())
            .and_then(|()| sync_folder(self.0))
            .map_err(|error| self.unwritable(NEXT_KEY, error))
    }

    pub fn promote_next_key(self) -> Result<()> {
        self.rename(NEXT_KEY, KEY)
    }

    /// The lock goes with the process, so nobody ever has to remove it.
    fn lock(self) -> Result<File> {
        self.make().map_err(|cause| Error::Unwritable { path: self.0.into(), cause })?;
        let file = owner_only().truncate(false).open(self.0.join(LOCK));
        let file = file.map_err(|cause| Error::Unwritable { path: self.0.into(), cause })?;
        // The last holder may have removed a folder that it had no use for, and the lock with it.
        let inode = |found: io::Result<fs::Metadata>| found.ok().map(|metadata| metadata.ino());
        match file.try_lock() {
            Ok(()) if inode(file.metadata()) == inode(fs::metadata(self.0.join(LOCK))) => Ok(file),
            Ok(()) | Err(TryLockError::WouldBlock) => Err(Error::Locked(self.0.into())),
            Err(TryLockError::Error(error)) => Err(self.unwritable(LOCK, error)),
        }
    }

    fn make(self) -> io::Result<()> {
        match fs::metadata(self.0) {
            Ok(found) if found.is_dir() => return Ok(()),
            Ok(_) => return Err(io::Error::other("it is not a folder")),
            Err(_) => DirBuilder::new().recursive(true).mode(0o700).create(self.0)?,
        }
        // The default folder is inside a project, and its key must not be committed with that.
        owner_only().open(self.0.join(".gitignore"))?.write_all(b"*\n")?;
        sync_folder(&self.0.join(".."))
    }

    fn first_key(self) -> Result<Key> {
        if let Some(key) = self.stored_key()? {
            return Ok(key);
        }
        let key = Key::generate();
        self.write_next_key(&key)?;
        self.promote_next_key()?;
        Ok(key)
    }

    /// Finishes a rotation that was interrupted after its commit.
    fn key_for(self, id: &KeyId) -> Result<Key> {
        if Key::from_file(&self.0.join(NEXT_KEY)).is_ok_and(|next| next.id() == *id) {
            self.promote_next_key()?;
        }
        self.stored_key()?.ok_or_else(|| {
            Error::Key(format!(
                "the state in {} is encrypted, and its key is missing: set {}, or put back the key file {}",
                self.0.display(),
                Key::VARIABLE,
                self.0.join(KEY).display()
            ))
        })
    }

    fn create(self, name: &str) -> Result<File> {
        owner_only().truncate(true).open(self.0.join(name)).map_err(|error| self.unwritable(name, error))
    }

    fn rename(self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
            .and_then(|()| sync_folder(self.0))
            .map_err(|error| self.unwritable(to, error))
    }

    fn unwritable(self, name: &str, cause: io::Error) -> Error {
        Error::Unwritable { path: self.0.join(name), cause }
    }
}

fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
