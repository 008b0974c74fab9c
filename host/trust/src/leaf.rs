//! A server's own certificate, restated in the one form that webpki takes.
//!
//! Webpki refuses a server's certificate that is not X.509 v3 or is marked as an authority, and reads no common
//! name. It is therefore shown a copy without those traits, while the issuer's signature is checked on the
//! original. So every certificate has its chain built by webpki, and a common name is held to name constraints.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use x509_cert::Version;
use x509_cert::der::asn1::OctetString;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};

use crate::certificate::Certificate;
use crate::names::alternatives;

/// A copy of `certificate` that is X.509 v3, is no authority, and has `more` among its alternative names.
pub(crate) fn restate(
    certificate: &Certificate,
    more: Vec<GeneralName>,
) -> der::Result<CertificateDer<'static>> {
    let mut copy = certificate.clone();
    let mut extensions = copy.tbs_certificate.extensions.take().unwrap_or_default();
    extensions.retain(|extension| extension.extn_id != BasicConstraints::OID);
    if !more.is_empty() {
        let names = [alternatives(&certificate.tbs_certificate)?, more].concat();
        let extn_value = OctetString::new(SubjectAltName(names).to_der()?)?;
        extensions.retain(|extension| extension.extn_id != SubjectAltName::OID);
        extensions.push(Extension { extn_id: SubjectAltName::OID, critical: false, extn_value });
    }
    copy.tbs_certificate.version = Version::V3;
    copy.tbs_certificate.extensions = Some(extensions).filter(|extensions| !extensions.is_empty());
    Ok(copy.to_der()?.into())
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
