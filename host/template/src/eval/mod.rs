//! Expands a template for one stack, and evaluates its expressions.

mod binding;
mod blueprint;
mod call;
mod child;
mod definition;
mod evaluator;
mod expansion;
mod intrinsics;
mod lowering;
mod order;
mod program;
mod references;
mod scope;

pub use binding::ArgumentFault;
pub use blueprint::Blueprint;
pub use child::Sample;
pub use definition::{Definition, Part};
pub use expansion::Examination;
pub use scope::{Resolved, Scope, Unresolved};
