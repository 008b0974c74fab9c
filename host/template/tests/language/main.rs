//! The template language, through the crate's public interface.

mod budget;
mod environments;
mod expressions;
mod faults;
mod files;
mod functions;
mod gates;
mod limits;
mod locals;
mod look_ups;
mod loops;
mod mistakes;
mod opentofu;
mod parameters;
mod programs;
mod properties;
mod references;
mod secrets;
mod soundness;
mod stack;
mod syntax;
mod types;
