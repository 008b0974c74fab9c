//! Parses, validates and evaluates templates.

mod number;
mod scope;
mod value;

pub use number::Number;
pub use scope::{Members, Resolved, Scope};
pub use value::{MASK, Map, Value};
