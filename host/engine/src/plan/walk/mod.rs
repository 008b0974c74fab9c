//! The walk over a tree of stacks, ahead of any run. It evaluates each resource with what is known of those
//! before it, decides its step, and descends into the child stacks that providers propose.

pub mod adoption;
pub mod cascade;
pub mod context;
pub mod descent;
pub mod diagnostics;
pub mod frame;
pub mod level;
pub mod making_way;
pub mod moving;
pub mod narrowing;
pub mod removal;

mod policies;
mod projection;
mod questions;
mod resource;
mod schedule;
mod tentative;
mod validation;
