//! The key, and the encryption of values with it.

use std::path::Path;
use std::sync::Arc;
use std::{env, fmt, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::{Error, Result};

const NONCE: usize = 24;
const TAG: usize = 16;

/// 32 bytes for XChaCha20-Poly1305.
#[derive(Clone)]
pub struct Key {
    bytes: Zeroizing<[u8; 32]>,
    /// Where it came from, for messages.
    origin: Arc<str>,
}

/// Tells keys apart, and reveals nothing of them.
pub(crate) type KeyId = [u8; 16];

impl Key {
    /// The variable that holds the key of the state.
    pub const VARIABLE: &str = "SINTER_KEY";

    pub fn generate() -> Self {
        Self::new(Zeroizing::new(random()), "a new key")
    }

    /// Reads base64. `origin` names the text in messages.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        let malformed = |fault: &str| {
            Error::Key(format!(
                "{origin} must hold a key of 32 bytes in base64, as `openssl rand -base64 32` makes, \
                 but {fault}"
            ))
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        let decoded = Zeroizing::new(BASE64_STANDARD.decode(text).map_err(|_| malformed("is not base64"))?);
        let bytes = decoded[..].try_into().map_err(|_| malformed(&format!("has {} bytes", decoded.len())))?;
        Ok(Self::new(Zeroizing::new(bytes), origin))
    }

    /// `None` if the variable is unset or empty.
    pub fn from_variable(name: &str) -> Result<Option<Self>> {
        let text = env::var_os(name).filter(|text| !text.is_empty());
        text.map(|text| Self::parse(&text.to_string_lossy(), name)).transpose()
    }

    pub fn from_file(path: &Path) -> Result<Self> {
        let origin = format!("the key file {}", path.display());
        let text = fs::read(path).map_err(|error| Error::Key(format!("cannot read {origin}: {error}")))?;
        Self::parse(&String::from_utf8_lossy(&Zeroizing::new(text)), &origin)
    }

    fn new(bytes: Zeroizing<[u8; 32]>, origin: &str) -> Self {
        Self { bytes, origin: origin.into() }
    }

    pub(crate) fn to_base64(&self) -> Zeroizing<String> {
        Zeroizing::new(BASE64_STANDARD.encode(*self.bytes))
    }

    pub(crate) fn id(&self) -> KeyId {
        let digest = Sha256::new().chain_update("sinter key id").chain_update(*self.bytes).finalize();
        std::array::from_fn(|index| digest[index])
    }

    /// A secret for `purpose`, from which neither the key nor another purpose's secret can be found.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        // The purpose is hashed first so that the input has one length, and cannot be extended.
        let keyed = Sha256::new().chain_update("sinter derived key").chain_update(*self.bytes);
        keyed.chain_update(Sha256::digest(purpose)).finalize().into()
    }

    /// Refuses a key other than the one that encrypted `what`.
    pub(crate) fn require(self, id: &KeyId, what: &str) -> Result<Self> {
        if self.id() == *id {
            return Ok(self);
        }
        Err(Error::Key(format!(
            "wrong key: {what} was encrypted with another key than the one in {}. Nothing was changed",
            self.origin
        )))
    }

    pub(crate) fn sealer(&self) -> Sealer {
        let prefix = random();
        Sealer { cipher: self.cipher(&prefix), prefix, count: 0 }
    }

    /// XChaCha20-Poly1305 is ChaCha20-Poly1305 under a subkey of the nonce's first 16 bytes. Built this way
    /// it has ring's assembly, which is several times faster on rows than the `chacha20poly1305` crate.
    fn cipher(&self, prefix: &[u8; 16]) -> LessSafeKey {
        let subkey = chacha20::hchacha::<chacha20::R20>((&*self.bytes).into(), prefix.into());
        LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &subkey).expect("a subkey has 32 bytes"))
    }

    /// `None` unless this key sealed exactly these bytes for this `context`.
    pub(crate) fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (prefix, rest) = sealed.split_first_chunk()?;
        let (count, body) = rest.split_first_chunk()?;
        let mut plain = body.to_vec();
        let length =
            self.cipher(prefix).open_in_place(nonce(*count), Aad::from(context), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Key({})", self.origin)
    }
}

/// Encrypts many values for one system call: a nonce is 16 random bytes, then a counter.
pub(crate) struct Sealer {
    cipher: LessSafeKey,
    prefix: [u8; 16],
    count: u64,
}

impl Sealer {
    /// Gives the nonce, the ciphertext and the tag. The result opens only with the same `context`.
    pub(crate) fn seal(&mut self, context: &[u8], plain: &[u8]) -> Vec<u8> {
        self.count += 1;
        let count = self.count.to_be_bytes();
        let mut sealed = Vec::with_capacity(NONCE + plain.len() + TAG);
        sealed.extend_from_slice(&self.prefix);
        sealed.extend_from_slice(&count);
        sealed.extend_from_slice(plain);
        let tag =
            self.cipher.seal_in_place_separate_tag(nonce(count), Aad::from(context), &mut sealed[NONCE..]);
        sealed
            .extend_from_slice(tag.expect("a value is shorter than the cipher's limit of 256 GiB").as_ref());
        sealed
    }
}

fn nonce(count: [u8; 8]) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&count);
    Nonce::assume_unique_for_key(nonce)
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_with_its_key_and_in_its_place() {
        let key = Key::generate();
        let sealed = key.sealer().seal(b"here", b"value");
        assert_eq!(key.open(b"here", &sealed).as_deref(), Some(&b"value"[..]));
        assert_eq!(key.open(b"there", &sealed), None);
        assert_eq!(Key::generate().open(b"here", &sealed), None);
        for length in 0..sealed.len() {
            assert_eq!(key.open(b"here", &sealed[..length]), None);
        }
    }

    #[test]
    fn another_implementation_of_xchacha20_poly1305_opens_a_value() {
        use chacha20poly1305::aead::{Aead, KeyInit, Payload};
        let key = Key::generate();
        let sealed = key.sealer().seal(b"here", b"value");
        let (nonce, msg) = sealed.split_first_chunk::<NONCE>().unwrap();
        let other = chacha20poly1305::XChaCha20Poly1305::new((&*key.bytes).into());
        assert_eq!(other.decrypt(nonce.into(), Payload { msg, aad: b"here" }).unwrap(), b"value");
    }

    #[test]
    fn no_nonce_is_used_twice() {
        let key = Key::generate();
        let mut sealer = key.sealer();
        let [first, second] = [sealer.seal(b"", b""), sealer.seal(b"", b"")];
        assert_ne!(first[..NONCE], second[..NONCE]);
        assert_ne!(first[..NONCE], key.sealer().seal(b"", b"")[..NONCE]);
    }

    #[test]
    fn a_malformed_key_is_described_and_not_shown() {
        let short = Key::parse("c2VjcmV0", "SINTER_KEY").unwrap_err().to_string();
        assert!(short.starts_with("SINTER_KEY must") && short.ends_with("has 6 bytes"), "{short}");
        let text = Key::parse("hunter2!", "SINTER_KEY").unwrap_err().to_string();
        assert!(text.ends_with("is not base64") && !text.contains("hunter"), "{text}");
    }

    #[test]
    fn a_key_may_come_with_a_byte_order_mark_and_a_line_end() {
        let key = Key::generate();
        let read = Key::parse(&format!("\u{feff}{}\r\n", *key.to_base64()), "a file").unwrap();
        assert_eq!(read.id(), key.id());
    }
}
