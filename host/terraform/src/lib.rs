//! Runs Terraform's providers, unchanged.
//!
//! A [`Router`] stands for all the configured providers. For those of Terraform's, `life` answers the engine's calls
//! with the messages of `protocol`, by way of `schema` and `value`, and [`process`] carries them as bytes.
//! `install` gets their binaries, and `import` takes over a state file of Terraform's.

mod description;
mod import;
mod install;
mod life;
pub mod process;
mod protocol;
mod provider;
mod router;
mod schema;
mod value;

pub use router::Router;
