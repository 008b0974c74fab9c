//! TLS to the database, with libpq's degrees of trust.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Tls {
    pub verify: Verify,
    /// The system's are used without it.
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Verify {
    #[default]
    Nothing,
    Issuer,
    IssuerAndName,
}

impl Tls {
    /// Reads the files anew, so that each connection has the present certificates.
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        #[expect(deprecated, reason = "ring is the one back end that is built")]
        let provider = Arc::new(ring::default_provider());
        let trusted = match (&self.roots, self.verify) {
            (_, Verify::Nothing) => Vec::new(),
            (Some(path), _) => certificates("sslrootcert", path)?,
            (None, _) => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { verify: self.verify, trusted, roots, algorithms };

        let invalid = |error| Error::Refused(format!("cannot set up TLS to the database: {error}"));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(invalid)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key =
                    PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("sslkey", key, error))?;
                builder.with_client_auth_cert(certificates("sslcert", certificate)?, key).map_err(invalid)?
            }
            _ => {
                return Err(Error::Refused(
                    "the state's URL needs both sslcert and sslkey, or neither".into(),
                ));
            }
        };
        Ok(MakeRustlsConnect::new(config))
    }
}

fn certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable(parameter, path, "it holds no PEM certificate")),
        found => found.map_err(|error| unreadable(parameter, path, error)),
    }
}

fn unreadable(parameter: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot read {}, the {parameter} of the state's URL: {cause}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verify != Verify::Nothing {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // PostgreSQL's manual makes a self-signed certificate and has clients trust that very one.
            if !self.trusted.iter().any(|trusted| trusted[..] == certificate[..]) {
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    algorithms,
                )?;
            }
            if self.verify == Verify::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
