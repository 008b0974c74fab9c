//! Finds the binary that a table's source names, and fetches it if it must.
//!
//! Every error here continues a sentence about the source, or one that [`obtain`] begins.

mod digest;
mod mirror;
mod package;
mod registry;
mod signature;
mod web;

use std::path::{Path, PathBuf};

use sinter_model::provider::Build;
use sinter_sandbox::registry::Lock;
use sinter_sandbox::{Release, Source, Stage, TerraformSource};

pub use digest::of_file;
use mirror::Mirror;

pub struct Binary {
    pub path: PathBuf,
    pub build: Build,
    /// Empty if it is not known.
    pub version: String,
}

/// The binary, which must be the pinned one if there is a pin. A release is pinned when it is first fetched. Blocks.
pub fn obtain(
    name: &str,
    source: &TerraformSource,
    folder: Option<&Path>,
    report: &dyn Fn(Stage),
) -> Result<Binary, String> {
    let (lock, whole) = (folder.map(Lock::beside), Source::Terraform(source.clone()));
    let pinned = lock.as_ref().map_or(Ok(None), |lock| lock.pinned(name, &whole));
    let pinned = pinned.map_err(|fault| format!("cannot be checked: {fault}"))?;
    let (path, version) = match source {
        TerraformSource::File { path, .. } => {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            (path.clone(), file.split('_').find_map(|part| part.strip_prefix('v')).unwrap_or_default().into())
        }
        TerraformSource::Release(release) => {
            let path = pinned.and_then(package::cached).map_or_else(|| fetch(release, pinned, report), Ok);
            (path.map_err(|fault| format!("cannot be fetched: {fault}"))?, release.version.clone())
        }
    };
    let build = digest::of_file(&path).map_err(|error| format!("cannot be read: {error}"))?;
    match (pinned, lock, source) {
        (Some(pinned), ..) if pinned != build => return Err(Lock::mismatch(name, &whole, build, pinned)),
        (None, Some(lock), TerraformSource::Release(_)) => {
            lock.pin(name, &whole, build).map_err(|fault| format!("cannot be pinned: {fault}"))?;
        }
        _ => {}
    }
    Ok(Binary { path, build, version })
}

fn fetch(release: &Release, pinned: Option<Build>, report: &dyn Fn(Stage)) -> Result<PathBuf, String> {
    match Mirror::chosen()? {
        None => {
            report(Stage::Pulling);
            registry::find(release)?.install(release, report)
        }
        Some(Mirror::Network(base)) => {
            report(Stage::Pulling);
            mirror::on_network(&base, release, pinned.is_some())?.install(release, report)
        }
        Some(Mirror::Folder(folder)) => mirror::in_folder(&folder, release, report),
    }
}

/// As in `linux_amd64`.
fn platform() -> String {
    let (system, processor) = Release::platform();
    format!("{system}_{processor}")
}

/// Says that the release is not among `versions`, and which are newest.
fn not_among(versions: impl Iterator<Item = String>, release: &Release) -> String {
    let mut versions: Vec<_> = versions.collect();
    if versions.contains(&release.version) {
        return format!("has no package of it for {}", platform());
    }
    let numbers = |version: &str| version.split('.').map(|it| it.parse::<u64>().ok()).collect::<Vec<_>>();
    versions.sort_by_cached_key(|version| std::cmp::Reverse(numbers(version)));
    versions.truncate(3);
    match versions.is_empty() {
        true => format!("has no provider {}/{}/{}", release.host, release.namespace, release.name),
        false => format!("has no version {}; its newest are {}", release.version, versions.join(", ")),
    }
}
