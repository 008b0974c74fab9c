//! The certificate authority that one provider trusts, so that its HTTPS can be checked and given credentials.
//! Its key never leaves the warden's memory.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// That of every server.
    key: KeyPair,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "sinter's proxy");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?,
            key: KeyPair::generate()?,
        })
    }

    pub fn pem(&self) -> String {
        let lines: String = self.issuer.der().chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
        format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
    }

    /// `host` is a name or an address.
    pub fn impersonate(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut params = CertificateParams::new([host.to_owned()]).map_err(io::Error::other)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = params.signed_by(&self.key, &self.issuer).map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        #[expect(deprecated, reason = "ring is the one back end that is built")]
        let cryptography = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(cryptography.into())
            .with_safe_default_protocol_versions()
            .and_then(|it| {
                it.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key.into())
            });
        config.map(Arc::new).map_err(io::Error::other)
    }
}
