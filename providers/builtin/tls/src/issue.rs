//! Puts an X.509 certificate together and signs it.

use std::time::Duration;

use sha2::{Digest, Sha256};
use sinter_sdk::prelude::*;
use sinter_sdk::{random, time};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::{BitString, GeneralizedTime, OctetString, UtcTime};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519;
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{Any, DateTime, DecodePem, Encode, EncodePem, Tag};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, BasicConstraints, SubjectKeyIdentifier};
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};
use x509_cert::serial_number::SerialNumber;
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use crate::key::{Key, failed};

/// A certificate starts this much in the past, for peers whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    /// The certificate.
    pem: String,
    /// Its serial number, in hexadecimal.
    serial: String,
    /// When it expires, in RFC 3339.
    not_after: String,
}

impl Issued {
    /// Since the Unix epoch.
    pub fn end(&self) -> Duration {
        self.not_after.parse().map_or(Duration::ZERO, |end: DateTime| end.unix_duration())
    }

    pub fn time_left(&self) -> Duration {
        self.end().saturating_sub(time::since_epoch())
    }
}

/// Of a chain, the first is the one that signs.
pub fn first_of(chain: &str) -> Option<TbsCertificate> {
    let first = chain.split_inclusive("-----END CERTIFICATE-----").next()?;
    let first = &first[first.find("-----BEGIN CERTIFICATE-----")?..];
    Some(Certificate::from_pem(first).ok()?.tbs_certificate)
}

pub struct Issuer {
    certificate: TbsCertificate,
    max_path_length: Option<u8>,
    key: Key,
}

impl Issuer {
    /// `None` if neither is given: the certificate signs itself.
    pub fn parse(certificate: Option<&str>, key: Option<&Secret>) -> Result<Option<Self>> {
        let refuse = |property, message: &str| Failure::permanent(message).at(property);
        let (pem, key) = match (certificate, key) {
            (None, None) => return Ok(None),
            (Some(pem), Some(key)) => (pem, Key::parse(key, "/ca_private_key")?),
            _ => {
                return Err(Failure::permanent(
                    "give both `ca_certificate` and `ca_private_key`, or neither",
                ));
            }
        };
        let certificate =
            first_of(pem).ok_or_else(|| refuse("/ca_certificate", "expected a certificate in PEM"))?;
        let max_path_length = match certificate.get() {
            Ok(Some((_, BasicConstraints { ca: true, path_len_constraint }))) => path_len_constraint,
            _ => return Err(refuse("/ca_certificate", "this certificate is not an authority's")),
        };
        if certificate.subject_public_key_info.subject_public_key != key.public()?.subject_public_key {
            return Err(refuse("/ca_private_key", "this is not the key of `ca_certificate`"));
        }
        if certificate.validity.not_after.to_unix_duration() <= time::since_epoch() {
            let message = format!("this authority expired at {}", certificate.validity.not_after);
            return Err(refuse("/ca_certificate", &message));
        }
        Ok(Some(Self { certificate, max_path_length, key }))
    }

    /// How many authorities there may be below one that this one signs.
    pub fn path_length_below(&self) -> Result<Option<u8>> {
        let refusal = || {
            Failure::permanent("this authority's `max_path_length` leaves no room for another below it")
                .at("/ca_certificate")
        };
        self.max_path_length.map(|length| length.checked_sub(1).ok_or_else(refusal)).transpose()
    }
}

pub struct Request<'a> {
    pub key: Key,
    pub issuer: Option<Issuer>,
    pub common_name: &'a str,
    pub organization: Option<&'a str>,
    pub valid_for: Duration,
    pub extensions: Vec<Extension>,
}

pub fn extension<T: AssociatedOid + Encode>(value: &T, critical: bool) -> Result<Extension> {
    let extn_value = value.to_der().and_then(OctetString::new).map_err(failed)?;
    Ok(Extension { extn_id: T::OID, critical, extn_value })
}

impl Request<'_> {
    pub fn sign(mut self) -> Result<Issued> {
        let (subject, public) = (self.subject().map_err(failed)?, self.key.public()?);
        let key_id =
            OctetString::new(&Sha256::digest(public.subject_public_key.raw_bytes())[..20]).map_err(failed)?;
        let (issuer, signer, issuer_id) = match &self.issuer {
            Some(Issuer { certificate, key, .. }) => {
                let id = certificate.get::<SubjectKeyIdentifier>().map_err(failed)?;
                (certificate.subject.clone(), key, id.map(|(_, id)| id.0))
            }
            None => (subject.clone(), &self.key, Some(key_id.clone())),
        };
        self.extensions.push(extension(&SubjectKeyIdentifier(key_id), false)?);
        if issuer_id.is_some() {
            let identifier = AuthorityKeyIdentifier { key_identifier: issuer_id, ..Default::default() };
            self.extensions.push(extension(&identifier, false)?);
        }

        let now = time::since_epoch();
        let too_long = |_| Failure::permanent("it would end after the year 9999").at("/valid_for");
        let limit = self
            .issuer
            .as_ref()
            .map_or(Duration::MAX, |issuer| issuer.certificate.validity.not_after.to_unix_duration());
        let not_after = moment(now.saturating_add(self.valid_for).min(limit)).map_err(too_long)?;
        let mut serial = random::bytes::<16>();
        // Positive, and with no leading zero.
        serial[0] = serial[0] & 0x7f | 0x40;
        let tbs_certificate = TbsCertificate {
            version: Version::V3,
            serial_number: SerialNumber::new(&serial).map_err(failed)?,
            signature: signer.signature_algorithm(),
            issuer,
            validity: Validity {
                not_before: moment(now.saturating_sub(CLOCK_SKEW)).map_err(failed)?,
                not_after,
            },
            subject,
            subject_public_key_info: public,
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: Some(self.extensions),
        };
        let signature = BitString::from_bytes(&signer.sign(&tbs_certificate.to_der().map_err(failed)?)?)
            .map_err(failed)?;
        let certificate =
            Certificate { tbs_certificate, signature_algorithm: signer.signature_algorithm(), signature };
        Ok(Issued {
            pem: certificate.to_pem(LineEnding::LF).map_err(failed)?,
            serial: hex::encode(serial),
            not_after: not_after.to_date_time().to_string(),
        })
    }

    fn subject(&self) -> x509_cert::der::Result<Name> {
        let parts = [(rfc4519::O, self.organization), (rfc4519::CN, Some(self.common_name))];
        let part = |(oid, text): (_, &str)| {
            let value = Any::new(Tag::Utf8String, text.as_bytes())?;
            RelativeDistinguishedName::try_from(vec![AttributeTypeAndValue { oid, value }])
        };
        parts
            .into_iter()
            .filter_map(|(oid, text)| Some((oid, text?)))
            .map(part)
            .collect::<Result<_, _>>()
            .map(RdnSequence)
    }
}

/// RFC 5280 wants the short form until 2049.
fn moment(since_epoch: Duration) -> x509_cert::der::Result<Time> {
    let short = UtcTime::from_unix_duration(since_epoch).map(Time::UtcTime);
    short.or_else(|_| GeneralizedTime::from_unix_duration(since_epoch).map(Time::GeneralTime))
}
