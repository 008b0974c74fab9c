//! Carries requests out. Each module calls only those in the groups before its own. Where the work would lead
//! back, as from an operation's end to its node, it is left in the owners' queues for `drive`.

pub mod effect;

mod clearing;
mod ledger;

pub mod notebook;

pub mod turn;

mod fate;
pub(crate) mod footprint;
mod life;
mod wanted;

mod cascade;
mod node;
mod server;

mod ending;

mod operation;

mod query;
mod traversal;

mod child;
mod disposal;
mod expansion;
mod gate;
mod import;
mod run;

mod lookahead;

mod action;
mod cleanup;
mod delete_first;
pub(crate) mod intervention;
mod overrun;
mod phase;
mod program;
mod progress;
mod upkeep;

pub mod accept;
mod converge;

pub mod drive;
