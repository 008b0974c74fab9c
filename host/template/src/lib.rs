//! Parses, validates and evaluates templates.
//!
//! | layer | job |
//! |---|---|
//! | `syntax` | YAML and JSON as one tree with positions |
//! | `ir` | What any template comes to: parameters, declarations, expressions, and the rules that they go by |
//! | `frontend` | From the tree to the IR. No other layer knows a dialect or the name of a built-in type. |
//! | `library` | The files of one request, each parsed once |
//! | `eval` | Expands a template for one stack into a [`Blueprint`], which evaluates a resource's properties once a [`Scope`] has what they refer to |
//!
//! Each layer imports only from those above it in the table.

mod bundle;
mod eval;
mod frontend;
mod ir;
mod library;
mod path;
mod syntax;

pub use bundle::{Bundle, File, INLINE, Instance, Source};
pub use eval::{
    ArgumentFault, Blueprint, Decision, Decisions, Definition, Examination, Part, Resolved, Sample, Scope,
    Unresolved, function_names,
};
pub use frontend::{gather, grammar, is_function};
pub use library::Library;
pub use syntax::parse_data;
