//! The commands about stacks, through the real binary.

mod actions;
mod bad_input;
mod cloud;
mod convergence;
mod crashes;
mod examples;
mod hosting;
mod language;
mod lifetime;
mod manual;
mod nested;
mod output;
mod programs;
mod superseding;
mod terminal;
mod writer;
