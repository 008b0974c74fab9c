//! The tables of a root stack, and the keys of their rows. They are the same in every format.

use std::ops::Range;
use std::sync::Arc;

use sinter_model::id::{DesiredId, RequestId, ResourceId, StackId};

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
    Ranks = 9,
    Report = 0x80,
    Changes = 0x81,
    Events = 0x82,
    Author = 0x83,
    Shift = 0x84,
    Listing = 0x85,
}

impl Kind {
    pub(crate) fn working(byte: u8) -> Option<Self> {
        use Kind::*;
        [Head, Control, Desired, Stack, Resource, Operation, Traversal, Arrival, Registration, Ranks]
            .into_iter()
            .find(|kind| *kind as u8 == byte)
    }
}

/// The rows that a tree is loaded from. The others are history, which the engine only writes.
pub const WORKING: Range<&[u8]> = &[0]..&[Kind::Report as u8];
/// Every row.
pub const ALL: Range<&[u8]> = &[0]..&[u8::MAX];
/// Holds a `Head`. A root without one does not exist.
pub const HEAD: &[u8] = &[Kind::Head as u8];
/// Says which desired state is held.
pub const CONTROL: &[u8] = &[Kind::Control as u8];
/// Each row holds the ranks that one commit gave or ended.
pub const RANKS: Range<&[u8]> = &[Kind::Ranks as u8]..&[Kind::Ranks as u8 + 1];

/// Holds a `Stack`.
pub fn stack_key(stack: StackId) -> Vec<u8> {
    numbered(Kind::Stack, &[stack.0])
}

/// Holds a `DesiredState`.
pub fn desired_key(desired: DesiredId) -> Vec<u8> {
    numbered(Kind::Desired, &[desired.0])
}

/// Holds an `Author`, if the request named one.
pub fn author_key(request: RequestId) -> Vec<u8> {
    numbered(Kind::Author, &[request.0])
}

/// Why a stack comes to hold another desired state. Each happens at most once in a request, and in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A program or a delete has begun.
    Unaimed = 0,
    /// The request has brought a desired state.
    Aimed = 1,
    RolledBack = 2,
    Reached = 3,
}

/// Holds a `Shift`, if there was one.
pub fn shift_key(request: RequestId, occasion: Occasion) -> Vec<u8> {
    numbered(Kind::Shift, &[request.0, occasion as u64])
}

/// The shifts from this one on.
pub fn shifts_from(request: RequestId, occasion: Occasion) -> Range<Vec<u8>> {
    shift_key(request, occasion)..vec![Kind::Shift as u8 + 1]
}

/// Holds a `Report`.
pub fn report_key(request: RequestId) -> Vec<u8> {
    numbered(Kind::Report, &[request.0])
}

/// Each row holds a `Vec<Entry>`.
pub fn changes_range(request: RequestId) -> Range<Vec<u8>> {
    numbered(Kind::Changes, &[request.0])..numbered(Kind::Changes, &[request.0.saturating_add(1)])
}

/// Each row holds a `Vec<Event>`. The first may begin at or before `sequence`.
pub fn events_after(sequence: u64) -> Range<Vec<u8>> {
    numbered(Kind::Events, &[sequence.saturating_add(1)])..vec![Kind::Events as u8 + 1]
}

/// Holds a `Registration`, for as long as the program's run lasts.
pub fn registration_key(name: &str) -> Vec<u8> {
    [&[Kind::Registration as u8], name.as_bytes()].concat()
}

pub(crate) fn numbered(kind: Kind, numbers: &[u64]) -> Vec<u8> {
    std::iter::once(kind as u8).chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect()
}

/// What follows the table's byte.
pub(crate) trait Key: Ord + Clone {
    fn write(&self, bytes: &mut Vec<u8>);
    fn read(bytes: &[u8]) -> Option<Self>;
}

impl Key for u64 {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.to_be_bytes());
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self::from_be_bytes)
    }
}

macro_rules! number_keys {
    ($($id:ident),*) => {$(
        impl Key for $id {
            fn write(&self, bytes: &mut Vec<u8>) {
                self.0.write(bytes);
            }

            fn read(bytes: &[u8]) -> Option<Self> {
                u64::read(bytes).map(Self)
            }
        }
    )*};
}

number_keys!(DesiredId, ResourceId, StackId);

/// The key of a table with one row.
impl Key for () {
    fn write(&self, _: &mut Vec<u8>) {}

    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.is_empty().then_some(())
    }
}

impl Key for Arc<str> {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.as_bytes());
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        str::from_utf8(bytes).ok().map(Self::from)
    }
}
