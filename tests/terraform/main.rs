//! Terraform's real providers, through the real binary.

mod amazon;
mod calls;
mod confinement;
mod kills;
mod probe;
#[path = "../containment/servers.rs"]
#[expect(dead_code, reason = "the tests of components use the rest")]
mod servers;
mod setup;

mod cases;
mod example;
mod lives;
mod mapping;
mod moving_in;
#[path = "../platform/servers.rs"]
#[expect(dead_code, reason = "the tests of the built-in providers use the rest")]
mod platform;
mod registry;
