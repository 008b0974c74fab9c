//! Takes a cluster's address and credentials from a kubeconfig, as kubectl does.

mod file;

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use sinter_trust::{Check, Names};
use url::Url;

use super::auth::{Command, Plugin};
use super::client::{Endpoint, Way};
use super::proxy;
use crate::config::{Credential, Kubeconfig, web_url};
use file::{Exec, Merged, Text};

const EXEC_VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
/// The extension of a cluster that is meant for its users' `exec`.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";
const NOT_IN_HEADER_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Cluster {
    pub server: Url,
    pub endpoint: Endpoint,
    pub user: User,
    pub impersonation: HeaderMap,
    pub namespace: Option<String>,
}

/// How the user is known, other than by a client certificate in the file.
pub enum User {
    None,
    Token(String),
    Basic { name: String, password: String },
    Plugin(Plugin),
}

impl Cluster {
    pub fn read(kubeconfig: &Kubeconfig) -> Result<Self, String> {
        let merged = Merged::read(&kubeconfig.files)?;
        Self::select(&merged, kubeconfig.context.as_deref())
            .map_err(|fault| format!("in {}, {fault}", merged.names()))
    }

    fn select(merged: &Merged, context: Option<&str>) -> Result<Self, String> {
        let context = context.or(merged.current_context());
        let context = context.ok_or("there is no current context; choose one with `context`")?;
        let (context, _) = merged.find("context", context, |document| &document.contexts)?;
        let cluster = context.cluster.get().ok_or("the context names no cluster")?;
        let (cluster, cluster_folder) = merged.find("cluster", cluster, |document| &document.clusters)?;
        let nobody = file::User::default();
        let (user, folder) = match context.user.get() {
            Some(name) => merged.find("user", name, |document| &document.users)?,
            None => (&nobody, cluster_folder),
        };
        if user.auth_provider.is_some() {
            return Err(
                "`auth-provider` is not supported; use the `exec` plug-in that has replaced it".into()
            );
        }

        let server = web_url(&cluster.server.0).ok_or("the cluster's `server` is not an HTTP URL")?;
        let (data, path) = (&cluster.certificate_authority_data, &cluster.certificate_authority);
        let ca_bundle = pem("certificate-authority", data, path, cluster_folder)?;
        let certificate =
            pem("client-certificate", &user.client_certificate_data, &user.client_certificate, folder)?;
        let key = pem("client-key", &user.client_key_data, &user.client_key, folder)?.unwrap_or_default();
        let proxy = cluster.proxy_url.get().map(String::from).or_else(|| proxy::from_environment(&server));
        let stays_private = server.scheme() == "https" || (proxy::is_loopback(&server) && proxy.is_none());
        let endpoint = Endpoint {
            ca_bundle: ca_bundle.map(Into::into),
            identity: certificate.map(|certificate| format!("{certificate}\n{key}").into()),
            check: if cluster.insecure_skip_tls_verify == true {
                Check::Nothing
            } else {
                Check::Full(Names::Strict)
            },
            server_name: cluster.tls_server_name.get().map(String::from),
            way: proxy.map_or(Way::Direct, |url| Way::Proxy(proxy_as_in_go(&url))),
        };
        let token: Option<String> = match (contents(&user.token_file, folder), user.token.get()) {
            (Ok(None) | Err(_), Some(token)) => Some(token.into()),
            (in_file, _) => in_file?,
        };
        let known_by = match (token, user.username.get(), &user.exec) {
            (Some(token), _, _) => User::Token(token.trim().into()),
            // As kubectl, which gives no credential to a server without TLS.
            _ if !stays_private => User::None,
            (None, Some(name), _) => User::Basic { name: name.into(), password: user.password.0.clone() },
            (None, None, Some(exec)) if endpoint.identity.is_none() => {
                User::Plugin(plugin(exec, folder, &server, cluster, &endpoint)?)
            }
            _ => User::None,
        };
        let namespace = context.namespace.get().map(String::from);
        Ok(Self { server, endpoint, user: known_by, impersonation: impersonation(user)?, namespace })
    }
}

/// Go lets a SOCKS proxy resolve the name, which is how a cluster behind `ssh -D` is reached.
fn proxy_as_in_go(url: &str) -> String {
    url.strip_prefix("socks5://").map_or_else(|| url.into(), |rest| format!("socks5h://{rest}"))
}

fn contents(path: &Text, folder: &Path) -> Result<Option<String>, String> {
    path.get().map(|path| Credential::file(folder.join(path)).look_up()).transpose()
}

fn pem(key: &str, data: &Text, path: &Text, folder: &Path) -> Result<Option<String>, String> {
    let Some(data) = data.get() else { return contents(path, folder) };
    let decoded = STANDARD.decode(data.split_whitespace().collect::<String>()).ok();
    let text = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Some).ok_or_else(|| format!("`{key}-data` is not PEM in base64"))
}

fn plugin(
    exec: &Exec,
    folder: &Path,
    server: &Url,
    cluster: &file::Cluster,
    endpoint: &Endpoint,
) -> Result<Plugin, String> {
    let program = exec.command.get().ok_or("`exec` has no `command`")?;
    let api_version = exec.api_version.0.clone();
    if !EXEC_VERSIONS.contains(&api_version.as_str()) {
        return Err(format!("the `apiVersion` of `exec` is neither `{}`", EXEC_VERSIONS.join("` nor `")));
    }
    if exec.interactive_mode.0 == "Always" {
        return Err(
            "`exec` has `interactiveMode: Always`, and sinter gives it no terminal to read from".into()
        );
    }
    let mut info =
        json!({"apiVersion": api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
    if exec.provide_cluster_info.0 {
        let extension = cluster.extensions.0.iter().find(|extension| extension.name.0 == EXEC_EXTENSION);
        info["spec"]["cluster"] = json!({
            "server": cluster.server.0,
            "tls-server-name": cluster.tls_server_name.0,
            "insecure-skip-tls-verify": endpoint.check == Check::Nothing,
            "certificate-authority-data": endpoint.ca_bundle.as_ref().map(|pem| STANDARD.encode(&**pem)),
            "proxy-url": cluster.proxy_url.0,
            "config": extension.map(|extension| &extension.value.0),
        });
    }
    let environment = exec.env.0.iter().map(|variable| (variable.name.0.clone(), variable.value.0.clone()));
    let command = Command {
        program: if program.contains('/') { folder.join(program) } else { program.into() },
        arguments: exec.args.0.iter().map(|argument| argument.0.clone()).collect(),
        environment: environment.chain([("KUBERNETES_EXEC_INFO".into(), info.to_string())]).collect(),
        folder: None,
        install_hint: exec.install_hint.get().map(String::from),
    };
    Ok(Plugin { command, api_version, server: server.clone() })
}

fn impersonation(user: &file::User) -> Result<HeaderMap, String> {
    let mut pairs: Vec<(String, &str)> = Vec::new();
    pairs.extend(user.as_user.get().map(|name| ("user".into(), name)));
    pairs.extend(user.as_uid.get().map(|uid| ("uid".into(), uid)));
    pairs.extend(user.as_groups.0.iter().map(|group| ("group".into(), group.as_str())));
    for (key, values) in &user.as_user_extra.0 {
        let name = format!("extra-{}", utf8_percent_encode(key, NOT_IN_HEADER_NAME));
        pairs.extend(values.iter().map(|value| (name.clone(), value.as_str())));
    }
    if !pairs.is_empty() && user.as_user.get().is_none() {
        return Err("`as-uid`, `as-groups` and `as-user-extra` need `as` beside them".into());
    }
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let header =
            HeaderName::try_from(format!("impersonate-{name}")).ok().zip(HeaderValue::from_str(value).ok());
        let (name, value) = header.ok_or("a name to impersonate holds a control character")?;
        headers.try_append(name, value).map_err(|_| "there are too many names to impersonate")?;
    }
    Ok(headers)
}
