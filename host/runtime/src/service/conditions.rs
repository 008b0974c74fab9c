//! What a change is held to: an idempotency key, an expected traversal, and a person's approval.

use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};
use sinter_engine::Tree;
use sinter_engine::event::Life;
use sinter_engine::record::revision::Author;
use sinter_engine::request::{Command, Idempotency, Limit, Options, Receipt, Refusal, Request};
use sinter_model::id::RequestId;

use super::history::History;
use super::{Service, StackName, duration};
use crate::api::{Approval, OpenRun, Outcome, Problem, ProblemKind, Report, Up};

const LONGEST_MESSAGE: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub idempotency_key: Option<String>,
    pub expected: Option<Expected>,
    /// Who asks, for the history.
    pub actor: Option<Arc<str>>,
}

/// What `If-Match` asks of the stack's latest traversal.
#[derive(Clone, Debug)]
pub enum Expected {
    /// That there is one.
    Any,
    OneOf(Vec<String>),
}

/// Conditions as the engine checks them, in the same step in which it takes the request.
pub struct Terms {
    pub expect: Option<RequestId>,
    pub idempotency: Option<Idempotency>,
    pub author: Author,
}

impl Terms {
    /// The answer that an earlier request with the same key got. It stands even if the request would
    /// now be rejected.
    pub fn replay(&self, tree: &Tree) -> Option<Result<Receipt, Refusal>> {
        tree.replay(self.idempotency.as_ref()?)
    }

    pub fn request(self, command: Command) -> Request {
        Request { expect: self.expect, idempotency: self.idempotency, author: self.author, ..command.into() }
    }

    /// Has the history say why the request was made.
    pub fn saying(mut self, message: Option<&str>) -> Result<Self, Problem> {
        let message = message.map(str::trim).filter(|message| !message.is_empty());
        if message.is_some_and(|message| message.len() > LONGEST_MESSAGE) {
            return Err(
                ProblemKind::Malformed.because(format!("a message has at most {LONGEST_MESSAGE} bytes"))
            );
        }
        self.author.message = message.map(Arc::from);
        Ok(self)
    }

    /// Also holds the request to the traversal that a preview saw.
    pub fn approved(mut self, approval: Option<&Approval>) -> Result<Self, Problem> {
        let Some(approval) = approval else { return Ok(self) };
        let seen = approval.traversal.as_deref().unwrap_or("0").parse().map(RequestId);
        let seen =
            seen.map_err(|_| ProblemKind::Malformed.because("`approval.traversal` is not a number"))?;
        match self.expect.replace(seen) {
            Some(other) if other != seen => {
                Err(ProblemKind::Stale.because("If-Match and `approval` disagree"))
            }
            _ => Ok(self),
        }
    }
}

impl Service {
    /// `asked` is all that the request says, and must be the same whenever its key is.
    pub(super) async fn terms(
        &self,
        stack: &StackName,
        conditions: Conditions,
        asked: impl Serialize,
    ) -> Result<Terms, Problem> {
        let idempotency = match conditions.idempotency_key {
            None => None,
            Some(key) => {
                let json = serde_json::to_vec(&asked).map_err(|why| ProblemKind::Internal.because(why))?;
                Some(Idempotency { key: key.into(), fingerprint: Sha256::digest(json).into() })
            }
        };
        let expect = match conditions.expected {
            None => None,
            Some(Expected::Any) => match self.history(stack, History::head).await? {
                Some(head) if head.life != Life::Dead => None,
                _ => return Err(ProblemKind::Stale.because(format!("there is no stack named {stack}"))),
            },
            Some(Expected::OneOf(tags)) => {
                let latest = self.history(stack, History::head).await?.map(|head| head.latest);
                let tags = tags.iter().filter_map(|tag| tag.parse().ok().map(RequestId));
                let best = tags.max_by_key(|tag| *tag == latest.unwrap_or_default());
                Some(best.ok_or_else(|| ProblemKind::Stale.because("If-Match names no traversal"))?)
            }
        };
        Ok(Terms { expect, idempotency, author: Author { actor: conditions.actor, message: None } })
    }

    pub(super) async fn submit(
        &self,
        stack: &StackName,
        command: Command,
        terms: Terms,
    ) -> Result<Receipt, Problem> {
        Ok(self.runtime.submit_as(&self.providers(stack), stack, terms.request(command)).await?)
    }
}

impl Up {
    pub(super) fn options(&self) -> Result<Options, Problem> {
        let options = options(self.rollback, self.parallel, self.timeout.as_deref(), self.approval.as_ref())?;
        Ok(Options { no_destroy: self.no_destroy, ..options })
    }
}

impl OpenRun {
    pub(super) fn options(&self) -> Result<Options, Problem> {
        if self.approval.as_ref().is_some_and(|approval| approval.digest.is_some()) {
            return Err(ProblemKind::Stale.because("the approval is of a template, and this is a program"));
        }
        let options = options(self.rollback, self.parallel, self.timeout.as_deref(), self.approval.as_ref())?;
        Ok(Options { no_destroy: self.no_destroy, ..options })
    }
}

pub fn options(
    rollback: bool,
    parallel: Option<u32>,
    timeout: Option<&str>,
    approval: Option<&Approval>,
) -> Result<Options, Problem> {
    let timeout = timeout.map(|timeout| duration("timeout", timeout)).transpose()?;
    if parallel == Some(0) || timeout.is_some_and(|timeout| timeout.is_zero()) {
        return Err(ProblemKind::Malformed.because("`parallel` and `timeout` must be more than 0"));
    }
    let paths = |paths: &Vec<String>| paths.iter().map(|path| path.as_str().into()).collect();
    let limit = approval.map(|it| Limit {
        destroys: paths(&it.destroys),
        deletes_first: it.deletes_first.as_ref().map(paths),
    });
    Ok(Options { rollback, parallel, timeout, limit, ..Options::default() })
}

/// The answer to a request that is durable.
pub fn acknowledge(stack: &str, receipt: Receipt) -> Report {
    let outcome = if receipt.idle { Outcome::Complete } else { Outcome::Accepted };
    let traversal = (!receipt.idle).then(|| receipt.request.to_string());
    Report { stack: stack.into(), traversal, outcome: Some(outcome), ..Report::default() }
}
