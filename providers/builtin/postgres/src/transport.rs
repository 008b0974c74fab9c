//! Bytes to and from the server, through TLS if the config and the server agree on it.

use std::io::{Read, Write};
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    UnbufferedClientConnection, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::time_provider::TimeProvider;
use rustls::unbuffered::{ConnectionState, UnbufferedStatus};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sinter_sdk::net::TcpStream;
use sinter_sdk::prelude::*;
use sinter_sdk::time;

use crate::config::{Config, SslMode};
use crate::crypto::{self, SIGNATURES};

/// Room for one TLS record.
const RECORD: usize = 18 << 10;

pub struct Transport {
    socket: TcpStream,
    tls: Option<Tls>,
    verified: bool,
}

impl Transport {
    pub fn open(config: &Config) -> Result<Self> {
        let mode = config.sslmode();
        let mut plain =
            Self { socket: TcpStream::connect(&config.host, config.port)?, tls: None, verified: false };
        if mode == SslMode::Disable {
            return Ok(plain);
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        plain.send(&request)?;
        match plain.receive()?[..] {
            [b'S'] => {
                let verified = matches!(mode, SslMode::VerifyCa | SslMode::VerifyFull);
                Ok(Self { tls: Some(Tls::new(config)?), verified, ..plain })
            }
            [b'N'] if mode == SslMode::Prefer => Ok(plain),
            [b'N'] => Err(Failure::permanent("the server does not offer TLS, which `sslmode` requires")),
            [b'E', ..] => Err(Failure::transient("the server cannot take a connection now")),
            _ => Err(Failure::permanent("the server does not speak PostgreSQL's protocol")),
        }
    }

    /// Whether the server has shown a certificate that the config trusts.
    pub fn is_verified(&self) -> bool {
        self.verified
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.tls {
            Some(tls) => {
                bytes.chunks(16 << 10).try_for_each(|chunk| tls.advance(&mut self.socket, Some(chunk)))
            }
            None => Ok(self.socket.write_all(bytes)?),
        }
    }

    /// At least one byte.
    pub fn receive(&mut self) -> Result<Vec<u8>> {
        let Some(tls) = &mut self.tls else { return read_some(&mut self.socket) };
        tls.advance(&mut self.socket, None)?;
        Ok(std::mem::take(&mut tls.decrypted))
    }
}

fn closed() -> Failure {
    Failure::interrupted("the server closed the connection")
}

fn read_some(socket: &mut TcpStream) -> Result<Vec<u8>> {
    let mut bytes = vec![0; RECORD];
    let count = socket.read(&mut bytes)?;
    bytes.truncate(count);
    if count == 0 { Err(closed()) } else { Ok(bytes) }
}

fn failed(error: impl std::fmt::Display) -> Failure {
    Failure::permanent(format!("TLS: {error}"))
}

fn explain(error: rustls::Error) -> Failure {
    use rustls::CertificateError::*;
    use rustls::Error::{AlertReceived, InvalidCertificate};
    match error {
        InvalidCertificate(UnknownIssuer) => {
            failed("no authority in `sslrootcert` signed the server's certificate")
        }
        InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            failed("the server's certificate is not for the name in `host`")
        }
        InvalidCertificate(Expired | ExpiredContext { .. }) => failed("the server's certificate has expired"),
        AlertReceived(alert) => {
            failed(format!("the server refused ({alert:?}); it must offer TLS 1.3 with P-256"))
        }
        other => failed(other),
    }
}

/// The unbuffered API, because the other needs a clock in the standard library.
struct Tls {
    connection: UnbufferedClientConnection,
    incoming: Vec<u8>,
    decrypted: Vec<u8>,
    broken: bool,
}

impl Tls {
    fn new(config: &Config) -> Result<Self> {
        let client = ClientConfig::builder_with_details(Arc::new(crypto::provider()), Arc::new(HostClock))
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(failed)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(config)?))
            .with_no_client_auth();
        let name = ServerName::try_from(config.host.clone()).map_err(failed)?;
        let connection = UnbufferedClientConnection::new(Arc::new(client), name).map_err(failed)?;
        Ok(Self { connection, incoming: Vec::new(), decrypted: Vec::new(), broken: false })
    }

    /// Runs the protocol until `message` is sent or, with none, until there is something in `decrypted`.
    fn advance(&mut self, socket: &mut TcpStream, message: Option<&[u8]>) -> Result<()> {
        if std::mem::replace(&mut self.broken, true) {
            return Err(closed());
        }
        let (mut outgoing, mut sent) = (vec![0; RECORD], false);
        while !sent && (message.is_some() || self.decrypted.is_empty()) {
            let UnbufferedStatus { mut discard, state } =
                self.connection.process_tls_records(&mut self.incoming);
            let mut starved = false;
            match (state.map_err(explain)?, message) {
                (ConnectionState::EncodeTlsData(mut state), _) => {
                    let length = state.encode(&mut outgoing).map_err(failed)?;
                    socket.write_all(&outgoing[..length])?;
                }
                (ConnectionState::TransmitTlsData(state), _) => state.done(),
                (ConnectionState::ReadTraffic(mut state), _) => {
                    while let Some(record) = state.next_record().transpose().map_err(failed)? {
                        discard += record.discard;
                        self.decrypted.extend_from_slice(record.payload);
                    }
                }
                (ConnectionState::WriteTraffic(mut state), Some(message)) => {
                    let length = state.encrypt(message, &mut outgoing).map_err(failed)?;
                    socket.write_all(&outgoing[..length])?;
                    sent = true;
                }
                (ConnectionState::WriteTraffic(_) | ConnectionState::BlockedHandshake, _) => starved = true,
                _ => return Err(closed()),
            }
            self.incoming.drain(..discard);
            if starved {
                self.incoming.extend(read_some(socket)?);
            }
        }
        self.broken = false;
        Ok(())
    }
}

#[derive(Debug)]
struct HostClock;

impl TimeProvider for HostClock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(time::since_epoch()))
    }
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    /// With `None`, any certificate will do.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
}

impl Verifier {
    fn new(config: &Config) -> Result<Self> {
        let mode = config.sslmode();
        if !matches!(mode, SslMode::VerifyCa | SslMode::VerifyFull) {
            return Ok(Self { trusted: None, checks_name: false });
        }
        let pem = config.sslrootcert.as_deref().unwrap_or_default();
        let trusted: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
        if trusted.is_empty() {
            return Err(failed(
                r#"`sslrootcert` holds no certificate; write sslrootcert = { file = "PATH" }"#,
            ));
        }
        Ok(Self { trusted: Some(trusted), checks_name: mode == SslMode::VerifyFull })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed certificate may be trusted as itself, as in libpq.
        if !trusted.contains(certificate) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, SIGNATURES.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trusted {
            Some(_) => rustls::crypto::verify_tls13_signature(message, certificate, signature, &SIGNATURES),
            // A signature by a key that nobody vouches for proves nothing, and the certificate may be too old to parse.
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        SIGNATURES.supported_schemes()
    }
}
