//! The languages that a provider's project can be in.

use std::fs;
use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use super::files::SDK;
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

    /// Whether the project keeps the SDK within itself. A Rust one may get it from anywhere.
    pub fn carries_sdk(self, project: &Path) -> bool {
        let sdk_path = || {
            let manifest: toml::Table = fs::read_to_string(project.join(self.marker())).ok()?.parse().ok()?;
            Some(manifest.get("dependencies")?.get("sinter-sdk")?.get("path")?.as_str()?.to_owned())
        };
        self != Self::Rust || sdk_path().is_some_and(|path| path == SDK)
    }
}
