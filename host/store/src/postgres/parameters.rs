//! libpq's parameters, from where it takes them: the URL, then a service file, then the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::{fs, io};

use percent_encoding::percent_decode_str;

pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Each parameter, and its variable if it has one.
const KNOWN: [(&str, &str); 44] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_retries", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl", ""),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
    // These change nothing for the store.
    ("client_encoding", ""),
    ("gssdelegation", ""),
    ("gsslib", ""),
    ("krbsrvname", ""),
    ("max_protocol_version", ""),
    ("sslcompression", ""),
];

/// A fault never quotes a value, which could be part of a password that was not escaped.
pub(super) struct Parameters {
    given: BTreeMap<&'static str, Given>,
    pub home: Option<PathBuf>,
}

struct Given {
    value: Vec<u8>,
    /// What a message calls it.
    label: String,
}

impl Parameters {
    pub fn gather(url: &str, environment: Environment) -> Result<Self, String> {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let mut all = Self { given: BTreeMap::new(), home: variable("HOME").map(PathBuf::from) };
        for (name, value) in split(url)? {
            all.add(name, value, name.into());
        }
        let service = all.text("service")?.map(String::from);
        if let Some(service) = service.or_else(|| variable("PGSERVICE")?.into_string().ok()) {
            let own =
                variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| all.at_home(".pg_service.conf"));
            let shared = variable("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
            all.add_service(&service, own.into_iter().chain(shared))?;
        }
        for (name, source) in KNOWN.into_iter().filter(|(_, source)| !source.is_empty()) {
            all.add(name, variable(source).unwrap_or_default().into_vec(), source.into());
        }
        Ok(all)
    }

    /// What came first stays.
    fn add(&mut self, name: &'static str, value: Vec<u8>, label: String) {
        if !value.is_empty() {
            self.given.entry(name).or_insert(Given { value, label });
        }
    }

    fn add_service(&mut self, service: &str, files: impl Iterator<Item = PathBuf>) -> Result<(), String> {
        let heading = format!("[{service}]");
        for path in files {
            let text = match fs::read_to_string(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                text => text.map_err(|error| format!("cannot read {}: {error}", path.display()))?,
            };
            let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
            if !lines.any(|(line, _)| line == heading) {
                continue;
            }
            let section = lines.take_while(|(line, _)| !line.starts_with('['));
            for (line, number) in section.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
                let place = format!("{}:{number}", path.display());
                let (name, value) = pair(line).map_err(|fault| format!("{fault}, at {place}"))?;
                self.add(name, value.into(), format!("{name} at {place}"));
            }
            return Ok(());
        }
        Err(format!("no service file has {}", heading.escape_debug()))
    }

    pub fn at_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path))
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        debug_assert!(known(name).is_some(), "{name}");
        self.given.get(name).map(|given| &given.value[..])
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.bytes(name).map(|bytes| OsString::from_vec(bytes.into()).into())
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>, String> {
        self.bytes(name).map(str::from_utf8).transpose().map_err(|_| self.fault(name, "is not UTF-8"))
    }

    pub fn list(&self, name: &str) -> Result<Vec<&str>, String> {
        Ok(self.text(name)?.into_iter().flat_map(|text| text.split(',')).collect())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let number = self.text(name)?.map(|text| text.trim().parse());
        number.transpose().map_err(|_| self.fault(name, "is not a whole number"))
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(given) = self.bytes(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(given));
        chosen.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            self.fault(name, &format!("must be {}", words.join(" or ")))
        })
    }

    /// A sentence about a parameter that says where it was set.
    pub fn fault(&self, name: &str, predicate: &str) -> String {
        format!("{} {predicate}", self.given.get(name).map_or(name, |given| &given.label))
    }
}

fn known(name: &str) -> Option<&'static str> {
    KNOWN.iter().map(|(known, _)| *known).find(|known| *known == name)
}

/// Gives a parameter that has several spellings in the usual one.
fn pair(text: &str) -> Result<(&'static str, &str), String> {
    let (name, value) = text.split_once('=').ok_or("a parameter has no `=`")?;
    let is_word = name.len() < 32 && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    match known(name) {
        Some("ssl") if value == "true" => Ok(("sslmode", "require")),
        Some("requiressl") => Ok(("sslmode", if value.starts_with('1') { "require" } else { "prefer" })),
        Some("keepalives_retries") => Ok(("keepalives_count", value)),
        Some(name) => Ok((name, value)),
        None if is_word => Err(format!("sinter takes no parameter named `{name}`")),
        None => Err("a parameter has an unknown name".into()),
    }
}

/// The parameters in a URL, with those that count first.
fn split(url: &str) -> Result<Vec<(&'static str, Vec<u8>)>, String> {
    let (_, rest) = url.split_once("://").ok_or("it is not a URL")?;
    // A password may hold a bare `/` or `?`, and the query a bare `@`.
    let is_in_query = |before: &str| {
        before.split_once('?').is_some_and(|(base, query)| base.contains('/') || pair(query).is_ok())
    };
    let (login, rest) = rest.split_once('@').filter(|(before, _)| !is_in_query(before)).unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    if servers.contains('@') {
        return Err("it has a second `@` before the host; write one in a name or password as %40".into());
    }
    let servers = servers.split(',').map(|server| match server.strip_prefix('[') {
        None => Some(server.split_once(':').unwrap_or((server, ""))),
        Some(rest) => rest.strip_suffix(']').map(|host| (host, "")).or_else(|| rest.split_once("]:")),
    });
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.collect::<Option<_>>().ok_or("a host lacks its `]`")?;

    let mut found = BTreeMap::<_, String>::new();
    for text in query.split('&').filter(|text| !text.is_empty()) {
        let (name, value) = pair(text)?;
        match found.get_mut(name) {
            Some(list) if matches!(name, "host" | "hostaddr" | "port") => *list += &format!(",{value}"),
            _ => drop(found.insert(name, value.into())),
        }
    }
    let base = [("user", user), ("password", password), ("dbname", database)];
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let query = found.iter().map(|(name, value)| (*name, value.as_str()));
    let all = query.chain(base).chain([("host", hosts.as_str()), ("port", ports.as_str())]);
    Ok(all.map(|(name, value)| (name, percent_decode_str(value).collect())).collect())
}
