//! Runs the engine: the commit loop, dispatch, timers, plans and watches.
//!
//! One thread, the writer, owns every loaded tree. It applies the inputs that are waiting, commits once,
//! and only then replies, dispatches effects and wakes watchers. A [`Runtime`] is the handle to it. Readers
//! never go through the writer: they read the store.

pub mod api;
pub mod service;

mod dispatch;
mod handle;
mod load;
mod metrics;
mod planning;
mod quota;
mod setup;
mod status;
mod view;
mod watchers;
mod writer;

pub use handle::{CarryOn, Runtime, SubmitError};
pub use load::{ReadError, load_tree};
pub use setup::{Handover, Setup};
pub use status::{Health, Stopped};
pub use view::View;
pub use watchers::Watch;
