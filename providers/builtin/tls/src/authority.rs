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
    /// How many authorities there may be below it, unless its authority allows fewer.
    max_path_length: Option<u8>,
    /// How long it lasts, unless its authority ends sooner.
    #[serde(default = "days::<3650>")]
    valid_for: Span,
    /// It is renewed when less than this is left. By default a third of `valid_for`.
    renew_before: Option<Span>,
}

impl Renewable for Authority {
    fn request(&self) -> Result<Request<'_>> {
        let key = Key::parse(&self.private_key, "/private_key")?;
        let issuer = Issuer::parse(self.ca_certificate.as_deref(), self.ca_private_key.as_ref())?;
        // It states what its issuer leaves it, so that the next authority below can tell from it alone.
        let left = issuer.as_ref().map_or(Ok(None), Issuer::path_length_below)?;
        let path_len_constraint = self.max_path_length.into_iter().chain(left).min();
        Ok(Request {
            key,
            issuer,
            common_name: &self.common_name,
            organization: self.organization.as_deref(),
            valid_for: self.valid_for.0,
            extensions: vec![
                extension(&BasicConstraints { ca: true, path_len_constraint }, true)?,
                extension(&KeyUsage(KeyUsages::KeyCertSign | KeyUsages::CRLSign), true)?,
            ],
        })
    }

    fn spans(&self) -> (Span, Option<Span>) {
        (self.valid_for, self.renew_before)
    }

    fn ca_certificate(&self) -> Option<&str> {
        self.ca_certificate.as_deref()
    }
}

renewable_resource!(Authority);
