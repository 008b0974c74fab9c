//! Writes the project templates and SDKs that are embedded in the binary.

use std::fs;
use std::path::Path;

use super::language::Language;
use crate::error::Error;

/// Where a project keeps its SDK, and the WIT within it.
pub const SDK: &str = "sdk";
pub const WIT: &str = "sdk/wit";

/// The provider's name in the project templates.
const PLACEHOLDER: &str = "my-provider";
const WASI_VERSION: &str = "@0.2.10";
/// The packages of the interface, by their paths within a project's WIT.
const INTERFACE: [(&str, &str); 4] = [
    ("deps/provider.wit", include_str!("../../../../wit/0.1.0/provider.wit")),
    ("deps/look-ups.wit", include_str!("../../../../wit/data-0.1.0/look-ups.wit")),
    ("deps/modes.wit", include_str!("../../../../wit/files-0.1.0/modes.wit")),
    ("deps/tcp.wit", include_str!("../../../../wit/net-0.1.0/tcp.wit")),
];

/// Each file's path within `providers/sdk`, and its text.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold_files.rs"));

pub fn write_project(project: &Path, language: Language, name: &str) -> Result<(), Error> {
    within("scaffolds/shared").chain(within(language.folders().0)).try_for_each(|(path, text)| {
        // The suffix hides a template from the tools that would take it for a file of this repository.
        let path = path.strip_suffix(".in").unwrap_or(path);
        write(&project.join(path), text.replace(PLACEHOLDER, name).as_bytes())
    })
}

pub fn write_sdk(project: &Path, language: Language) -> Result<(), Error> {
    within(language.folders().1)
        .try_for_each(|(path, text)| write(&project.join(SDK).join(path), text.as_bytes()))?;
    // The Rust SDK holds its own WIT.
    if language == Language::Rust {
        return Ok(());
    }
    write_wit(&project.join(WIT), language)
}

pub fn write_wit(folder: &Path, language: Language) -> Result<(), Error> {
    // The SDKs declare a part of WASI, which a toolchain merges with its own, whole one. For that,
    // componentize-js needs its own version to be named, and componentize-py one that is no newer than its own.
    let wasi = if language == Language::Python { "@0.2.0" } else { WASI_VERSION };
    within("wit")
        .chain(INTERFACE)
        .try_for_each(|(path, text)| write(&folder.join(path), text.replace(WASI_VERSION, wasi).as_bytes()))
}

fn within(folder: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|error| Error::failed(format!("cannot read {}: {error}", path.display())))
}

pub fn write(path: &Path, content: &[u8]) -> Result<(), Error> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, content)).map_err(|error| unwritable(path, &error))
}

/// Writes a file so that a host that is loading it never sees half of it.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    let partial = path.with_added_extension("partial");
    write(&partial, content)?;
    fs::rename(&partial, path).map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &std::io::Error) -> Error {
    Error::failed(format!("cannot write {}: {error}", path.display()))
}
