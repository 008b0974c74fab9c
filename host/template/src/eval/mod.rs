//! Expands a template for one stack, and evaluates its expressions.

mod binding;
mod blueprint;
mod call;
mod child;
mod conversion;
mod definition;
mod evaluator;
mod expansion;
mod functions;
mod gate;
mod imports;
mod intrinsics;
mod lowering;
mod members;
mod meter;
mod program;
mod references;
mod scope;

pub use binding::ArgumentFault;
pub use blueprint::Blueprint;
pub use child::Sample;
pub use definition::{Definition, Part};
pub use expansion::Examination;
pub use functions::function_names;
pub use gate::{Decision, Decisions};
pub use scope::{Resolved, Scope, Unresolved};
