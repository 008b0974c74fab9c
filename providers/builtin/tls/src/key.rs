use p256::ecdsa::signature::Signer;
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey, EncodePublicKey, LineEnding};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::traits::PublicKeyParts;
use rsa::{Pkcs1v15Sign, RsaPrivateKey};
use sha2::{Digest, Sha256};
use sinter_sdk::prelude::*;
use sinter_sdk::random;
use x509_cert::der::oid::db::rfc5912;
use x509_cert::der::{Any, Decode, EncodePem};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

/// A private key. Any change of a property makes a new one.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-replace" = true, "examples" = [{}, {"algorithm": "ecdsa-p384"}]))]
#[schemars(extend("x-secret-id" = true))]
pub struct PrivateKey {
    /// The kind and size of the key.
    #[serde(default)]
    algorithm: Algorithm,
    /// Any data. Change it to make a new key.
    #[expect(dead_code, reason = "only the host compares it")]
    keepers: Option<Json>,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Algorithm {
    #[default]
    #[serde(rename = "ecdsa-p256")]
    P256,
    #[serde(rename = "ecdsa-p384")]
    P384,
    #[serde(rename = "rsa-2048")]
    Rsa2048,
    #[serde(rename = "rsa-3072")]
    Rsa3072,
    #[serde(rename = "rsa-4096")]
    Rsa4096,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The key, as PKCS #8.
    pem: Secret,
    /// Its public half.
    public_pem: String,
}

impl Resource for PrivateKey {
    const NAME: &str = "PrivateKey";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let rsa = |bits| RsaPrivateKey::new(&mut HostRandom, bits).map(|key| Key::Rsa(Box::new(key)));
        let key = match self.algorithm {
            Algorithm::P256 => Key::P256(p256::SecretKey::random(&mut HostRandom)),
            Algorithm::P384 => Key::P384(p384::SecretKey::random(&mut HostRandom)),
            Algorithm::Rsa2048 => rsa(2048).map_err(failed)?,
            Algorithm::Rsa3072 => rsa(3072).map_err(failed)?,
            Algorithm::Rsa4096 => rsa(4096).map_err(failed)?,
        };
        Ok(key.state(&call.unique_name)?.done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}

/// What a person types as the id of a key to import is the key itself.
impl Reading for PrivateKey {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        if let Some(state) = lookup.state {
            return Ok(Some(Observed::new(state).unchecked()));
        }
        let declared = lookup.properties()?.algorithm;
        let key = Key::parse(&lookup.id.into(), "")?;
        let actual = key.algorithm()?;
        if actual != declared {
            let (actual, declared) = (json!(actual), json!(declared));
            let message = format!(
                "the key is {actual}, and `algorithm` is {declared}, so the next run would make a new one: set \
                 `algorithm: {actual}`"
            );
            return Err(Failure::permanent(message).at("/algorithm"));
        }
        let id = format!("imported-{:016x}", u64::from_le_bytes(random::bytes()));
        Ok(Some(Observed::new(key.state(&id)?)))
    }
}

pub fn failed(error: impl std::fmt::Display) -> Failure {
    Failure::permanent(error.to_string())
}

pub enum Key {
    P256(p256::SecretKey),
    P384(p384::SecretKey),
    Rsa(Box<RsaPrivateKey>),
}

impl Key {
    /// Takes PKCS #8, and the older forms that `openssl` writes.
    pub fn parse(pem: &Secret, property: &str) -> Result<Self> {
        let pem = pem.expose();
        // `openssl ecparam` puts a block of parameters first.
        let pem = pem[pem.rfind("-----BEGIN").unwrap_or(0)..].trim();
        let p256 =
            || p256::SecretKey::from_pkcs8_pem(pem).ok().or_else(|| p256::SecretKey::from_sec1_pem(pem).ok());
        let p384 =
            || p384::SecretKey::from_pkcs8_pem(pem).ok().or_else(|| p384::SecretKey::from_sec1_pem(pem).ok());
        let rsa =
            || RsaPrivateKey::from_pkcs8_pem(pem).ok().or_else(|| RsaPrivateKey::from_pkcs1_pem(pem).ok());
        let key = p256().map(Self::P256).or_else(|| p384().map(Self::P384));
        key.or_else(|| rsa().map(|key| Self::Rsa(Box::new(key)))).ok_or_else(|| {
            Failure::permanent("expected an unencrypted P-256, P-384 or RSA key in PEM").at(property)
        })
    }

    fn algorithm(&self) -> Result<Algorithm> {
        Ok(match self {
            Self::P256(_) => Algorithm::P256,
            Self::P384(_) => Algorithm::P384,
            Self::Rsa(key) => match key.n().bits() {
                2048 => Algorithm::Rsa2048,
                3072 => Algorithm::Rsa3072,
                4096 => Algorithm::Rsa4096,
                bits => {
                    return Err(failed(format!("an RSA key must have 2048, 3072 or 4096 bits, not {bits}")));
                }
            },
        })
    }

    fn state(&self, id: &str) -> Result<State<PrivateKey>> {
        let public_pem = self.public()?.to_pem(LineEnding::LF).map_err(failed)?;
        Ok(State::new(id, Attributes { pem: self.pem()?.into(), public_pem }))
    }

    fn pem(&self) -> Result<String> {
        let pem = match self {
            Self::P256(key) => key.to_pkcs8_pem(LineEnding::LF),
            Self::P384(key) => key.to_pkcs8_pem(LineEnding::LF),
            Self::Rsa(key) => key.to_pkcs8_pem(LineEnding::LF),
        };
        Ok(pem.map_err(failed)?.to_string())
    }

    pub fn public(&self) -> Result<SubjectPublicKeyInfoOwned> {
        let der = match self {
            Self::P256(key) => key.public_key().to_public_key_der(),
            Self::P384(key) => key.public_key().to_public_key_der(),
            Self::Rsa(key) => key.to_public_key().to_public_key_der(),
        };
        SubjectPublicKeyInfoOwned::from_der(der.map_err(failed)?.as_bytes()).map_err(failed)
    }

    pub fn signature_algorithm(&self) -> AlgorithmIdentifierOwned {
        let (oid, parameters) = match self {
            Self::P256(_) => (rfc5912::ECDSA_WITH_SHA_256, None),
            Self::P384(_) => (rfc5912::ECDSA_WITH_SHA_384, None),
            Self::Rsa(_) => (rfc5912::SHA_256_WITH_RSA_ENCRYPTION, Some(Any::null())),
        };
        AlgorithmIdentifierOwned { oid, parameters }
    }

    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        Ok(match self {
            Self::P256(key) => {
                let signature: p256::ecdsa::DerSignature = p256::ecdsa::SigningKey::from(key).sign(message);
                signature.as_bytes().to_vec()
            }
            Self::P384(key) => {
                let signature: p384::ecdsa::DerSignature = p384::ecdsa::SigningKey::from(key).sign(message);
                signature.as_bytes().to_vec()
            }
            Self::Rsa(key) => {
                let padding = Pkcs1v15Sign::new::<Sha256>();
                key.sign_with_rng(&mut HostRandom, padding, &Sha256::digest(message)).map_err(failed)?
            }
        })
    }
}

struct HostRandom;

impl rand_core::CryptoRng for HostRandom {}

impl rand_core::RngCore for HostRandom {
    fn next_u32(&mut self) -> u32 {
        u32::from_le_bytes(random::bytes())
    }

    fn next_u64(&mut self) -> u64 {
        u64::from_le_bytes(random::bytes())
    }

    fn fill_bytes(&mut self, buffer: &mut [u8]) {
        random::fill(buffer);
    }

    fn try_fill_bytes(&mut self, buffer: &mut [u8]) -> Result<(), rand_core::Error> {
        random::fill(buffer);
        Ok(())
    }
}
