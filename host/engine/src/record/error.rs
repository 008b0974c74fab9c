//! Why a row cannot be read.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    #[error("a record has format {0}, which this release does not read: use a newer sinter")]
    NewerFormat(u8),
    #[error("a record has a part that this release does not know ({of} {tag}): use a newer sinter")]
    NewerPart { of: &'static str, tag: u32 },
    #[error("a record is damaged: {0}")]
    Damaged(String),
}

impl RecordError {
    pub(crate) fn damaged(why: impl ToString) -> Self {
        Self::Damaged(why.to_string())
    }
}
