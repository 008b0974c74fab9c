//! Providers and programs in other languages, built from source and run by the binary.

mod examples;
mod programs;
mod scaffolds;
mod sdks;
mod toolchain;
