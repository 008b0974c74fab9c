//! The stores, the runtime on a failing disk, and the commands on the state as a whole.

mod cache;
mod commands;
mod connecting;
mod disk;
mod disk_faults;
mod folder;
mod leases;
mod mishaps;
mod releases;
mod rows;
mod suite;
