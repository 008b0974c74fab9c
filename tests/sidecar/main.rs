//! `sinter serve`, through the real binary and real sockets.

mod bad_input;
mod browser;
mod budget;
mod client;
mod crowd;
mod feed;
mod hosting;
mod lists;
mod mistakes;
mod openapi;
mod outputs;
mod page;
mod programs;
mod providers;
mod quotas;
mod reload;
mod retries;
mod rolling;
mod routes;
mod site;
mod stores;
mod suite;
mod tenants;
mod tokens;
mod watches;
