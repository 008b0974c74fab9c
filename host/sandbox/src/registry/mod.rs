//! Components that are not built in: files, OCI registries, and the digests that `sinter.lock` pins.

mod lock;
mod login;
mod oci;
mod session;

use std::path::Path;

use sinter_model::provider::Build;

use crate::cache::Cache;
use crate::component::{Binary, MAX_SIZE, block_on};
use crate::config::{Source, read_bounded};

pub use lock::Lock;
pub(crate) use oci::parse_reference;
pub use oci::push;

pub use crate::cache::write_whole;

/// The component that a table's source names, which must be the pinned one if there is a pin. One from
/// a registry is pinned when it is first pulled. `known` is what the source last gave, if its file has not changed.
/// The error continues a sentence about the source.
pub(crate) fn obtain(
    name: &str,
    source: &Source,
    folder: Option<&Path>,
    known: Option<Binary>,
    pulling: impl FnOnce(),
) -> Result<Binary, String> {
    let lock = folder.map(Lock::beside);
    let pinned = lock.as_ref().map_or(Ok(None), |lock| lock.pinned(name, source));
    let pinned = pinned.map_err(|fault| format!("cannot be checked: {fault}"))?;
    let binary = match source {
        Source::File { .. } if let Some(binary) = known => binary,
        Source::File { path, .. } => {
            Binary::new(read_bounded(path, MAX_SIZE).map_err(|error| format!("cannot be read: {error}"))?)
        }
        Source::Oci(reference) => {
            match known.filter(|it| Some(it.build) == pinned).or_else(|| cached(pinned?)) {
                Some(binary) => binary,
                None => {
                    pulling();
                    keep(Binary::new(block_on(oci::pull(reference, pinned))??))
                }
            }
        }
        Source::Builtin(_) => return Err("is built in".into()),
        Source::Terraform(_) => return Err("is a provider of Terraform's, and not a component".into()),
    };
    match (pinned, lock) {
        (Some(pinned), _) if pinned != binary.build => {
            Err(Lock::mismatch(name, source, binary.build, pinned))
        }
        (None, Some(lock)) if matches!(source, Source::Oci(_)) => {
            lock.pin(name, source, binary.build).map_err(|fault| format!("cannot be pinned: {fault}"))?;
            Ok(binary)
        }
        _ => Ok(binary),
    }
}

fn cached(build: Build) -> Option<Binary> {
    let bytes = read_bounded(&Cache::open()?.component(build), MAX_SIZE).ok()?;
    Some(Binary::new(bytes)).filter(|binary| binary.build == build)
}

fn keep(binary: Binary) -> Binary {
    if let Some(Err(error)) =
        Cache::open().map(|cache| write_whole(&cache.component(binary.build), &binary.bytes))
    {
        tracing::warn!("cannot cache the component {}: {error}", binary.build);
    }
    binary
}
