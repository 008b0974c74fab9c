//! `sinter.toml`: the providers, their settings, and what each is granted.

mod allow;
mod auth;
mod credential;
mod http;
mod limits;
mod origin;
mod reader;
mod settings;
mod stacks;
mod tenants;
mod terraform;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use reader::{File, Item, Reader};
use sha2::{Digest, Sha256};
use sinter_model::Diagnostics;
use toml::de::DeTable;

use crate::builtin;
use crate::text::suggestion;

pub use allow::{Allow, DirGrant};
pub use auth::{Auth, Aws, Login, OAuth2, Placement, Scheme};
pub use credential::{Credential, read_bounded};
pub use http::{AWS_READS, HttpGrant, Kubeconfig, KubeconfigFiles, Part, ReadRule};
pub use limits::Limits;
pub use origin::{Network, Origin, web_url};
pub use settings::Settings;
pub use stacks::StackTable;
pub use tenants::TenantTable;
pub use terraform::{Release, TerraformSource};

const DEFAULT_FILE: &str = "sinter.toml";
const MAX_FILE: u64 = 8 << 20;

/// The operator's file. Only it grants anything.
#[derive(Clone)]
pub struct Config {
    /// By their names in templates, which for a tenant may not be the tables'.
    pub(crate) providers: BTreeMap<Arc<str>, Arc<Table>>,
    tenants: Arc<BTreeMap<Arc<str>, TenantTable>>,
    /// The folder of the file, which holds `sinter.lock`.
    pub(crate) folder: Option<PathBuf>,
    /// The file's name and text, from which another process can read the same.
    pub(crate) file: Option<(Arc<str>, Arc<str>)>,
    /// Of the providers and tenants as they are written.
    written: [u8; 32],
    fingerprint: String,
}

/// One `[providers.NAME]`.
pub struct Table {
    pub name: Arc<str>,
    pub source: Source,
    pub settings: Settings,
    pub allow: Allow,
    pub limits: Limits,
    /// The file and the line of the table, for one that is written.
    pub place: Option<(Arc<str>, usize)>,
    /// Of `source`, `config` and `allow` as they are written, so no credential's value is part of it.
    pub digest: [u8; 32],
    /// Where its relative paths start, and the state of its source's file.
    found: (PathBuf, Option<Stamp>),
}

/// Changes when a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

/// Where a provider's component comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Builtin(String),
    File {
        written: String,
        path: PathBuf,
    },
    /// `HOST/NAME:TAG`.
    Oci(String),
    Terraform(TerraformSource),
}

impl Source {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } | Self::Terraform(TerraformSource::File { path, .. }) => Some(path),
            _ => None,
        }
    }

    /// `None` unless it is a file that exists.
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        let file = fs::metadata(self.path()?).ok()?;
        Some(Stamp { inode: file.ino(), length: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }

    /// A relative path starts at `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("builtin:") {
            return match builtin::find(name) {
                Some(_) => Ok(Self::Builtin(name.into())),
                None => Err(format!(
                    "no built-in provider is named `{name}`{}",
                    suggestion(name, builtin::ALL.iter().map(|builtin| builtin.name))
                )),
            };
        }
        if let Some(written) = text.strip_prefix("terraform:") {
            return TerraformSource::parse(written, folder).map(Self::Terraform);
        }
        if let Some(reference) = text.strip_prefix("oci://") {
            return crate::registry::parse_reference(reference).map(|_| Self::Oci(reference.into()));
        }
        if text.contains("://") || !(text.contains('/') || text.contains('.')) {
            return Err(format!(
                "`{text}` is not a source; expected `builtin:NAME`, a path such as `./provider.wasm`, `oci://HOST/NAME:TAG`, \
                 or `terraform:NAMESPACE/NAME@VERSION`"
            ));
        }
        Ok(Self::File { written: text.into(), path: folder.join(text).components().collect() })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(formatter, "builtin:{name}"),
            Self::File { written, .. } => formatter.write_str(written),
            Self::Oci(reference) => write!(formatter, "oci://{reference}"),
            Self::Terraform(source) => write!(formatter, "terraform:{source}"),
        }
    }
}

impl Table {
    fn ungranted(name: &str, source: Source) -> Self {
        let allow = Allow::default();
        let limits = Limits::default_for(&source, &allow);
        let (digest, found) = (Sha256::digest(source.to_string()).into(), (PathBuf::new(), source.stamp()));
        let settings = Settings::default();
        Self { name: name.into(), source, settings, allow, limits, place: None, digest, found }
    }

    /// Whether a provider that was loaded by one of the two serves the other.
    pub fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest && self.limits == other.limits && self.found == other.found
    }

    /// Where an operator would change this provider's grants or limits.
    pub fn whereabouts(&self) -> String {
        match &self.place {
            Some((file, line)) => format!("[providers.{}] at {file}:{line}", self.name),
            None => format!(
                "a table [providers.{}] with `source = \"{}\"` in {DEFAULT_FILE}",
                self.name, self.source
            ),
        }
    }
}

impl Default for Config {
    /// Only the built-in providers that need no table.
    fn default() -> Self {
        Self::assemble(Vec::new(), None, "")
    }
}

impl Config {
    /// Reads the file at `path`. With none, reads `./sinter.toml` if it exists.
    pub fn load(path: Option<&Path>) -> Result<Self, Diagnostics> {
        let file = path.unwrap_or(Path::new(DEFAULT_FILE));
        let name = file.to_string_lossy();
        let bytes = match read_bounded(file, MAX_FILE) {
            Ok(bytes) => bytes,
            Err(error) if path.is_none() && error.kind() == io::ErrorKind::NotFound => {
                return Ok(Self::default());
            }
            Err(error) => {
                return Err(reader::unreadable(&name, "", format!("cannot read the file: {error}")));
            }
        };
        let text = str::from_utf8(&bytes).map_err(|error| {
            let readable = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            reader::unreadable(&name, &readable, "this is not UTF-8; save the file as UTF-8".into())
        })?;
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        Self::parse(&name, text, folder)
    }

    /// Reports every error at once. Relative paths start at `folder`.
    pub fn parse(name: &str, text: &str, folder: &Path) -> Result<Self, Diagnostics> {
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        let file = File { name: name.into(), text: text.strip_prefix('\u{feff}').unwrap_or(text).into() };
        let mut reader = Reader::new(&file, &folder);
        let (document, errors) = DeTable::parse_recoverable(&file.text);
        if !errors.is_empty() {
            return Err(reader.syntax_errors(&errors));
        }
        let document = Item::new(document.span(), toml::de::DeValue::Table(document.into_inner()));
        let top = reader.record(&document, &["providers", "tenants", "stacks"]);
        stacks::read_all(&mut reader, top.as_ref().and_then(|top| top.get("stacks")));
        let [providers, tenants] = ["providers", "tenants"].map(|key| top.as_ref()?.get(key));
        let entries = providers.map(|providers| reader.entries(providers)).unwrap_or_default();
        let names: Vec<&str> = entries.iter().map(|entry| entry.key).chain(builtin::IMPLICIT).collect();
        let tables = entries.iter().filter_map(|entry| read_table(&mut reader, entry, &names)).collect();
        let written: String = [providers, tenants].into_iter().flatten().map(reader::canonical).collect();
        let tenants = Arc::new(tenants::read_all(&mut reader, tenants, &names));
        let meaning = format!("{written}{:?}", reader.paths());
        let (written, meaning) =
            if entries.is_empty() && tenants.is_empty() { ("", "") } else { (&*written, &*meaning) };
        reader.finish()?;
        let config = Self::assemble(tables, Some(folder.clone()), meaning);
        let (file, written) = (Some((file.name.clone(), file.text.clone())), Sha256::digest(written).into());
        Ok(Self { file, tenants, written, ..config })
    }

    /// One provider with no settings, grants or pin, beside the built-in ones that need no table.
    pub fn single(name: &str, source: Source) -> Self {
        let meaning = format!("{name}{source:?}");
        Self::assemble(vec![Table::ungranted(name, source)], None, &meaning)
    }

    fn assemble(written: Vec<Table>, folder: Option<PathBuf>, meaning: &str) -> Self {
        let mut hasher = Sha256::new_with_prefix(meaning);
        for path in written.iter().filter_map(|table| table.source.path()) {
            let stamp = fs::metadata(path).map(|file| (file.len(), file.modified().ok())).ok();
            hasher.update(format!("{path:?}{stamp:?}"));
        }
        let implicit = builtin::IMPLICIT.map(|name| Table::ungranted(name, Source::Builtin(name.into())));
        let tables = implicit.into_iter().chain(written);
        let providers = tables.map(|table| (table.name.clone(), Arc::new(table))).collect();
        Self { providers, folder, fingerprint: hex::encode(hasher.finalize()), ..Self::empty() }
    }

    fn empty() -> Self {
        let (providers, tenants, folder, file, fingerprint) = Default::default();
        Self { providers, tenants, folder, file, written: Sha256::digest("").into(), fingerprint }
    }

    /// The file that it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(name, _)| Path::new(&**name))
    }

    /// As [`Config::fingerprint`], but the same in any folder and on any machine. It reads the sources that are
    /// files, and so blocks.
    pub fn portable_fingerprint(&self) -> String {
        let (mut hasher, mut seen) = (Sha256::new_with_prefix(self.written), BTreeSet::new());
        let paths = self.providers.values().filter_map(|table| table.source.path());
        let files = paths.filter(|path| seen.insert(*path) && path.is_file());
        let mut piece = vec![0; 64 << 10];
        for mut file in files.filter_map(|path| fs::File::open(path).ok()) {
            while let Ok(length @ 1..) = io::Read::read(&mut file, &mut piece) {
                hasher.update(&piece[..length]);
            }
        }
        hex::encode(hasher.finalize())
    }

    /// Equal for two configs that mean the same, whatever their comments and layout. It changes
    /// when a component's file does, and does not depend on the values of credentials.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// Every provider's name and source, in the order of their names.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &Source)> {
        self.providers.iter().map(|(name, table)| (&**name, &table.source))
    }

    /// The names of the providers that have a table.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.providers.iter().filter(|(_, table)| table.place.is_some()).map(|(name, _)| &**name)
    }

    /// What a provider is granted: each key of `allow`, with one thing that it reaches.
    pub fn grants(&self, provider: &str) -> Vec<(&'static str, String)> {
        self.providers.get(provider).map(|table| table.allow.summary()).unwrap_or_default()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.sources()).finish()
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-'))
}

fn check_provider_name(reader: &mut Reader, entry: &reader::Entry) {
    let name = entry.key;
    if !is_name(name) {
        reader.error_at(
            entry.offset,
            format!("a provider's name is letters, digits, `_` and `-`, unlike `{name}`"),
        );
    } else if name == "OS" {
        reader.error_at(entry.offset, "the name `OS` is reserved for Heat's types");
    }
}

fn read_table(reader: &mut Reader, entry: &reader::Entry, names: &[&str]) -> Option<Table> {
    check_provider_name(reader, entry);
    let record = reader.record(entry.item, &["source", "config", "allow", "limits"])?;
    let folder = reader.folder;
    let source = reader.required(&record, "source");
    let source = source.and_then(|item| reader.parsed(item, |text| Source::parse(text, folder)));
    let settings = Settings::read(reader, record.get("config"), entry.offset);
    let allow = record.get("allow").and_then(|item| Allow::read(reader, item, names)).unwrap_or_default();
    if allow.unconfined && source.as_ref().is_some_and(|source| !matches!(source, Source::Terraform(_))) {
        reader.error_at(
            entry.offset,
            "`allow.unconfined` is for a `terraform:` source; a component is always confined",
        );
    }
    let mut limits = Limits::default_for(source.as_ref().unwrap_or(&Source::Oci(String::new())), &allow);
    if let Some(item) = record.get("limits") {
        limits.read(reader, item);
    }
    let place = Some((reader.file.name.clone(), reader.line(entry.offset)));
    let written = ["source", "config", "allow"].map(|key| record.get(key).map(reader::canonical));
    let (source, digest) = (source?, Sha256::digest(format!("{written:?}")).into());
    let found = (folder.to_owned(), source.stamp());
    Some(Table { name: entry.key.into(), source, settings, allow, limits, place, digest, found })
}
