//! Parses, validates and evaluates templates.
//!
//! A [`Library`] holds the files of one request. It reads each file once (`syntax`, `template`), and
//! expands it for one stack's parameters into a [`Blueprint`] (`binding`, `expansion`). The blueprint
//! evaluates a resource's properties once a [`Scope`] has what they refer to (`evaluate`, `functions`).

mod binding;
mod blueprint;
mod constraint;
mod declaration;
mod definition;
mod diagnostic;
mod dialect;
mod document;
mod environment;
mod evaluate;
mod expansion;
mod expression;
mod functions;
mod gather;
pub mod grammar;
mod interpolation;
mod library;
pub mod limits;
mod lowering;
mod number;
mod order;
mod parameter;
mod path;
pub mod pointer;
mod program;
mod reader;
mod registry;
mod scope;
mod secrets;
mod spelling;
mod survey;
mod syntax;
mod template;
mod value;
mod weight;

pub use binding::ArgumentFault;
pub use blueprint::Blueprint;
pub use definition::{Definition, Part};
pub use diagnostic::{Diagnostic, Diagnostics, Excerpt, nearest};
pub use expansion::Examination;
pub use gather::gather;
pub use library::{Bundle, File, INLINE, Instance, Library, Source};
pub use number::Number;
pub use scope::{Members, Resolved, Scope, Unresolved};
pub use secrets::{Ingredients, Secrets};
pub use syntax::parse_data;
pub use value::{MASK, Map, Value};
