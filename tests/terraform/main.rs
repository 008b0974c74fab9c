//! Terraform's real providers, through the real binary.
