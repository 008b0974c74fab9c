//! Judges a server during the handshake.

use std::sync::OnceLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, PeerMisbehaved, SignatureScheme};
use webpki::{EndEntityCert, ExpirationPolicy, KeyUsage, RawPublicKeyEntity, RevocationOptionsBuilder};

use crate::certificate::{self, signed_part};
use crate::error::refusal;
use crate::leaf::{OnOriginal, restate};
use crate::pem::public_key;
use crate::{Authorities, Check, Error, Revocations, Tls, chain, names, server_name};

#[derive(Debug)]
pub(crate) struct Verifier {
    check: Check,
    authorities: OnceLock<Authorities>,
    revocations: Option<Revocations>,
    server_name: Option<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(tls: &Tls, algorithms: WebPkiSupportedAlgorithms) -> Result<Self, Error> {
        Ok(Self {
            check: tls.check,
            authorities: tls.authorities.clone().map(OnceLock::from).unwrap_or_default(),
            revocations: tls.revocations.clone(),
            server_name: tls.server_name.as_deref().map(server_name).transpose()?,
            algorithms,
        })
    }

    fn verify(
        &self,
        original: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let authorities = self.authorities.get_or_init(Authorities::system);
        let parsed = certificate::read(original).map_err(refusal)?;
        let contents = &parsed.tbs_certificate;
        chain::check_server(contents).map_err(refusal)?;
        let is_elsewhere = matches!(self.check, Check::Full(rules) if rules.find_elsewhere(contents, name));
        let implied = names::implied(contents, is_elsewhere.then_some(name));
        let copy = |more| restate(&parsed, more).map_err(|_| CertificateError::BadEncoding);
        let (as_named, with_implied) = (copy(Vec::new())?, copy(implied)?);
        let as_named = EndEntityCert::try_from(&as_named).map_err(refusal)?;
        let leaf = EndEntityCert::try_from(&with_implied).map_err(refusal)?;

        // A certificate that is trusted as itself needs no issuer, unless that may have revoked it.
        if self.revocations.is_none() && authorities.certificates.iter().any(|it| it[..] == original[..]) {
            chain::check_dates(contents, now).map_err(refusal)?;
        } else {
            self.verify_chain(&leaf, original, intermediates, authorities, now).map_err(refusal)?;
        }

        if self.check == Check::Chain
            || is_elsewhere
            || as_named.verify_is_valid_for_subject_name(name).is_ok()
        {
            return Ok(());
        }
        let presented = names::presented(contents);
        Err(CertificateError::NotValidForNameContext { expected: name.to_owned(), presented })
    }

    fn verify_chain(
        &self,
        leaf: &EndEntityCert<'_>,
        original: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        authorities: &Authorities,
        now: UnixTime,
    ) -> Result<(), webpki::Error> {
        let copy = leaf.der();
        let (Ok(copy), Ok(original)) = (signed_part(&copy), signed_part(original)) else {
            return Err(webpki::Error::BadDer);
        };
        let algorithms: Vec<_> =
            self.algorithms.all.iter().map(|&algorithm| OnOriginal { algorithm, copy, original }).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> =
            algorithms.iter().map(|a| a as _).collect();
        let has_lists = self.revocations.is_some();
        // Servers also send their root, which may be X.509 v1. It can be no link, and would only obscure the error.
        let trusted = authorities.certificates.iter().filter(|_| has_lists).map(|link| &link[..]);
        let links = intermediates.iter().map(|link| &link[..]).chain(trusted).map(CertificateDer::from);
        let links: Vec<_> = links.filter(|link| EndEntityCert::try_from(link).is_ok()).collect();
        let lists: Vec<_> = self.revocations.iter().flat_map(|lists| lists.0.iter()).collect();
        let revocation = RevocationOptionsBuilder::new(&lists).ok();
        leaf.verify_for_usage(
            &algorithms,
            &authorities.anchors,
            &links,
            now,
            KeyUsage::server_auth(),
            revocation.map(|options| options.with_expiration_policy(ExpirationPolicy::Enforce).build()),
            Some(&|path| chain::check_issuers(path, authorities, has_lists, now)),
        )
        .map(drop)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check != Check::Nothing {
            self.verify(certificate, intermediates, self.server_name.as_ref().unwrap_or(name), now)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    /// Made even if nothing else is checked, since channel binding rests on it.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        // In TLS 1.2 a scheme names no curve, so it stands for several algorithms.
        let (_, algorithms) = scheme.ok_or(PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)?;
        let key = public_key(certificate).map_err(refusal)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(refusal)?;
        if algorithms.iter().any(|&a| key.verify_signature(a, message, signed.signature()).is_ok()) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate).map_err(refusal)?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
