//! What is wrong with a client's settings, and why a handshake failed.

use std::io;

use rustls::AlertDescription as Alert;
use rustls::CertificateError;
use rustls::pki_types::UnixTime;
use x509_cert::der::DateTime;

use crate::chain::WRONG_PURPOSE;

/// A fault in the settings. The caller says where they came from. No message holds any part of a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it holds no {0} in PEM form")]
    Missing(&'static str),
    #[error("it holds a {0} that cannot be read")]
    Damaged(&'static str),
    #[error("it holds no private key in PEM form, or only one that needs a passphrase")]
    NoKey,
    #[error("the private key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    UnsupportedKey,
    #[error("the private key does not belong to the certificate")]
    WrongKey,
    #[error("{0:?} is neither a host's name nor an address")]
    ServerName(String),
}

/// The failure of TLS behind `error`, if that is what it comes from.
pub fn cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error skips the error that it wraps.
    let mut causes = std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    });
    causes.find_map(|error| error.downcast_ref())
}

/// Says in plain words why a handshake failed.
pub fn explain(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(fault) => format!("the server's certificate {}", describe(fault)),
        rustls::Error::AlertReceived(Alert::CertificateRequired) => {
            "the server asks for a client certificate".into()
        }
        rustls::Error::AlertReceived(
            alert @ (Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::UnknownCA
            | Alert::UnsupportedCertificate),
        ) => format!("the server refused the client certificate ({alert:?})"),
        rustls::Error::AlertReceived(Alert::ProtocolVersion) => {
            "the server and the client have no version of TLS in common".into()
        }
        rustls::Error::AlertReceived(alert) => format!("the server refused the TLS handshake ({alert:?})"),
        rustls::Error::InvalidMessage(_) => "the server does not speak TLS".into(),
        other => other.to_string(),
    }
}

fn describe(fault: &CertificateError) -> String {
    use CertificateError::*;
    match fault {
        UnknownIssuer => "is not signed by a trusted authority".into(),
        BadSignature => "has a signature that is not valid".into(),
        ExpiredContext { not_after, .. } => format!("or its authority's expired at {}", date(*not_after)),
        NotValidYetContext { not_before, .. } => {
            format!("or its authority's is not valid before {}", date(*not_before))
        }
        NotValidForNameContext { expected, presented } if presented.is_empty() => {
            format!("is not valid for {}: it has no subjectAltName", expected.to_str())
        }
        NotValidForNameContext { expected, presented } => {
            format!("is not valid for {}, only for {}", expected.to_str(), presented.join(", "))
        }
        InvalidPurpose => "or its authority's is not meant for a server".into(),
        BadEncoding => "or its authority's cannot be read".into(),
        Revoked => "or its authority's is revoked".into(),
        UnknownRevocationStatus => "or its authority's is not covered by a revocation list".into(),
        ExpiredRevocationListContext { next_update, .. } => {
            format!("is covered by a revocation list that expired at {}", date(*next_update))
        }
        Other(reason) => match reason.0.downcast_ref::<webpki::Error>() {
            Some(webpki::Error::EndEntityUsedAsCa) => "is signed by one that is no authority".into(),
            Some(webpki::Error::NameConstraintViolation) => {
                "has a name that its authority may not sign".into()
            }
            Some(webpki::Error::PathLenConstraintViolated) => {
                "has a longer chain than its authority allows".into()
            }
            Some(webpki::Error::UnsupportedCriticalExtension) => {
                "or its authority's has a critical extension that is not understood".into()
            }
            Some(webpki::Error::UnsupportedSignatureAlgorithmContext(_)) => {
                "or its authority's is signed in a way that is not supported, such as with SHA-1".into()
            }
            Some(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {
                "is not signed by a trusted authority, or that has a kind of key that is not supported".into()
            }
            _ => format!("is not valid: {reason}"),
        },
        other => format!("is not valid: {other}"),
    }
}

fn date(time: UnixTime) -> String {
    let date = DateTime::from_unix_duration(std::time::Duration::from_secs(time.as_secs()));
    date.unwrap_or(DateTime::INFINITY).to_string()
}

/// Keeps the kinds that [`explain`] has words for.
pub(crate) fn refusal(error: webpki::Error) -> CertificateError {
    use webpki::Error::*;
    match error {
        BadDer | BadDerTime | TrailingData(_) => CertificateError::BadEncoding,
        CertExpired { time, not_after } => CertificateError::ExpiredContext { time, not_after },
        CertNotValidYet { time, not_before } => CertificateError::NotValidYetContext { time, not_before },
        CertRevoked => CertificateError::Revoked,
        CrlExpired { time, next_update } => {
            CertificateError::ExpiredRevocationListContext { time, next_update }
        }
        InvalidSignatureForPublicKey => CertificateError::BadSignature,
        RequiredEkuNotFoundContext(_) => CertificateError::InvalidPurpose,
        other if other == WRONG_PURPOSE => CertificateError::InvalidPurpose,
        UnknownIssuer => CertificateError::UnknownIssuer,
        UnknownRevocationStatus => CertificateError::UnknownRevocationStatus,
        other => CertificateError::Other(rustls::OtherError(std::sync::Arc::new(other))),
    }
}
