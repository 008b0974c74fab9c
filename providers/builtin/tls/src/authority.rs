use sinter_sdk::prelude::*;
use sinter_sdk::time::Span;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, KeyUsages};

use crate::issue::{Issuer, Request, extension};
use crate::key::Key;
use crate::renewal::{Renewable, days, renewable_resource};

/// A certificate authority's certificate: a root, or with `ca_certificate` an intermediate.
#[derive(Deserialize, JsonSchema)]
pub struct Authority {
    /// Its key, in PEM.
    private_key: Secret,
    /// The subject's CN.
    #[schemars(length(min = 1, max = 64))]
    common_name: String,
    /// The subject's O.
    #[schemars(length(min = 1, max = 64))]
    organization: Option<String>,
    /// The authority that signs it, in PEM.
    ca_certificate: Option<String>,
    /// That authority's key.
    ca_private_key: Option<Secret>,
    /// How many authorities there may be below it.
    max_path_length: Option<u8>,
    /// How long it lasts.
    #[serde(default = "days::<3650>")]
    valid_for: Span,
    /// It is renewed when less than this is left. By default a third of `valid_for`.
    renew_before: Option<Span>,
}

impl Renewable for Authority {
    fn request(&self) -> Result<Request<'_>> {
        Ok(Request {
            key: Key::parse(&self.private_key, "/private_key")?,
            issuer: Issuer::parse(self.ca_certificate.as_deref(), self.ca_private_key.as_ref())?,
            common_name: &self.common_name,
            organization: self.organization.as_deref(),
            valid_for: self.valid_for.0,
            extensions: vec![
                extension(&BasicConstraints { ca: true, path_len_constraint: self.max_path_length }, true)?,
                extension(&KeyUsage(KeyUsages::KeyCertSign | KeyUsages::CRLSign), true)?,
            ],
        })
    }

    fn spans(&self) -> (Span, Option<Span>) {
        (self.valid_for, self.renew_before)
    }
}

renewable_resource!(Authority);
