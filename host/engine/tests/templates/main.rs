//! What the engine makes of loops, conditions and look-ups, with a small cloud of its own.

mod budget;
mod cloud;
mod gates;
mod look_ups;
mod moves;
mod renames;
mod rig;
