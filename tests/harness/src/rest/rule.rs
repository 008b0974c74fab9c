//! Faults and holds, and the requests that they apply to.

use serde_json::Value;
use tokio::sync::watch;

use super::Call;
use crate::wait_until;

/// A kind of request.
#[derive(Clone, Debug)]
pub struct Match {
    method: String,
    prefix: String,
    fields: Vec<(String, Value)>,
}

impl Match {
    /// Requests with this method (`*` for any) whose path starts with `prefix`.
    pub fn new(method: &str, prefix: &str) -> Self {
        Self { method: method.into(), prefix: prefix.into(), fields: Vec::new() }
    }

    /// Only those whose body has this field.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.push((field.into(), value.into()));
        self
    }

    pub fn accepts(&self, call: &Call) -> bool {
        (self.method == "*" || self.method == call.method)
            && call.path.starts_with(&self.prefix)
            && self.fields.iter().all(|(field, value)| call.body[field] == *value)
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Does nothing, and answers with this status and message.
    Refuse(u16, String),
    /// Does nothing, and answers 429 with `Retry-After` in seconds.
    Throttle(u32),
    /// Does nothing, and answers 307 with this `Location`.
    Redirect(String),
    /// Takes effect, then answers with this status.
    FailAfter(u16),
    /// Takes effect, then breaks the connection.
    LoseAnswer,
    /// Does nothing, and answers so.
    Answer(Reply),
    /// Takes effect, then answers so.
    AnswerAfter(Reply),
}

/// An answer, byte for byte.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: String,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string() }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// Keeps answers back until it is dropped.
#[must_use]
pub struct Hold(watch::Sender<()>);

impl Hold {
    /// How many requests have been held, whether or not their clients still wait.
    pub fn held(&self) -> usize {
        self.0.receiver_count() - 1
    }

    /// Waits until at least `count` requests have been held.
    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        wait_until(&format!("{count} held requests"), || self.held() >= count);
    }

    pub fn release(self) {}
}

#[derive(Default)]
pub(super) struct Rules {
    faults: Vec<(Match, Fault, usize)>,
    holds: Vec<(Match, watch::Receiver<()>)>,
}

impl Rules {
    pub fn inject(&mut self, which: Match, fault: Fault, times: usize) {
        self.faults.push((which, fault, times));
    }

    pub fn heal(&mut self) {
        self.faults.clear();
    }

    pub fn hold(&mut self, which: Match) -> Hold {
        let (sender, receiver) = watch::channel(());
        self.holds.push((which, receiver));
        Hold(sender)
    }

    pub fn take_fault(&mut self, call: &Call) -> Option<Fault> {
        let (_, fault, left) =
            self.faults.iter_mut().find(|(which, _, left)| *left > 0 && which.accepts(call))?;
        *left -= 1;
        Some(fault.clone())
    }

    /// Each closes when its hold is dropped.
    pub fn gates(&self, call: &Call) -> Vec<watch::Receiver<()>> {
        self.holds.iter().filter(|(which, _)| which.accepts(call)).map(|(_, gate)| gate.clone()).collect()
    }
}
