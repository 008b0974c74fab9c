//! What follows `terraform:` in a source.

use std::fmt;
use std::path::{Path, PathBuf};

use url::Url;

const DEFAULT_REGISTRY: &str = "registry.opentofu.org";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerraformSource {
    File { written: String, path: PathBuf },
    Release(Release),
}

/// One version of a provider in a registry. Each part is fit for a URL and for a file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// With its port, if it has one.
    pub host: String,
    pub namespace: String,
    pub name: String,
    pub version: String,
}

impl TerraformSource {
    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        if text.starts_with(['.', '/']) {
            return Ok(Self::File { written: text.into(), path: folder.join(text).components().collect() });
        }
        Release::parse(text).map(Self::Release).map_err(|expected| {
            // It would be shown with its password.
            let text = if text.matches('@').count() > 1 { "…" } else { text };
            format!("`terraform:{text}` is not a source; expected {expected}")
        })
    }
}

impl Release {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const FORM: &str =
            "`terraform:[HOST/]NAMESPACE/NAME@VERSION`, or a path as in `terraform:./provider`";
        let (address, version) = text.rsplit_once('@').unwrap_or((text, ""));
        let address = address.to_lowercase();
        let (host, namespace, name) = match address.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => (DEFAULT_REGISTRY, namespace, name),
            [host, namespace, name] if !host.contains(['@', '?', '#', '\\']) => (host, namespace, name),
            _ => return Err(FORM),
        };
        let url = Url::parse(&format!("https://{host}")).map_err(|_| FORM)?;
        if !is_word(namespace, "-_") || !is_word(name, "-_") || host.starts_with('.') {
            return Err(FORM);
        }
        let version = version.strip_prefix('v').unwrap_or(version);
        let numbers: Vec<_> = version.split(['-', '+']).next().unwrap_or_default().split('.').collect();
        if !is_word(version, ".-+")
            || numbers.len() != 3
            || numbers.iter().any(|it| it.parse::<u64>().is_err())
        {
            return Err("an exact version at its end, as in `terraform:hashicorp/aws@6.46.0`");
        }
        let (host, namespace, name) = (url.authority().into(), namespace.into(), name.into());
        Ok(Self { host, namespace, name, version: version.into() })
    }

    /// This machine's system and processor, as Go names them.
    pub fn platform() -> (&'static str, &'static str) {
        let go = |name| match name {
            "macos" => "darwin",
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            same => same,
        };
        (go(std::env::consts::OS), go(std::env::consts::ARCH))
    }
}

fn is_word(text: &str, marks: &str) -> bool {
    (1..=128).contains(&text.len()) && text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

impl fmt::Display for TerraformSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { written, .. } => formatter.write_str(written),
            Self::Release(Release { host, namespace, name, version }) => {
                if host != DEFAULT_REGISTRY {
                    write!(formatter, "{host}/")?;
                }
                write!(formatter, "{namespace}/{name}@{version}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(text: &str) -> Result<String, String> {
        TerraformSource::parse(text, Path::new("")).map(|source| source.to_string())
    }

    #[test]
    fn a_release_has_one_spelling() {
        assert_eq!(
            spelled("Registry.OpenTofu.org:443/HashiCorp/aws@v6.46.0").unwrap(),
            "hashicorp/aws@6.46.0"
        );
        for same in ["127.0.0.1:5000/a/b@1.0.0-rc.1+x", "[::1]:80/a/b-c@0.0.1", "./a/b@1"] {
            assert_eq!(spelled(same).unwrap(), same);
        }
    }

    #[test]
    fn what_could_leave_its_folder_or_names_no_one_version_is_refused() {
        for text in
            ["aws@1.0.0", "h/../b@1.0.0", "h/a/b/c@1.0.0", "a/b", "a/b@~> 6.0", "a/b@6.0", "a/b@1.0.0-/.."]
        {
            assert!(spelled(text).is_err(), "{text}");
        }
        assert!(!spelled("me:hunter2@h/a/b@1.0.0").unwrap_err().contains("hunter2"));
    }
}
