//! The audit of a process. It cannot tell which call a request is for, so each call under way is told of it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinter_model::{Ingredients, Secrets};
use sinter_sandbox::Access;
use sinter_sandbox::native::{Audit, presentable};

#[derive(Default)]
pub struct Witness(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// Those of all calls so far, since the process remembers them too.
    secrets: Arc<Secrets>,
    texts: HashSet<Arc<str>>,
    calls: HashMap<u64, Account>,
    /// What the process does between calls is told to the next.
    between: Audit,
}

struct Account {
    audit: Audit,
    remark: Option<String>,
}

/// One call's view, for as long as this lives.
pub struct Watch<'a> {
    witness: &'a Witness,
    call: u64,
}

impl Witness {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn watch(&self, call: u64, mut secrets: Vec<Arc<str>>) -> Watch<'_> {
        let mut seen = self.seen();
        secrets.retain(|text| seen.texts.insert(text.clone()));
        if !secrets.is_empty() {
            Arc::make_mut(&mut seen.secrets).add_ingredients(&Ingredients::new(secrets));
        }
        let audit = std::mem::take(&mut seen.between);
        seen.calls.insert(call, Account { audit, remark: None });
        Watch { witness: self, call }
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        self.seen().secrets.clone()
    }

    pub fn record(&self, access: Access) {
        let seen = self.seen();
        let audits = seen.calls.values().map(|account| &account.audit);
        for audit in audits.chain(seen.calls.is_empty().then_some(&seen.between)) {
            audit.record(access.clone());
        }
    }

    /// Says why something that was allowed did not work.
    pub fn remark(&self, remark: String) {
        self.seen().calls.values_mut().for_each(|account| account.remark = Some(remark.clone()));
    }
}

impl Watch<'_> {
    pub fn finish(self) -> (Vec<Access>, Option<String>) {
        let secrets = self.witness.secrets();
        let Some(Account { audit, remark }) = self.witness.seen().calls.remove(&self.call) else {
            return (Vec::new(), None);
        };
        (audit.finish(&secrets), remark.map(|remark| presentable(&remark, &secrets)))
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.witness.seen().calls.remove(&self.call);
    }
}
