//! A release's zip: fetched, checked, and its binary taken into the cache. Nothing else of it is kept.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sinter_model::provider::Build;
use sinter_sandbox::native::Cache;
use sinter_sandbox::{Release, Stage};
use tempfile::NamedTempFile;
use url::Url;
use zip::ZipArchive;

use super::digest;
use super::web::{Web, cause, shown};

/// Of the zip, and of all that it holds.
const MAX_SIZE: u64 = 4 << 30;
const MAX_FILES: usize = 10_000;
const BETWEEN_REPORTS: Duration = Duration::from_secs(1);
const EXTENSION: &str = "provider";

pub struct Package {
    pub origin: Origin,
    /// It must have one of each kind that is among them.
    pub checksums: Vec<Checksum>,
}

pub enum Origin {
    Web(Box<(Web, Url)>),
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    /// `zh:`, of the zip's bytes.
    Zip(Build),
    /// `h1:`, of the names and digests of its files.
    Contents(Build),
}

impl Checksum {
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("zh", digits) => Some(Self::Zip(Build(hex::decode(digits).ok()?.try_into().ok()?))),
            ("h1", digits) => Some(Self::Contents(Build(STANDARD.decode(digits).ok()?.try_into().ok()?))),
            _ => None,
        }
    }
}

/// The binary with this digest, if the cache has it undamaged.
pub fn cached(build: Build) -> Option<PathBuf> {
    Some(Cache::open()?.entry(build, EXTENSION))
        .filter(|path| digest::of_file(path).is_ok_and(|it| it == build))
}

pub fn is_binary(file: &str, release: &Release) -> bool {
    let rest = file.strip_prefix("terraform-provider-").and_then(|rest| rest.strip_prefix(&release.name));
    rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with(['_', '.']) && !rest.contains('/')))
}

impl Package {
    /// Gives the binary's path.
    pub fn install(self, release: &Release, report: &dyn Fn(Stage)) -> Result<PathBuf, String> {
        let cache = Cache::open()
            .ok_or("there is no cache to keep it in; name a folder of your own in SINTER_CACHE")?;
        // What a package with these checksums has held before.
        let note = cache.entry(digest::of_text(&format!("{} {:?}", release.name, self.checksums)), "package");
        let _turn = Cache::lock(&note);
        let known = digest::read_note(&note).filter(|_| !self.checksums.is_empty());
        if let Some(path) = known.and_then(cached) {
            return Ok(path);
        }

        let folder = note.parent().unwrap_or(&note);
        let (zip, checksum) = self.open(folder, report)?;
        self.require(Checksum::Zip(checksum))?;
        let (binary, build, contents) =
            unpack(zip, release, folder).map_err(|error| format!("its zip cannot be unpacked: {error}"))?;
        self.require(Checksum::Contents(contents))?;

        let path = cache.entry(build, EXTENSION);
        keep(binary, &path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        digest::remember(&path, build);
        digest::write_note(&note, build);
        Ok(path)
    }

    fn require(&self, found: Checksum) -> Result<(), String> {
        let mut alike =
            self.checksums.iter().filter(|it| std::mem::discriminant(*it) == std::mem::discriminant(&found));
        match self.checksums.contains(&found) || alike.next().is_none() {
            true => Ok(()),
            false => Err("its zip does not have the checksum that is published for it".into()),
        }
    }

    fn open(&self, folder: &Path, report: &dyn Fn(Stage)) -> Result<(File, Build), String> {
        let (web, url) = match &self.origin {
            Origin::Web(remote) => &**remote,
            Origin::File(path) => {
                let read = || io::Result::Ok((File::open(path)?, digest::of_file(path)?));
                return read().map_err(|error| format!("cannot read {}: {error}", path.display()));
            }
        };
        let mut response = web.file(url)?;
        let (total, mut reported) = (response.content_length(), Instant::now());
        let watch = |done| {
            if reported.elapsed() >= BETWEEN_REPORTS {
                reported = Instant::now();
                report(Stage::Downloading { done, total });
            }
            within_limit(done.max(total.unwrap_or(0)))
        };
        let download = tempfile::tempfile_in(folder).and_then(|mut file| {
            digest::copy(&mut response, &mut file, watch).map(|checksum| (file, checksum))
        });
        download.map_err(|error| format!("cannot download {}: {}", shown(url), cause(&error)))
    }
}

fn within_limit(size: u64) -> io::Result<()> {
    if size > MAX_SIZE {
        Err(io::Error::other(format!("it is larger than {} GiB", MAX_SIZE >> 30)))
    } else {
        Ok(())
    }
}

/// The binary, its digest, and the digest of the contents. No name in the zip becomes a path.
fn unpack(zip: File, release: &Release, folder: &Path) -> io::Result<(NamedTempFile, Build, Build)> {
    let mut archive = ZipArchive::new(io::BufReader::new(zip))?;
    if archive.len() > MAX_FILES {
        return Err(io::Error::other(format!("it has more than {MAX_FILES} files")));
    }
    let wanted = archive.file_names().filter(|name| is_binary(name, release)).min().map(str::to_owned);
    let wanted =
        wanted.ok_or_else(|| io::Error::other(format!("it has no terraform-provider-{}", release.name)))?;
    let (mut binary, mut digests, mut size) = (NamedTempFile::new_in(folder)?, BTreeMap::new(), 0);
    for index in 0..archive.len() {
        let (mut file, before) = (archive.by_index(index)?, size);
        let name = file.name().to_owned();
        let watch = |done| {
            size = before + done;
            within_limit(size)
        };
        let found = match name == wanted {
            true => digest::copy(&mut file, &mut binary, watch),
            false => digest::copy(&mut file, &mut io::sink(), watch),
        };
        digests.insert(name, found?);
    }
    let lines = digests.iter().map(|(name, digest)| format!("{}  {name}\n", hex::encode(digest.0)));
    Ok((binary, digests[&wanted], digest::of_text(&lines.collect::<String>())))
}

fn keep(binary: NamedTempFile, path: &Path) -> io::Result<()> {
    binary.as_file().set_permissions(Permissions::from_mode(0o555))?;
    binary.as_file().sync_all()?;
    // It is closed first, since a file that is open for writing cannot be run.
    Ok(binary.into_temp_path().persist(path)?)
}
