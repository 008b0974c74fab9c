//! Parses, validates and evaluates templates.

mod diagnostic;
pub mod limits;
mod number;
mod scope;
mod secrets;
mod value;

pub use diagnostic::{Diagnostic, Diagnostics, Excerpt, nearest};
pub use number::Number;
pub use scope::{Members, Resolved, Scope};
pub use secrets::Secrets;
pub use value::{MASK, Map, Value};
