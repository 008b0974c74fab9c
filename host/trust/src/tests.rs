//! Handshakes in memory, with certificates that the test makes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use rustls::{ClientConnection, Connection, ServerConfig, ServerConnection};
use x509_cert::der::asn1::{BitString, Ia5String, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc5280, rfc5912};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, NameConstraints, SubjectAltName,
};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::Validity;
use x509_cert::{Certificate, TbsCertificate, Version};

use super::*;

const CURL: Check = Check::Full(Names::Curl);
const LIBPQ: Check = Check::Full(Names::Libpq);
const STRICT: Check = Check::Full(Names::Strict);
const UNTRUSTED: &str = "not signed by a trusted authority";

/// The holder of a key, with an X.509 v1 certificate until it is given an extension.
#[derive(Clone)]
struct Holder {
    key: Vec<u8>,
    contents: TbsCertificate,
    issuer: Option<Box<Holder>>,
}

impl Holder {
    fn new(name: &str) -> Self {
        let key = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()).unwrap().as_ref().to_vec();
        let public = signer(&key).public_key().unwrap().to_vec();
        let contents = TbsCertificate {
            version: Version::V1,
            serial_number: 1u8.into(),
            signature: AlgorithmIdentifierOwned { oid: rfc5912::ECDSA_WITH_SHA_256, parameters: None },
            issuer: format!("CN={name}").parse().unwrap(),
            validity: Validity::from_now(Duration::from_secs(3600)).unwrap(),
            subject: format!("CN={name}").parse().unwrap(),
            subject_public_key_info: SubjectPublicKeyInfoOwned::from_der(&public).unwrap(),
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: None,
        };
        Self { key, contents, issuer: None }
    }

    fn with<T: AssociatedOid + Encode>(mut self, extension: T) -> Self {
        let extn_value = OctetString::new(extension.to_der().unwrap()).unwrap();
        let extension = Extension { extn_id: T::OID, critical: false, extn_value };
        self.contents.version = Version::V3;
        self.contents.extensions.get_or_insert_default().push(extension);
        self
    }

    fn authority(self) -> Self {
        self.with(BasicConstraints { ca: true, path_len_constraint: None })
    }

    /// Each is an address, or a host's name after `DNS:`.
    fn named(self, names: &[&str]) -> Self {
        let names = names.iter().map(|name| match name.strip_prefix("DNS:") {
            Some(name) => host(name),
            None => name.parse::<std::net::IpAddr>().unwrap().into(),
        });
        self.with(SubjectAltName(names.collect()))
    }

    fn expired(mut self) -> Self {
        let day = |day: u64| (SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86400)).try_into().unwrap();
        self.contents.validity = Validity { not_before: day(1), not_after: day(2) };
        self
    }

    fn issued_by(mut self, issuer: &Self) -> Self {
        self.contents.issuer = issuer.contents.subject.clone();
        Self { issuer: Some(Box::new(issuer.clone())), ..self }
    }

    fn der(&self) -> Vec<u8> {
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::from_pkcs8(&P256, &self.issuer.as_deref().unwrap_or(self).key, &random);
        let signature = key.unwrap().sign(&random, &self.contents.to_der().unwrap()).unwrap();
        let certificate = Certificate {
            tbs_certificate: self.contents.clone(),
            signature_algorithm: self.contents.signature.clone(),
            signature: BitString::from_bytes(signature.as_ref()).unwrap(),
        };
        certificate.to_der().unwrap()
    }

    fn server(&self) -> CertifiedKey {
        let chain = std::iter::successors(Some(self), |holder| holder.issuer.as_deref());
        CertifiedKey::new(chain.map(|holder| holder.der().into()).collect(), signer(&self.key))
    }
}

fn host(name: &str) -> GeneralName {
    GeneralName::DnsName(Ia5String::new(name).unwrap())
}

fn signer(key: &[u8]) -> Arc<dyn SigningKey> {
    cryptography().key_provider.load_private_key(PrivatePkcs8KeyDer::from(key.to_vec()).into()).unwrap()
}

fn pem(label: &str, der: &[u8]) -> Vec<u8> {
    let text = base64::engine::general_purpose::STANDARD.encode(der);
    format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n").into()
}

fn trusting(check: Check, certificates: &[&[u8]]) -> Tls {
    let bundle: Vec<u8> = certificates.iter().flat_map(|der| pem("CERTIFICATE", der)).collect();
    Tls { authorities: Some(Authorities::from_pem(&bundle).unwrap()), ..Tls::new(check) }
}

/// The client's verdict, which must be the same in both versions of TLS.
fn shake(tls: &Tls, server: &CertifiedKey, name: &str) -> Result<(), String> {
    let [old, new] = [Versions::Tls12, Versions::Tls13].map(|versions| {
        let config = ServerConfig::builder_with_provider(Arc::new(cryptography()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(server.clone())));
        let mut server = Connection::from(ServerConnection::new(Arc::new(config)).unwrap());
        let config = Arc::new(Tls { versions, ..tls.clone() }.config().unwrap());
        let mut client = Connection::from(ClientConnection::new(config, server_name(name).unwrap()).unwrap());
        while client.is_handshaking() {
            pass(&mut client, &mut server).unwrap();
            pass(&mut server, &mut client).map_err(|error| explain(&error))?;
        }
        Ok(())
    });
    assert_eq!(old, new);
    new
}

fn pass(from: &mut Connection, to: &mut Connection) -> Result<(), rustls::Error> {
    let mut bytes = Vec::new();
    while from.wants_write() {
        from.write_tls(&mut bytes).unwrap();
    }
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        to.read_tls(&mut rest).unwrap();
        to.process_new_packets()?;
    }
    Ok(())
}

fn verdict(check: Check, root: &Holder, leaf: &Holder, name: &str) -> Result<(), String> {
    shake(&trusting(check, &[&root.der()]), &leaf.server(), name)
}

#[track_caller]
fn refused(verdict: Result<(), String>, reason: &str) {
    let message = verdict.unwrap_err();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn a_version_1_certificate_is_trusted_through_its_chain_and_no_other() {
    let root = Holder::new("root");
    let leaf = Holder::new("db.test").issued_by(&Holder::new("middle").authority().issued_by(&root));
    for check in [Check::Chain, CURL, LIBPQ] {
        verdict(check, &root, &leaf, "db.test").unwrap();
        refused(verdict(check, &Holder::new("other"), &leaf, "db.test"), UNTRUSTED);
        refused(verdict(check, &root, &leaf.clone().expired(), "db.test"), "expired at 1970-01-03");
    }
    let forged = Holder::new("db.test").issued_by(&Holder::new("root"));
    refused(verdict(LIBPQ, &root, &forged, "db.test"), "signature that is not valid");
    shake(&Tls::new(Check::Nothing), &forged.expired().server(), "elsewhere.test").unwrap();
}

#[test]
fn a_certificate_that_is_its_own_authority_is_held_to_its_name_dates_and_purpose() {
    let own = Holder::new("any").authority().named(&["127.0.0.1"]);
    let pinned = |holder: &Holder, name| {
        let server = holder.server();
        shake(&trusting(STRICT, &[&server.cert[0]]), &server, name)
    };
    pinned(&own, "127.0.0.1").unwrap();
    refused(pinned(&own, "[::1]"), "not valid for ::1, only for 127.0.0.1");
    refused(pinned(&own.clone().expired(), "127.0.0.1"), "expired");
    let for_clients = own.clone().with(ExtendedKeyUsage(vec![rfc5280::ID_KP_CLIENT_AUTH]));
    refused(pinned(&for_clients, "127.0.0.1"), "not meant for a server");
    let for_signing = own.with(KeyUsage(KeyUsages::KeyCertSign.into()));
    refused(pinned(&for_signing, "127.0.0.1"), "not meant for a server");
}

#[test]
fn a_server_proves_that_it_holds_the_key_whatever_else_is_checked() {
    let stolen = CertifiedKey { key: signer(&Holder::new("thief").key), ..Holder::new("db.test").server() };
    for tls in [Tls::new(Check::Nothing), trusting(LIBPQ, &[&stolen.cert[0]])] {
        refused(shake(&tls, &stolen, "db.test"), "signature that is not valid");
    }
}

#[test]
fn a_common_name_counts_only_where_the_usual_client_takes_it() {
    let root = Holder::new("root").authority();
    let cases: [(&str, &[&str], &str, [bool; 3]); 12] = [
        ("DB.test", &[], "db.test", [false, true, true]),
        ("db.test", &[], "other.test", [false, false, false]),
        ("db.test", &["DNS:other.test"], "db.test", [false, false, false]),
        ("db.test", &["DNS:other.test"], "other.test", [true, true, true]),
        ("db.test", &["10.0.0.7"], "db.test", [false, false, true]),
        ("10.0.0.7", &[], "10.0.0.7", [false, true, true]),
        ("10.0.0.7", &["10.0.0.8"], "10.0.0.7", [false, false, false]),
        ("any", &["DNS:10.0.0.7"], "10.0.0.7", [false, false, true]),
        ("*.db.test", &[], "one.db.test", [false, true, true]),
        ("*.db.test", &[], "two.one.db.test", [false, false, false]),
        ("*.test", &[], "db.test", [false, false, false]),
        ("*.0.0.7", &[], "10.0.0.7", [false, false, false]),
    ];
    for (common_name, names, wanted, expected) in cases {
        let leaf = Holder::new(common_name).issued_by(&root);
        let leaf = if names.is_empty() { leaf } else { leaf.named(names) };
        let taken = [STRICT, CURL, LIBPQ].map(|check| verdict(check, &root, &leaf, wanted).is_ok());
        assert_eq!(taken, expected, "{common_name} with {names:?}, for {wanted}");
        verdict(Check::Chain, &root, &leaf, wanted).unwrap();
    }
}

#[test]
fn a_common_name_is_held_to_the_names_that_its_authority_may_sign() {
    let permitted = vec![GeneralSubtree { base: host("inner.test"), minimum: 0, maximum: None }];
    let constraints = NameConstraints { permitted_subtrees: Some(permitted), excluded_subtrees: None };
    let root = Holder::new("root").authority().with(constraints);
    let issue = |name| verdict(CURL, &root, &Holder::new(name).issued_by(&root), name);
    issue("db.inner.test").unwrap();
    refused(issue("db.outer.test"), "may not sign");
    for (check, name) in [(Check::Chain, "db.outer.test"), (LIBPQ, "10.0.0.7")] {
        refused(verdict(check, &root, &Holder::new(name).issued_by(&root), name), "the server's certificate");
    }
}

#[test]
fn only_an_authority_that_may_sign_vouches_for_a_server() {
    let root = Holder::new("root").authority();
    let below = |root: &Holder, issuer: &Holder| {
        verdict(Check::Chain, root, &Holder::new("db.test").issued_by(issuer), "db.test")
    };
    let server = Holder::new("server").with(BasicConstraints { ca: false, path_len_constraint: None });
    let no_signer = Holder::new("middle").authority().with(KeyUsage(KeyUsages::DigitalSignature.into()));
    for issuer in [server, no_signer] {
        refused(below(&issuer, &issuer), "no authority");
        refused(below(&root, &issuer.issued_by(&root)), "no authority");
    }
    below(&root, &Holder::new("version 1").issued_by(&root)).unwrap_err();
    let last = Holder::new("last").with(BasicConstraints { ca: true, path_len_constraint: Some(0) });
    below(&last, &last).unwrap();
    refused(below(&last, &Holder::new("middle").authority().issued_by(&last)), "longer chain");
}

#[test]
fn a_limit_that_cannot_be_read_is_not_taken_for_absent() {
    let damaged = |holder: Holder| {
        let mut holder = holder.with(KeyUsage(KeyUsages::CRLSign.into()));
        let usage = holder.contents.extensions.as_mut().unwrap().last_mut().unwrap();
        usage.extn_value = OctetString::new(*b"junk").unwrap();
        holder
    };
    let root = Holder::new("root").authority();
    let middle = damaged(Holder::new("middle").authority()).issued_by(&root);
    let leaf = || Holder::new("db.test");
    refused(verdict(CURL, &root, &damaged(leaf()).issued_by(&root), "db.test"), "cannot be read");
    refused(verdict(CURL, &damaged(root.clone()), &leaf().issued_by(&root), "db.test"), "cannot be read");
    verdict(CURL, &root, &leaf().issued_by(&middle), "db.test").unwrap_err();
}

#[test]
fn an_authority_from_before_1970_is_trusted_and_still_expires() {
    let root = Holder::new("root").authority();
    let server = Holder::new("db.test").issued_by(&root).server();
    let backdated = |root: Holder| {
        let (mut der, start) = (root.der(), root.contents.validity.not_before.to_der().unwrap());
        let offset = der.windows(start.len()).position(|bytes| bytes == start).unwrap();
        der[offset + 2..][..8].copy_from_slice(b"00010101");
        trusting(CURL, &[&der])
    };
    shake(&backdated(root.clone()), &server, "db.test").unwrap();
    refused(shake(&backdated(root.expired()), &server, "db.test"), "expired");
}

#[test]
fn a_common_name_in_wide_letters_is_not_read_byte_by_byte() {
    let root = Holder::new("root").authority();
    // A BMPString of four letters, whose bytes spell `ab.c.org`.
    let leaf = Holder::new("#1e0861622e632e6f7267").issued_by(&root);
    refused(verdict(CURL, &root, &leaf, "ab.c.org"), "not valid for ab.c.org");
}

#[test]
fn an_expired_authority_vouches_for_nothing_until_it_is_renewed() {
    let root = Holder::new("root").authority();
    let (old, server) = (root.clone().expired().der(), Holder::new("db.test").issued_by(&root).server());
    refused(shake(&trusting(CURL, &[&old]), &server, "db.test"), "expired");
    shake(&trusting(CURL, &[&old, &root.der()]), &server, "db.test").unwrap();
}

#[test]
fn a_server_name_takes_the_place_of_the_address() {
    let root = Holder::new("root").authority();
    let server = Holder::new("any").named(&["DNS:api.test", "10.0.0.7"]).issued_by(&root).server();
    let named = |name: &str| Tls { server_name: Some(name.into()), ..trusting(STRICT, &[&root.der()]) };
    shake(&named("api.test"), &server, "127.0.0.1").unwrap();
    refused(shake(&named("other.test"), &server, "10.0.0.7"), "not valid for other.test");
    assert_eq!(named("a b").config().unwrap_err(), Error::ServerName("a b".into()));
}

#[test]
fn a_client_certificate_of_version_1_is_taken_with_its_own_key_however_it_was_saved() {
    let (me, other) = (Holder::new("me"), Holder::new("other"));
    let (certificate, key) = (pem("CERTIFICATE", &me.der()), pem("PRIVATE KEY", &me.key));
    let both =
        format!("\u{feff}{}a note\n{}", str::from_utf8(&certificate).unwrap(), str::from_utf8(&key).unwrap());
    let both = both.replace('\n', "\r\n").into_bytes();
    let identity = Some(Identity::from_pem(&both, &both).unwrap());
    let config = Tls { identity, ..Tls::new(CURL) }.config().unwrap();
    assert!(config.client_auth_cert_resolver.has_certs());

    let fault = |certificate: &[u8], key: &[u8]| Identity::from_pem(certificate, key).unwrap_err();
    assert_eq!(fault(&certificate, &pem("PRIVATE KEY", &other.key)), Error::WrongKey);
    assert_eq!(fault(&certificate, &pem("ENCRYPTED PRIVATE KEY", &me.key)), Error::NoKey);
    assert_eq!(fault(&key, &key), Error::Missing("certificate"));
    assert_eq!(fault(&pem("CERTIFICATE", b"junk"), &key), Error::Damaged("certificate"));
}

#[test]
fn no_changed_byte_of_a_certificate_goes_unnoticed() {
    let root = Holder::new("root").authority();
    let verifier =
        Verifier::new(&trusting(LIBPQ, &[&root.der()]), cryptography().signature_verification_algorithms);
    let (verifier, name) = (verifier.unwrap(), server_name("db.test").unwrap());
    let takes = |der: &[u8]| {
        use rustls::client::danger::ServerCertVerifier;
        verifier.verify_server_cert(&der.into(), &[], &name, &[], rustls::pki_types::UnixTime::now()).is_ok()
    };
    for leaf in [Holder::new("db.test"), Holder::new("db.test").authority()] {
        let der = leaf.issued_by(&root).der();
        assert!(takes(&der));
        for index in 0..der.len() {
            let mut changed = der.clone();
            changed[index] ^= 1;
            assert!(!takes(&changed), "byte {index}");
        }
    }
}
