//! Finds out where a provider points, from its table alone, so that it needs nothing of the provider.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};
use sinter_model::provider::{Answer, Failure, FailureKind};
use sinter_model::{CurrentServer, MASK, Secrets, Server, Value, pointer};
use url::Url;

use crate::config::Table;
use crate::grants::Cluster;
use crate::manifest::Manifest;
use crate::text::printable;

/// Terraform's providers cannot mark a setting `x-server`. By these names they choose among a cloud's servers.
const CUSTOMARY: [&str; 3] = ["/region", "/project", "/subscription_id"];

pub struct Locator {
    table: Arc<Table>,
    /// A provider that is a program has no schema for its settings here.
    manifest: Option<Arc<Manifest>>,
    current: CurrentServer,
    /// Once it has first looked: whether no look will ever find anything else.
    is_fixed: OnceLock<bool>,
}

/// Where a provider pointed when a call was asked for.
pub struct Expectation<'a> {
    locator: &'a Locator,
    server: Option<Arc<Server>>,
}

/// A setting that names the server.
struct Setting {
    name: String,
    value: String,
    /// What stands for the value, if that is a secret.
    mask: Option<String>,
    /// It names a granted host, so the provider goes there whatever else it is granted.
    is_address: bool,
}

impl Locator {
    pub fn new(table: Arc<Table>, manifest: Option<Arc<Manifest>>) -> Self {
        Self { table, manifest, current: CurrentServer::default(), is_fixed: OnceLock::new() }
    }

    pub fn current(&self) -> CurrentServer {
        self.current.clone()
    }

    /// Whether [`Self::locate`] has nothing to do.
    pub fn is_fixed(&self) -> bool {
        self.is_fixed.get() == Some(&true)
    }

    /// It may read files. If one is missing, so that no call could be made either, nothing is known.
    pub fn locate(&self) {
        if !self.is_fixed() {
            let (server, is_fixed) = self.find().unwrap_or_default();
            self.current.set(server);
            self.is_fixed.get_or_init(|| is_fixed);
        }
    }

    /// `None` if there is nothing to confirm.
    pub fn expect(&self) -> Option<Expectation<'_>> {
        (self.is_fixed.get() == Some(&false))
            .then(|| Expectation { locator: self, server: self.current.get() })
    }

    /// Also tells whether it comes from the table alone.
    fn find(&self) -> Result<(Option<Server>, bool), String> {
        let (table, secrets) = (&*self.table, &mut Secrets::default());
        if !table.allow.has_io() && !table.allow.unconfined {
            return Ok((None, true));
        }
        let (config, marked) = match &self.manifest {
            Some(manifest) => {
                (table.settings.resolve(&manifest.config, secrets)?, manifest.config.flagged("x-server"))
            }
            None => (table.settings.unchecked(secrets)?, CUSTOMARY.map(String::from).into()),
        };
        let mut settings = Vec::new();
        collect(table, &marked, String::new(), &config, &mut settings);
        // Only the values count: a later build may call a setting otherwise, and a user may be called as its host is.
        let mut by_value = BTreeMap::<_, Vec<_>>::new();
        settings.iter().for_each(|it| by_value.entry(one_spelling(&it.value)).or_default().push(it));
        let digest = Sha256::digest(serde_json::json!(by_value.keys().collect::<Vec<_>>()).to_string());
        let mut shown: Vec<_> = by_value.values().filter_map(|alike| show(alike)).collect();
        shown.sort_unstable();
        let server = Server {
            settings: printable(&shown.join(", ")).into(),
            digest: digest.first_chunk().copied().unwrap_or_default(),
            grants: grants(table, settings.iter().any(|it| it.is_address))?,
        };
        let is_fixed = settings.iter().all(|it| it.mask.is_none())
            && table.allow.http.iter().all(|it| it.kubeconfig.is_none());
        Ok((Some(server), is_fixed))
    }
}

impl Expectation<'_> {
    /// Just before the provider runs. Gives the call's answer, if it must not.
    pub fn objection(self) -> Option<Answer> {
        let (now, name) = (self.locator.find().ok()?.0?, &self.locator.table.name);
        let Some(expected) = self.server else {
            // The host tries again, and by then it has compared the server with its records.
            self.locator.current.set(Some(now));
            let message = format!("the server of provider `{name}` was not known until now");
            let kind = FailureKind::Transient;
            return Some(Answer::Failure(Failure {
                kind,
                message,
                property: None,
                state: None,
                retry_after: None,
            }));
        };
        let [was, now] = expected.contrast(&now)?;
        Some(Answer::NotRun(format!(
            "provider `{name}` pointed at {was} when this began, and now points at {now}, so it was not called"
        )))
    }
}

/// Of settings with one value. A secret is never named, since its grant may be all of it.
fn show(alike: &[&Setting]) -> Option<String> {
    match alike {
        [Setting { name, value, mask: None, .. }] => Some(format!("{name} = {value}")),
        _ => alike
            .iter()
            .min_by_key(|it| it.mask.is_some())
            .map(|it| it.mask.as_ref().unwrap_or(&it.value).clone()),
    }
}

/// An address, with `localhost` as the number that it stands for.
fn one_spelling(address: &str) -> String {
    match address.split_once("localhost") {
        Some((before, after))
            if (before.is_empty() || before.ends_with("://"))
                && (after.is_empty() || after.starts_with([':', '/'])) =>
        {
            format!("{before}127.0.0.1{after}")
        }
        _ => address.into(),
    }
}

/// Where a setting `has_address`, only the grants that lead somewhere by themselves.
fn grants(table: &Table, has_address: bool) -> Result<Vec<Arc<str>>, String> {
    let mut grants = Vec::new();
    for grant in &table.allow.http {
        match &grant.kubeconfig {
            Some(kubeconfig) => grants.push(one_spelling(&address(&Cluster::read(kubeconfig)?.server))),
            None if has_address => {}
            None => grants.push(one_spelling(&grant.origin.to_string())),
        }
    }
    let endpoints = table.allow.tcp.iter().filter(|_| !has_address);
    grants.extend(endpoints.map(|grant| one_spelling(&format!("{}:{}", grant.host, grant.port))));
    // As it is written, since a project's own folder differs from one checkout to the next.
    grants.extend(table.allow.dirs.iter().map(|grant| {
        let parts = Path::new(&grant.written).components().filter(|part| *part != Component::CurDir);
        let seen_as = if grant.guest == "/" { String::new() } else { format!(" as {}", grant.guest) };
        format!("the folder {}{seen_as}", Path::new(".").join(parts.collect::<PathBuf>()).display())
    }));
    grants.sort_unstable();
    grants.dedup();
    Ok(grants.into_iter().map(Into::into).collect())
}

/// The settings at or below `pointer` that are `marked`, or that name something granted.
fn collect(table: &Table, marked: &[String], pointer: String, value: &Value, found: &mut Vec<Setting>) {
    let text = match value.exposed() {
        Value::Null | Value::Unknown => return,
        Value::String(text) => text.to_string(),
        Value::Map(_) | Value::List(_) if !marked.contains(&pointer) => {
            let keys: Vec<String> = match value.exposed() {
                Value::Map(entries) => entries.keys().map(ToString::to_string).collect(),
                Value::List(items) => (0..items.len()).map(|index| index.to_string()).collect(),
                _ => Vec::new(),
            };
            for key in keys {
                collect(
                    table,
                    marked,
                    pointer::child(&pointer, &key),
                    &value.get(&key).unwrap_or_default(),
                    found,
                );
            }
            return;
        }
        other => other.revealed().to_string(),
    };
    let url = Url::parse(&text).ok().filter(Url::has_host);
    let granted = grant_named(table, &text, url.as_ref());
    if granted.is_some() || marked.contains(&pointer) || (table.allow.unconfined && url.is_some()) {
        found.push(Setting {
            name: pointer::keys(&pointer).collect::<Vec<_>>().join("."),
            is_address: granted.is_some() && text.parse::<u16>().is_err(),
            value: url.as_ref().map_or(text, address),
            mask: value.has_secret().then(|| granted.unwrap_or_else(|| MASK.into())),
        });
    }
}

/// What of the grants the text names, as they spell it: an origin, a host, a port or both of those.
fn grant_named(table: &Table, text: &str, url: Option<&Url>) -> Option<String> {
    let origins = table.allow.http.iter().map(|grant| &grant.origin);
    let is_named = |host: Option<&str>| host == Some(url.and_then(Url::host_str).unwrap_or(text));
    let mut origins = origins.filter(|origin| match url {
        Some(url) => origin.covers(url),
        None => is_named(origin.url().and_then(Url::host_str)),
    });
    let mut endpoints = table.allow.tcp.iter().flat_map(|grant| {
        [grant.host.to_string(), grant.port.to_string(), format!("{}:{}", grant.host, grant.port)]
    });
    origins.next().map(ToString::to_string).or_else(|| endpoints.find(|part| is_named(Some(part))))
}

/// Without the parts that may hold a credential.
fn address(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!(
        "{}://{}{port}{}",
        url.scheme(),
        url.host_str().unwrap_or_default(),
        url.path().trim_end_matches('/')
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn server(table: &str, folder: &str) -> Server {
        let text = format!("[providers.p]\nsource = \"./p.wasm\"\n{table}");
        let config = Config::parse("sinter.toml", &text, folder.as_ref()).unwrap();
        Locator::new(config.providers["p"].clone(), None).find().unwrap().0.unwrap()
    }

    fn moves(before: &str, after: &str) -> bool {
        server(before, "/one").differs_from(&server(after, "/other"))
    }

    #[test]
    fn a_setting_counts_where_it_names_something_granted() {
        let web = |config: &str| {
            format!(
                "allow.http = [{{origin = 'https://a.test'}}, {{origin = 'https://*.b.test'}}]\nconfig = {{{config}}}"
            )
        };
        let url = web("url = 'https://a.test/v1', retries = 1, docs = 'https://c.test'");
        assert!(!moves(&url, &web("endpoint = 'https://me:word@A.test:443/v1/?key=k', retries = 2")));
        for other in
            ["url = 'https://a.test/v2'", "url = 'https://x.b.test/v1'", "url = 'https://c.test/v1'", ""]
        {
            assert!(moves(&url, &web(other)), "{other}");
        }
        assert!(moves(&web("region = 'north'"), &web("region = 'south'")));
        let tcp = |host, port| {
            format!("allow.tcp = ['a:1', 'a:2', 'b:1']\nconfig = {{host = '{host}', port = {port}}}")
        };
        assert!(moves(&tcp("a", 1), &tcp("b", 1)) && moves(&tcp("a", 1), &tcp("a", 2)));
    }

    #[test]
    fn a_grant_that_is_exchanged_leads_elsewhere_and_one_that_comes_or_goes_does_not() {
        let (one, two) = ("allow.tcp = ['a:1']", "allow.tcp = ['a:1', 'b:1']");
        assert!(!moves(one, two) && !moves(two, one));
        assert!(moves(two, "allow.tcp = ['a:1', 'c:1']"));
    }

    #[test]
    fn what_leads_to_the_same_server_is_no_move() {
        let login = |host: &str, user: &str| {
            format!("allow.tcp = ['{host}:1']\nconfig = {{host = '{host}', port = 1, user = '{user}'}}")
        };
        assert!(!moves(&login("postgres", "postgres"), &login("postgres", "admin")));
        assert!(!moves(&login("localhost", "admin"), &login("127.0.0.1", "admin")));
        assert!(moves(&login("localhost", "admin"), &login("localhost.test", "admin")));
        let web =
            |origin: &str, url: &str| format!("allow.http = [{{origin = '{origin}'}}]\nconfig.url = '{url}'");
        let (by_name, by_number) = ("http://localhost:1", "http://127.0.0.1:1");
        assert!(!moves(&web(by_name, by_name), &web(by_number, by_number)));
        let url = "https://x.b.test";
        assert!(!moves(&web("https://*.b.test", url), &web(url, url)));
    }

    #[test]
    fn a_folder_moves_with_its_project() {
        let folder = |host| format!("allow.dirs = [{{host = '{host}'}}]");
        assert!(!moves(&folder("out"), &folder("./out/")));
        assert!(moves(&folder("out"), &folder("production")));
        assert!(moves(
            &folder("out"),
            "allow.dirs = [{host = 'production'}, {host = 'out', guest = '/old'}]"
        ));
    }

    #[test]
    fn a_setting_from_a_credential_is_shown_as_its_grant() {
        let folder = tempfile::tempdir().unwrap();
        let with = |url: &str| {
            std::fs::write(folder.path().join("url"), url).unwrap();
            let table = "allow.http = [{origin = 'https://a.test'}]\nconfig.url = {file = 'url'}";
            server(table, folder.path().to_str().unwrap())
        };
        let first = with("https://a.test/hooks/s3cret");
        assert_eq!(&*first.settings, "https://a.test");
        assert!(first.differs_from(&with("https://a.test/hooks/other")));
    }

    #[test]
    fn a_password_that_is_the_hosts_name_is_not_told_and_can_rotate() {
        let folder = tempfile::tempdir().unwrap();
        let with = |password: &str| {
            std::fs::write(folder.path().join("password"), password).unwrap();
            let table =
                "allow.tcp = ['postgres:1']\nconfig = {host = 'postgres', password = {file = 'password'}}";
            server(table, folder.path().to_str().unwrap())
        };
        assert_eq!(&*with("postgres").settings, "postgres");
        assert!(!with("postgres").differs_from(&with("rotated")));
    }
}
