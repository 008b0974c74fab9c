//! Keeps the engine's rows, encrypted, in redb or PostgreSQL.
//!
//! A [`Store`] is an ordered key-value space for each root stack, a bounded log of announcements, and the
//! components that unfinished operations use. It encrypts, and a `Backend` keeps the result. Every method
//! blocks, and may be called from any thread.

mod backend;
mod backup;
mod batch;
mod error;
mod key;
mod local;
mod location;
mod postgres;
mod rotation;
mod store;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backend::{ANNOUNCEMENTS_KEPT, Announcements, Root, Row, SPARE_COMPONENTS};
pub use backup::{Summary, looks_like_backup};
pub use batch::Batch;
pub use error::{Error, Result};
pub use key::Key;
pub use local::{Disk, Memory};
pub use location::Location;
pub use postgres::{Address, Cluster, Loss, Message, MessageId, Role, Signal, Survey};
pub use store::{Snapshot, Store};

/// No mutex here guards anything that a panic could leave half changed.
fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
