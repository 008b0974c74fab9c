//! A path that an operation works on, and how it knows its own work there.
//!
//! An entry is prepared under a name of the object's own, and appears at its path in one step. So whichever
//! operation follows a killed one finds its draft, and removes it.
//!
//! The draft gets a modification time whose microseconds come from the operation's key. So a repeated create
//! can tell what it made from what was there before, with no file of bookkeeping among the user's.

use std::io::{self, ErrorKind};
use std::time::Duration;

use sha2::{Digest, Sha256};
use sinter_sdk::fs::{self, Metadata};
use sinter_sdk::prelude::*;
use sinter_sdk::{log, time};

use crate::mode;

pub struct Target {
    pub path: String,
    /// Where the entry is prepared: beside `path`, so on the same file system.
    pub draft: String,
    parent: String,
    stamp: u32,
}

impl Target {
    pub fn new<R: Resource>(path: &str, call: &Call<R>) -> Result<Self> {
        let path = fs::normalize(path).map_err(|error| Failure::from(error).at("/path"))?;
        let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        let digest = Sha256::digest(&call.key);
        Ok(Self {
            draft: format!("{parent}/.sinter-{}.tmp", hex::encode(&Sha256::digest(&call.unique_name)[..8])),
            parent: if parent.is_empty() { "/" } else { parent }.to_owned(),
            stamp: 1 + u32::from_le_bytes([digest[8], digest[9], digest[10], digest[11]]) % 999_999,
            path,
        })
    }

    pub fn stamp_draft(&self) -> io::Result<()> {
        // In the past, because build tools mind files from the future.
        let second = time::since_epoch().as_secs().saturating_sub(1);
        fs::set_modified(&self.draft, Duration::new(second, self.stamp * 1000))
    }

    pub fn has_stamp(&self, found: Metadata) -> bool {
        found.modified.subsec_micros() == self.stamp
    }

    /// `may_be_ours`: a lost call may have made it, on a file system with coarse times or before an edit.
    pub fn occupied(&self, may_be_ours: bool) -> Failure {
        let path = &self.path;
        if may_be_ours {
            Failure::undecidable(format!("{path} exists, and may or may not be from the interrupted create"))
        } else {
            Failure::permanent(format!(
                "{path} already exists: remove it, or take it over with `sinter import`"
            ))
        }
    }

    /// Puts an error about the draft in terms of the path that the user wrote.
    pub fn explain(&self, error: io::Error) -> Failure {
        if error.kind() == ErrorKind::NotFound {
            let (path, parent) = (&self.path, &self.parent);
            return Failure::permanent(format!(
                "{path}: the directory {parent} does not exist; declare it as a Directory and depend on it"
            ));
        }
        io::Error::new(error.kind(), error.to_string().replace(&self.draft, &self.path)).into()
    }

    /// Makes the entry's coming or going durable, where the file system can.
    pub fn settle(&self) {
        if let Err(error) = fs::sync_directory(&self.parent) {
            log::debug(error.to_string());
        }
    }
}

/// Whether a name in a directory has the form of a draft's.
pub fn is_draft(name: &str) -> bool {
    let digits = name.strip_prefix(".sinter-").and_then(|rest| rest.strip_suffix(".tmp"));
    digits.is_some_and(|digits| digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Another spelling of the same path is no reason for a new object.
pub fn propose<R: Resource>(plan: &Plan<R>) -> Result<Proposal> {
    mode::parse(plan.get::<String>("mode").as_deref())?;
    let path = plan.get::<String>("path").and_then(|path| fs::normalize(&path).ok());
    let stays = plan.old.as_ref().is_some_and(|old| Some(&old.state.id) == path.as_ref());
    Ok(plan.propose((!stays).then_some("/path")).delete_first(stays))
}
