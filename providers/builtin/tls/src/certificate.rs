use std::net::IpAddr;

use sinter_sdk::prelude::*;
use sinter_sdk::time::Span;
use x509_cert::der::asn1::{Ia5String, OctetString};
use x509_cert::der::oid::db::rfc5280;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectAltName};

use crate::issue::{Issuer, Request, extension};
use crate::key::{Key, failed};
use crate::renewal::{Renewable, days, renewable_resource};

/// A server's or client's certificate, signed by an authority or by itself.
#[derive(Deserialize, JsonSchema)]
pub struct Certificate {
    /// Its key, in PEM.
    private_key: Secret,
    /// The subject's CN.
    #[schemars(length(min = 1, max = 64))]
    common_name: String,
    /// The subject's O.
    #[schemars(length(min = 1, max = 64))]
    organization: Option<String>,
    /// The host names that it is for. By default `common_name`, if that is one.
    #[schemars(extend("x-unordered" = true))]
    dns_names: Option<Vec<String>>,
    /// The addresses that it is for. By default `common_name`, if that is one.
    #[schemars(extend("x-unordered" = true))]
    ip_addresses: Option<Vec<String>>,
    /// `server`, `client` or both.
    #[serde(default = "both")]
    #[schemars(length(min = 1), extend("x-unordered" = true))]
    usages: Vec<Usage>,
    /// The authority that signs it, in PEM.
    ca_certificate: Option<String>,
    /// That authority's key.
    ca_private_key: Option<Secret>,
    /// How long it lasts, unless its authority ends sooner.
    #[serde(default = "days::<90>")]
    valid_for: Span,
    /// It is renewed when less than this is left. By default a third of `valid_for`.
    renew_before: Option<Span>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Usage {
    Server,
    Client,
}

fn both() -> Vec<Usage> {
    vec![Usage::Server, Usage::Client]
}

fn is_host_name(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    name.len() <= 253 && name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label)
}

impl Certificate {
    fn alternative_names(&self) -> Result<Vec<GeneralName>> {
        let common_name = std::slice::from_ref(&self.common_name);
        let is_address = self.common_name.parse::<IpAddr>().is_ok();
        let hosts = self
            .dns_names
            .as_deref()
            .or((!is_address && is_host_name(&self.common_name)).then_some(common_name));
        let addresses = self.ip_addresses.as_deref().or(is_address.then_some(common_name));

        let mut names = Vec::new();
        for (index, name) in hosts.unwrap_or_default().iter().enumerate() {
            names.push(match name.parse() {
                // No client looks for an address among the host names.
                Ok(address) => address_name(address)?,
                Err(_) if is_host_name(name) => GeneralName::DnsName(Ia5String::new(name).map_err(failed)?),
                Err(_) => {
                    let message = "expected a host name; write one in another script as Punycode";
                    return Err(Failure::permanent(message).at(format!("/dns_names/{index}")));
                }
            });
        }
        for (index, address) in addresses.unwrap_or_default().iter().enumerate() {
            let refusal =
                |_| Failure::permanent("expected an IP address").at(format!("/ip_addresses/{index}"));
            let name = address_name(address.parse().map_err(refusal)?)?;
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Ok(names)
    }
}

fn address_name(address: IpAddr) -> Result<GeneralName> {
    let octets = match address {
        IpAddr::V4(address) => OctetString::new(address.octets()),
        IpAddr::V6(address) => OctetString::new(address.octets()),
    };
    octets.map(GeneralName::IpAddress).map_err(failed)
}

impl Renewable for Certificate {
    fn request(&self) -> Result<Request<'_>> {
        let key = Key::parse(&self.private_key, "/private_key")?;
        let key_usage = match key {
            Key::Rsa(_) => KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment,
            _ => KeyUsages::DigitalSignature.into(),
        };
        let purpose = |usage: &Usage| match usage {
            Usage::Server => rfc5280::ID_KP_SERVER_AUTH,
            Usage::Client => rfc5280::ID_KP_CLIENT_AUTH,
        };
        let mut extensions = vec![
            extension(&BasicConstraints { ca: false, path_len_constraint: None }, true)?,
            extension(&KeyUsage(key_usage), true)?,
            extension(&ExtendedKeyUsage(self.usages.iter().map(purpose).collect()), false)?,
        ];
        let names = self.alternative_names()?;
        if !names.is_empty() {
            extensions.push(extension(&SubjectAltName(names), false)?);
        }
        Ok(Request {
            key,
            issuer: Issuer::parse(self.ca_certificate.as_deref(), self.ca_private_key.as_ref())?,
            common_name: &self.common_name,
            organization: self.organization.as_deref(),
            valid_for: self.valid_for.0,
            extensions,
        })
    }

    fn spans(&self) -> (Span, Option<Span>) {
        (self.valid_for, self.renew_before)
    }

    fn ca_certificate(&self) -> Option<&str> {
        self.ca_certificate.as_deref()
    }
}

renewable_resource!(Certificate);
