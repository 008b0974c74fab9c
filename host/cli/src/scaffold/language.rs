//! The languages that a provider's project can be in.

use std::fs;
use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use super::recipes;
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    Python,
    Typescript,
    Go,
    C,
}

impl Language {
    /// Tells a project's language by its files.
    pub fn of(project: &Path) -> Result<Self, Error> {
        let all = Self::value_variants();
        let found: Vec<_> = all.iter().copied().filter(|it| project.join(it.marker()).is_file()).collect();
        let markers =
            |languages: &[Self]| languages.iter().map(|it| it.marker()).collect::<Vec<_>>().join(", ");
        match found[..] {
            [language] => Ok(language),
            [] => Err(Error::rejected(format!(
                "{} is not a provider's project: it has none of {}; `sinter provider new` makes one",
                project.display(),
                markers(all)
            ))),
            _ => Err(Error::rejected(format!(
                "cannot tell the language of {}: it has each of {}",
                project.display(),
                markers(&found)
            ))),
        }
    }

    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Go => "go.mod",
            Self::Python | Self::Typescript | Self::C => self.source(),
        }
    }

    /// The file that an author starts in.
    pub fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "provider.py",
            Self::Typescript => "provider.ts",
            Self::Go => "provider.go",
            Self::C => "provider.c",
        }
    }

    /// The folders of `providers/sdk` that hold its project template and its SDK.
    pub fn folders(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => ("scaffolds/rust", "rust"),
            Self::Python => ("scaffolds/python", "python"),
            Self::Typescript => ("scaffolds/typescript", "typescript"),
            Self::Go => ("scaffolds/go", "go"),
            Self::C => ("scaffolds/c", "c"),
        }
    }

    /// Whether the project keeps the SDK within itself, and does not get it as a package.
    pub fn carries_sdk(self, project: &Path) -> bool {
        match self {
            Self::Rust => recipes::rust::carries_sdk(project),
            Self::Python => !requires_sdk(project),
            Self::Typescript => recipes::typescript::carries_sdk(project),
            Self::Go => recipes::go::carries_sdk(project),
            Self::C => true,
        }
    }
}

fn requires_sdk(project: &Path) -> bool {
    let text = fs::read_to_string(project.join("requirements.txt")).unwrap_or_default();
    let mut requirements = text.lines().filter_map(|line| line.split('#').next());
    requirements.any(|line| line.contains("sinter_sdk") || line.contains("sinter-sdk"))
}
