//! `sinter provider new` and `sinter provider build`: a provider's project, in each of five languages.

mod component;
mod files;
mod language;
mod recipes;
mod tool;

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal;
use language::Language;

const COMPONENT: &str = "provider.wasm";
const LONGEST_NAME: usize = 63;

#[derive(clap::Args, Debug)]
pub struct NewArgs {
    /// The folder to make. Its name becomes the provider's
    name: PathBuf,
    /// The language to write the provider in
    #[arg(long, value_enum)]
    lang: Language,
}

#[derive(clap::Args, Debug)]
pub struct BuildArgs {
    /// The provider's project
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn new(NewArgs { name: folder, lang }: NewArgs, global: &Global) -> Result<Exit, Error> {
    let name = provider_name(&folder)?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::rejected(format!("{} already exists; choose another name", folder.display())));
    }
    files::write_project(&folder, lang, name)?;
    write_sdk(&folder, lang)?;

    if global.json {
        terminal::print_json(&json!({"name": name, "language": lang, "folder": folder.to_string_lossy()}));
    } else {
        let (folder, source) = (folder.to_string_lossy(), lang.source());
        let folder = terminal::plain(&folder);
        terminal::print(&format!(
            "Made {folder}. The provider is in {source}. Next:\n\n  cd {folder}\n  sinter provider build\n  \
             sinter provider test\n  sinter up demo -t stack.yaml"
        ));
    }
    Ok(Exit::Complete)
}

pub fn build(BuildArgs { folder }: BuildArgs, global: &Global) -> Result<Exit, Error> {
    let project = folder
        .canonicalize()
        .map_err(|error| Error::rejected(format!("cannot open {}: {error}", folder.display())))?;
    let language = Language::of(&project)?;
    if language.carries_sdk(&project) && !project.join(files::SDK).exists() {
        write_sdk(&project, language)?;
    }
    let component = recipes::build(&project, language)?;
    files::replace(&project.join(COMPONENT), &component)?;

    let path = folder.join(COMPONENT);
    let path = path.to_string_lossy();
    if global.json {
        terminal::print_json(&json!({"component": path, "language": language, "bytes": component.len()}));
    } else {
        let size = indicatif::HumanBytes(component.len() as u64);
        terminal::print(&format!("Built {} ({size}).", terminal::plain(&path)));
    }
    Ok(Exit::Complete)
}

fn write_sdk(project: &Path, language: Language) -> Result<(), Error> {
    files::write_sdk(project, language)?;
    if language == Language::Go { recipes::go::complete_sdk(project) } else { Ok(()) }
}

/// The name stands unquoted in TOML, YAML and source code, so it is held to what all of them take.
fn provider_name(folder: &Path) -> Result<&str, Error> {
    let is_valid = |name: &&str| {
        name.len() <= LONGEST_NAME
            && name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '-'))
    };
    folder.file_name().and_then(|name| name.to_str()).filter(is_valid).ok_or_else(|| {
        Error::rejected(format!(
            "`{}` cannot name a provider: start with a letter, and use at most {LONGEST_NAME} letters, \
             digits, `_` and `-`",
            folder.display()
        ))
    })
}
