//! A grant's `auth`, as written: how the host obtains a credential.

use std::path::PathBuf;

use http::{HeaderName, header};
use url::Url;

use super::http::{header_name, header_value};
use super::reader::{Item, Reader, Record};
use super::{Credential, Origin, Settings, web_url};

const SCHEMES: [&str; 4] = ["oauth2", "login", "command", "aws"];

pub struct Auth {
    pub scheme: Scheme,
    pub placement: Placement,
    /// For the server that issues the token.
    pub ca_bundle: Option<Credential>,
}

pub enum Scheme {
    OAuth2(OAuth2<Credential>),
    Login(Login<Settings>),
    Command { program: PathBuf, arguments: Vec<String>, folder: PathBuf },
    Aws(Aws<Credential>),
}

/// Where in a request a token goes.
#[derive(Clone)]
pub struct Placement {
    pub header: HeaderName,
    pub prefix: String,
}

impl Default for Placement {
    fn default() -> Self {
        Self { header: header::AUTHORIZATION, prefix: "Bearer ".into() }
    }
}

/// `T` is a [`Credential`] as written, and text once that is looked up.
#[derive(PartialEq)]
pub struct OAuth2<T> {
    pub token_url: Url,
    pub client_id: T,
    pub client_secret: Option<T>,
    pub refresh_token: Option<T>,
    pub scopes: Vec<String>,
    pub params: Vec<(String, T)>,
    /// Whether the client's id and secret go in the form, and not in a header.
    pub in_body: bool,
}

#[derive(PartialEq)]
pub struct Login<T> {
    pub url: Url,
    pub body: T,
    /// JSON Pointers into the answer.
    pub token: String,
    pub expires_in: Option<String>,
}

#[derive(PartialEq)]
pub struct Aws<T> {
    pub region: Option<String>,
    pub service: Option<String>,
    pub profile: Option<String>,
    pub access_key_id: Option<T>,
    pub secret_access_key: Option<T>,
    pub session_token: Option<T>,
}

impl Auth {
    pub(super) fn read(reader: &mut Reader, item: &Item, origin: &Origin) -> Option<Self> {
        let record =
            reader.record(item, &[SCHEMES.as_slice(), &["header", "prefix", "ca_bundle"]].concat())?;
        let (scheme, unused): (_, &[&str]) = match SCHEMES.map(|key| record.get(key)) {
            [Some(item), None, None, None] => (read_oauth2(reader, item, origin), &[]),
            [None, Some(item), None, None] => (read_login(reader, item, origin), &[]),
            [None, None, Some(item), None] => (read_command(reader, item), &["ca_bundle"]),
            [None, None, None, Some(item)] => (read_aws(reader, item), &["header", "prefix"]),
            _ => {
                reader.error(item, "expected one of `oauth2`, `login`, `command` and `aws`");
                return None;
            }
        };
        for (key, item) in unused.iter().filter_map(|key| Some((key, record.get(key)?))) {
            reader.error(item, format!("`{key}` has no meaning for this kind of `auth`"));
        }
        let mut placement = match record.get("header").and_then(|item| reader.parsed(item, header_name)) {
            Some(header) if header != header::AUTHORIZATION => Placement { header, prefix: String::new() },
            _ => Placement::default(),
        };
        if let Some(item) = record.get("prefix") {
            placement.prefix = reader.parsed(item, |text| header_value(text).map(|_| text.into()))?;
        }
        let ca_bundle = record.get("ca_bundle").and_then(|item| Credential::read_or_path(reader, item));
        Some(Self { scheme: scheme?, placement, ca_bundle })
    }
}

fn read_oauth2(reader: &mut Reader, item: &Item, origin: &Origin) -> Option<Scheme> {
    let keys =
        ["token_url", "client_id", "client_secret", "refresh_token", "scopes", "params", "client_auth"];
    let record = reader.record(item, &keys)?;
    let token_url = url(reader, &record, "token_url", origin);
    let client_id =
        reader.required(&record, "client_id").and_then(|_| credential(reader, &record, "client_id"));
    let params = record.get("params").map(|item| reader.entries(item)).unwrap_or_default().into_iter();
    let params =
        params.filter_map(|entry| Some((entry.key.into(), Credential::read_or_text(reader, entry.item)?)));
    let params = params.collect();
    let in_body = |text: &str| match text {
        "basic" | "body" => Ok(text == "body"),
        _ => Err("expected `basic` or `body`".into()),
    };
    Some(Scheme::OAuth2(OAuth2 {
        client_secret: credential(reader, &record, "client_secret"),
        refresh_token: credential(reader, &record, "refresh_token"),
        scopes: reader.strings(record.get("scopes")).unwrap_or_default(),
        params,
        in_body: record.get("client_auth").and_then(|item| reader.parsed(item, in_body)).unwrap_or(false),
        token_url: token_url?,
        client_id: client_id?,
    }))
}

fn read_login(reader: &mut Reader, item: &Item, origin: &Origin) -> Option<Scheme> {
    let record = reader.record(item, &["url", "body", "token", "expires_in"])?;
    let pointer = |text: &str| match text.starts_with('/') {
        true => Ok(text.to_owned()),
        false => Err("expected a JSON Pointer into the answer, such as `/auth/client_token`".into()),
    };
    let url = url(reader, &record, "url", origin);
    let token = reader.required(&record, "token").and_then(|item| reader.parsed(item, pointer));
    Some(Scheme::Login(Login {
        body: Settings::read(reader, record.get("body"), item.span().start),
        expires_in: record.get("expires_in").and_then(|item| reader.parsed(item, pointer)),
        url: url?,
        token: token?,
    }))
}

fn read_command(reader: &mut Reader, item: &Item) -> Option<Scheme> {
    let words = reader.strings(Some(item))?;
    let Some((first, arguments)) = words.split_first().filter(|(first, _)| !first.is_empty()) else {
        reader.error(item, "expected a program and its arguments, such as `[\"gh\", \"auth\", \"token\"]`");
        return None;
    };
    // A bare name is looked for on `PATH`.
    let program: PathBuf = match first.contains('/') {
        true => reader.path(item.get_ref().as_array()?.first()?)?,
        false => first.into(),
    };
    // A whole line would be quoted as the program's name, with any secret in it.
    if arguments.is_empty() && first.contains(' ') && !reader.folder.join(&program).exists() {
        reader.error(
            item,
            "no shell splits this; give each word on its own, as in `[\"gh\", \"auth\", \"token\"]`",
        );
        return None;
    }
    Some(Scheme::Command { program, arguments: arguments.into(), folder: reader.folder.into() })
}

fn read_aws(reader: &mut Reader, item: &Item) -> Option<Scheme> {
    let keys = ["region", "service", "profile", "access_key_id", "secret_access_key", "session_token"];
    let record = reader.record(item, &keys)?;
    reader.needs(&record, "access_key_id", "secret_access_key");
    reader.needs(&record, "secret_access_key", "access_key_id");
    reader.needs(&record, "session_token", "access_key_id");
    if let (Some(item), Some(_)) = (record.get("profile"), record.get("access_key_id")) {
        reader.error(item, "`profile` cannot stand beside `access_key_id`, as each gives the keys");
    }
    Some(Scheme::Aws(Aws {
        region: reader.optional(&record, "region"),
        service: reader.optional(&record, "service"),
        profile: reader.optional(&record, "profile"),
        access_key_id: credential(reader, &record, "access_key_id"),
        secret_access_key: credential(reader, &record, "secret_access_key"),
        session_token: credential(reader, &record, "session_token"),
    }))
}

fn credential(reader: &mut Reader, record: &Record, key: &str) -> Option<Credential> {
    Credential::read_or_text(reader, record.get(key)?)
}

/// A whole URL, or a path at the grant's origin.
fn url(reader: &mut Reader, record: &Record, key: &str, origin: &Origin) -> Option<Url> {
    let item = reader.required(record, key)?;
    reader.parsed(item, |text| {
        let url = match origin.url() {
            Some(origin) if text.starts_with('/') => origin.join(text).ok(),
            _ => web_url(text),
        };
        url.filter(|url| url.username().is_empty() && url.password().is_none()).ok_or(
            "expected an HTTP URL with no user or password, or a path at an origin with no wildcard".into(),
        )
    })
}
