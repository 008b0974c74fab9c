//! What only sinter's own form of a template has.

pub(super) mod data_type;
pub(super) mod hcl;
pub(super) mod interpolation;
pub(super) mod locals;
pub(super) mod names;
