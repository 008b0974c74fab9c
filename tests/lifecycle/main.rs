//! Life after the first day, through the real binary: drift, imports, moves, policies and approvals.

mod agreement;
mod approval;
mod details;
mod drift;
mod import;
mod moved;
mod policies;
mod throttling;
mod world;
