//! A `postgres://` URL, with what libpq would add to it.

#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::parameters::{Environment, Parameters};
use super::tls::Tls;
use crate::Error;

/// A silent network must fail about as soon as a lease runs out.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);
const PORT: u16 = 5432;

/// How to reach a database. Neither `Display` nor `Debug` shows the password.
#[derive(Clone, Debug)]
pub struct Address {
    /// At least one.
    pub(super) servers: Vec<Server>,
    pub(super) shuffles: bool,
    /// What a server must be. If none is the first, the second will do.
    pub(super) wanted: &'static [Wanted],
    /// For each address of each server, up to the end of the log-in.
    pub(super) timeout: Duration,
    /// What is the same for all servers.
    pub(super) config: Config,
    pub(super) passfile: Option<PathBuf>,
    pub(super) tls: Tls,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Server {
    /// A name, an address, or the folder of a socket.
    pub host: String,
    /// Spares looking `host` up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // A service often has no `HOME`, and libpq then asks the system.
        let home = |name: &str| env::home_dir().filter(|_| name == "HOME").map(OsString::from);
        Self::parse(text, &|name| home(name).or_else(|| env::var_os(name)))
            .map_err(|fault| Error::Refused(format!("the state's postgres:// URL is invalid: {fault}")))
    }
}

impl Address {
    fn parse(url: &str, environment: Environment) -> Result<Self, String> {
        let given = Parameters::gather(url, environment)?;
        // To pass over one of these would be to connect with less protection than was asked for.
        if let Some(name) =
            ["require_auth", "requirepeer", "sslcrldir"].iter().find(|name| given.bytes(name).is_some())
        {
            return Err(given.fault(name, "asks for a check that sinter cannot make"));
        }
        given.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        given.choice("min_protocol_version", &[("3.0", ())])?;

        let kinds: [(_, &'static [Wanted]); 6] = [
            ("any", &[Wanted::Any]),
            ("read-write", &[Wanted::ReadWrite]),
            ("read-only", &[Wanted::ReadOnly]),
            ("primary", &[Wanted::Primary]),
            ("standby", &[Wanted::Standby]),
            ("prefer-standby", &[Wanted::Standby, Wanted::Any]),
        ];
        Ok(Self {
            servers: servers(&given)?,
            shuffles: given.choice("load_balance_hosts", &[("disable", false), ("random", true)])?
                == Some(true),
            wanted: given.choice("target_session_attrs", &kinds)?.unwrap_or(&[Wanted::Any]),
            timeout: duration(&given, "connect_timeout", Duration::from_secs)?.unwrap_or(NETWORK_TIMEOUT),
            config: config(&given)?,
            passfile: given.path("passfile").or_else(|| given.at_home(".pgpass")),
            tls: Tls::new(&given)?,
        })
    }
}

fn servers(given: &Parameters) -> Result<Vec<Server>, String> {
    let (hosts, addresses, ports) = (given.list("host")?, given.list("hostaddr")?, given.list("port")?);
    let count = hosts.len().max(addresses.len()).max(1);
    if [&hosts, &addresses].iter().any(|list| ![0, count].contains(&list.len())) {
        return Err(given.fault("hostaddr", "must have one address for each host"));
    } else if ![0, 1, count].contains(&ports.len()) {
        return Err(given.fault("port", "must have one number, or one for each host"));
    }
    let server = |index: usize| {
        let [host, address, port] =
            [hosts.get(index), addresses.get(index), ports.get(index).or(ports.first())]
                .map(|text| text.copied().filter(|text| !text.is_empty()));
        let port = port.map_or(Ok(PORT), |port| port.trim().parse());
        Ok(Server {
            host: host.or(address).unwrap_or(socket_folder()).into(),
            address: address
                .map(str::parse)
                .transpose()
                .map_err(|_| given.fault("hostaddr", "is not an address"))?,
            port: port.map_err(|_| given.fault("port", "is not a number up to 65535"))?,
        })
    };
    (0..count).map(server).collect()
}

/// Where libpq looks if no host is named: as Linux distributions build it, or else as its makers do.
fn socket_folder() -> &'static str {
    const USUAL: &str = "/var/run/postgresql";
    if Path::new(USUAL).is_dir() { USUAL } else { "/tmp" }
}

fn config(given: &Parameters) -> Result<Config, String> {
    let mut config = Config::new();
    given.text("user")?.map(|user| config.user(user));
    given.bytes("password").map(|password| config.password(password));
    given.text("dbname")?.map(|database| config.dbname(database));
    given.text("options")?.map(|options| config.options(options));
    given
        .number("keepalives_count")?
        .filter(|count| *count > 0)
        .map(|count| config.keepalives_retries(count));
    let name = given.text("application_name")?.or(given.text("fallback_application_name")?);
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config
        .application_name(name.unwrap_or("sinter"))
        .channel_binding(given.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer))
        .tcp_user_timeout(
            duration(given, "tcp_user_timeout", Duration::from_millis)?.unwrap_or(NETWORK_TIMEOUT),
        )
        .keepalives(given.number::<i32>("keepalives")? != Some(0))
        .keepalives_idle(
            duration(given, "keepalives_idle", Duration::from_secs)?.unwrap_or(NETWORK_TIMEOUT / 2),
        )
        .keepalives_interval(
            duration(given, "keepalives_interval", Duration::from_secs)?.unwrap_or(NETWORK_TIMEOUT / 5),
        );
    Ok(config)
}

/// Zero or less gives the default, since a host must never wait for ever.
fn duration(given: &Parameters, name: &str, unit: fn(u64) -> Duration) -> Result<Option<Duration>, String> {
    Ok(given.number::<i32>(name)?.filter(|count| *count > 0).map(|count| unit(count.unsigned_abs().into())))
}

impl Server {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (self.host.escape_debug(), self.port);
        match self.host.contains([':', '/']) {
            true => write!(formatter, "[{host}]:{port}"),
            false => write!(formatter, "{host}:{port}"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("postgres://")?;
        if let Some(user) = self.config.get_user() {
            write!(formatter, "{}@", user.escape_debug())?;
        }
        write!(
            formatter,
            "{}/{}",
            self.servers[0],
            self.config.get_dbname().unwrap_or_default().escape_debug()
        )
    }
}
