//! `{ env = "NAME" }` and `{ file = "PATH" }`: values that are looked up for each call and never stored.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::reader::{Item, Reader};

const MAX_FILE: u64 = 1 << 20;

#[derive(Clone)]
pub struct Credential {
    holder: Holder,
    /// Goes before the secret, and is not secret itself.
    pub prefix: String,
}

#[derive(Clone)]
enum Holder {
    Written(String),
    Variable(String),
    File(PathBuf),
}

impl Credential {
    pub fn file(path: PathBuf) -> Self {
        Self { holder: Holder::File(path), prefix: String::new() }
    }

    pub(super) fn read(reader: &mut Reader, item: &Item) -> Option<Self> {
        let record = reader.record(item, &["env", "file", "prefix"])?;
        let prefix = record.get("prefix").and_then(|item| reader.string(item)).unwrap_or_default().into();
        let holder = match (record.get("env"), record.get("file")) {
            (Some(name), None) => Holder::Variable(reader.parsed(name, variable_name)?),
            (None, Some(path)) => Holder::File(reader.path(path)?),
            _ => {
                reader.error(item, "expected either `env = \"NAME\"` or `file = \"PATH\"`");
                return None;
            }
        };
        Some(Self { holder, prefix })
    }

    /// A credential, or the path of the file that holds it.
    pub(super) fn read_or_path(reader: &mut Reader, item: &Item) -> Option<Self> {
        if item.get_ref().is_table() { Self::read(reader, item) } else { reader.path(item).map(Self::file) }
    }

    /// A credential, or the text itself.
    pub(super) fn read_or_text(reader: &mut Reader, item: &Item) -> Option<Self> {
        if item.get_ref().is_table() {
            return Self::read(reader, item);
        }
        Some(Self { holder: Holder::Written(reader.string(item)?.into()), prefix: String::new() })
    }

    pub fn is_written(&self) -> bool {
        matches!(self.holder, Holder::Written(_))
    }

    /// The prefix and the secret.
    pub fn whole(&self) -> Result<String, String> {
        Ok(format!("{}{}", self.prefix, self.look_up_line()?))
    }

    /// For what the host sends itself. A variable ends in a line break if it was set from a file with CRLF.
    pub fn look_up_line(&self) -> Result<String, String> {
        Ok(self.look_up()?.trim_end_matches(['\r', '\n']).into())
    }

    /// The secret as it is now, without the prefix, and without the line break that ends a file.
    pub fn look_up(&self) -> Result<String, String> {
        match &self.holder {
            Holder::Written(text) => Ok(text.clone()),
            Holder::Variable(name) => env::var(name).map_err(|error| match error {
                env::VarError::NotPresent => format!("the environment variable {name} is not set"),
                env::VarError::NotUnicode(_) => format!("the environment variable {name} is not UTF-8"),
            }),
            Holder::File(path) => {
                let bytes = read_bounded(path, MAX_FILE)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                let text = str::from_utf8(&bytes).map_err(|_| format!("{} is not UTF-8", path.display()))?;
                Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
            }
        }
    }
}

pub(super) fn variable_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.starts_with('$') || text.contains(['=', '\0', ' ']) {
        return Err("expected the name of an environment variable, such as `API_TOKEN`".into());
    }
    Ok(text.into())
}

/// Reads a whole file, unless it has more than `limit` bytes.
pub fn read_bounded(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let too_large = || io::Error::other(format!("it is larger than {} MiB", limit >> 20));
    let length = file.metadata()?.len();
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}
