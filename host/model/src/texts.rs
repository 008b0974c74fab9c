//! Lets the texts that recur in every resource, such as keys and types, share one allocation.

use std::sync::Arc;

const SLOTS: usize = 256;

/// The default one remembers nothing.
#[derive(Default)]
pub struct RecentTexts(Vec<Option<Arc<str>>>);

impl RecentTexts {
    pub fn remembering() -> Self {
        Self(vec![None; SLOTS])
    }

    pub fn share(&mut self, text: &str) -> Arc<str> {
        let hash = text.bytes().take(32).fold(text.len(), |hash, byte| hash.wrapping_mul(31) ^ byte as usize);
        match self.0.get_mut(hash % SLOTS) {
            Some(Some(known)) if &**known == text => known.clone(),
            Some(slot) => slot.insert(text.into()).clone(),
            None => text.into(),
        }
    }
}
