//! Runs the engine: the commit loop, dispatch, timers, previews and watches.

pub mod api;
