//! Messages for the host's log. The host masks the secrets that it gave the call.

use crate::bindings::sinter::provider::host::Level;
#[cfg(target_family = "wasm")]
use crate::bindings::sinter::provider::host::log;
#[cfg(not(target_family = "wasm"))]
use crate::testing::log;

pub fn debug(message: impl AsRef<str>) {
    log(Level::Debug, message.as_ref());
}

pub fn info(message: impl AsRef<str>) {
    log(Level::Info, message.as_ref());
}

pub fn warn(message: impl AsRef<str>) {
    log(Level::Warn, message.as_ref());
}

pub fn error(message: impl AsRef<str>) {
    log(Level::Error, message.as_ref());
}

/// A panic is a bare trap to the host, and `wasm32-unknown-unknown` has no standard error for its message.
pub(crate) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| error(panic.to_string())));
}
