//! The deterministic core: graphs, traversals, sync points, locks and operations.

pub mod catalog;
pub mod provider;
