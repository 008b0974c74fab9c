//! The sandbox, through the real binary, against a provider that misbehaves on request.

mod answers;
mod aws;
mod conformance;
mod credentials;
mod files;
mod http;
mod kubeconfig;
mod last_words;
mod limits;
mod loading;
mod look_ups;
mod misfit;
#[path = "../platform/servers.rs"]
#[expect(dead_code, reason = "only its API server is used here")]
mod platform;
mod registry;
mod servers;
mod sockets;
mod tools;
mod upgrades;
