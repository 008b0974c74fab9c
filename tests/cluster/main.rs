//! Real processes that share one PostgreSQL.

mod commands;
mod deployment;
mod failover;
mod sharing;
