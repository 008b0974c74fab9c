//! TCP, as far as `allow.tcp` grants it: a [`TcpStream`] in clear, or a [`Connection`] with the host's TLS.

mod connection;

use std::io;
use std::net::IpAddr;

use wasip2::io::streams::{InputStream, OutputStream};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::ip_name_lookup::resolve_addresses;
use wasip2::sockets::network::{
    ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress, Network,
};
use wasip2::sockets::tcp::TcpSocket;
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

pub use self::connection::{Check, Connection, Error, ErrorKind, Identity, Names, Session, Tls};
use crate::{effects, stream};

/// A blocking connection. It ends with the call.
pub struct TcpStream {
    // The streams are children of the socket, and must be dropped before it.
    input: InputStream,
    output: OutputStream,
    _socket: TcpSocket,
}

impl TcpStream {
    /// Tries each address of `host` in turn.
    pub fn connect(host: &str, port: u16) -> io::Result<Self> {
        let network = instance_network();
        let mut failure = ErrorCode::NameUnresolvable;
        for address in resolve(&network, host).map_err(|code| explain(code, host, port))? {
            match Self::open(&network, address, port) {
                Ok(stream) => return Ok(stream),
                Err(code) => failure = code,
            }
        }
        Err(explain(failure, host, port))
    }

    fn open(network: &Network, address: IpAddress, port: u16) -> Result<Self, ErrorCode> {
        let (family, address) = match address {
            IpAddress::Ipv4(address) => {
                (IpAddressFamily::Ipv4, IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address }))
            }
            IpAddress::Ipv6(address) => {
                let address = Ipv6SocketAddress { port, address, flow_info: 0, scope_id: 0 };
                (IpAddressFamily::Ipv6, IpSocketAddress::Ipv6(address))
            }
        };
        let socket = create_tcp_socket(family)?;
        socket.start_connect(network, address)?;
        loop {
            match socket.finish_connect() {
                Ok((input, output)) => return Ok(Self { input, output, _socket: socket }),
                Err(ErrorCode::WouldBlock) => socket.subscribe().block(),
                Err(code) => return Err(code),
            }
        }
    }
}

fn resolve(network: &Network, host: &str) -> Result<Vec<IpAddress>, ErrorCode> {
    match host.parse() {
        Ok(IpAddr::V4(address)) => return Ok(vec![IpAddress::Ipv4(address.octets().into())]),
        Ok(IpAddr::V6(address)) => return Ok(vec![IpAddress::Ipv6(address.segments().into())]),
        Err(_) => {}
    }
    let lookup = resolve_addresses(network, host)?;
    let mut addresses = Vec::new();
    loop {
        match lookup.resolve_next_address() {
            Ok(Some(address)) => addresses.push(address),
            Ok(None) => return Ok(addresses),
            Err(ErrorCode::WouldBlock) => lookup.subscribe().block(),
            Err(code) => return Err(code),
        }
    }
}

fn explain(code: ErrorCode, host: &str, port: u16) -> io::Error {
    effects::cut();
    let (kind, cause) = match code {
        ErrorCode::AccessDenied | ErrorCode::PermanentResolverFailure => {
            (io::ErrorKind::PermissionDenied, "`allow.tcp` does not grant it")
        }
        ErrorCode::NameUnresolvable | ErrorCode::InvalidArgument => (io::ErrorKind::NotFound, "no such host"),
        ErrorCode::ConnectionRefused => (io::ErrorKind::ConnectionRefused, "connection refused"),
        other => (io::ErrorKind::HostUnreachable, other.name()),
    };
    io::Error::new(kind, format!("cannot connect to {host}:{port}: {cause}"))
}

impl io::Read for TcpStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = stream::read(&self.input, buffer.len())?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl io::Write for TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        effects::SENT.set(true);
        stream::write_all(&self.output, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
