//! A provider's `allow`, as written. `crate::grants` enforces it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use http::{HeaderName, HeaderValue, Method};
use url::{Host, Url};

use super::Credential;
use super::reader::{Item, Reader};
use crate::text::suggestion;

/// Where a provider sends what is meant for a kubeconfig's server, as a pod would.
const CLUSTER_ORIGIN: &str = "https://kubernetes.default.svc";

const HTTP_KEYS: [&str; 11] = [
    "origin",
    "methods",
    "read_methods",
    "path_prefix",
    "headers",
    "addresses",
    "ca_bundle",
    "client_certificate",
    "client_key",
    "kubeconfig",
    "context",
];

#[derive(Default)]
pub struct Allow {
    pub http: Vec<HttpGrant>,
    pub tcp: Vec<TcpGrant>,
    pub dirs: Vec<DirGrant>,
    pub child_stacks: Option<BTreeMap<Arc<str>, Arc<str>>>,
}

pub struct HttpGrant {
    pub origin: Url,
    /// `None` is all but TRACE and CONNECT.
    pub methods: Option<Vec<Method>>,
    /// What `plan` and `read` may send besides GET and HEAD.
    pub read_methods: Vec<Method>,
    /// With no trailing slash, so empty for the whole origin.
    pub path_prefix: String,
    pub plain_headers: Vec<(HeaderName, HeaderValue)>,
    pub secret_headers: Vec<(HeaderName, Credential)>,
    pub addresses: Option<Vec<Network>>,
    pub ca_bundle: Option<Credential>,
    /// The PEM texts that together hold a client certificate and its key.
    pub identity: Vec<Credential>,
    /// The file, and the context if it is not the current one.
    pub kubeconfig: Option<(PathBuf, Option<String>)>,
    pub line: usize,
}

pub struct TcpGrant {
    pub host: Host,
    pub port: u16,
}

pub struct DirGrant {
    pub host: PathBuf,
    pub guest: String,
    pub write: bool,
    pub line: usize,
}

/// An address, or a range of them in CIDR notation.
#[derive(Clone, Copy, Debug)]
pub struct Network {
    base: IpAddr,
    host_bits: u32,
}

impl Network {
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed =
            || format!("`{text}` is not an address such as `10.0.0.7`, or a range such as `10.0.0.0/8`");
        let (base, prefix) = text.split_once('/').map_or((text, None), |(base, prefix)| (base, Some(prefix)));
        let base: IpAddr = base.parse().map_err(|_| malformed())?;
        let width: u32 = if base.is_ipv4() { 32 } else { 128 };
        let prefix = prefix.map_or(Ok(width), str::parse).map_err(|_| malformed())?;
        Ok(Self { base, host_bits: width.checked_sub(prefix).ok_or_else(malformed)? })
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        let difference = match (self.base, address.to_canonical()) {
            (IpAddr::V4(base), IpAddr::V4(address)) => u128::from(base.to_bits() ^ address.to_bits()),
            (IpAddr::V6(base), IpAddr::V6(address)) => base.to_bits() ^ address.to_bits(),
            _ => return false,
        };
        difference.checked_shr(self.host_bits).unwrap_or(0) == 0
    }
}

impl Allow {
    pub(super) fn read(reader: &mut Reader, item: &Item, providers: &[&str]) -> Option<Self> {
        let record = reader.record(item, &["http", "tcp", "dirs", "child_stacks"])?;
        let mut guest_paths = Vec::new();
        Some(Self {
            http: reader.list(record.get("http"), read_http).unwrap_or_default(),
            tcp: reader
                .list(record.get("tcp"), |reader, item| reader.parsed(item, endpoint))
                .unwrap_or_default(),
            dirs: reader
                .list(record.get("dirs"), |reader, item| read_dir(reader, item, &mut guest_paths))
                .unwrap_or_default(),
            child_stacks: record.get("child_stacks").map(|item| read_child_stacks(reader, item, providers)),
        })
    }

    pub fn has_io(&self) -> bool {
        !(self.http.is_empty() && self.tcp.is_empty() && self.dirs.is_empty())
    }

    pub(super) fn summary(&self) -> Vec<(&'static str, String)> {
        let http = self.http.iter().map(|grant| match &grant.kubeconfig {
            Some((path, _)) => ("http", format!("the cluster of {}", path.display())),
            None => ("http", format!("{}{}", grant.origin.origin().ascii_serialization(), grant.path_prefix)),
        });
        let tcp = self.tcp.iter().map(|grant| ("tcp", format!("{}:{}", grant.host, grant.port)));
        let dirs = self.dirs.iter().map(|grant| {
            ("dirs", format!("{} ({})", grant.host.display(), if grant.write { "write" } else { "read" }))
        });
        let children = self.child_stacks.iter().flatten().map(|(_, ours)| ("child_stacks", ours.to_string()));
        http.chain(tcp).chain(dirs).chain(children).collect()
    }
}

fn read_child_stacks(reader: &mut Reader, item: &Item, providers: &[&str]) -> BTreeMap<Arc<str>, Arc<str>> {
    let configured = |name: &str| match providers.contains(&name) {
        true => Ok(name.into()),
        false => Err(format!("no provider is named `{name}`{}", suggestion(name, providers.iter().copied()))),
    };
    let entries = reader.entries(item).into_iter();
    entries.filter_map(|entry| Some((entry.key.into(), reader.parsed(entry.item, configured)?))).collect()
}

fn read_dir(reader: &mut Reader, item: &Item, guest_paths: &mut Vec<String>) -> Option<DirGrant> {
    let record = reader.record(item, &["host", "guest", "write"])?;
    let host = reader.required(&record, "host").and_then(|item| reader.path(item));
    let write = record.get("write").and_then(|item| reader.boolean(item)).unwrap_or(false);
    let guest = record.get("guest").map_or(Some("/".into()), |item| reader.parsed(item, guest_path))?;
    if guest_paths.contains(&guest) {
        reader.error(
            item,
            format!("another folder is already granted as `{guest}`; give each its own `guest`"),
        );
    }
    guest_paths.push(guest.clone());
    Some(DirGrant { host: host?, guest, write, line: reader.line(item.span().start) })
}

fn guest_path(text: &str) -> Result<String, String> {
    let parts: Vec<&str> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if text.is_empty() || parts.contains(&"..") {
        return Err("expected the path at which the provider sees the folder, such as `/` or `/data`".into());
    }
    Ok(format!("/{}", parts.join("/")))
}

fn endpoint(text: &str) -> Result<TcpGrant, String> {
    let grant = text.rsplit_once(':').filter(|_| !text.contains('*')).and_then(|(host, port)| {
        Some(TcpGrant { host: Host::parse(host).ok()?, port: port.parse().ok().filter(|&port| port != 0)? })
    });
    grant.ok_or_else(|| {
        format!("`{text}` is not a host and a port, such as `db.internal:5432` or `[::1]:5432`")
    })
}

fn read_http(reader: &mut Reader, item: &Item) -> Option<HttpGrant> {
    let record = reader.record(item, &HTTP_KEYS)?;
    let has = |key| record.get(key).is_some();
    for (key, other) in [("context", "kubeconfig"), ("client_key", "client_certificate")] {
        if let Some(item) = record.get(key).filter(|_| !has(other)) {
            reader.error(item, format!("`{key}` needs `{other}` beside it"));
        }
    }
    for key in ["ca_bundle", "client_certificate"] {
        if let Some(item) = record.get(key).filter(|_| has("kubeconfig")) {
            reader.error(item, format!("`{key}` cannot stand beside `kubeconfig`, which says the same"));
        }
    }
    let origin = match has("kubeconfig") && !has("origin") {
        true => origin(CLUSTER_ORIGIN).ok(),
        false => reader.required(&record, "origin").and_then(|item| reader.parsed(item, origin)),
    };
    let mut methods = |key| reader.list(record.get(key), |reader, item| reader.parsed(item, method));
    let (methods, read_methods) = (methods("methods"), methods("read_methods").unwrap_or_default());
    let mut pem = |key| Credential::read_or_path(reader, record.get(key)?);
    let ca_bundle = pem("ca_bundle");
    let identity = ["client_certificate", "client_key"].into_iter().filter_map(pem).collect();
    let context = record.get("context").and_then(|item| reader.string(item)).map(String::from);

    let (mut plain_headers, mut secret_headers) = (Vec::new(), Vec::new());
    for entry in record.get("headers").map(|item| reader.entries(item)).unwrap_or_default() {
        match HeaderName::try_from(entry.key) {
            Err(_) => reader.error_at(entry.offset, format!("`{}` is not the name of a header", entry.key)),
            Ok(name) if entry.item.get_ref().is_table() => {
                secret_headers
                    .extend(Credential::read(reader, entry.item).map(|credential| (name, credential)));
            }
            Ok(name) => {
                let parse =
                    |text: &str| text.parse().map_err(|_| "a header cannot hold control characters".into());
                plain_headers.extend(reader.parsed(entry.item, parse).map(|value| (name, value)));
            }
        }
    }
    Some(HttpGrant {
        methods,
        read_methods,
        path_prefix: record
            .get("path_prefix")
            .and_then(|item| reader.parsed(item, path_prefix))
            .unwrap_or_default(),
        plain_headers,
        secret_headers,
        addresses: reader.list(record.get("addresses"), |reader, item| reader.parsed(item, Network::parse)),
        ca_bundle,
        identity,
        kubeconfig: record.get("kubeconfig").and_then(|item| reader.path(item)).map(|path| (path, context)),
        line: reader.line(item.span().start),
        origin: origin?,
    })
}

fn origin(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or("expected an origin, such as `https://api.example.com` or `http://127.0.0.1:8080`")?;
    if !url.username().is_empty() || url.password().is_some() {
        Err("an origin holds no user or password; give credentials in `headers`".into())
    } else if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
        Err("an origin ends after its port; give a path in `path_prefix`".into())
    } else if text.contains('*') {
        Err("an origin has no wildcards; grant each host by its name".into())
    } else {
        Ok(url)
    }
}

fn method(text: &str) -> Result<Method, String> {
    text.to_ascii_uppercase().parse().map_err(|_| format!("`{text}` is not an HTTP method, such as `GET`"))
}

/// Spelled as a request's path is after parsing, so that the two can be compared.
fn path_prefix(text: &str) -> Result<String, String> {
    let url = Url::parse(&format!("http://host{text}")).ok();
    let url = url.filter(|_| text.starts_with('/') && !text.contains(['?', '#', '*']));
    Ok(url.ok_or("expected the start of a path, such as `/v1/buckets`")?.path().trim_end_matches('/').into())
}
