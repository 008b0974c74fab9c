//! Finds the login for a registry where `docker login` left it.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: HashMap<String, Stored>,
    cred_helpers: HashMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Stored {
    auth: Option<String>,
    #[serde(alias = "Username")]
    username: Option<String>,
    #[serde(alias = "Secret")]
    password: Option<String>,
    registrytoken: Option<String>,
}

pub fn find(registry: &str) -> Result<RegistryAuth, String> {
    let folder = std::env::var_os("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")) else {
        return Ok(RegistryAuth::Anonymous);
    };
    let config: DockerConfig = match std::fs::read(&path) {
        // The parser's own message could quote a password.
        Ok(bytes) => serde_json::from_slice(&bytes)
            .map_err(|error| format!("{}:{} is not a valid Docker config", path.display(), error.line()))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => DockerConfig::default(),
        Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
    };

    let server = if matches!(registry, "docker.io" | "index.docker.io") { DOCKER_HUB } else { registry };
    let program =
        config.cred_helpers.get(server).or(config.creds_store.as_ref()).filter(|name| !name.is_empty());
    let asked = program.and_then(|name| ask(name, server));
    let stored = asked.as_ref().or_else(|| {
        config.auths.iter().find(|(key, _)| host_of(key) == host_of(server)).map(|(_, stored)| stored)
    });
    Ok(match stored {
        Some(Stored { registrytoken: Some(token), .. }) => RegistryAuth::Bearer(token.clone()),
        Some(Stored { username: Some(user), password: Some(password), .. }) => {
            RegistryAuth::Basic(user.clone(), password.clone())
        }
        Some(Stored { auth: Some(encoded), .. }) if !encoded.is_empty() => {
            let pair = STANDARD
                .decode(encoded)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .unwrap_or_default();
            let (user, password) = pair
                .split_once(':')
                .ok_or_else(|| format!("the login for {registry} in {} is damaged", path.display()))?;
            RegistryAuth::Basic(user.into(), password.into())
        }
        _ => RegistryAuth::Anonymous,
    })
}

fn host_of(server: &str) -> &str {
    let rest = server.split_once("://").map_or(server, |(_, rest)| rest);
    rest.split_once('/').map_or(rest, |(host, _)| host)
}

/// Asks a credential helper. One that has no login for the server fails, and then none is used.
fn ask(name: &str, server: &str) -> Option<Stored> {
    let program = format!("docker-credential-{name}");
    let started = Command::new(&program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let mut child = started.inspect_err(|error| tracing::warn!("cannot run {program}: {error}")).ok()?;
    // A helper may answer without reading.
    let _ = child.stdin.take()?.write_all(server.as_bytes());
    let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
    serde_json::from_slice(&output.stdout).ok()
}
