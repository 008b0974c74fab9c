//! Templates through the real binary: Heat's own answers, bad input, and previews.

mod bad_input;
mod heat;
mod previews;

use sinter_harness::Project;

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_sinter"))
}
