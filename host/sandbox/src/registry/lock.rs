//! `sinter.lock`: the digest that each provider's source must have.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sinter_model::provider::Build;

use crate::cache::write_whole;
use crate::config::{Release, Source, TerraformSource};

const VERSION: u32 = 1;
const HEADER: &str = "# Written by sinter. Commit it, and change a pin with `sinter provider add`.\n";

pub struct Lock {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    #[serde(default)]
    providers: BTreeMap<String, Pin>,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    source: String,
    digest: String,
}

impl Lock {
    /// The lock file of the `sinter.toml` in `folder`.
    pub fn beside(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    fn path(&self) -> PathBuf {
        self.folder.join("sinter.lock")
    }

    fn read(&self) -> Result<Contents, String> {
        let text = match fs::read_to_string(self.path()) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Contents { version: VERSION, providers: BTreeMap::new() });
            }
            Err(error) => return Err(format!("cannot read sinter.lock: {error}")),
        };
        let contents: Contents = toml::from_str(&text).map_err(|error| {
            let line = 1 + text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&byte| byte == b'\n')
                .count();
            format!(
                "sinter.lock:{line} is damaged: {}; restore it, or delete it to pin anew",
                error.message()
            )
        })?;
        if contents.version > VERSION {
            return Err("sinter.lock was written by a newer release of sinter".into());
        }
        Ok(contents)
    }

    /// A pin holds only for the source that it was made for.
    pub fn pinned(&self, provider: &str, source: &Source) -> Result<Option<Build>, String> {
        let pin = self
            .read()?
            .providers
            .remove(&key(provider, source))
            .filter(|pin| pin.source == source.to_string());
        let parse = |pin: Pin| {
            let bytes = pin
                .digest
                .strip_prefix("sha256:")
                .and_then(|digits| hex::decode(digits).ok()?.try_into().ok());
            bytes.map(Build).ok_or_else(|| {
                format!("in sinter.lock, the digest of `{provider}` is not `sha256:` and 64 hex digits")
            })
        };
        pin.map(parse).transpose()
    }

    /// Continues a sentence about the source.
    pub fn mismatch(provider: &str, source: &Source, found: Build, pinned: Build) -> String {
        format!(
            "has the digest {found}, which does not match {pinned}, pinned in sinter.lock; if the change is meant, \
             accept it with `sinter provider add {provider} {source}`"
        )
    }

    pub fn pin(&self, provider: &str, source: &Source, build: Build) -> Result<(), String> {
        let unwritable = |error: io::Error| format!("cannot write sinter.lock: {error}");
        // The file is replaced whole, so writers take turns on its folder.
        let turn = fs::File::open(&self.folder).map_err(unwritable)?;
        turn.lock().map_err(unwritable)?;
        let mut contents = self.read()?;
        contents
            .providers
            .insert(key(provider, source), Pin { source: source.to_string(), digest: build.to_string() });
        let text = toml::to_string(&contents).map_err(|error| error.to_string())?;
        write_whole(&self.path(), format!("{HEADER}{text}").as_bytes()).map_err(unwritable)
    }
}

/// A release of Terraform's has a binary for each platform.
fn key(provider: &str, source: &Source) -> String {
    let (system, processor) = Release::platform();
    match source {
        Source::Terraform(TerraformSource::Release(_)) => format!("{provider}/{system}_{processor}"),
        _ => provider.into(),
    }
}
