//! The rows of a root stack: their keys, their encoding, and how they are written.
//!
//! A key is a table's byte and then big-endian numbers or a name. A value is [`FORMAT`] and then
//! postcard, which has no field names: to change a stored type, raise `FORMAT` and convert the older
//! form in [`decode`].

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinter_model::id::RequestId;

pub const FORMAT: u8 = 1;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Kind {
    Head = 0,
    Control = 1,
    Desired = 2,
    Stack = 3,
    Resource = 4,
    Operation = 5,
    Traversal = 6,
    Arrival = 7,
    Registration = 8,
    Report = 0x80,
    Changes = 0x81,
    Events = 0x82,
}

impl Kind {
    pub(crate) fn working(byte: u8) -> Option<Self> {
        use Kind::*;
        let kinds = [Head, Control, Desired, Stack, Resource, Operation, Traversal, Arrival, Registration];
        kinds.into_iter().find(|kind| *kind as u8 == byte)
    }
}

/// The rows that [`crate::Tree::load`] needs. The others are history, which the engine only writes.
pub const WORKING: Range<&[u8]> = &[0]..&[Kind::Report as u8];
/// Every row.
pub const ALL: Range<&[u8]> = &[0]..&[u8::MAX];
/// Holds a [`crate::Head`]. A root without one does not exist.
pub const HEAD: &[u8] = &[Kind::Head as u8];

/// Holds a [`crate::report::Report`].
pub fn report_key(request: RequestId) -> Vec<u8> {
    key(Kind::Report, &[request.0])
}

/// Each row holds a `Vec<`[`crate::report::Entry`]`>`, for [`crate::report::changes`].
pub fn changes_range(request: RequestId) -> Range<Vec<u8>> {
    key(Kind::Changes, &[request.0])..key(Kind::Changes, &[request.0.saturating_add(1)])
}

/// Each row holds a `Vec<`[`crate::event::Event`]`>`. The first may begin at or before `sequence`.
pub fn events_after(sequence: u64) -> Range<Vec<u8>> {
    key(Kind::Events, &[sequence.saturating_add(1)])..vec![Kind::Events as u8 + 1]
}

/// Holds a [`crate::Registration`], for as long as the program's run lasts.
pub fn registration_key(name: &str) -> Vec<u8> {
    [&[Kind::Registration as u8], name.as_bytes()].concat()
}

pub(crate) fn key(kind: Kind, numbers: &[u64]) -> Vec<u8> {
    std::iter::once(kind as u8).chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect()
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("a record has format {0}, and this release reads up to {FORMAT}: use a newer sinter")]
    Newer(u8),
    #[error("a record is damaged: {0}")]
    Damaged(String),
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RecordError> {
    match bytes.split_first() {
        Some((&FORMAT, body)) => {
            postcard::from_bytes(body).map_err(|error| RecordError::Damaged(error.to_string()))
        }
        Some((&format, _)) if format > FORMAT => Err(RecordError::Newer(format)),
        _ => Err(RecordError::Damaged("it has no format".into())),
    }
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(192);
    bytes.push(FORMAT);
    postcard::to_extend(value, bytes).expect("stored types have known lengths, and a Vec takes any")
}
