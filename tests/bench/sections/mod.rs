//! The parts of a run, each with its own targets.

mod compare;
mod growth;
mod hosts;
mod providers;
mod terraform;

use crate::bench::Bench;

pub type Section = (&'static str, fn(&mut Bench));

/// The dearest come last, so that a run which is cut short has the most to show.
pub const USUAL: [Section; 12] = [
    ("small", compare::small),
    ("waiting", providers::waiting),
    ("python", providers::python),
    ("sidecar", hosts::sidecar),
    ("page", hosts::page),
    ("postgres", hosts::postgres),
    ("random", terraform::random),
    ("aws", terraform::aws),
    ("compare", compare::graphs),
    ("loop", compare::one_loop),
    ("scale", growth::scale),
    ("million", growth::million),
];

/// It takes minutes, and mostly measures the disk.
pub const ON_REQUEST: [Section; 1] = [("chain", growth::chain)];
