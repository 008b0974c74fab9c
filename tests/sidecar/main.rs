//! `sinter serve`, through the real binary and real sockets.

mod bad_input;
mod browser;
mod client;
mod crowd;
mod hosting;
mod openapi;
mod outputs;
mod page;
mod programs;
mod routes;
mod tokens;
mod watches;
