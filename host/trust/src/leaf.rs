//! A server's own certificate, restated in the one form that webpki takes.
//!
//! Webpki refuses a server's certificate that is not X.509 v3 or is marked as an authority, and reads no common
//! name. It is therefore shown a copy without those traits, while the issuer's signature is checked on the
//! original. So every certificate has its chain built by webpki, and a common name is held to name constraints.

use std::net::IpAddr;

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName, SignatureVerificationAlgorithm,
};
use x509_cert::der::asn1::{Ia5String, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, AnyRef, Decode, Encode, Reader, SliceReader};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

use crate::names::alternatives;

/// A copy of `certificate` that is X.509 v3, is no authority, and has `name` among its alternative names.
pub(crate) fn restate(
    certificate: &Certificate,
    name: Option<&ServerName<'_>>,
) -> der::Result<CertificateDer<'static>> {
    let mut copy = certificate.clone();
    let mut extensions = copy.tbs_certificate.extensions.take().unwrap_or_default();
    extensions.retain(|extension| extension.extn_id != BasicConstraints::OID);
    if let Some(name) = name {
        let mut names = alternatives(&certificate.tbs_certificate)?;
        names.push(match name {
            ServerName::IpAddress(address) => IpAddr::from(*address).into(),
            host => GeneralName::DnsName(Ia5String::new(host.to_str().as_ref())?),
        });
        let extn_value = OctetString::new(SubjectAltName(names).to_der()?)?;
        extensions.retain(|extension| extension.extn_id != SubjectAltName::OID);
        extensions.push(Extension { extn_id: SubjectAltName::OID, critical: false, extn_value });
    }
    copy.tbs_certificate.version = Version::V3;
    copy.tbs_certificate.extensions = Some(extensions).filter(|extensions| !extensions.is_empty());
    Ok(copy.to_der()?.into())
}

/// The part of a certificate that its issuer signs.
pub(crate) fn signed_part(certificate: &[u8]) -> der::Result<&[u8]> {
    SliceReader::new(AnyRef::from_der(certificate)?.value())?.tlv_bytes()
}

/// An algorithm that, asked about the signed part of the copy, checks that of the original.
#[derive(Debug)]
pub(crate) struct OnOriginal<'a> {
    pub algorithm: &'a dyn SignatureVerificationAlgorithm,
    pub copy: &'a [u8],
    pub original: &'a [u8],
}

impl SignatureVerificationAlgorithm for OnOriginal<'_> {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let message = if message == self.copy { self.original } else { message };
        self.algorithm.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
