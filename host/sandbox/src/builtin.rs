//! The providers that are embedded in the binary.

use sinter_model::provider::Build;

/// Those that need no table in `sinter.toml`.
pub const IMPLICIT: [&str; 4] = ["random", "stack", "test", "tls"];

pub struct Builtin {
    pub name: &'static str,
    pub build: Build,
    pub bytes: &'static [u8],
}

pub static ALL: &[Builtin] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

pub fn find(name: &str) -> Option<&'static Builtin> {
    ALL.iter().find(|builtin| builtin.name == name)
}
