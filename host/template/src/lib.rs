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
mod lowering;
mod order;
mod parameter;
mod path;
mod program;
mod reader;
mod registry;
mod scope;
mod spelling;
mod survey;
mod syntax;
mod template;

pub use binding::ArgumentFault;
pub use blueprint::Blueprint;
pub use definition::{Definition, Part};
pub use expansion::Examination;
pub use gather::gather;
pub use library::{Bundle, File, INLINE, Instance, Library, Source};
pub use scope::{Resolved, Scope, Unresolved};
pub use syntax::parse_data;
