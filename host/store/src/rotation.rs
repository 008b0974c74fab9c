//! Changing the key.

use crate::backend::Replace;
use crate::local::Folder;
use crate::{Error, Key, Location, Result, Store, Summary};

impl Store {
    /// Encrypts every value again, in one transaction, while no host runs.
    ///
    /// `key` is the present key, as for [`Self::open_with`]. If that comes from the folder's key file, the
    /// file gets `new`, or else a generated key. A crash at any moment leaves state that opens.
    pub fn rotate_key(location: &Location, key: Option<Key>, new: Option<Key>) -> Result<Summary> {
        let folder = location.folder().map(Folder);
        if !location.has_state() {
            return Err(Error::Refused(format!("there is no state in {location}")));
        }
        let store = Self::open_with(location, key.clone())?;
        let stored = folder.and_then(|folder| folder.stored_key().ok().flatten());
        let key_file = folder.filter(|_| stored.is_some_and(|stored| stored.id() == store.key.id()));

        // A generated key that only this process knew would be lost with it.
        let new = new.or_else(|| key.is_none().then(Key::generate)).ok_or_else(|| {
            Error::Key(format!(
                "the key comes from {}, so give the new one in SINTER_NEW_KEY: make it with \
                 `openssl rand -base64 32`, and keep it safe first",
                Key::VARIABLE
            ))
        })?;
        if new.id() == store.key.id() {
            return Err(Error::Key("the new key is the same as the present one".into()));
        }

        key_file.map(|folder| folder.write_next_key(&new)).transpose()?;
        let summary = store.import(Replace::Everything, &new, &mut |sink| store.export(sink))?;
        key_file.map(|folder| folder.promote_next_key()).transpose()?;
        Ok(summary)
    }
}
