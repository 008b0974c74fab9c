//! Loads WebAssembly providers and calls them within their grants.
//!
//! A [`Config`] says which providers there are and what each may reach. A [`Sandbox`] loads each on
//! first use, describes its types to the engine, and runs every call in a new instance.

mod audit;
mod builtin;
mod cache;
mod call;
mod component;
mod config;
mod grants;
mod guest;
mod logs;
mod machine;
mod manifest;
pub mod native;
mod provider;
pub mod registry;
mod sandbox;
mod schema;
mod text;
mod throttle;
mod wire;

pub use audit::{Access, Capability};
pub use call::Reply;
pub use config::{Config, Release, Source, TerraformSource};
pub use logs::{Level, Log};
pub use manifest::{Manifest, Need, TypeManifest};
pub use provider::{Loading, Stage};
pub use sandbox::Sandbox;
pub use schema::{Field, Schema};
