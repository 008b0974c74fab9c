//! The store of one process: a redb file in a folder.

mod database;
mod disk;
mod folder;
mod home;
mod resync;
mod staged;
mod tables;

pub(crate) use database::Local;
pub use disk::{Disk, Memory};
pub(crate) use folder::Folder;
