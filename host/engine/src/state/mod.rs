//! The owners of a tree's state. Each keeps its fields to itself, and changes only by named transitions.

pub mod answers;
pub mod calls;
pub mod dependencies;
pub mod graph;
pub mod inventory;
pub mod journal;
pub mod moves;
pub mod operations;
pub mod owners;
pub mod ranks;
pub mod registrations;
pub mod run;
pub mod timer;
pub mod tokens;
pub mod traversals;

mod arrivals;
mod listing;
mod rewiring;
mod shared;
mod sync_point;
mod table;
