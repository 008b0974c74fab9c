//! Errors, as RFC 9457 problem details.

use serde::{Deserialize, Serialize};
use sinter_model::{Diagnostic, Diagnostics, Excerpt, abridged, limits};
use utoipa::ToSchema;

/// A detail may quote what the client sent.
const DETAIL_BYTES: usize = 8 * limits::MESSAGE_BYTES;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: ProblemKind,
    /// The same for all problems of a type.
    pub title: String,
    pub status: u16,
    /// The whole message.
    pub detail: String,
    /// Each fault in the submitted files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum ProblemKind {
    #[serde(rename = "urn:sinter:malformed")]
    Malformed,
    #[serde(rename = "urn:sinter:unauthorized")]
    Unauthorized,
    #[serde(rename = "urn:sinter:forbidden")]
    Forbidden,
    #[serde(rename = "urn:sinter:not-found")]
    NotFound,
    #[serde(rename = "urn:sinter:wrong-method")]
    WrongMethod,
    #[serde(rename = "urn:sinter:too-slow")]
    TooSlow,
    #[serde(rename = "urn:sinter:conflict")]
    Conflict,
    #[serde(rename = "urn:sinter:expired")]
    Expired,
    #[serde(rename = "urn:sinter:stale")]
    Stale,
    #[serde(rename = "urn:sinter:too-large")]
    TooLarge,
    #[serde(rename = "urn:sinter:rejected")]
    Rejected,
    #[serde(rename = "urn:sinter:resource-failed")]
    ResourceFailed,
    #[serde(rename = "urn:sinter:overloaded")]
    Overloaded,
    #[serde(rename = "urn:sinter:internal")]
    Internal,
    #[serde(rename = "urn:sinter:unavailable")]
    Unavailable,
}

impl ProblemKind {
    pub fn because(self, detail: impl ToString) -> Problem {
        let (status, title) = match self {
            Self::Malformed => (400, "The request is malformed"),
            Self::Unauthorized => (401, "A valid token is needed"),
            Self::Forbidden => (403, "The token does not allow this"),
            Self::NotFound => (404, "Not found"),
            Self::WrongMethod => (405, "The route does not take this method"),
            Self::TooSlow => (408, "The request came too slowly"),
            Self::Conflict => (409, "The stack's present state does not allow this"),
            Self::Expired => (410, "The cursor has expired"),
            Self::Stale => (412, "The stack has changed since it was seen"),
            Self::TooLarge => (413, "The request is too large"),
            Self::Rejected => (422, "The request was rejected, and nothing was touched"),
            Self::ResourceFailed => (424, "The resource did not converge"),
            Self::Overloaded => (429, "Too many requests"),
            Self::Internal => (500, "The server failed"),
            Self::Unavailable => (503, "The server cannot take this now"),
        };
        let detail = abridged(&detail.to_string(), DETAIL_BYTES).into();
        Problem { kind: self, title: title.into(), status, detail, errors: Vec::new() }
    }
}

/// One fault, with its place if it has one. Lines and columns count characters from 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Fault {
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The text of that line, shortened if it is long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How many characters of `source` come before the fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_offset: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl From<Diagnostics> for Problem {
    fn from(faults: Diagnostics) -> Self {
        let problem = ProblemKind::Rejected.because(&faults);
        Self { errors: faults.into_iter().map(Fault::from).collect(), ..problem }
    }
}

impl From<Diagnostic> for Fault {
    fn from(fault: Diagnostic) -> Self {
        Self {
            message: fault.message,
            file: (!fault.file.is_empty()).then(|| fault.file.to_string()),
            line: (fault.line > 0).then_some(fault.line),
            column: (fault.line > 0).then_some(fault.column),
            source_offset: fault.excerpt.as_ref().map(|excerpt| excerpt.before.chars().count()),
            source: fault.excerpt.map(|Excerpt { before, after }| format!("{before}{after}")),
            hint: fault.hint,
        }
    }
}

impl From<Fault> for Diagnostic {
    fn from(fault: Fault) -> Self {
        let excerpt = fault.source.map(|source| {
            let offset = fault.source_offset.unwrap_or(0);
            Excerpt {
                before: source.chars().take(offset).collect(),
                after: source.chars().skip(offset).collect(),
            }
        });
        let (line, column) = (fault.line.unwrap_or(0), fault.column.unwrap_or(0));
        let placed = Self::new(fault.message).at(&fault.file.unwrap_or_default(), line, column);
        let mut diagnostic = fault.hint.into_iter().fold(placed, Self::with_hint);
        diagnostic.excerpt = excerpt;
        diagnostic
    }
}
