//! The template language, through the crate's public interface.

mod environments;
mod faults;
mod files;
mod functions;
mod limits;
mod parameters;
mod programs;
mod properties;
mod references;
mod secrets;
mod stack;
mod syntax;
