//! Cryptographically secure randomness from the host.

#[cfg(target_family = "wasm")]
use wasip2::random::random::{get_random_bytes, get_random_u64};

#[cfg(not(target_family = "wasm"))]
use crate::testing::{get_random_bytes, get_random_u64};

pub fn fill(buffer: &mut [u8]) {
    buffer.copy_from_slice(&get_random_bytes(buffer.len() as u64));
}

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut buffer = [0; N];
    fill(&mut buffer);
    buffer
}

/// A number in `0..bound`, each as likely as any other. `bound` must not be zero.
pub fn below(bound: usize) -> usize {
    let bound = bound as u64;
    let fair = u64::MAX - u64::MAX % bound;
    loop {
        let draw = get_random_u64();
        if draw < fair {
            return (draw % bound) as usize;
        }
    }
}
