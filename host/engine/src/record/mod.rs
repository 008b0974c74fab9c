//! What is stored: the rows of a root stack, their keys and their formats.
//!
//! A key is a table's byte and then big-endian numbers or a name. A value is a format's byte and then
//! the row. Rows are written in format 2 (`tagged`), and read in that and in format 1 (`format1`).
//! A row is converted when it is next written, so a stack may hold both.

pub mod event;
pub mod listing;
pub mod news;
pub mod report;
pub mod revision;
pub mod upkeep;

pub(crate) mod footprint;
pub(crate) mod head;
pub(crate) mod identity;
pub(crate) mod key;
pub(crate) mod node;
pub(crate) mod operation;
pub(crate) mod rank;
pub(crate) mod repeats;
pub(crate) mod resource;
pub(crate) mod row;
pub(crate) mod run;
pub(crate) mod scope;
pub(crate) mod selection;
pub(crate) mod tagged;
pub(crate) mod traversal;

mod error;
mod format1;
mod model;

pub use error::RecordError;
pub use footprint::Footprint;
pub use identity::Identity;
pub use key::{
    ALL, CONTROL, HEAD, Occasion, RANKS, WORKING, author_key, changes_range, desired_key, events_after,
    registration_key, report_key, shift_key, shifts_from, stack_key,
};
pub use operation::Policy;
pub use resource::{Resource, Stack, Version};
pub use row::{FORMAT, Message, Row, decode, decode_message, encode};
