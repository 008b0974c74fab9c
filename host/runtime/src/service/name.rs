//! The names that come from a client, checked.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use sinter_model::id::RequestId;
use sinter_model::tenant::Tenant;

use crate::api::{Problem, ProblemKind};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackName(Arc<str>);

impl FromStr for StackName {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        let allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let detail = format!("a stack's name has 1 to {MAX_NAME_BYTES} bytes, not {}", name.len());
            return Err(ProblemKind::Malformed.because(detail));
        }
        if !name.chars().all(allowed) {
            let detail = format!("{name:?} cannot name a stack: use a to z, A to Z, digits, `_` and `-`");
            return Err(ProblemKind::Malformed.because(detail));
        }
        Ok(Self(name.into()))
    }
}

impl Deref for StackName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StackName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self)
    }
}

/// The stacks that a client may see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StackFilter {
    All,
    Prefixes(Arc<[String]>),
    Tenant(Arc<Tenant>),
}

impl StackFilter {
    pub(crate) fn of_prefixes(prefixes: &[Arc<str>]) -> Self {
        Self::Prefixes(prefixes.iter().map(ToString::to_string).collect())
    }

    /// Every name that it covers starts with one of these.
    pub fn prefixes(&self) -> Vec<Arc<str>> {
        match self {
            Self::All => vec!["".into()],
            Self::Prefixes(prefixes) => prefixes.iter().map(|prefix| prefix.as_str().into()).collect(),
            Self::Tenant(tenant) => tenant.stacks.iter().map(|pattern| pattern.stem.clone()).collect(),
        }
    }

    pub fn covers(&self, stack: &str) -> bool {
        match self {
            Self::All => true,
            Self::Prefixes(prefixes) => prefixes.iter().any(|prefix| stack.starts_with(prefix)),
            Self::Tenant(tenant) => tenant.owns(stack),
        }
    }
}

/// Names a program's run, as `STACK.TRAVERSAL.MARK`, so that any host can find it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunId {
    pub(super) stack: StackName,
    /// A run that previews has none, which is written as 0.
    pub(super) request: Option<RequestId>,
    /// Tells the run from a later one with the same number, as after a restore.
    pub(super) mark: u64,
}

impl RunId {
    pub fn stack(&self) -> &StackName {
        &self.stack
    }

    pub(super) fn unknown(&self) -> Problem {
        ProblemKind::NotFound.because(format!("there is no run {self}"))
    }
}

impl FromStr for RunId {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let parse = || {
            let [stack, request, mark] = text.split('.').collect::<Vec<_>>()[..] else { return None };
            Some(Self {
                stack: stack.parse().ok()?,
                request: Some(RequestId(request.parse().ok()?)).filter(|request| request.0 > 0),
                mark: u64::from_str_radix(mark, 16).ok()?,
            })
        };
        parse().ok_or_else(|| ProblemKind::NotFound.because(format!("{text:?} is not a run's id")))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{:x}", self.stack, self.request.unwrap_or_default(), self.mark)
    }
}
