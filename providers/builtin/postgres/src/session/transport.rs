//! Bytes to and from the server, through the host's TLS if the config and the server agree on it.

use std::io::{Read, Write};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use sinter_sdk::net::{Check, Connection, Names, Tls};
use sinter_sdk::{Failure, Result};

use crate::config::{Config, SYSTEM, SslMode};

/// How much is asked of the host at once.
const CHUNK: usize = 64 << 10;

pub struct Transport {
    connection: Connection,
    verified: bool,
}

impl Transport {
    pub fn open(config: &Config) -> Result<Self> {
        Ok(Self { connection: Connection::open(&config.host, config.port)?, verified: false })
    }

    /// Asks the server for TLS. If it agrees, [`encrypt`](Self::encrypt) must follow.
    pub fn offers_tls(&mut self) -> Result<bool> {
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        self.send(&request)?;
        // One byte alone, so that nothing sent in clear can pass for part of the encrypted session.
        match self.receive_up_to(1)?[..] {
            [b'S'] => Ok(true),
            [b'N'] => Ok(false),
            [b'E'] => Err(Failure::transient("the server cannot take a connection now")),
            _ => Err(Failure::permanent("the server does not speak PostgreSQL's protocol")),
        }
    }

    /// Checks as much of the server's certificate as `sslmode` asks for.
    pub fn encrypt(&mut self, config: &Config) -> Result<()> {
        let (check, authorities) = match (config.sslmode()?, config.sslrootcert.as_deref()) {
            (SslMode::Disable | SslMode::Allow | SslMode::Prefer | SslMode::Require, _) => {
                (Check::Nothing, None)
            }
            (SslMode::VerifyCa, pem) => (Check::Chain, pem),
            (SslMode::VerifyFull, pem) => (Check::Full(Names::Libpq), pem.filter(|pem| *pem != SYSTEM)),
        };
        let authorities = authorities.map(Into::into);
        let verifies = !matches!(check, Check::Nothing);
        let tls = Tls { check, authorities, protocols: vec!["postgresql".into()], ..Tls::default() };
        let failed = |failure: Failure| Failure::new(failure.kind(), format!("TLS: {failure}"));
        self.connection.start_tls(&tls).map_err(|error| failed(error.into()))?;
        self.verified = verifies;
        Ok(())
    }

    /// Whether the server has shown a certificate that the config trusts.
    pub fn is_verified(&self) -> bool {
        self.verified
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.connection.write_all(bytes)?)
    }

    /// At least one byte.
    pub fn receive(&mut self) -> Result<Vec<u8>> {
        self.receive_up_to(CHUNK)
    }

    fn receive_up_to(&mut self, most: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; most];
        let count = self.connection.read(&mut bytes)?;
        bytes.truncate(count);
        if count == 0 { Err(Failure::interrupted("the server closed the connection")) } else { Ok(bytes) }
    }
}
