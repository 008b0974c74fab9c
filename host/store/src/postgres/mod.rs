//! The store that many hosts share.

mod address;
mod cluster;
mod connection;
mod database;
mod dial;
mod format;
mod ledger;
mod membership;
mod parameters;
mod passfile;
mod peers;
mod tls;
mod transaction;
mod view;

pub use address::Address;
pub use cluster::{Cluster, Message, MessageId, Survey};
pub(crate) use database::Postgres;
pub use ledger::Loss;
pub use membership::{Role, Signal};
