//! Why a store cannot do what was asked.

use std::io;
use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is whole: it names the place and the cause, and holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Another process hosts this state folder.
    #[error("another sinter process is using the state in {}", .0.display())]
    Locked(PathBuf),

    #[error("cannot use {} for the state: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },

    #[error(
        "the state in {place} is damaged ({cause}). It was left as it is: \
         use `sinter restore` to put a backup in a new place"
    )]
    Damaged { place: String, cause: String },

    #[error(
        "{place} was written by a newer release of sinter (format {found}; this release reads up to \
         {supported}). It was left as it is: upgrade sinter"
    )]
    Newer { place: String, found: u32, supported: u32 },

    /// The key is missing, malformed or not the one that encrypted the data.
    #[error("{0}")]
    Key(String),

    /// The disk or the database failed. Trying again may succeed.
    #[error("the state in {place} is unavailable: {cause}")]
    Unavailable { place: String, cause: String },

    /// Trying again will not help until somebody changes the request or the set-up.
    #[error("{0}")]
    Refused(String),

    #[error("the backup {0}")]
    Backup(String),
}

impl Error {
    pub(crate) fn damaged(place: &str, cause: impl ToString) -> Self {
        Self::Damaged { place: place.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn unavailable(place: &str, cause: impl ToString) -> Self {
        Self::Unavailable { place: place.to_owned(), cause: cause.to_string() }
    }
}
