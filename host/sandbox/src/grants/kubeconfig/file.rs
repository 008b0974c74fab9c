//! Kubeconfig files as they are written, found and merged by kubectl's rules.
//!
//! The `kube` crate fails on a listed file that is missing, and runs `exec` only inside its own client, with no
//! time limit and with the plug-in's output in its errors. What is left of it would not repay `k8s-openapi`.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};

use crate::config::{Credential, KubeconfigFiles};
use crate::text::suggestion;

/// A field that is left out, null or empty means the same to kubectl.
#[derive(Default)]
pub struct Field<T>(pub T);

pub type Text = Field<String>;

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(deserializer)?.unwrap_or_default()))
    }
}

impl Text {
    pub fn get(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|text| !text.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Document {
    current_context: Text,
    pub contexts: Field<Vec<Named<Context>>>,
    pub clusters: Field<Vec<Named<Cluster>>>,
    pub users: Field<Vec<Named<User>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "T: Deserialize<'de> + Default")]
pub struct Named<T: Default> {
    pub name: Text,
    #[serde(alias = "context", alias = "cluster", alias = "user", alias = "extension")]
    pub value: Field<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: Text,
    pub user: Text,
    pub namespace: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    pub server: Text,
    pub certificate_authority: Text,
    pub certificate_authority_data: Text,
    /// Anything but `true` is false.
    pub insecure_skip_tls_verify: serde_json::Value,
    pub tls_server_name: Text,
    pub proxy_url: Text,
    pub extensions: Field<Vec<Named<serde_json::Value>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    pub token: Text,
    #[serde(rename = "tokenFile")]
    pub token_file: Text,
    pub username: Text,
    pub password: Text,
    pub client_certificate: Text,
    pub client_certificate_data: Text,
    pub client_key: Text,
    pub client_key_data: Text,
    pub exec: Option<Exec>,
    pub auth_provider: Option<serde::de::IgnoredAny>,
    #[serde(rename = "as")]
    pub as_user: Text,
    pub as_uid: Text,
    pub as_groups: Field<Vec<String>>,
    pub as_user_extra: Field<BTreeMap<String, Vec<String>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: Text,
    pub command: Text,
    pub args: Field<Vec<Text>>,
    pub env: Field<Vec<Named<String>>>,
    pub install_hint: Text,
    pub interactive_mode: Text,
    pub provide_cluster_info: Field<bool>,
}

/// Documents with their paths. Of those that define one name, the first counts.
pub struct Merged(Vec<(PathBuf, Document)>);

impl Merged {
    pub fn read(files: &KubeconfigFiles) -> Result<Self, String> {
        let paths = match files {
            KubeconfigFiles::One(path) => vec![path.clone()],
            KubeconfigFiles::ListedIn(variable) => listed(variable)?,
        };
        let documents = paths.into_iter().map(|path| parse(&path).map(|document| (path, document)));
        documents.collect::<Result<_, _>>().map(Self)
    }

    /// The files, for a message.
    pub fn names(&self) -> String {
        self.0.iter().map(|(path, _)| path.display().to_string()).collect::<Vec<_>>().join(" and ")
    }

    pub fn current_context(&self) -> Option<&str> {
        self.0.iter().find_map(|(_, document)| document.current_context.get())
    }

    /// An entry, and the folder at which its relative paths start.
    pub fn find<'a, T: Default + 'a>(
        &'a self,
        kind: &str,
        name: &str,
        list: fn(&Document) -> &Field<Vec<Named<T>>>,
    ) -> Result<(&'a T, &'a Path), String> {
        let entries = || {
            self.0.iter().flat_map(|(path, document)| list(document).0.iter().map(move |entry| (entry, path)))
        };
        match entries().find(|(entry, _)| entry.name.0 == name) {
            Some((entry, path)) => Ok((&entry.value.0, path.parent().unwrap_or(Path::new(".")))),
            None => {
                let hint = suggestion(name, entries().map(|(entry, _)| entry.name.0.as_str()));
                Err(format!("there is no {kind} named `{name}`{hint}"))
            }
        }
    }
}

/// Files that do not exist are passed over, and with no list it is `~/.kube/config`.
fn listed(variable: &str) -> Result<Vec<PathBuf>, String> {
    let Some(list) = env::var_os(variable).filter(|list| !list.is_empty()) else {
        // Any other variable was chosen so as not to act on the usual cluster.
        let home = dirs::home_dir().filter(|_| variable == "KUBECONFIG");
        let home = home.ok_or_else(|| format!("the environment variable {variable} is not set"))?;
        return Ok(vec![home.join(".kube/config")]);
    };
    let paths = env::split_paths(&list).filter_map(|path| std::path::absolute(path).ok());
    let paths: Vec<_> = paths.filter(|path| path.try_exists().unwrap_or(true)).collect();
    if paths.is_empty() { Err(format!("none of the files that {variable} lists exists")) } else { Ok(paths) }
}

fn parse(path: &Path) -> Result<Document, String> {
    let text = Credential::file(path.into()).look_up()?;
    // The parser's own message could quote a token.
    let documents: Vec<Document> = serde_saphyr::from_multiple(&text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        format!("{}:{line} is not valid YAML, or not as in a kubeconfig", path.display())
    })?;
    // As kubectl, which reads no further than the first.
    Ok(documents.into_iter().next().unwrap_or_default())
}
