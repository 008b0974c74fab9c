//! Terraform's real providers, through the real binary.

mod setup;
mod amazon;
mod confinement;
mod kills;
mod probe;
#[path = "../containment/servers.rs"]
#[expect(dead_code, reason = "the tests of components use the rest")]
mod servers;

mod cases;
mod example;
mod moving_in;
mod registry;
mod lives;
mod mapping;
#[path = "../platform/servers.rs"]
#[expect(dead_code, reason = "the tests of the built-in providers use the rest")]
mod platform;
