//! Keys and names that no other host or load of a tree gives.

use std::sync::Arc;

use sha2::{Digest, Sha256};

pub(crate) struct Tokens {
    entropy: [u8; 32],
    given: u64,
}

impl Tokens {
    pub fn new(entropy: [u8; 32]) -> Self {
        Self { entropy, given: 0 }
    }

    pub fn bits(&mut self) -> u128 {
        self.given += 1;
        let digest =
            Sha256::new().chain_update(self.entropy).chain_update(self.given.to_be_bytes()).finalize();
        digest.first_chunk().copied().map_or(0, u128::from_be_bytes)
    }

    /// A version 4 UUID, which is what many APIs require of an idempotency key.
    pub fn uuid(&mut self) -> Arc<str> {
        let hex = format!("{:032x}", self.bits());
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]).into()
    }

    /// A DNS label that begins with as much of the resource's name as fits.
    pub fn unique_name(&mut self, name: &str) -> Arc<str> {
        let label =
            |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '-' };
        let stem: String = name.chars().take(40).map(label).collect();
        let stem = stem.trim_matches('-');
        let lead = if stem.starts_with(|letter: char| letter.is_ascii_lowercase()) { "" } else { "r" };
        format!("{lead}{stem}-{:016x}", self.bits() >> 64).into()
    }
}
