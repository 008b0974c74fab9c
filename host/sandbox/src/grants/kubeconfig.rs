//! Reads a cluster's address and credentials from a kubeconfig.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sinter_model::Value;
use url::Url;

use crate::config::Credential;
use crate::text::suggestion;

pub struct Cluster {
    pub server: Url,
    pub ca_bundle: Option<String>,
    /// A client certificate and its key, as PEM.
    pub identity: Option<String>,
    pub verified: bool,
    pub token: Option<String>,
}

impl Cluster {
    /// With no `context`, uses the file's current one.
    pub fn read(path: &Path, context: Option<&str>) -> Result<Self, String> {
        let text = Credential::file(path.into()).look_up()?;
        let name = path.display().to_string();
        // The parser's own message could quote a token.
        let document = sinter_template::parse_data(&name, &text)
            .map_err(|fault| format!("{name}:{} is not valid YAML", fault.line))?;
        let folder = path.parent().unwrap_or(Path::new("."));
        Self::select(&document, folder, context).map_err(|fault| format!("in {name}, {fault}"))
    }

    fn select(document: &Value, folder: &Path, context: Option<&str>) -> Result<Self, String> {
        let context = context.map(Arc::from).or_else(|| text(document, "current-context"));
        let context = named(
            document,
            "context",
            &context.ok_or("there is no current context; choose one with `context`")?,
        )?;
        let cluster =
            named(document, "cluster", &text(&context, "cluster").ok_or("the context names no cluster")?)?;
        let user = text(&context, "user")
            .map(|user| named(document, "user", &user))
            .transpose()?
            .unwrap_or_default();

        // Passing over one of these would act as somebody else, or on another server, than kubectl does.
        let unsupported = [
            (&user, ["exec", "auth-provider", "username", "as"].as_slice()),
            (&cluster, &["proxy-url", "tls-server-name"]),
        ];
        for (section, keys) in unsupported {
            if let Some(key) =
                keys.iter().find(|key| section.get(key).is_some_and(|value| value != Value::Null))
            {
                return Err(format!(
                    "`{key}` is not supported; use a context with a `token`, a `tokenFile` or a client certificate"
                ));
            }
        }

        let server = text(&cluster, "server").and_then(|server| Url::parse(&server).ok());
        let file = |section, key| {
            text(section, key).map(|path| Credential::file(folder.join(&*path)).look_up()).transpose()
        };
        let pem = |section, key| match text(section, &format!("{key}-data")) {
            Some(data) => {
                let decoded = STANDARD.decode(data.split_whitespace().collect::<String>()).ok();
                decoded
                    .and_then(|bytes| String::from_utf8(bytes).ok())
                    .map(Some)
                    .ok_or(format!("`{key}-data` is not PEM in base64"))
            }
            None => file(section, key),
        };
        let key = pem(&user, "client-key")?.unwrap_or_default();
        Ok(Self {
            server: server
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or("the cluster's `server` is not an HTTP URL")?,
            ca_bundle: pem(&cluster, "certificate-authority")?,
            identity: pem(&user, "client-certificate")?.map(|certificate| format!("{certificate}\n{key}")),
            verified: cluster.get("insecure-skip-tls-verify") != Some(Value::Bool(true)),
            token: file(&user, "tokenFile")?.or_else(|| text(&user, "token").map(|token| token.to_string())),
        })
    }
}

fn text(section: &Value, key: &str) -> Option<Arc<str>> {
    match section.get(key)? {
        Value::String(text) if !text.is_empty() => Some(text),
        Value::Number(number) => Some(number.as_str().into()),
        _ => None,
    }
}

/// A kubeconfig lists each kind of thing as `KINDs: [{name: …, KIND: …}]`.
fn named(document: &Value, kind: &str, name: &str) -> Result<Value, String> {
    let entries = match document.get(&format!("{kind}s")) {
        Some(Value::List(entries)) => entries,
        _ => Arc::default(),
    };
    let found = entries.iter().find(|entry| text(entry, "name").as_deref() == Some(name));
    found.map(|entry| entry.get(kind).unwrap_or_default()).ok_or_else(|| {
        let names: Vec<_> = entries.iter().filter_map(|entry| text(entry, "name")).collect();
        format!("there is no {kind} named `{name}`{}", suggestion(name, names.iter().map(|name| &**name)))
    })
}
