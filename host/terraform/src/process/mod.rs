//! A provider as a process: confined, served by the host's grants, and able to finish a call without its host.
//!
//! ```text
//! host ─ warden ─┬─ bubblewrap ─ launcher ─ provider
//!                └─ the provider's only ways out, which lead through its grants
//! ```
//!
//! The warden and the launcher are the host's own program, started again with a hidden command. This module knows
//! bytes and gRPC's method paths, and nothing of what they mean.

mod journal;
mod message;
mod plugin;

pub use journal::{Collected, Journal, Ticket};
pub use message::{Called, Fault};
pub use plugin::{Begun, Plugin};

/// The first argument of every helper process.
const HIDDEN_COMMAND: &str = "--terraform-helper";
