//! Builds the host's TLS clients, and decides which certificates they trust, as curl, kubectl and libpq do.
//!
//! Rustls alone holds to the rules of the public web. Private services often do not: their certificates are
//! X.509 v1, or their own authority, or have the host's name only as a common name.
//!
//! ```
//! use sinter_trust::{Check, Names, Tls};
//!
//! let config = Tls::new(Check::Full(Names::Curl)).config();
//! # assert!(config.is_ok());
//! ```

mod certificate;
mod chain;
mod error;
mod leaf;
mod names;
mod pem;
#[cfg(test)]
mod tests;
mod verifier;

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use tokio::io::{AsyncRead, AsyncWrite};
pub use tokio_rustls::client::TlsStream;

pub use error::{Error, cause, explain};
pub use names::Names;
pub use pem::{Authorities, Identity, Revocations};
use verifier::Verifier;

/// What is checked of a server's certificate. A server always has to prove that it holds the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Any certificate will do, so the connection is safe only from those who merely listen.
    Nothing,
    /// An authority vouches for it, whatever name it has.
    Chain,
    /// An authority vouches for it, and it has the server's name.
    Full(Names),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Versions {
    #[default]
    Both,
    Tls12,
    Tls13,
}

/// All that a TLS client is built from.
#[derive(Clone, Debug)]
pub struct Tls {
    pub check: Check,
    /// The system's are trusted without it.
    pub authorities: Option<Authorities>,
    /// With it, the chain must end in a root, and each link needs a list from its issuer and must not be on it.
    pub revocations: Option<Revocations>,
    /// The name that the certificate must have, in place of the one that is connected to.
    pub server_name: Option<String>,
    pub identity: Option<Identity>,
    pub versions: Versions,
}

impl Tls {
    pub fn new(check: Check) -> Self {
        let versions = Versions::default();
        Self { check, authorities: None, revocations: None, server_name: None, identity: None, versions }
    }

    /// The system's authorities are read at the first handshake that needs them. No ALPN protocol is set.
    pub fn config(self) -> Result<ClientConfig, Error> {
        let provider = Arc::new(cryptography());
        let verifier = Verifier::new(&self, provider.signature_verification_algorithms)?;
        let versions: &[_] = match self.versions {
            Versions::Both => &[&TLS13, &TLS12],
            Versions::Tls12 => &[&TLS12],
            Versions::Tls13 => &[&TLS13],
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)
            .expect("ring has both versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match self.identity {
            Some(Identity(key)) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        })
    }
}

/// Shakes hands on a connection that is open. [`cause`] finds a failure of TLS in the error.
pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
    config: ClientConfig,
    name: ServerName<'static>,
    stream: S,
) -> io::Result<TlsStream<S>> {
    tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

/// A host's name or address as TLS has it. An IPv6 address may be in brackets, as in a URL.
pub fn server_name(host: &str) -> Result<ServerName<'static>, Error> {
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    ServerName::try_from(bare.to_owned()).map_err(|_| Error::ServerName(host.into()))
}

/// For a library that builds a client of its own. It keeps a choice that was made earlier.
pub fn install_cryptography() {
    let _ = cryptography().install_default();
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
