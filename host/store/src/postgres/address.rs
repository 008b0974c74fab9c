//! A `postgres://` URL.

use std::error::Error as _;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use url::form_urlencoded;

use super::tls::{Tls, Verify};
use crate::Error;

/// A silent network must fail about as soon as a lease runs out.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);

/// How to reach a database. Neither `Display` nor `Debug` shows the password.
#[derive(Clone, Debug)]
pub struct Address {
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid =
            |fault: String| Error::Refused(format!("the state's postgres:// URL is invalid: {fault}"));

        // The driver knows neither libpq's files nor its stricter modes, so those are taken out first.
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        let mut tls = Tls::default();
        let mut mode = None;
        let mut others = Vec::new();
        for pair in query.split('&') {
            let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
            match &*name {
                "sslmode" => mode = Some(value.into_owned()),
                "sslrootcert" => tls.roots = Some(PathBuf::from(&*value)),
                "sslcert" => tls.certificate = Some(PathBuf::from(&*value)),
                "sslkey" => tls.key = Some(PathBuf::from(&*value)),
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|error: tokio_postgres::Error| invalid(error.source().unwrap_or(&error).to_string()))?;

        let system = tls.roots.take_if(|path| path.as_os_str() == "system").is_some();
        let unless_given = if tls.roots.is_some() { Verify::Issuer } else { Verify::Nothing };
        let (mode, verify) = match mode.as_deref() {
            None | Some("verify-full") if system => (SslMode::Require, Verify::IssuerAndName),
            Some(_) if system => return Err(invalid("sslrootcert=system needs sslmode=verify-full".into())),
            Some("disable") => (SslMode::Disable, Verify::Nothing),
            None | Some("prefer" | "allow") => (SslMode::Prefer, unless_given),
            Some("require") => (SslMode::Require, unless_given),
            Some("verify-ca") => (SslMode::Require, Verify::Issuer),
            Some("verify-full") => (SslMode::Require, Verify::IssuerAndName),
            Some(other) => {
                return Err(invalid(format!(
                    "sslmode is {other:?}, not disable, prefer, require, verify-ca or verify-full"
                )));
            }
        };
        tls.verify = verify;
        config.ssl_mode(mode);

        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid("it names no host".into()));
        }
        fill_defaults(&mut config);
        Ok(Self { config, tls })
    }
}

fn fill_defaults(config: &mut Config) {
    if config.get_password().is_none()
        && let Ok(password) = env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("sinter");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(NETWORK_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(NETWORK_TIMEOUT);
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_idle(NETWORK_TIMEOUT / 2).keepalives_interval(NETWORK_TIMEOUT / 5);
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("postgres://")?;
        if let Some(user) = self.config.get_user() {
            write!(formatter, "{user}@")?;
        }
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) if name.contains(':') => write!(formatter, "[{name}]")?,
            Some(Host::Tcp(name)) => formatter.write_str(name)?,
            Some(Host::Unix(path)) => write!(formatter, "[{}]", path.display())?,
            None => {}
        }
        if let Some(port) = self.config.get_ports().first() {
            write!(formatter, ":{port}")?;
        }
        write!(formatter, "/{}", self.config.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_is_never_shown() {
        for url in ["postgres://me:hunter2@db:5433/state", "postgres://me@db:5433/state?password=hunter2"] {
            let address: Address = url.parse().unwrap();
            assert_eq!(address.config.get_password(), Some(&b"hunter2"[..]));
            assert_eq!(address.to_string(), "postgres://me@db:5433/state");
            assert!(!format!("{address:?}").contains("hunter2"));
        }
    }

    #[test]
    fn a_faulty_url_is_explained_without_its_password() {
        for (rest, fault) in [("db?sslmode=on", "sslmode"), ("db?colour=red", "colour"), ("db:x", "port")] {
            let error = format!("postgres://me:hunter2@{rest}").parse::<Address>().unwrap_err().to_string();
            assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn the_modes_mean_what_they_mean_to_libpq() {
        for (query, mode, verify) in [
            ("", SslMode::Prefer, Verify::Nothing),
            ("sslmode=require", SslMode::Require, Verify::Nothing),
            ("sslmode=require&sslrootcert=ca.pem", SslMode::Require, Verify::Issuer),
            ("sslmode=verify-full", SslMode::Require, Verify::IssuerAndName),
            ("sslrootcert=system", SslMode::Require, Verify::IssuerAndName),
        ] {
            let address: Address = format!("postgres://db/state?{query}").parse().unwrap();
            assert_eq!((address.config.get_ssl_mode(), address.tls.verify), (mode, verify), "{query}");
        }
    }
}
