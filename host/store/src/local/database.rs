//! Opening redb, and opening it again after the disk has failed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use redb::{Database, ReadableDatabase};
use sinter_model::provider::Build;

use super::Disk;
use super::home::Home;
use super::resync::Resync;
use super::staged::Staged;
use super::tables::{self, Reader, Writer};
use crate::backend::{Backend, FORMAT, Numbered, Replace, Sink, View, not_empty, require_format};
use crate::batch::Part;
use crate::key::KeyId;
use crate::{Error, Result, Root, Row, hold};

/// Running stacks are in the engine's memory, and the operating system caches the file too.
const CACHE: usize = 32 << 20;

pub(crate) struct Local {
    place: Arc<str>,
    /// `None` once closed.
    file: Mutex<Option<OpenFile>>,
    /// The last cursor of the last commit that is known to be durable. A commit that is tried again thus
    /// writes over its own announcements.
    cursor: Mutex<u64>,
    /// The builds that this process has asked to keep.
    in_use: Mutex<BTreeSet<Build>>,
    /// The file has an older release's format, until the first commit.
    is_older: AtomicBool,
    home: Option<Home>,
}

struct OpenFile {
    instance: Arc<Instance>,
    disk: Arc<dyn Disk>,
    /// Comes last, so that it is released after redb's last write.
    _lock: Option<File>,
}

struct Instance {
    database: Database,
    staged: Staged,
}

impl Instance {
    fn open(disk: &Arc<dyn Disk>, place: &str) -> Result<Arc<Self>> {
        let staged = Staged::new(disk.clone());
        // Checking every page finds damage before anything is done about the stacks. Since that also
        // rebuilds the allocator, quick-repair would slow each commit and save nothing.
        let mut builder = Database::builder();
        builder.set_cache_size(CACHE).set_check_integrity_on_open(true);
        let database = guard(place, || Ok(builder.create_with_backend(staged.clone())?))?;
        Ok(Arc::new(Self { database, staged }))
    }
}

impl Local {
    /// An empty disk is given tables for the key `first_key`. Without one it counts as damaged.
    pub fn open(
        disk: Arc<dyn Disk>,
        place: &str,
        first_key: Option<KeyId>,
        lock: Option<File>,
    ) -> Result<Self> {
        let is_new = disk.size().map_err(|error| Error::unavailable(place, error))? == 0;
        let disk: Arc<dyn Disk> = Arc::new(Resync::new(disk));
        let file = OpenFile { instance: Instance::open(&disk, place)?, disk, _lock: lock };
        let local = Self {
            place: place.into(),
            file: Some(file).into(),
            cursor: 0.into(),
            in_use: Mutex::default(),
            is_older: false.into(),
            home: None,
        };
        if is_new {
            let key = first_key.ok_or_else(|| Error::damaged(place, "its file is empty"))?;
            local.write(|writer| guard(place, || writer.reset(&key)))?;
        }
        let view = local.read()?;
        let format = view.get(Reader::format)?;
        require_format(place, format)?;
        local.is_older.store(format < FORMAT, Ordering::Relaxed);
        *hold(&local.cursor) = view.get(Reader::last_announcement)?;
        Ok(local)
    }

    /// From now on it takes no write unless its file is there.
    pub(super) fn at(self, home: Home) -> Self {
        Self { home: Some(home), ..self }
    }

    pub fn key_id(&self) -> Result<KeyId> {
        self.read()?.get(Reader::key_id)
    }

    fn instance(&self) -> Result<Arc<Instance>> {
        let mut file = hold(&self.file);
        let file = file.as_mut().ok_or_else(|| Error::unavailable(&self.place, "this host has closed it"))?;
        if file.instance.staged.has_failed() {
            file.instance.staged.detach();
            file.instance = Instance::open(&file.disk, &self.place)?;
        }
        Ok(file.instance.clone())
    }

    fn read(&self) -> Result<LocalView> {
        let instance = self.instance()?;
        let reader = guard(&self.place, || Ok(Reader(instance.database.begin_read()?)))?;
        Ok(LocalView { reader, place: self.place.clone() })
    }

    fn write<T>(&self, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        self.check()?;
        let instance = self.instance()?;
        let transaction = || {
            let writer = guard(&self.place, || {
                instance.staged.release()?;
                Ok(Writer(instance.database.begin_write()?))
            })?;
            let value = change(&writer)?;
            guard(&self.place, || Ok(writer.0.commit()?))?;
            Ok(value)
        };
        transaction().inspect_err(|_| instance.staged.fail())
    }
}

impl Backend for Local {
    fn commit(&self, parts: &[Part]) -> Result<Vec<Arc<str>>> {
        let mut cursor = hold(&self.cursor);
        *cursor = self.write(|writer| {
            if self.is_older.load(Ordering::Relaxed) {
                guard(&self.place, || writer.raise_format())?;
            }
            guard(&self.place, || writer.apply(parts, *cursor))
        })?;
        self.is_older.store(false, Ordering::Relaxed);
        Ok(Vec::new())
    }

    fn check(&self) -> Result<()> {
        self.home.as_ref().map_or(Ok(()), Home::check).map_err(|why| Error::unavailable(&self.place, why))
    }

    fn view(&self) -> Result<Box<dyn View>> {
        Ok(Box::new(self.read()?))
    }

    fn keep_component(&self, build: Build, bytes: &[u8]) -> Result<()> {
        let mut in_use = hold(&self.in_use);
        // One that is here after a failed attempt may be only in the operating system's cache.
        let is_retry = !in_use.insert(build);
        if !is_retry && self.read()?.get(|reader| reader.has_component(build))? {
            return Ok(());
        }
        self.write(|writer| {
            guard(&self.place, || {
                writer.put_component(build, bytes)?;
                writer.collect_components(in_use.clone())
            })
        })
    }

    fn replace(&self, what: Replace, key: KeyId, fill: &mut dyn FnMut(Sink) -> Result<()>) -> Result<()> {
        let mut cursor = hold(&self.cursor);
        if what == Replace::Nothing && !self.read()?.get(Reader::is_empty)? {
            return Err(not_empty(&self.place));
        }
        self.write(|writer| {
            guard(&self.place, || writer.reset(&key))?;
            fill(&mut |entry| guard(&self.place, || writer.insert(&entry)))
        })?;
        *cursor = self.read()?.get(Reader::last_announcement)?;
        Ok(())
    }

    fn close(&self) {
        hold(&self.file).take();
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        // A thread that is still using redb must not write once the lock is gone.
        if Arc::strong_count(&self.instance) > 1 {
            self.instance.staged.detach();
        }
    }
}

struct LocalView {
    reader: Reader,
    place: Arc<str>,
}

impl LocalView {
    fn get<T>(&self, read: impl FnOnce(&Reader) -> tables::Result<T>) -> Result<T> {
        guard(&self.place, || read(&self.reader))
    }
}

impl View for LocalView {
    fn rows(&self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        self.get(|reader| reader.rows(keys, limit))
    }

    fn roots(&self, after: &str, only_running: bool, limit: usize) -> Result<Vec<Root>> {
        self.get(|reader| reader.roots(after, only_running, limit))
    }

    fn heads(&self, key: &[u8], after: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        self.get(|reader| reader.heads(key, after, limit))
    }

    fn announcements(&self, after: u64, limit: usize) -> Result<(u64, Vec<Numbered>)> {
        self.get(|reader| Ok((reader.last_announcement()?, reader.announcements(after, limit)?)))
    }

    fn component(&self, build: Build) -> Result<Option<Vec<u8>>> {
        self.get(|reader| reader.component(build))
    }
}

/// Tells a damaged file from a failing disk. redb may panic on the former.
fn guard<T>(place: &str, work: impl FnOnce() -> tables::Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work));
    result.map_err(|_| Error::damaged(place, "its file cannot be read"))?.map_err(|error| match error {
        redb::Error::Io(error) => match error.kind() {
            ErrorKind::InvalidData => Error::damaged(place, "its file is not a database"),
            ErrorKind::UnexpectedEof => Error::damaged(place, "its file is cut short"),
            _ => Error::unavailable(place, error),
        },
        redb::Error::PreviousIo | redb::Error::DatabaseClosed | redb::Error::ValueTooLarge(_) => {
            Error::unavailable(place, error)
        }
        redb::Error::Corrupted(cause) => Error::damaged(place, cause),
        _ => Error::damaged(place, error),
    })
}
