//! A row's bytes: its format, then its content.

use sinter_model::RecentTexts;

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
    decode_sharing(bytes, &mut RecentTexts::default())
}

pub(crate) fn decode_sharing<T: Row>(bytes: &[u8], texts: &mut RecentTexts) -> Result<T, RecordError> {
    match bytes.split_first() {
        Some((&format1::FORMAT, mut body)) => T::read_frozen(&mut body),
        _ => read_tagged(bytes, texts),
    }
}

/// Refuses format 1 too, as a host that sends that could not read the answer.
pub fn decode_message<T: Message>(bytes: &[u8]) -> Result<T, RecordError> {
    read_tagged(bytes, &mut RecentTexts::default())
}

fn read_tagged<T: Message>(bytes: &[u8], texts: &mut RecentTexts) -> Result<T, RecordError> {
    match bytes.split_first() {
        Some((&FORMAT, body)) => T::read(&mut Reader(body, texts)),
        Some((&format, _)) if format > FORMAT => Err(RecordError::NewerFormat(format)),
        _ => Err(RecordError::damaged("it has no format")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tagged::tagged;
    use crate::record::traversal::{Milestone, Traversal};

    #[derive(Debug, PartialEq)]
    struct Older {
        name: String,
    }

    #[derive(Debug, PartialEq)]
    struct Newer {
        name: String,
        tags: Vec<String>,
    }

    tagged!(struct Older { 1: name });
    tagged!(struct Newer { 1: name, 2: tags });

    #[test]
    fn a_field_can_be_added_and_only_a_row_that_uses_it_is_lost_to_an_older_release() {
        let (older, unused) = (Older { name: "a".into() }, Newer { name: "a".into(), tags: Vec::new() });
        assert_eq!(decode_message(&encode(&older)).as_ref(), Ok(&unused));
        assert_eq!(decode_message(&encode(&unused)), Ok(older));
        let used = encode(&Newer { tags: vec!["b".into()], ..unused });
        assert_eq!(decode_message::<Older>(&used), Err(RecordError::NewerPart { of: "Older", tag: 2 }));
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        assert_eq!(decode::<String>(&[FORMAT + 1]), Err(RecordError::NewerFormat(FORMAT + 1)));
        let row = encode(&Newer { name: "a".into(), tags: vec!["b".into()] });
        for length in 0..row.len() {
            assert!(matches!(decode_message::<Newer>(&row[..length]), Err(RecordError::Damaged(_))));
        }
    }

    #[test]
    fn a_child_stack_of_format_1_whose_clean_up_had_failed_is_cleaned_up_again() {
        // Traversal 7, with empty work, ended its clean-up with one fault. It was marked, and not converged.
        let row = [format1::FORMAT, 7, 2, 3, 1, 1, b'a', 1, b'!', 0, 1, 0];
        assert_eq!(decode::<Traversal>(&row).unwrap().reached, Milestone::Converged);
    }
}
