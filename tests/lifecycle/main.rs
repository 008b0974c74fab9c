//! Life after the first day, through the real binary: drift, imports, moves, policies and approvals.

mod agreement;
mod approval;
mod details;
mod differences;
mod drift;
mod history;
mod import;
mod moved;
mod policies;
mod review;
mod saved_plans;
mod selection;
mod throttling;
mod unchanged;
mod world;
