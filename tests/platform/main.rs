//! The built-in and example providers, run by the real binary against real files and servers.

mod examples;
mod files;
mod groups;
mod kubernetes;
mod outcome;
mod postgres;
mod reference;
mod rest;
mod rest_jobs;
mod servers;
mod tenants;
mod tls;
mod values;
