//! Runs Terraform's providers, unchanged.

pub mod process;
