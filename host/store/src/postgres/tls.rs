//! TLS to the database, as libpq's parameters ask for it.

use std::fs;
use std::path::{Path, PathBuf};

use sinter_trust::{Authorities, Check, Identity, Names, Revocations, Versions};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::Parameters;
use crate::{Error, Result};

const FULL: Check = Check::Full(Names::Libpq);

#[derive(Clone, Debug)]
pub(super) struct Tls {
    pub mode: SslMode,
    pub negotiation: SslNegotiation,
    pub check: Check,
    /// Whether `sslrootcert` was given, so that a certificate which fails is no reason to go on in clear.
    pub insists: bool,
    /// The system's are used without it.
    roots: Option<PathBuf>,
    revocations: Option<PathBuf>,
    /// A certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
    versions: Versions,
    names_server: bool,
}

impl Tls {
    pub fn new(given: &Parameters) -> Result<Self, String> {
        let usual = |file: &str| given.at_home(".postgresql").map(|folder| folder.join(file));
        let file = |name, file| given.path(name).or_else(|| usual(file).filter(|path| path.exists()));
        let mut roots = file("sslrootcert", "root.crt");
        let system = roots.take_if(|path| path.as_os_str() == "system").is_some();

        let unless_asked = if roots.is_some() { Check::Chain } else { Check::Nothing };
        let (prefer, require) = ((SslMode::Prefer, unless_asked), (SslMode::Require, unless_asked));
        let modes = [
            ("disable", (SslMode::Disable, Check::Nothing)),
            // It reaches the same servers if it tries TLS first.
            ("allow", prefer),
            ("prefer", prefer),
            ("require", require),
            ("verify-ca", (SslMode::Require, Check::Chain)),
            ("verify-full", (SslMode::Require, FULL)),
        ];
        given.choice("ssl", &[("true", ())])?;
        let (mode, check) = match given.choice("sslmode", &modes)? {
            Some(chosen) => chosen,
            None if system => (SslMode::Require, FULL),
            None if given.bytes("requiressl").is_some_and(|value| value.starts_with(b"1")) => require,
            None => prefer,
        };
        // Anybody can get a certificate from a public authority, for some name.
        if system && check != FULL {
            return Err(given.fault("sslrootcert", "is `system`, which needs sslmode=verify-full"));
        } else if check == Check::Chain && roots.is_none() {
            return Err(
                given.fault("sslmode", "is verify-ca, which needs sslrootcert or ~/.postgresql/root.crt")
            );
        }

        let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = given.choice("sslnegotiation", &ways)?.unwrap_or(SslNegotiation::Postgres);
        if negotiation == SslNegotiation::Direct && mode != SslMode::Require {
            return Err(given.fault("sslnegotiation", "is direct, which needs sslmode=require or stricter"));
        }

        let offers = given.choice("sslcertmode", &[("disable", false), ("allow", true)])?.unwrap_or(true);
        let key = given.path("sslkey").or_else(|| usual("postgresql.key"));
        let identity = match (file("sslcert", "postgresql.crt").filter(|_| offers), key) {
            (Some(_), None) => return Err(given.fault("sslcert", "needs sslkey")),
            (certificate, key) => certificate.zip(key),
        };
        Ok(Self {
            mode,
            negotiation,
            check,
            insists: given.bytes("sslrootcert").is_some(),
            revocations: file("sslcrl", "root.crl").filter(|_| check != Check::Nothing),
            roots,
            identity,
            versions: versions(given)?,
            names_server: given.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
        })
    }

    /// Reads the files anew, so that each connection has the present certificates.
    pub fn connector(&self, mode: SslMode) -> Result<MakeRustlsConnect> {
        let mut tls = sinter_trust::Tls { versions: self.versions, ..sinter_trust::Tls::new(self.check) };
        if mode != SslMode::Disable {
            if let Some(path) = &self.roots {
                tls.authorities = Some(read("sslrootcert", path, Authorities::from_pem)?);
            }
            if let Some(path) = &self.revocations {
                tls.revocations = Some(read("sslcrl", path, Revocations::from_pem)?);
            }
            if let Some((certificate, key)) = &self.identity {
                let chain =
                    read("sslcert", certificate, |pem| Authorities::from_pem(pem).map(|_| pem.to_vec()))?;
                tls.identity = Some(read("sslkey", key, |key| Identity::from_pem(&chain, key))?);
            }
        }
        let config = tls.config();
        let mut config =
            config.map_err(|error| Error::Refused(format!("cannot set up TLS to the database: {error}")))?;
        // Without it, a server refuses a handshake that comes with no request before it.
        config.alpn_protocols = vec![b"postgresql".into()];
        config.enable_sni = self.names_server;
        Ok(MakeRustlsConnect::new(config))
    }
}

fn versions(given: &Parameters) -> Result<Versions, String> {
    let names = [("TLSv1.2", 2), ("TLSv1.3", 3), ("TLSv1.1", 1), ("TLSv1", 0)];
    let least = given.choice("ssl_min_protocol_version", &names)?.unwrap_or(2);
    match (least, given.choice("ssl_max_protocol_version", &names[..2])?.unwrap_or(3)) {
        (..=2, 2) => Ok(Versions::Tls12),
        (..=2, _) => Ok(Versions::Both),
        (_, 3) => Ok(Versions::Tls13),
        _ => Err(given.fault("ssl_max_protocol_version", "is below ssl_min_protocol_version")),
    }
}

fn read<T>(
    name: &str,
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, sinter_trust::Error>,
) -> Result<T> {
    let unusable =
        |cause: String| Error::Refused(format!("cannot use {}, the state's {name}: {cause}", path.display()));
    let pem = fs::read(path).map_err(|error| unusable(error.to_string()))?;
    parse(&pem).map_err(|error| unusable(error.to_string()))
}
