//! The deterministic core: graphs, traversals, sync points, locks and operations.
//!
//! A [`Tree`] is one root stack with all its descendants. It takes requests and inputs with the time,
//! and gives back rows to commit and effects to dispatch afterwards. It has no clock, I/O or
//! randomness of its own, so a simulator can replay any history from a seed.
//!
//! The work is level-triggered. A node of a graph that is woken looks at what is recorded and does the
//! next thing, so waking one too often is harmless, and recovery is waking them all.

pub mod decision;
pub mod event;
pub mod inventory;
pub mod limits;
pub mod reach;
pub mod record;
pub mod report;
pub mod request;

mod accept;
mod action;
mod child;
mod cleanup;
mod cleanup_order;
mod converge;
mod dispatch;
mod eviction;
mod expansion;
mod graph;
mod intervention;
mod journal;
mod life;
mod lock;
mod moves;
mod operation;
mod program;
mod progress;
mod query;
mod run;
mod sync_point;
mod table;
mod timer;
mod traversal;
mod tree;

pub use expansion::{Expanded, Expansion};
pub use journal::Head;
pub use program::Registration;
pub use tree::{Effect, Input, Tree};
