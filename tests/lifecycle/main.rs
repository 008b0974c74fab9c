//! Life after the first day, through the real binary: drift, imports, moves, policies and approvals.

mod approval;
mod drift;
mod import;
mod moved;
mod policies;
mod world;
