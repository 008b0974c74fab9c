//! Where, beyond its alternative names, a certificate may have a server's name.

use std::net::IpAddr;

use rustls::pki_types::ServerName;
use x509_cert::der::asn1::Ia5String;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Tag, Tagged};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use crate::certificate::Contents;

/// Whose rules say whether a certificate has a name. All of them take a matching alternative name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    /// Nothing else counts, as in kubectl, Docker and browsers.
    Strict,
    /// The last common name counts, if no alternative name is a host's name or an address.
    Curl,
    /// The first common name counts, if no alternative name is of the kind that is wanted. An address may also be
    /// written as a host's name.
    Libpq,
}

impl Names {
    /// Whether these rules find `wanted` in a place where the strict ones do not look.
    pub(crate) fn find_elsewhere(self, certificate: &Contents, wanted: &ServerName<'_>) -> bool {
        let Ok(alternatives) = alternatives(certificate) else { return false };
        let has_host = alternatives.iter().any(|name| matches!(name, GeneralName::DnsName(_)));
        let has_address = alternatives.iter().any(|name| matches!(name, GeneralName::IpAddress(_)));
        let mut common_names = common_names(certificate);
        let common_name = match (self, wanted) {
            (Self::Curl, _) if !has_host && !has_address => common_names.last(),
            (Self::Libpq, ServerName::DnsName(_)) if !has_host => common_names.next(),
            (Self::Libpq, ServerName::IpAddress(_)) if !has_address => common_names.next(),
            _ => None,
        };
        let address_as_host = |name: &GeneralName| match (name, wanted) {
            (GeneralName::DnsName(name), ServerName::IpAddress(_)) => covers(name.as_str(), wanted),
            _ => false,
        };
        common_name.is_some_and(|name| covers(name, wanted))
            || self == Self::Libpq && alternatives.iter().any(address_as_host)
    }
}

/// The names beyond the alternative ones that an issuer must be allowed to sign: the one `found` elsewhere,
/// and, as in OpenSSL, each common name that a client might take for a host's.
pub(crate) fn implied(certificate: &Contents, found: Option<&ServerName<'_>>) -> Vec<GeneralName> {
    let host = |name: &str| Ia5String::new(name).ok().map(GeneralName::DnsName);
    let found = found.and_then(|name| match name {
        ServerName::IpAddress(address) => Some(IpAddr::from(*address).into()),
        name => host(&name.to_str()),
    });
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let lacks_host = alternatives(certificate)
        .is_ok_and(|names| !names.iter().any(|name| matches!(name, GeneralName::DnsName(_))));
    let hosts = common_names(certificate)
        .filter(|name| lacks_host && name.contains('.') && name.split('.').all(is_label));
    hosts.filter_map(host).chain(found).collect()
}

pub(crate) fn alternatives(certificate: &Contents) -> x509_cert::der::Result<Vec<GeneralName>> {
    Ok(certificate.get::<SubjectAltName>()?.map(|(_, names)| names.0).unwrap_or_default())
}

/// The names that a certificate shows, for a message. They come from the server, so they are escaped and few.
pub(crate) fn presented(certificate: &Contents) -> Vec<String> {
    let names = alternatives(certificate).unwrap_or_default().into_iter().filter_map(|name| match name {
        GeneralName::DnsName(name) => Some(name.as_str().escape_debug().take(253).collect()),
        GeneralName::IpAddress(octets) => {
            let short = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
            let address = short.or_else(|_| <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from));
            address.ok().map(|address| address.to_string())
        }
        _ => None,
    });
    names.take(10).collect()
}

/// One in another encoding stays in its place, and matches nothing.
fn common_names(certificate: &Contents) -> impl Iterator<Item = &str> {
    let attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let names = attributes.filter(|attribute| attribute.oid == COMMON_NAME);
    names.map(|name| match name.value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::TeletexString => {
            str::from_utf8(name.value.value()).unwrap_or_default()
        }
        _ => "",
    })
}

/// A wildcard stands for the first label of a host's name, and never for part of an address.
fn covers(pattern: &str, wanted: &ServerName<'_>) -> bool {
    match wanted {
        ServerName::IpAddress(address) => pattern.parse() == Ok(IpAddr::from(*address)),
        ServerName::DnsName(host) => match (pattern.strip_prefix("*."), host.as_ref().split_once('.')) {
            (Some(domain), Some((_, rest))) => domain.contains('.') && domain.eq_ignore_ascii_case(rest),
            _ => pattern.eq_ignore_ascii_case(host.as_ref()),
        },
        _ => false,
    }
}
