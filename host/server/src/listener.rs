//! Where a server listens: TCP or a Unix socket, with or without TLS.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, PoisonError, RwLock};
use std::{fmt, fs, io};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener, UnixSocket, UnixStream};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp(String),
    Unix(PathBuf),
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = text.strip_prefix("unix://").or(text.strip_prefix("unix:"));
        if let Some(path) = path.or(text.starts_with(['/', '.']).then_some(text)).filter(|p| !p.is_empty()) {
            return Ok(Self::Unix(path.into()));
        }
        let authority = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
        match authority.rsplit_once(':') {
            Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => {
                Ok(Self::Tcp(authority.into()))
            }
            _ => Err("expected HOST:PORT, such as 127.0.0.1:7420, or unix:PATH"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(authority) => formatter.write_str(authority),
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
        }
    }
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener, PathBuf),
}

impl Listener {
    /// With `owner_only`, no other user can connect to a Unix socket.
    pub async fn bind(address: &Address, owner_only: bool) -> io::Result<Self> {
        let path = match address {
            Address::Tcp(authority) => return Ok(Self::Tcp(TcpListener::bind(authority).await?)),
            Address::Unix(path) => path,
        };
        // A server that was killed leaves its socket behind.
        let is_socket = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
        let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        if is_socket && UnixStream::connect(path).await.is_err_and(refused) {
            fs::remove_file(path)?;
        }
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        let mode = if owner_only { 0o600 } else { 0o666 };
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        Ok(Self::Unix(socket.listen(1024)?, path.clone()))
    }

    /// What a client passes as `--server`.
    pub fn url(&self, tls: bool) -> io::Result<String> {
        Ok(match self {
            Self::Tcp(socket) => format!("http{}://{}", if tls { "s" } else { "" }, socket.local_addr()?),
            Self::Unix(_, path) => format!("unix://{}", std::path::absolute(path)?.display()),
        })
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Tcp(socket) => {
                let (stream, _) = socket.accept().await?;
                // Only latency depends on it.
                let _ = stream.set_nodelay(true);
                Ok(Box::new(stream))
            }
            Self::Unix(socket, _) => Ok(Box::new(socket.accept().await?.0)),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Unix(_, path) = self {
            // The next server removes a socket that is left.
            let _ = fs::remove_file(path);
        }
    }
}

/// The certificate that new connections get. Its clones share it.
#[derive(Clone)]
pub struct Tls(Arc<RwLock<TlsAcceptor>>);

impl Tls {
    /// Both files are PEM, and `certificate` may hold a chain.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, String> {
        Ok(Self(Arc::new(acceptor(certificate, key)?.into())))
    }

    pub fn replace(&self, other: &Self) {
        let acceptor = other.acceptor();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = acceptor;
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, String> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|why| format!("cannot read a certificate from {}: {why}", certificate.display()))?;
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|why| format!("cannot read a private key from {}: {why}", key.display()))?;
    #[expect(deprecated, reason = "ring is the one back end that is built")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private))
        .map_err(|why| match why {
            rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch) => {
                "the key is not that of the file's first certificate".into()
            }
            other => other.to_string(),
        })
        .map_err(|why| format!("cannot use {} with {}: {why}", certificate.display(), key.display()))?;
    Ok(Arc::new(config).into())
}
