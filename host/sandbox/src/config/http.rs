//! One entry of `allow.http`, as written.

use std::fmt;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue, Method};
use url::Url;

use super::credential::variable_name;
use super::reader::{Item, Reader, Record};
use super::{Auth, Credential, Network, Origin, Scheme};

/// Where a provider sends what is meant for a kubeconfig's server, as a pod would.
const CLUSTER_ORIGIN: &str = "https://kubernetes.default.svc";

/// The actions that only read, by the rules that AWS has for their names.
pub const AWS_READS: [&str; 9] =
    ["BatchGet*", "Describe*", "Get*", "List*", "Lookup*", "Query", "Scan", "Search*", "Validate*"];

const HTTP_KEYS: [&str; 13] = [
    "origin",
    "methods",
    "read_methods",
    "reads",
    "path_prefix",
    "headers",
    "auth",
    "addresses",
    "ca_bundle",
    "client_certificate",
    "client_key",
    "kubeconfig",
    "context",
];

pub struct HttpGrant {
    pub origin: Origin,
    /// `None` is all but TRACE and CONNECT.
    pub methods: Option<Vec<Method>>,
    /// What `plan` and `read` may send besides GET and HEAD.
    pub read_methods: Vec<Method>,
    pub reads: Vec<ReadRule>,
    /// With no trailing slash, so empty for the whole origin.
    pub path_prefix: String,
    pub plain_headers: Vec<(HeaderName, HeaderValue)>,
    pub secret_headers: Vec<(HeaderName, Credential)>,
    pub auth: Option<Auth>,
    pub addresses: Option<Vec<Network>>,
    pub ca_bundle: Option<Credential>,
    /// The PEM texts that together hold a client certificate and its key.
    pub identity: Vec<Credential>,
    pub kubeconfig: Option<Kubeconfig>,
    /// Names the entry in a message, with its file and line.
    pub place: String,
}

/// Tells which requests only read, on an API that names the action in a header or a parameter.
pub struct ReadRule {
    pub part: Part,
    pub name: String,
    /// In each, `*` stands for any letters, digits and `_`.
    pub values: Vec<String>,
    pub methods: Vec<Method>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Header,
    Query,
    Form,
}

pub struct Kubeconfig {
    pub files: KubeconfigFiles,
    /// `None` is the current one.
    pub context: Option<String>,
}

pub enum KubeconfigFiles {
    One(PathBuf),
    /// Those that a variable lists, as `KUBECONFIG` does.
    ListedIn(String),
}

impl fmt::Display for KubeconfigFiles {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(path) => path.display().fmt(formatter),
            Self::ListedIn(variable) => write!(formatter, "${variable}"),
        }
    }
}

impl HttpGrant {
    pub(super) fn read(reader: &mut Reader, item: &Item) -> Option<Self> {
        let record = reader.record(item, &HTTP_KEYS)?;
        let has = |key| record.get(key).is_some();
        for (key, other) in [("context", "kubeconfig"), ("client_key", "client_certificate")] {
            reader.needs(&record, key, other);
        }
        for key in ["ca_bundle", "client_certificate", "auth"] {
            if let Some(item) = record.get(key).filter(|_| has("kubeconfig")) {
                reader.error(item, format!("`{key}` cannot stand beside `kubeconfig`, which says the same"));
            }
        }
        let origin = match has("kubeconfig") && !has("origin") {
            true => Origin::parse(CLUSTER_ORIGIN).ok(),
            false => reader.required(&record, "origin").and_then(|item| reader.parsed(item, Origin::parse)),
        };
        let mut pem = |key| Credential::read_or_path(reader, record.get(key)?);
        let ca_bundle = pem("ca_bundle");
        let identity = ["client_certificate", "client_key"].into_iter().filter_map(pem).collect();

        let (mut plain_headers, mut secret_headers) = (Vec::new(), Vec::new());
        for entry in record.get("headers").map(|item| reader.entries(item)).unwrap_or_default() {
            match header_name(entry.key) {
                Err(fault) => reader.error_at(entry.offset, fault),
                Ok(name) if entry.item.get_ref().is_table() => {
                    secret_headers
                        .extend(Credential::read(reader, entry.item).map(|credential| (name, credential)));
                }
                Ok(name) => {
                    plain_headers.extend(reader.parsed(entry.item, header_value).map(|value| (name, value)));
                }
            }
        }
        let grant = Self {
            methods: methods(reader, record.get("methods")),
            read_methods: methods(reader, record.get("read_methods")).unwrap_or_default(),
            reads: reader.list(record.get("reads"), read_rule).unwrap_or_default(),
            path_prefix: record
                .get("path_prefix")
                .and_then(|item| reader.parsed(item, path_prefix))
                .unwrap_or_default(),
            plain_headers,
            secret_headers,
            auth: record.get("auth").and_then(|item| Auth::read(reader, item, origin.as_ref()?)),
            addresses: reader
                .list(record.get("addresses"), |reader, item| reader.parsed(item, Network::parse)),
            ca_bundle,
            identity,
            kubeconfig: read_kubeconfig(reader, &record),
            place: format!(
                "the `allow.http` entry at {}:{}",
                reader.file.name,
                reader.line(item.span().start)
            ),
            origin: origin?,
        };
        Some(grant.with_aws_reads())
    }

    pub fn signs_for_aws(&self) -> bool {
        self.auth.as_ref().is_some_and(|auth| matches!(auth.scheme, Scheme::Aws(_)))
    }

    /// Most of AWS's APIs send everything by POST, and name the action in one of two places.
    fn with_aws_reads(mut self) -> Self {
        let places = [(Part::Form, "Action", ""), (Part::Header, "x-amz-target", "*.")];
        let rules = places.map(|(part, name, service)| {
            let values = AWS_READS.iter().map(|action| format!("{service}{action}")).collect();
            ReadRule { part, name: name.into(), values, methods: vec![Method::POST] }
        });
        if self.signs_for_aws() {
            self.reads.extend(rules);
        }
        self
    }

    pub(super) fn summary(&self) -> String {
        match &self.kubeconfig {
            Some(kubeconfig) => format!("the cluster of {}", kubeconfig.files),
            None => format!("{}{}", self.origin, self.path_prefix),
        }
    }
}

fn read_kubeconfig(reader: &mut Reader, record: &Record) -> Option<Kubeconfig> {
    let context = reader.optional(record, "context");
    let item = record.get("kubeconfig")?;
    let files = if item.get_ref().is_table() {
        let record = reader.record(item, &["env"])?;
        let name = reader.required(&record, "env")?;
        KubeconfigFiles::ListedIn(reader.parsed(name, variable_name)?)
    } else {
        KubeconfigFiles::One(reader.path(item)?)
    };
    Some(Kubeconfig { files, context })
}

fn read_rule(reader: &mut Reader, item: &Item) -> Option<ReadRule> {
    let record = reader.record(item, &["header", "query", "form", "values", "methods"])?;
    let (part, name) = match ["header", "query", "form"].map(|key| record.get(key)) {
        [Some(name), None, None] => (Part::Header, reader.parsed(name, header_name)?.to_string()),
        [None, Some(name), None] => (Part::Query, reader.string(name)?.into()),
        [None, None, Some(name)] => (Part::Form, reader.string(name)?.into()),
        _ => {
            reader.error(item, "expected one of `header`, `query` and `form`, as in `form = \"Action\"`");
            return None;
        }
    };
    let values = reader.required(&record, "values");
    let values = reader.strings(values)?;
    let methods = methods(reader, record.get("methods")).unwrap_or_else(|| vec![Method::POST]);
    Some(ReadRule { part, name, values, methods })
}

fn methods<'i>(reader: &mut Reader, item: Option<&'i Item<'i>>) -> Option<Vec<Method>> {
    let method = |text: &str| {
        text.to_ascii_uppercase()
            .parse()
            .map_err(|_| format!("`{text}` is not an HTTP method, such as `GET`"))
    };
    reader.list(item, |reader, item| reader.parsed(item, method))
}

pub(super) fn header_name(text: &str) -> Result<HeaderName, String> {
    text.parse().map_err(|_| format!("`{text}` is not the name of a header"))
}

pub(super) fn header_value(text: &str) -> Result<HeaderValue, String> {
    text.parse().map_err(|_| "a header cannot hold control characters".into())
}

/// Spelled as a request's path is after parsing, so that the two can be compared.
fn path_prefix(text: &str) -> Result<String, String> {
    let url = Url::parse(&format!("http://host{text}")).ok();
    let url = url.filter(|_| text.starts_with('/') && !text.contains(['?', '#', '*']));
    Ok(url.ok_or("expected the start of a path, such as `/v1/buckets`")?.path().trim_end_matches('/').into())
}
