//! Certificates, keys and revocation lists, read from PEM. Text between the sections is ignored.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, SubjectPublicKeyInfoDer, TrustAnchor,
};
use rustls::sign::CertifiedKey;
use webpki::{CertRevocationList, OwnedCertRevocationList};
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;

use crate::Error;

/// The certificates that are trusted: as issuers, and each as a server's own.
#[derive(Clone, Debug)]
pub struct Authorities {
    pub(crate) certificates: Vec<CertificateDer<'static>>,
    /// One for each certificate, in their order.
    pub(crate) anchors: Vec<TrustAnchor<'static>>,
}

impl Authorities {
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let authorities = Self::readable(sections(pem, "certificate")?);
        if authorities.anchors.is_empty() { Err(Error::Damaged("certificate")) } else { Ok(authorities) }
    }

    /// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else of the operating system.
    pub(crate) fn system() -> Self {
        Self::readable(rustls_native_certs::load_native_certs().certs)
    }

    /// A large bundle often has a relic in it, which must not spoil the others.
    fn readable(certificates: Vec<CertificateDer<'static>>) -> Self {
        let pairs = certificates.into_iter().filter_map(|certificate| {
            let anchor = webpki::anchor_from_trusted_cert(&certificate).ok()?.to_owned();
            Some((certificate, anchor))
        });
        let (certificates, anchors) = pairs.unzip();
        Self { certificates, anchors }
    }
}

/// Lists of revoked certificates.
#[derive(Clone, Debug)]
pub struct Revocations(pub(crate) Arc<[CertRevocationList<'static>]>);

impl Revocations {
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        const KIND: &str = "revocation list";
        let mut lists = sections::<CertificateRevocationListDer>(pem, KIND)?;
        // Webpki asks only an issuer's first list, and a file may have had newer ones added to its end.
        lists.sort_by_cached_key(|list| {
            let issued = CertificateList::from_der(list).map(|list| list.tbs_cert_list.this_update);
            Reverse(issued.map_or(Duration::MAX, |issued| issued.to_unix_duration()))
        });
        let lists = lists.iter().map(|list| OwnedCertRevocationList::from_der(list).map(Into::into));
        lists.collect::<Result<_, _>>().map(Self).map_err(|_| Error::Damaged(KIND))
    }
}

/// A client's certificate, of any version, with its chain and its key.
#[derive(Clone, Debug)]
pub struct Identity(pub(crate) Arc<CertifiedKey>);

impl Identity {
    /// Where one text holds both, it is given twice.
    pub fn from_pem(certificates: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain: Vec<CertificateDer> = sections(certificates, "certificate")?;
        let certified = public_key(&chain[0]).map_err(|_| Error::Damaged("certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(without_mark(key)).map_err(|_| Error::NoKey)?;
        let key = crate::cryptography().key_provider.load_private_key(key);
        let key = key.map_err(|_| Error::UnsupportedKey)?;
        if key.public_key().is_some_and(|own| own != certified) {
            return Err(Error::WrongKey);
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }
}

/// The key in a certificate of any version. Nothing else of it is judged.
pub(crate) fn public_key(
    certificate: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, webpki::Error> {
    webpki::anchor_from_trusted_cert(certificate).map(|anchor| webpki::spki_for_anchor(&anchor))
}

/// At least one.
fn sections<T: PemObject>(pem: &[u8], kind: &'static str) -> Result<Vec<T>, Error> {
    match T::pem_slice_iter(without_mark(pem)).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(Error::Missing(kind)),
        found => found.map_err(|_| Error::Damaged(kind)),
    }
}

/// A byte-order mark would hide the first section.
fn without_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}
