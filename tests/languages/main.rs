//! Providers and programs in other languages, built from source and run by the binary.

mod examples;
mod kit;
mod packages;
mod probe;
mod programs;
mod python;
mod releases;
mod scaffolds;
mod sdks;
mod specimens;
mod toolchain;
mod wasip2;
