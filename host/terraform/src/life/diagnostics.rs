//! Why a call gave nothing, and a provider's diagnostics in the host's words.

use sinter_model::Value;
use sinter_model::catalog::PropertyError;
use sinter_model::provider::FailureKind;

use crate::process::{Called, Fault};
use crate::protocol::{Diagnostic, Response};
use crate::value;

/// How many of a call's errors its message has.
const ERRORS_SHOWN: usize = 10;

/// Its texts may still hold secrets.
pub enum Setback {
    Failed { kind: FailureKind, message: String, property: Option<String> },
    Lost(String),
    NotRun(String),
}

impl Setback {
    pub fn failed(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Failed { kind, message: message.into(), property: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::failed(FailureKind::Permanent, message)
    }

    pub fn malformed(fault: impl std::fmt::Display) -> Self {
        Self::Lost(format!("the provider's answer is malformed: {fault}"))
    }

    /// A failure at the place of the first error, whose message has the others too.
    pub fn of(errors: &[PropertyError]) -> Option<Self> {
        let (first, others) = errors.split_first()?;
        let mut lines = vec![first.message.clone()];
        lines.extend(others.iter().take(ERRORS_SHOWN - 1).map(PropertyError::to_string));
        lines.extend(
            (errors.len() > ERRORS_SHOWN).then(|| format!("and {} more", errors.len() - ERRORS_SHOWN)),
        );
        let property = Some(first.pointer.clone()).filter(|pointer| !pointer.is_empty());
        Some(Self::Failed { kind: FailureKind::Permanent, message: lines.join("\n"), property })
    }

    pub fn message(&self) -> &str {
        let (Self::Failed { message, .. } | Self::Lost(message) | Self::NotRun(message)) = self;
        message
    }

    /// The answer, whatever its diagnostics say.
    pub fn decode<T: Response>(called: &Called) -> Result<T, Self> {
        match &called.answer {
            Ok(answer) => T::decode(answer.clone()).map_err(Self::malformed),
            Err(fault @ Fault::Status { .. }) => Err(Self::refused(called.explain(&fault.to_string()))),
            Err(fault) => Err(Self::Lost(called.explain(&fault.to_string()))),
        }
    }
}

/// The errors among a provider's diagnostics, each at its place in `written`.
pub fn errors(diagnostics: &[Diagnostic], written: &Value) -> Vec<PropertyError> {
    let mut errors: Vec<_> =
        diagnostics.iter().filter(|it| it.is_error()).map(|it| place(it, written)).collect();
    errors.dedup();
    errors
}

pub fn place(diagnostic: &Diagnostic, written: &Value) -> PropertyError {
    let keys = diagnostic.keys();
    let (summary, detail) = (diagnostic.summary.trim(), diagnostic.detail.trim());
    let mut message = match detail {
        "" => summary.to_owned(),
        _ if detail.starts_with(summary) => detail.to_owned(),
        _ => format!("{summary}: {detail}"),
    };
    let pointer = value::pointer_to(written, &keys);
    if let Some(last) = keys.last().filter(|last| !pointer.ends_with(*last) && !message.contains(*last)) {
        message = format!("`{last}`: {message}");
    }
    PropertyError { pointer, in_key: false, secret: false, message }
}
