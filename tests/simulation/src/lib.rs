//! Runs the real engine and template evaluator against a model cloud, with no threads, clock or I/O.
//!
//! A [`World`] joins a host that can be killed, a [`Cloud`] that can fail, and a ledger that checks the
//! invariants after every step and panics when one is broken. [`simulate`] draws a whole history from one
//! seed; the stories in `tests/` drive the same world by hand.

mod catalog;
mod cloud;
mod design;
mod edit;
mod heirs;
mod history;
mod host;
mod impasse;
mod ledger;
mod operator;
mod oracle;
mod planning;
mod provider;
mod script;
mod seed;
mod selection;
mod swarm;
mod template;
mod watch;
mod world;

pub use cloud::{Cloud, Object, Phase};
pub use design::{Design, Kind, Part};
pub use host::Host;
pub use provider::{Mishap, Pace};
pub use seed::{Failure, Tally, replay, simulate};
pub use world::World;
