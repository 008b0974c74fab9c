//! The deterministic core: plans, graphs, traversals, locks and operations.
//!
//! A [`Tree`] is one root stack with all its descendants. It takes requests and inputs with the time, and
//! gives back rows to commit and effects to dispatch afterwards. It has no clock, I/O or randomness of its
//! own, so a simulator can replay any history from a seed.
//!
//! Imports point one way: `exec` → [`plan`] → `state` → [`record`]. No two modules import each other.
//!
//! The work is level-triggered. A node of a graph that is woken looks at what is recorded and does the next
//! thing, so waking one too often is harmless, and recovery is waking them all.

pub mod limits;
pub mod plan;
pub mod record;
pub mod request;

mod exec;
mod state;
mod tree;

pub use exec::effect::{Effect, Expanded, Expansion, Input};
pub use record::head::Head;
pub use record::traversal::Registration;
pub use record::{event, report};
pub use state::inventory::Inventory;
pub use tree::Tree;
