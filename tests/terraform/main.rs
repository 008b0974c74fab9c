//! Terraform's real providers, through the real binary.

mod setup;
mod confinement;
mod kills;
mod probe;
#[path = "../containment/servers.rs"]
#[expect(dead_code, reason = "the tests of components use the rest")]
mod servers;
