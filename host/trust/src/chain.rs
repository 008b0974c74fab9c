//! The checks of a chain that OpenSSL makes and webpki leaves out.

use rustls::pki_types::UnixTime;
use webpki::{Error, VerifiedPath};
use x509_cert::Version;
use x509_cert::der::Decode;
use x509_cert::der::asn1::BitStringRef;
use x509_cert::der::oid::db::rfc5280;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};

use crate::Authorities;
use crate::certificate::{self, Contents};

#[expect(deprecated, reason = "its successor can only be made by webpki")]
pub(crate) const WRONG_PURPOSE: Error = Error::RequiredEkuNotFound;

/// Netscape's list of uses, which the clients' certificates of many VPNs still have.
const NETSCAPE_USES: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
const NETSCAPE_SERVER: u8 = 0x40;

/// The extensions that a trusted authority may mark as critical.
const UNDERSTOOD: [ObjectIdentifier; 11] = [
    rfc5280::ID_CE_BASIC_CONSTRAINTS,
    rfc5280::ID_CE_CERTIFICATE_POLICIES,
    rfc5280::ID_CE_CRL_DISTRIBUTION_POINTS,
    rfc5280::ID_CE_EXT_KEY_USAGE,
    rfc5280::ID_CE_INHIBIT_ANY_POLICY,
    rfc5280::ID_CE_KEY_USAGE,
    rfc5280::ID_CE_NAME_CONSTRAINTS,
    rfc5280::ID_CE_POLICY_CONSTRAINTS,
    rfc5280::ID_CE_POLICY_MAPPINGS,
    rfc5280::ID_CE_SUBJECT_ALT_NAME,
    NETSCAPE_USES,
];

/// An authority expires too, and signs only what its certificate lets it.
///
/// With revocation lists the path must end in a root, since no list is asked about the end of a path.
pub(crate) fn check_issuers(
    path: &VerifiedPath<'_>,
    authorities: &Authorities,
    has_lists: bool,
    now: UnixTime,
) -> Result<(), Error> {
    let mut below = 0;
    for intermediate in path.intermediate_certificates() {
        below += usize::from(intermediate.subject() != intermediate.issuer());
        check_signer(&certificate::read(&intermediate.der())?.tbs_certificate, has_lists)?;
    }
    // By address, as a renewed authority gives an anchor equal to that of the expired one.
    let index = authorities.anchors.iter().position(|anchor| std::ptr::eq(anchor, path.anchor()));
    let last = certificate::read(&authorities.certificates[index.ok_or(Error::UnknownIssuer)?])?;
    let last = &last.tbs_certificate;
    let is_root = last.subject == last.issuer;
    if has_lists && !is_root {
        return Err(Error::UnknownIssuer);
    }
    if last.extensions.iter().flatten().any(|it| it.critical && !UNDERSTOOD.contains(&it.extn_id)) {
        return Err(Error::UnsupportedCriticalExtension);
    }
    check_dates(last, now)?;
    check_signer(last, has_lists)?;
    match extension::<BasicConstraints>(last)? {
        Some(BasicConstraints { ca: true, path_len_constraint: limit }) => match limit {
            Some(limit) if below > limit.into() => Err(Error::PathLenConstraintViolated),
            _ => Ok(()),
        },
        None if last.version == Version::V1 && is_root => Ok(()),
        None if extension::<KeyUsage>(last)?.is_some() => Ok(()),
        _ => Err(Error::EndEntityUsedAsCa),
    }
}

fn check_signer(issuer: &Contents, has_lists: bool) -> Result<(), Error> {
    match extension::<KeyUsage>(issuer)? {
        Some(usage) if !usage.key_cert_sign() => Err(Error::EndEntityUsedAsCa),
        Some(usage) if has_lists && !usage.crl_sign() => Err(Error::IssuerNotCrlSigner),
        _ => check_extended_usage(issuer),
    }
}

pub(crate) fn check_dates(certificate: &Contents, time: UnixTime) -> Result<(), Error> {
    let [not_before, not_after] = [certificate.validity.not_before, certificate.validity.not_after]
        .map(|date| UnixTime::since_unix_epoch(date.to_unix_duration()));
    if time < not_before {
        Err(Error::CertNotValidYet { time, not_before })
    } else if time > not_after {
        Err(Error::CertExpired { time, not_after })
    } else {
        Ok(())
    }
}

/// A server's certificate that lists its uses, in any of three ways, must list a server's.
pub(crate) fn check_server(certificate: &Contents) -> Result<(), Error> {
    // Webpki is not shown this one.
    extension::<BasicConstraints>(certificate)?;
    let serves =
        |usage: KeyUsage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement();
    let mut netscape = certificate.extensions.iter().flatten().filter(|it| it.extn_id == NETSCAPE_USES);
    let lists_server = |value: &[u8]| {
        BitStringRef::from_der(value)
            .is_ok_and(|uses| uses.raw_bytes().first().is_some_and(|uses| uses & NETSCAPE_SERVER != 0))
    };
    let fit = extension::<KeyUsage>(certificate)?.is_none_or(serves)
        && netscape.all(|uses| lists_server(uses.extn_value.as_bytes()));
    if fit { check_extended_usage(certificate) } else { Err(WRONG_PURPOSE) }
}

fn check_extended_usage(certificate: &Contents) -> Result<(), Error> {
    match extension::<ExtendedKeyUsage>(certificate)? {
        Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => Err(WRONG_PURPOSE),
        _ => Ok(()),
    }
}

/// One that is damaged or given twice is an error, and never counts as absent.
fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Contents) -> Result<Option<T>, Error> {
    Ok(certificate.get::<T>().map_err(|_| Error::BadDer)?.map(|(_, value)| value))
}
