//! A provider as a process: confined, served by the host's grants, and able to finish a call without its host.
//!
//! The host starts a *warden* for each [`Plugin`]. The warden puts the provider in a *jail*, and serves its *outlet*,
//! the only way from there to the network. It keeps the answers of durable calls in the [`Journal`].
//!
//! This module knows bytes and gRPC's method paths, and nothing of what they mean.

mod grpc;
mod jail;
mod journal;
mod message;
mod outlet;
mod plugin;
mod warden;
mod witness;

use std::io::Write;
use std::process::ExitCode;

pub use journal::{Collected, Journal, Ticket};
pub use message::{Called, Fault};
pub use plugin::{Begun, Plugin};

/// The first argument of every helper process. The second is its role.
const HIDDEN_COMMAND: &str = "--terraform-helper";

/// The helper processes are the host's own program, started again. If this process is one, does its work
/// and gives the status to exit with.
pub fn run_helper() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|word| word == HIDDEN_COMMAND)?;
    let result = match words.next()?.to_str()? {
        "warden" => warden::run(),
        #[cfg(target_os = "linux")]
        "network" => jail::network::run(),
        "launcher" => jail::launcher::run(),
        _ => return None,
    };
    Some(result.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "{error}");
        ExitCode::FAILURE
    }))
}
