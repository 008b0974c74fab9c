//! A provider's `allow`, as written. `crate::grants` enforces it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use url::Host;

use super::HttpGrant;
use super::reader::{Item, Reader};
use crate::text::suggestion;

#[derive(Default)]
pub struct Allow {
    pub http: Vec<HttpGrant>,
    pub tcp: Vec<TcpGrant>,
    pub dirs: Vec<DirGrant>,
    pub child_stacks: Option<BTreeMap<Arc<str>, Arc<str>>>,
    /// A provider that is a program runs with all that the account can do.
    pub unconfined: bool,
}

pub struct TcpGrant {
    pub host: Host,
    pub port: u16,
}

pub struct DirGrant {
    pub host: PathBuf,
    /// `host`, as the file has it.
    pub written: String,
    pub guest: String,
    pub write: bool,
    pub line: usize,
}

impl Allow {
    pub(super) fn read(reader: &mut Reader, item: &Item, providers: &[&str]) -> Option<Self> {
        let record = reader.record(item, &["http", "tcp", "dirs", "child_stacks", "unconfined"])?;
        let mut guest_paths = Vec::new();
        Some(Self {
            http: reader.list(record.get("http"), HttpGrant::read).unwrap_or_default(),
            tcp: reader
                .list(record.get("tcp"), |reader, item| reader.parsed(item, endpoint))
                .unwrap_or_default(),
            dirs: reader
                .list(record.get("dirs"), |reader, item| read_dir(reader, item, &mut guest_paths))
                .unwrap_or_default(),
            child_stacks: record.get("child_stacks").map(|item| read_child_stacks(reader, item, providers)),
            unconfined: record.get("unconfined").and_then(|item| reader.boolean(item)).unwrap_or(false),
        })
    }

    pub fn has_io(&self) -> bool {
        !(self.http.is_empty() && self.tcp.is_empty() && self.dirs.is_empty())
    }

    pub(super) fn summary(&self) -> Vec<(&'static str, String)> {
        let http = self.http.iter().map(|grant| ("http", grant.summary()));
        let tcp = self.tcp.iter().map(|grant| ("tcp", format!("{}:{}", grant.host, grant.port)));
        let dirs = self.dirs.iter().map(|grant| {
            ("dirs", format!("{} ({})", grant.host.display(), if grant.write { "write" } else { "read" }))
        });
        let children = self.child_stacks.iter().flatten().map(|(_, ours)| ("child_stacks", ours.to_string()));
        let unconfined = self.unconfined.then(|| ("unconfined", "all that the account can".into()));
        http.chain(tcp).chain(dirs).chain(children).chain(unconfined).collect()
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
    let host = reader.required(&record, "host");
    let host = host.and_then(|item| Some((reader.path(item)?, reader.string(item)?.to_owned())));
    let write = record.get("write").and_then(|item| reader.boolean(item)).unwrap_or(false);
    let guest = record.get("guest").map_or(Some("/".into()), |item| reader.parsed(item, guest_path))?;
    if guest_paths.contains(&guest) {
        reader.error(
            item,
            format!("another folder is already granted as `{guest}`; give each its own `guest`"),
        );
    }
    guest_paths.push(guest.clone());
    let (host, written) = host?;
    Some(DirGrant { host, written, guest, write, line: reader.line(item.span().start) })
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
