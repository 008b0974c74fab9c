//! Remembers between commands that a binary has found some settings valid.
//!
//! Asked that, a provider of the older SDK first checks the schemas of all its types. For AWS's that takes several
//! times as long as all the rest of a preview.

use std::fs;
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use sinter_model::provider::Build;
use sinter_sandbox::native::Cache;

/// An empty file in the cache. If it cannot be written, the provider is merely asked again.
pub struct Approval(PathBuf);

impl Approval {
    /// The request must hold no secret, since the file's name would confirm a guess at it.
    pub fn of(build: Build, request: &[u8]) -> Option<Self> {
        let digest = Sha256::new_with_prefix(build.0).chain_update(request).finalize();
        Some(Self(Cache::open()?.entry(Build(digest.into()), "valid")))
    }

    pub fn is_given(&self) -> bool {
        self.0.exists()
    }

    pub fn record(&self, is_given: bool) {
        let _ = if is_given { fs::write(&self.0, "") } else { fs::remove_file(&self.0) };
    }
}
