//! The checks of a chain that OpenSSL makes and webpki leaves out.

use rustls::CertificateError;
use rustls::pki_types::UnixTime;
use webpki::VerifiedPath;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};
use x509_cert::{Certificate, TbsCertificate, Version};

use crate::Authorities;

/// An authority expires too, and signs only what its certificate lets it. One that only webpki can read is held
/// to webpki's rules alone.
pub(crate) fn check_issuers(
    path: &VerifiedPath<'_>,
    authorities: &Authorities,
    now: UnixTime,
) -> Result<(), webpki::Error> {
    let mut below = 0;
    for intermediate in path.intermediate_certificates() {
        below += usize::from(intermediate.subject() != intermediate.issuer());
        if let Ok(intermediate) = Certificate::from_der(&intermediate.der()) {
            check_signer(&intermediate.tbs_certificate)?;
        }
    }
    // By address, as a renewed authority gives an anchor equal to that of the expired one.
    let index = authorities.anchors.iter().position(|anchor| std::ptr::eq(anchor, path.anchor()));
    let root = &authorities.certificates[index.ok_or(webpki::Error::UnknownIssuer)?];
    let Ok(Certificate { tbs_certificate: root, .. }) = Certificate::from_der(root) else { return Ok(()) };
    check_dates(&root, now)?;
    check_signer(&root)?;
    match root.get::<BasicConstraints>().map_err(|_| webpki::Error::BadDer)? {
        Some((_, BasicConstraints { ca: true, path_len_constraint: limit })) => match limit {
            Some(limit) if below > limit.into() => Err(webpki::Error::PathLenConstraintViolated),
            _ => Ok(()),
        },
        None if root.version == Version::V1 && root.subject == root.issuer => Ok(()),
        None if matches!(root.get::<KeyUsage>(), Ok(Some(_))) => Ok(()),
        _ => Err(webpki::Error::EndEntityUsedAsCa),
    }
}

fn check_signer(issuer: &TbsCertificate) -> Result<(), webpki::Error> {
    match issuer.get::<KeyUsage>() {
        Ok(Some((_, usage))) if !usage.key_cert_sign() => Err(webpki::Error::EndEntityUsedAsCa),
        _ => Ok(()),
    }
}

pub(crate) fn check_dates(certificate: &TbsCertificate, time: UnixTime) -> Result<(), webpki::Error> {
    let [not_before, not_after] = [certificate.validity.not_before, certificate.validity.not_after]
        .map(|date| UnixTime::since_unix_epoch(date.to_unix_duration()));
    if time < not_before {
        Err(webpki::Error::CertNotValidYet { time, not_before })
    } else if time > not_after {
        Err(webpki::Error::CertExpired { time, not_after })
    } else {
        Ok(())
    }
}

/// A certificate that lists its uses must list a server's.
pub(crate) fn check_purpose(certificate: &TbsCertificate) -> Result<(), CertificateError> {
    let usage = certificate.get::<KeyUsage>().ok().flatten();
    let extended = certificate.get::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    let serves =
        |usage: KeyUsage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement();
    let fit = usage.is_none_or(|(_, usage)| serves(usage))
        && extended.is_none_or(|(_, purposes)| purposes.0.contains(&ID_KP_SERVER_AUTH));
    if fit { Ok(()) } else { Err(CertificateError::InvalidPurpose) }
}
