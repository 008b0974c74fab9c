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
mod libraries;
mod logs;
mod machine;
mod manifest;
pub mod native;
mod provider;
pub mod registry;
mod sandbox;
mod schema;
mod server;
mod shelf;
mod text;
mod throttle;
mod turns;
mod wire;

pub use audit::{Access, Capability};
pub use call::Reply;
pub use config::{Config, Release, Source, StackTable, TenantTable, TerraformSource};
pub use grants::tap;
pub use logs::{Level, Log};
pub use manifest::{Manifest, Need, TypeManifest};
pub use provider::{Loading, Stage};
pub use sandbox::Sandbox;
pub use schema::{Field, Schema};
