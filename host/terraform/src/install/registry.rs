//! The provider registry protocol.

use serde::Deserialize;
use sinter_sandbox::Release;
use url::Url;

use super::package::{Checksum, Origin, Package};
use super::web::{self, Web, below, link};
use super::{not_among, signature};

const DISCOVERY: &str = ".well-known/terraform.json";

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: Option<String>,
}

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Version>>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    protocols: Option<Vec<String>>,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    signing_keys: Option<Keys>,
}

#[derive(Deserialize)]
struct Keys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

/// The release's package for this machine, with a checksum that one of the registry's keys has signed.
pub fn find(release: &Release) -> Result<Package, String> {
    let Release { host, namespace, name, version } = release;
    let (web, providers) = discover(host)?;
    let (system, processor) = Release::platform();
    let url = below(&providers, &format!("{namespace}/{name}/{version}/download/{system}/{processor}"));
    let Some((download, base)) = web.json::<Download>(&url)? else {
        let listed = web.json::<Versions>(&below(&providers, &format!("{namespace}/{name}/versions")))?;
        let versions = listed.and_then(|(listed, _)| listed.versions).unwrap_or_default();
        return Err(format!(
            "the registry {}",
            not_among(versions.into_iter().map(|it| it.version), release)
        ));
    };

    let protocols = download.protocols.unwrap_or_default();
    if !protocols.is_empty() && !protocols.iter().any(|it| matches!(it.split('.').next(), Some("5" | "6"))) {
        return Err(format!(
            "it speaks plugin protocol {}, and sinter only 5 and 6",
            protocols.join(" and ")
        ));
    }
    let keys = download.signing_keys.and_then(|keys| keys.gpg_public_keys).unwrap_or_default();
    let Some(signature_url) =
        download.shasums_signature_url.filter(|url| !url.is_empty() && !keys.is_empty())
    else {
        return Err(
            "the registry has no key or no signature for it; if you trust it, fetch it yourself, and give \
                    its path as in `terraform:./provider`"
                .into(),
        );
    };
    let sums = web::body(web.file(&link(&base, &download.shasums_url)?)?)?;
    let signed = web::body(web.file(&link(&base, &signature_url)?)?)?;
    signature::verify(&sums, &signed, keys.iter().map(|key| key.ascii_armor.as_str()))?;

    let checksum = Checksum::parse(&format!("zh:{}", download.shasum))
        .filter(|_| lists(&String::from_utf8_lossy(&sums), &download.shasum, &download.filename))
        .ok_or_else(|| {
            format!("the registry's checksum of {} is not the one that is signed", download.filename)
        })?;
    Ok(Package {
        origin: Origin::Web(Box::new((web, link(&base, &download.download_url)?))),
        checksums: vec![checksum],
    })
}

/// Where the host has its providers.
fn discover(host: &str) -> Result<(Web, Url), String> {
    let at =
        |scheme| Url::parse(&format!("{scheme}://{host}/{DISCOVERY}")).map_err(|error| error.to_string());
    let mut url = at("https")?;
    let mut web = Web::new(&url)?;
    if web::is_local(&url) && !web.answers(&url) {
        url = at("http")?;
        web = Web::new(&url)?;
    }
    match web.json(&url)? {
        Some((Services { providers: Some(path) }, base)) => Ok((web, link(&base, &path)?)),
        _ => Err(format!("{host} is not a registry of providers: its /{DISCOVERY} names none")),
    }
}

/// Whether what `sha256sum` has printed gives the file this checksum.
fn lists(sums: &str, checksum: &str, file: &str) -> bool {
    let mut lines = sums.lines().filter_map(|line| line.split_once(' '));
    lines.any(|(sum, name)| name.trim().trim_start_matches('*') == file && sum.eq_ignore_ascii_case(checksum))
}
