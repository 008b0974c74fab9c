//! A row's bytes: its format, then its content.

use crate::record::error::RecordError;
use crate::record::format1::{self, Format1};
use crate::record::tagged::{Reader, Tagged, Writer};

/// The format that this release writes.
pub const FORMAT: u8 = 2;

/// What one host may send to another. It has the form of a row.
pub trait Message: Tagged {}

impl<T: Tagged> Message for T {}

/// What a row may hold.
pub trait Row: Message + Format1 {}

impl<T: Tagged + Format1> Row for T {}

pub fn encode<T: Message>(value: &T) -> Vec<u8> {
    let mut out = Writer(Vec::with_capacity(256));
    out.0.push(FORMAT);
    value.write(&mut out);
    out.0
}

pub fn decode<T: Row>(bytes: &[u8]) -> Result<T, RecordError> {
    match bytes.split_first() {
        Some((&format1::FORMAT, mut body)) => T::read_frozen(&mut body),
        _ => decode_message(bytes),
    }
}

/// Refuses format 1 too, as a host that sends that could not read the answer.
pub fn decode_message<T: Message>(bytes: &[u8]) -> Result<T, RecordError> {
    match bytes.split_first() {
        Some((&FORMAT, body)) => T::read(&mut Reader(body)),
        Some((&format, _)) if format > FORMAT => Err(RecordError::NewerFormat(format)),
        _ => Err(RecordError::damaged("it has no format")),
    }
}
