//! The vocabulary that every other crate shares: values, diagnostics, ids, calls and answers.
//!
//! It does no I/O and depends on no other crate of sinter's.

pub mod budget;
pub mod catalog;
pub mod commit;
pub mod description;
pub mod id;
pub mod limits;
pub mod look_alike;
pub mod number;
pub mod pointer;
pub mod provider;
pub mod tenant;
pub mod weight;

mod diagnostic;
mod providers;
mod secrets;
mod server;
mod survey;
mod texts;
mod time;
mod value;

pub use catalog::Members;
pub use diagnostic::{Diagnostic, DiagnosticKind, Diagnostics, Excerpt, abridged, nearest, steers};
pub use number::Number;
pub use providers::{Answered, Code, Eventually, Providers};
pub use secrets::{Ingredients, Secrets};
pub use server::{CurrentServer, Server};
pub use survey::{Adoptee, Survey};
pub use texts::RecentTexts;
pub use time::Time;
pub use value::{MASK, Map, Value};
