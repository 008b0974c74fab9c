//! Finds the login for a registry where `docker login` left it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub enum Login {
    Anonymous,
    Password {
        user: String,
        password: String,
    },
    /// An OAuth 2 refresh token, for the registry's token service.
    Identity(String),
    /// For the registry itself.
    Token(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, Map<String, Json>>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

/// The library reads an entry and runs a helper, but would choose among a host's entries at random, and
/// prefer them to a credential store. So the choice is made here, in Docker's order.
pub fn find(registry: &str) -> Result<Login, String> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(path) =
        folder.or_else(|| Some(dirs::home_dir()?.join(".docker"))).map(|it| it.join("config.json"))
    else {
        return Ok(Login::Anonymous);
    };
    let config = read(&path)?;
    let server = if matches!(registry, "docker.io" | "index.docker.io") { DOCKER_HUB } else { registry };

    let helper = config.cred_helpers.unwrap_or_default().remove(server).or(config.creds_store);
    if let Some(helper) = helper.filter(|name| !name.is_empty()) {
        match resolve(&json!({"credsStore": helper}), server) {
            Ok(login) => return Ok(login),
            // This is how a helper says that it has no login for the server.
            Err(CredentialRetrievalError::HelperFailure { .. }) => {}
            Err(error) => tracing::warn!("cannot use docker-credential-{helper}: {error}"),
        }
    }

    // A login by browser also keeps tokens for other uses, under keys that go on from its own.
    let entries = config.auths.into_iter().flatten().filter(|(key, _)| host_of(key) == host_of(server));
    let Some((_, mut entry)) = entries.min_by_key(|(key, _)| (key != server, key.len())) else {
        return Ok(Login::Anonymous);
    };
    entry.retain(|_, value| value != "");
    if let Some(Json::String(token)) = entry.remove("registrytoken") {
        return Ok(Login::Token(token));
    }
    if entry.contains_key("username") && entry.contains_key("password") {
        entry.remove("auth");
    }
    match resolve(&json!({"auths": {server: entry}}), server) {
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(Login::Anonymous),
        found => found.map_err(|_| format!("the login for {registry} in {} is damaged", path.display())),
    }
}

fn read(path: &Path) -> Result<DockerConfig, String> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(format!("cannot read {}: {error}", path.display()));
        }
        text => text.unwrap_or_default(),
    };
    match text.trim_start_matches('\u{feff}').trim_end() {
        "" => Ok(DockerConfig::default()),
        // The parser's own message could quote a password.
        text => serde_json::from_str(text)
            .map_err(|error| format!("{}:{} is not a valid Docker config", path.display(), error.line())),
    }
}

fn resolve(config: &Json, server: &str) -> Result<Login, CredentialRetrievalError> {
    Ok(match get_credential_from_reader(config.to_string().as_bytes(), server)? {
        DockerCredential::IdentityToken(token) => Login::Identity(token),
        DockerCredential::UsernamePassword(user, password) => Login::Password { user, password },
    })
}

fn host_of(server: &str) -> &str {
    let rest = server.split_once("://").map_or(server, |(_, rest)| rest);
    rest.split_once('/').map_or(rest, |(host, _)| host)
}
