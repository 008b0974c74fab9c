//! Runs Terraform's providers, unchanged.
