//! Connections that the host holds, and encrypts.

use std::{fmt, io};

use self::bindings::sinter::net::tcp as wit;
pub use self::wit::{Check, ErrorKind, Identity, Names, Session, Tls};
use crate::{Failure, effects};

#[allow(clippy::all)]
mod bindings {
    wit_bindgen::generate!({ path: "wit/net", world: "imports" });
}

/// Each write is then within the default `limits.answer`, however much is to be sent.
const MAX_WRITE: usize = 64 << 10;

/// A blocking connection that starts in clear, and can go on in TLS. It ends with the call.
///
/// ```no_run
/// use std::io::Write;
///
/// use sinter_sdk::net::{Connection, Tls};
///
/// # fn main() -> sinter_sdk::Result<()> {
/// let mut connection = Connection::open("cache.internal", 6379)?;
/// connection.start_tls(&Tls::default())?;
/// connection.write_all(b"PING\r\n")?;
/// # Ok(())
/// # }
/// ```
///
/// A provider that uses it imports `sinter:net/tcp`, which sinter 0.1.0 lacks.
pub struct Connection(wit::Connection);

impl Connection {
    /// Tries each address of `host` in turn.
    pub fn open(host: &str, port: u16) -> Result<Self, Error> {
        wit::Connection::open(host, port).map(Self).map_err(Error).inspect_err(|_| effects::cut())
    }

    /// Encrypts all that follows. After an error the connection is closed.
    pub fn start_tls(&mut self, tls: &Tls) -> Result<Session, Error> {
        self.0.start_tls(tls).map_err(Error)
    }
}

impl Default for Tls {
    /// Checks the server as curl does, against the system's authorities.
    fn default() -> Self {
        let check = Check::Full(Names::Curl);
        Self { check, authorities: None, server_name: None, identity: None, protocols: Vec::new() }
    }
}

impl io::Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer.len().try_into().unwrap_or(u32::MAX)).map_err(Error)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl io::Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(MAX_WRITE)];
        effects::SENT.set(true);
        self.0.write(piece).map_err(Error)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Why a [`Connection`] failed. The I/O error of a read or a write wraps one.
#[derive(Debug)]
pub struct Error(wit::Error);

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Denied => io::ErrorKind::PermissionDenied,
            ErrorKind::UnknownHost => io::ErrorKind::NotFound,
            ErrorKind::Refused => io::ErrorKind::ConnectionRefused,
            ErrorKind::Unreachable => io::ErrorKind::HostUnreachable,
            ErrorKind::Broken => io::ErrorKind::ConnectionReset,
            ErrorKind::Untrusted | ErrorKind::Tls => io::ErrorKind::InvalidData,
            ErrorKind::Invalid => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        io::Error::from(error).into()
    }
}
