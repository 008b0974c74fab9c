//! Mirrors: the network protocol, and the two layouts of a folder. They carry checksums, and no signatures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use serde::de::IgnoredAny;
use sinter_sandbox::{Release, Stage};
use url::Url;

use super::package::{Checksum, Origin, Package, is_binary};
use super::web::{Web, below, link, shown};
use super::{not_among, platform};

const VARIABLE: &str = "SINTER_TERRAFORM_MIRROR";

pub enum Mirror {
    Network(Url),
    Folder(PathBuf),
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Archives {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl Archive {
    fn checksums(&self) -> Vec<Checksum> {
        self.hashes.iter().flatten().filter_map(|hash| Checksum::parse(hash)).collect()
    }
}

impl Mirror {
    /// The one that stands in for every registry, if there is one.
    pub fn chosen() -> Result<Option<Self>, String> {
        let Some(place) = env::var_os(VARIABLE).filter(|place| !place.is_empty()) else { return Ok(None) };
        match place.to_str().filter(|text| text.contains("://")) {
            Some(url) => Url::parse(url).map(Self::Network).map_err(|error| error.to_string()),
            None => fs::canonicalize(&place).map(Self::Folder).map_err(|error| error.to_string()),
        }
        .map(Some)
        .map_err(|fault| format!("{VARIABLE} is neither a URL nor a folder: {fault}"))
    }
}

pub fn on_network(base: &Url, release: &Release, is_pinned: bool) -> Result<Package, String> {
    let Release { host, namespace, name, version } = release;
    let (web, at) =
        (Web::new(base)?, |file: &str| below(base, &format!("{host}/{namespace}/{name}/{file}.json")));
    let listed = web.json::<Archives>(&at(version))?;
    let Some((archive, url)) = listed.and_then(|(mut it, url)| Some((it.archives.remove(&platform())?, url)))
    else {
        let versions = web.json::<Index>(&at("index"))?.map(|(index, _)| index.versions).unwrap_or_default();
        return Err(format!("the mirror {} {}", shown(base), not_among(versions.into_keys(), release)));
    };
    let checksums = archive.checksums();
    if checksums.is_empty() && !is_pinned {
        return Err(format!(
            "{} has no `h1:` or `zh:` checksum of it, and sinter.lock has no pin",
            shown(&url)
        ));
    }
    Ok(Package { origin: Origin::Web(Box::new((web, link(&url, &archive.url)?))), checksums })
}

/// A binary that is unpacked there is run where it is.
pub fn in_folder(mirror: &Path, release: &Release, report: &dyn Fn(Stage)) -> Result<PathBuf, String> {
    let Release { host, namespace, name, version } = release;
    let (folder, platform) = (mirror.join(host).join(namespace).join(name), platform());
    let unpacked = folder.join(version).join(&platform);
    let files = fs::read_dir(&unpacked).into_iter().flatten().flatten();
    let binaries =
        files.filter(|file| is_binary(&file.file_name().to_string_lossy(), release) && file.path().is_file());
    if let Some(binary) = binaries.map(|file| file.path()).min() {
        return Ok(binary);
    }
    let packed = folder.join(format!("terraform-provider-{name}_{version}_{platform}.zip"));
    if !packed.is_file() {
        return Err(format!(
            "the mirror has neither {} nor a binary in {}",
            packed.display(),
            unpacked.display()
        ));
    }
    // `tofu providers mirror` writes it.
    let listing = folder.join(format!("{version}.json"));
    let listed = fs::read(&listing).ok().map(|bytes| serde_json::from_slice::<Archives>(&bytes)).transpose();
    let listed = listed.map_err(|error| format!("{} is damaged: {error}", listing.display()))?;
    let checksums = listed.and_then(|it| Some(it.archives.get(&platform)?.checksums())).unwrap_or_default();
    report(Stage::Pulling);
    Package { origin: Origin::File(packed), checksums }.install(release, report)
}
