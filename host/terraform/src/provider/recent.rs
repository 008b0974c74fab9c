//! Answers that a provider has just given, so that a run need not ask what its preview has.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use crate::process::Called;
use crate::protocol::Rpc;

const MAX_AGE: Duration = Duration::from_secs(300);
const MAX_BYTES: usize = 64 << 20;
/// What an entry takes beside its answer.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub struct Recent(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    by_request: HashMap<[u8; 32], (Instant, Called)>,
    bytes: usize,
}

fn key(rpc: Rpc, request: &[u8]) -> [u8; 32] {
    Sha256::new_with_prefix([rpc as u8]).chain_update(request).finalize().into()
}

impl Recent {
    pub fn get(&self, rpc: Rpc, request: &[u8]) -> Option<Called> {
        let key = key(rpc, request);
        let (given, called) =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).by_request.get(&key)?.clone();
        (given.elapsed() < MAX_AGE).then_some(called)
    }

    pub fn keep(&self, rpc: Rpc, request: &[u8], called: &Called) {
        let (key, Ok(answer)) = (key(rpc, request), &called.answer) else { return };
        let mut called = called.clone();
        called.audit.clear();
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if answers.bytes > MAX_BYTES {
            *answers = Answers::default();
        }
        answers.bytes += answer.len() + ENTRY_BYTES;
        answers.by_request.insert(key, (Instant::now(), called));
    }
}
