//! Reads a certificate, with the liberties that OpenSSL allows its issuer.

use x509_cert::certificate::{CertificateInner, Profile, TbsCertificateInner};
use x509_cert::der::{self, AnyRef, Decode, Reader, SliceReader};
use x509_cert::serial_number::SerialNumber;

pub(crate) type Certificate = CertificateInner<AnySerial>;
pub(crate) type Contents = TbsCertificateInner<AnySerial>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AnySerial;

impl Profile for AnySerial {
    fn check_serial_number(_: &SerialNumber<Self>) -> der::Result<()> {
        Ok(())
    }
}

/// One that cannot be read is never trusted, as its limits would go unchecked.
pub(crate) fn read(certificate: &[u8]) -> Result<Certificate, webpki::Error> {
    let moved = valid_from_1970(certificate);
    moved.and_then(|moved| Certificate::from_der(&moved)).map_err(|_| webpki::Error::BadDer)
}

/// The part of a certificate that its issuer signs.
pub(crate) fn signed_part(certificate: &[u8]) -> der::Result<&[u8]> {
    SliceReader::new(AnyRef::from_der(certificate)?.value())?.tlv_bytes()
}

/// The parsers take no earlier date, and Go writes the year 1 for a start that was left out.
fn valid_from_1970(certificate: &[u8]) -> der::Result<Vec<u8>> {
    let mut fields = SliceReader::new(AnyRef::from_der(signed_part(certificate)?)?.value())?;
    let has_version = fields.peek_tag()?.is_context_specific();
    // The serial number, the algorithm and the issuer come before the dates too.
    for _ in 0..3 + usize::from(has_version) {
        fields.tlv_bytes()?;
    }
    let dates = AnyRef::decode(&mut fields)?.value();
    let start = AnyRef::decode(&mut SliceReader::new(dates)?)?.value();
    let moved: &[u8] = match start.len() {
        13 if matches!(start[0], b'5' | b'6') => b"700101000000Z",
        15 if start < &b"1970"[..] => b"19700101000000Z",
        _ => return Ok(certificate.to_vec()),
    };
    let offset = start.as_ptr().addr() - certificate.as_ptr().addr();
    Ok([&certificate[..offset], moved, &certificate[offset + moved.len()..]].concat())
}
