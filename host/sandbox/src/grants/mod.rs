//! The gates through which a provider reaches the world, each with its check beside it.
//!
//! Only `dirs`, `tcp` and `http` know of WebAssembly. An HTTP request from anywhere else can take the same
//! way through `exchange`.

mod auth;
mod client;
pub mod dirs;
pub mod exchange;
pub mod http;
mod kubeconfig;
mod policy;
mod proxy;
mod reads;
mod route;
mod scrub;
pub mod tap;
pub mod tcp;

pub use kubeconfig::Cluster;
pub use route::{Clients, is_link_local};

/// The version at which wasmtime-wasi defines its interfaces. The gates replace some of their functions.
const WASI_VERSION: &str = "0.2.12";

/// How much of its provider's grants a call has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Reach {
    /// `describe` and `upgrade`.
    Nothing,
    /// `plan`, `read` and look-ups.
    ReadOnly,
    Full,
}

const NO_GRANTS: &str = "`describe` and `upgrade` are called with no grants";
