//! Works out what is to be done, and does none of it.
//!
//! `decide` gives one resource's step, to the run and to a plan alike. A [`Planner`] walks a whole tree with
//! it ahead of a run: for `validate`, for `preview`, and before every `up`. Its [`Plan`] is a limit and a cache,
//! and never a script: each node of the run decides again, from the rows as they are by then.

pub mod properties;

pub(crate) mod contents;
pub(crate) mod decide;
pub(crate) mod delete_first;
pub(crate) mod deletes;
pub(crate) mod guard;
pub(crate) mod import;
pub(crate) mod planner;
pub(crate) mod predict;
pub(crate) mod resolve;
pub(crate) mod selection;

mod difference;
mod steps;
mod walk;
pub(crate) mod weight;

pub use difference::Difference;
pub use guard::Mismatch;
pub use import::{Adoption, known_properties};
pub use planner::{PlanRequest, Planner, ProgramPlanner};
pub use steps::{Plan, PlannedStep};
pub use walk::context::Advisor;
pub use walk::diagnostics::enumerate;

pub use crate::state::answers::Cache;
