//! Real processes that share one PostgreSQL.

mod commands;
mod deployment;
mod failover;
mod lost_commits;
mod sharing;
mod upgrade;
