//! The sandbox, through the real binary, against a provider that misbehaves on request.

mod answers;
mod conformance;
mod files;
mod http;
mod limits;
mod loading;
mod misfit;
mod registry;
mod servers;
mod sockets;
mod tools;
mod upgrades;
