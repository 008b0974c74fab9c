//! What only sinter's own form of a template has.

pub(super) mod interpolation;

/// The words that stand in `${…}` where a resource's name does.
pub(super) const RESERVED: [&str; 1] = ["params"];
