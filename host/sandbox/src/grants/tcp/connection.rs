//! `sinter:net/tcp`: connections that the host holds for a guest, so that it can put TLS on them.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use sinter_trust::{Authorities, Check, Identity, Names, Tls, TlsStream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::sockets::SocketAddrUse;

use self::bindings::sinter::net::tcp::{self as wit, Error, ErrorKind};
use super::Gate;
use crate::guest::Guest;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit/net-0.1.0",
        world: "imports",
        imports: { default: async | trappable },
        with: { "sinter:net/tcp.connection": super::Connection },
    });
}

/// These bound the memory that a call holds in the host.
pub const MAX_OPEN: usize = 32;
const MAX_SETTINGS: usize = 1 << 20;
const MAX_READ: usize = 64 << 10;
const MAX_PROTOCOLS: usize = 16;
const MAX_HOST: usize = 255;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Connection {
    host: String,
    stream: Stream,
    _permit: OwnedSemaphorePermit,
}

enum Stream {
    Clear(TcpStream),
    Encrypted(Box<TlsStream<TcpStream>>),
    /// TLS was asked for and failed, so nothing may go on in clear.
    Closed,
}

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

impl Connection {
    /// Passes the same checks, and leaves the same audit, as a look-up and a connection through WASI.
    async fn open(gate: Gate, host: String, port: u16) -> Result<Self, Error> {
        if host.len() > MAX_HOST {
            return Err(invalid(format!("a host's name has at most {MAX_HOST} bytes")));
        }
        let failed =
            |kind, cause: &str| Error { kind, message: format!("cannot connect to {host}:{port}: {cause}") };
        let denied = || failed(ErrorKind::Denied, "`allow.tcp` does not grant it");
        let unknown = || failed(ErrorKind::UnknownHost, "no such host");
        let Ok(permit) = gate.0.open.clone().try_acquire_owned() else {
            return Err(invalid(format!("a call has at most {MAX_OPEN} connections open")));
        };
        let addresses = match host.parse().map(url::Host::Ipv6).or_else(|_| url::Host::parse(&host)) {
            Ok(url::Host::Ipv4(address)) => vec![address.into()],
            Ok(url::Host::Ipv6(address)) => vec![address.into()],
            Ok(url::Host::Domain(name)) if gate.permits_lookup(&name) => gate.look_up(name).await,
            Ok(url::Host::Domain(_)) => return Err(denied()),
            Err(_) => return Err(unknown()),
        };
        let mut failure = unknown();
        for address in addresses.into_iter().map(|address| SocketAddr::new(address, port)) {
            if !gate.permits(address, SocketAddrUse::TcpConnect).await {
                failure = denied();
                continue;
            }
            failure = match connect(address).await {
                Ok(socket) => return Ok(Self { host, stream: Stream::Clear(socket), _permit: permit }),
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    failed(ErrorKind::Refused, "connection refused")
                }
                Err(error) => failed(ErrorKind::Unreachable, &error.to_string()),
            };
        }
        Err(failure)
    }

    async fn start_tls(&mut self, settings: wit::Tls) -> Result<wit::Session, Error> {
        let Stream::Clear(socket) = std::mem::replace(&mut self.stream, Stream::Closed) else {
            return Err(invalid("TLS is started at most once on a connection"));
        };
        let config = client(&settings)?;
        let name = sinter_trust::server_name(settings.server_name.as_deref().unwrap_or(&self.host));
        let name = name.map_err(|error| invalid(error.to_string()))?;
        let stream = sinter_trust::connect(config, name, socket).await.map_err(broken)?;
        let (_, state) = stream.get_ref();
        let session = wit::Session {
            certificate: state
                .peer_certificates()
                .and_then(<[_]>::first)
                .map_or_else(Vec::new, |own| own.to_vec()),
            protocol: state.alpn_protocol().map(|name| String::from_utf8_lossy(name).into()),
        };
        self.stream = Stream::Encrypted(Box::new(stream));
        Ok(session)
    }

    async fn read(&mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; limit.min(MAX_READ)];
        if limit > 0 {
            let count = self.duplex()?.read(&mut bytes).await.map_err(broken)?;
            bytes.truncate(count);
        }
        Ok(bytes)
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let stream = self.duplex()?;
        stream.write_all(bytes).await.map_err(broken)?;
        stream.flush().await.map_err(broken)
    }

    fn duplex(&mut self) -> Result<&mut dyn Duplex, Error> {
        match &mut self.stream {
            Stream::Clear(stream) => Ok(stream),
            Stream::Encrypted(stream) => Ok(stream),
            Stream::Closed => Err(invalid("the connection is closed, as TLS could not be started")),
        }
    }
}

impl Drop for Connection {
    /// Tells the server that nothing was cut off, if that takes no waiting.
    fn drop(&mut self) {
        if let Stream::Encrypted(stream) = &mut self.stream {
            futures::FutureExt::now_or_never(stream.shutdown());
        }
    }
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let connecting = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
    let socket = connecting.await.map_err(|_| io::ErrorKind::TimedOut)??;
    socket.set_nodelay(true)?;
    Ok(socket)
}

fn client(settings: &wit::Tls) -> Result<rustls::ClientConfig, Error> {
    let wit::Tls { check, authorities, server_name, identity, protocols } = settings;
    let own = identity.iter().flat_map(|identity| [&identity.certificates, &identity.key]);
    if authorities.iter().chain(server_name).chain(own).map(String::len).sum::<usize>() > MAX_SETTINGS {
        return Err(invalid(format!("the settings of TLS are over {}", crate::text::size(MAX_SETTINGS))));
    }
    if protocols.len() > MAX_PROTOCOLS || protocols.iter().any(|name| !(1..=255).contains(&name.len())) {
        return Err(invalid(format!("ALPN takes at most {MAX_PROTOCOLS} protocols, each of 1 to 255 bytes")));
    }
    let unusable = |what: &str, error: sinter_trust::Error| invalid(format!("cannot use {what}: {error}"));
    let mut tls = Tls::new(match check {
        wit::Check::Nothing => Check::Nothing,
        wit::Check::Chain => Check::Chain,
        wit::Check::Full(wit::Names::Strict) => Check::Full(Names::Strict),
        wit::Check::Full(wit::Names::Curl) => Check::Full(Names::Curl),
        wit::Check::Full(wit::Names::Libpq) => Check::Full(Names::Libpq),
    });
    let authorities = authorities.as_ref().map(|pem| Authorities::from_pem(pem.as_bytes()));
    tls.authorities =
        authorities.transpose().map_err(|error| unusable("the bundle of authorities", error))?;
    let identity =
        identity.as_ref().map(|own| Identity::from_pem(own.certificates.as_bytes(), own.key.as_bytes()));
    tls.identity = identity.transpose().map_err(|error| unusable("the client's identity", error))?;
    let mut config = tls.config().map_err(|error| unusable("the settings of TLS", error))?;
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    Ok(config)
}

fn invalid(message: impl Into<String>) -> Error {
    Error { kind: ErrorKind::Invalid, message: message.into() }
}

fn broken(error: io::Error) -> Error {
    let (kind, message) = match sinter_trust::cause(&error) {
        Some(cause @ rustls::Error::InvalidCertificate(_)) => {
            (ErrorKind::Untrusted, sinter_trust::explain(cause))
        }
        Some(cause) => (ErrorKind::Tls, sinter_trust::explain(cause)),
        None if error.kind() == io::ErrorKind::UnexpectedEof => {
            (ErrorKind::Broken, "the server closed the connection".into())
        }
        None => (ErrorKind::Broken, error.to_string()),
    };
    Error { kind, message }
}

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

type Outcome<T> = wasmtime::Result<Result<T, Error>>;

impl wit::Host for Guest {}

impl wit::HostConnection for Guest {
    async fn open(&mut self, host: String, port: u16) -> Outcome<Resource<Connection>> {
        Ok(match Connection::open(self.tcp.clone(), host, port).await {
            Ok(connection) => Ok(self.ctx().table.push(connection)?),
            Err(error) => Err(error),
        })
    }

    async fn start_tls(&mut self, handle: Resource<Connection>, settings: wit::Tls) -> Outcome<wit::Session> {
        let connection = self.ctx().table.get_mut(&handle)?;
        Ok(connection.start_tls(settings).await)
    }

    async fn read(&mut self, handle: Resource<Connection>, limit: u32) -> Outcome<Vec<u8>> {
        let connection = self.ctx().table.get_mut(&handle)?;
        Ok(connection.read(limit as usize).await)
    }

    async fn write(&mut self, handle: Resource<Connection>, bytes: Vec<u8>) -> Outcome<()> {
        let connection = self.ctx().table.get_mut(&handle)?;
        Ok(connection.write(&bytes).await)
    }

    async fn drop(&mut self, handle: Resource<Connection>) -> wasmtime::Result<()> {
        self.ctx().table.delete(handle)?;
        Ok(())
    }
}
