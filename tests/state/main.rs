//! The stores, and the runtime on top of them, as libraries.

mod disk;
mod disk_faults;
mod folder;
mod leases;
mod rows;
mod suite;
mod tls;
