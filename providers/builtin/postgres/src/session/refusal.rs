//! What the server says when it declines.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorFields;
use sinter_sdk::{Failure, FailureKind};

/// An error or a notice.
#[derive(Default)]
pub struct Refusal {
    /// Its SQLSTATE.
    pub code: String,
    pub message: String,
    severity: String,
    routine: String,
}

impl Refusal {
    pub fn new(mut fields: ErrorFields) -> Self {
        let mut refusal = Self::default();
        while let Ok(Some(field)) = fields.next() {
            let text = String::from_utf8_lossy(field.value_bytes());
            match field.type_() {
                b'C' => refusal.code = text.into(),
                b'M' => refusal.message.insert_str(0, &text),
                b'D' => refusal.message += &format!(" ({})", text.replace('\n', "; ")),
                b'V' => refusal.severity = text.into(),
                b'R' => refusal.routine = text.into(),
                _ => {}
            }
        }
        refusal
    }

    pub fn is_warning(&self) -> bool {
        self.severity == "WARNING"
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal.code.as_str() {
            // Serialization, deadlock, too many connections, in use, lock not available, starting up.
            "40001" | "40P01" | "53300" | "55006" | "55P03" | "57P03" => FailureKind::Transient,
            // Two sessions changed one row of a catalog, which has no code of its own.
            "XX000" if refusal.routine.starts_with("simple_heap_") => FailureKind::Transient,
            // The session was ended, or a pooler lost it, perhaps after its statement had committed.
            code if matches!(code, "57P01" | "57P02") || code.starts_with("08") => FailureKind::Interrupted,
            _ => FailureKind::Permanent,
        };
        Self::new(kind, refusal.message)
    }
}
