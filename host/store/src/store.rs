//! The store as the runtime sees it: plain values in, plain values out.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sha2::{Digest, Sha256};
use sinter_model::provider::Build;

use crate::backend::{ANNOUNCEMENT, Backend, View, row_key};
use crate::local::{Folder, Local, Memory};
use crate::postgres::Postgres;
use crate::{
    ANNOUNCEMENTS_KEPT, Announcements, Batch, Cluster, Disk, Error, Key, Location, Result, Root, Row,
};

#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) key: Key,
    pub(crate) place: Arc<str>,
    cluster: Option<Cluster>,
    has_encrypted: Arc<AtomicBool>,
}

impl Store {
    /// Opens the state, or makes it, with the key in `SINTER_KEY` or else in the folder's key file.
    /// State that is refused stays as it is.
    pub fn open(location: &Location) -> Result<Self> {
        Self::open_with(location, Key::from_variable(Key::VARIABLE)?)
    }

    /// As [`Self::open`], with `key` in place of the variable.
    pub fn open_with(location: &Location, key: Option<Key>) -> Result<Self> {
        let place = location.to_string().into();
        match location {
            Location::Folder(path) => {
                let (local, key) = Folder(path).open(key)?;
                Ok(Self {
                    backend: Arc::new(local),
                    key,
                    place,
                    cluster: None,
                    has_encrypted: Arc::default(),
                })
            }
            Location::Postgres(address) => {
                let key = key.ok_or_else(|| {
                    Error::Key(format!(
                        "state in PostgreSQL needs {0}, the same on every host. For a new database, make \
                         one with `export {0}=$(openssl rand -base64 32)` and keep it safe",
                        Key::VARIABLE
                    ))
                })?;
                let postgres = Arc::new(Postgres::open(address, &key)?);
                let cluster = Some(Cluster::new(postgres.clone(), key.clone()));
                Ok(Self { backend: postgres, key, place, cluster, has_encrypted: Arc::default() })
            }
        }
    }

    /// Opens redb on something other than a file, such as a disk that fails on purpose.
    pub fn on_disk(disk: Arc<dyn Disk>, place: &str, key: Key) -> Result<Self> {
        let local = Local::open(disk, place, Some(key.id()), None)?;
        let key = key.require(&local.key_id()?, &format!("the state in {place}"))?;
        Ok(Self {
            backend: Arc::new(local),
            key,
            place: place.into(),
            cluster: None,
            has_encrypted: Arc::default(),
        })
    }

    /// An empty store that leaves no trace.
    pub fn in_memory() -> Result<Self> {
        Self::on_disk(Arc::new(Memory::default()), "memory", Key::generate())
    }

    /// A secret that is the same on every host and after a restart, until the key is rotated.
    pub fn derive_key(&self, purpose: &str) -> [u8; 32] {
        self.key.derive(purpose)
    }

    /// Encrypts what is kept outside the store. It opens only for the same `purpose`, until the key is rotated.
    pub fn encrypt(&self, purpose: &str, plain: &[u8]) -> Vec<u8> {
        self.has_encrypted.store(true, Ordering::Relaxed);
        self.key.sealer().seal(&outside(purpose), plain)
    }

    /// `None` unless [`Self::encrypt`] gave exactly these bytes.
    pub fn decrypt(&self, purpose: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        self.key.open(&outside(purpose), sealed)
    }

    /// It has no root, and since it was opened nothing outside has come to need its key.
    pub fn is_unused(&self) -> bool {
        !self.has_encrypted.load(Ordering::Relaxed) && self.roots(None, 1).is_ok_and(|roots| roots.is_empty())
    }

    /// Whether other hosts may use the store at the same time.
    pub fn is_shared(&self) -> bool {
        self.cluster.is_some()
    }

    /// The leases and the inbox of a shared store.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
    }

    /// Fails if it is known, without a write, that none would last.
    pub fn check(&self) -> Result<()> {
        self.backend.check()
    }

    pub fn batch(&self) -> Batch {
        Batch::new(self.key.sealer())
    }

    /// Writes the batch atomically and durably, leaving out the roots whose lease this host does not hold.
    /// Those are moved from the batch to `lost`.
    ///
    /// After an error the batch may or may not be stored. Commit it again before any other: it takes effect
    /// once.
    pub fn commit(&self, batch: &mut Batch, lost: &mut Vec<Arc<str>>) -> Result<()> {
        while !batch.is_empty() {
            let refused = self.backend.commit(&batch.parts)?;
            batch.parts.retain(|part| !refused.is_empty() && !refused.contains(&part.root));
            lost.extend(refused);
        }
        Ok(())
    }

    /// One root's rows as one commit left them. It holds a transaction open, so drop it soon.
    pub fn snapshot(&self, root: &str) -> Result<Snapshot> {
        Ok(Snapshot { view: self.backend.view_of(root)?, store: self.clone(), root: root.to_owned() })
    }

    /// The roots after `after`, by name.
    pub fn roots(&self, after: Option<&str>, limit: usize) -> Result<Vec<Root>> {
        self.backend.view()?.roots(after.unwrap_or_default(), false, limit)
    }

    /// The roots that have work for a host to carry on.
    pub fn running(&self) -> Result<Vec<Root>> {
        self.backend.view()?.roots("", true, usize::MAX)
    }

    /// The row `key` of each root after `after` that has one, by the root's name.
    pub fn heads(&self, key: &[u8], after: Option<&str>, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        let heads = self.backend.view()?.heads(key, after.unwrap_or_default(), limit)?;
        let open = |(root, sealed): (String, Vec<u8>)| {
            self.unseal(&row_key(&root, key), &sealed).map(|value| (root, value))
        };
        heads.into_iter().map(open).collect()
    }

    /// The announcements of all roots after the cursor `after`, in the order of their commits.
    pub fn announcements(&self, after: u64, limit: usize) -> Result<Announcements> {
        let (last, sealed) = self.backend.view()?.announcements(after, limit)?;
        let expired = after > last || last - after > ANNOUNCEMENTS_KEPT;
        let entries = sealed.iter().filter(|_| !expired);
        let entries = entries.map(|(cursor, sealed)| Ok((*cursor, self.unseal(ANNOUNCEMENT, sealed)?)));
        Ok(Announcements { entries: entries.collect::<Result<_>>()?, last, expired })
    }

    /// Stores a component durably. It stays for as long as a root's commit names it, and until then for at
    /// least as long as this store is open or a day has passed.
    pub fn keep_component(&self, build: Build, bytes: &[u8]) -> Result<()> {
        self.backend.keep_component(build, bytes)
    }

    pub fn component(&self, build: Build) -> Result<Option<Vec<u8>>> {
        match self.backend.view()?.component(build)? {
            Some(bytes) if Sha256::digest(&bytes)[..] != build.0 => {
                Err(Error::damaged(&self.place, format!("the component {build} has another digest")))
            }
            found => Ok(found),
        }
    }

    /// Frees the state for another process. Every clone of this store fails from then on.
    pub fn close(&self) {
        self.backend.close();
    }

    pub(crate) fn unseal(&self, context: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        self.key.open(context, sealed).ok_or_else(|| {
            Error::damaged(&self.place, format!("the row `{}` does not decrypt", context.escape_ascii()))
        })
    }
}

/// No row has this context, as a root's name holds no space.
fn outside(purpose: &str) -> Vec<u8> {
    format!("outside the store: {purpose}").into_bytes()
}

pub struct Snapshot {
    view: Box<dyn View>,
    store: Store,
    root: String,
}

impl Snapshot {
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let next = [key, &[0]].concat();
        Ok(self.range(key..&next, 1)?.pop().map(|(_, value)| value))
    }

    /// The first `limit` rows with a key in `keys`, in order.
    pub fn range(&self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let (start, end) = (row_key(&self.root, keys.start), row_key(&self.root, keys.end));
        let mut rows = self.view.rows(&start..&end, limit)?;
        for (key, value) in &mut rows {
            *value = self.store.unseal(key, value)?;
            key.drain(..=self.root.len());
        }
        Ok(rows)
    }
}
