//! How a project in each language becomes a component.

mod c;
pub mod go;
mod python;
pub mod rust;
pub mod typescript;

use std::path::Path;

use super::language::Language;
use crate::error::Error;

pub fn build(project: &Path, language: Language) -> Result<Vec<u8>, Error> {
    let scratch =
        tempfile::tempdir().map_err(|error| Error::failed(format!("no temporary folder: {error}")))?;
    let output = scratch.path().join("provider.wasm");
    match language {
        Language::Rust => rust::build(project),
        Language::Python => python::build(project, &output),
        Language::Typescript => typescript::build(project, &output),
        Language::Go => go::build(project, &output),
        Language::C => c::build(project, &output),
    }
}
