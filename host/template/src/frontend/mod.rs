//! From files to the IR. Only this layer knows a dialect, or the name of a built-in type.
//!
//! The native form and HOT share their sections, so the readers of those are here, and ask the
//! [`Dialect`] where the two differ.

mod builtin;
mod compiler;
mod constraint;
pub(crate) mod environment;
mod gather;
pub mod grammar;
mod hot;
mod mistakes;
mod native;
mod parameter;
pub(crate) mod program;
mod reader;
mod registry;
mod resource;
mod sections;

use crate::ir::Semantics;
use crate::syntax::Yaml;

pub(crate) use environment::Environment;
pub use gather::gather;
pub(crate) use native::hcl::text_template;
pub(crate) use registry::{Registry, Site};
pub(crate) use sections::{Naming, parse};

/// Whether a map with only this key may be read as a call, and not as data.
pub fn is_function(key: &str) -> bool {
    crate::ir::Intrinsic::named(key).is_some()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Native,
    Hot(hot::Version),
}

impl Dialect {
    fn is_hot(self) -> bool {
        self != Self::Native
    }

    /// Whether what came with this version of HOT is there. The native form has it all.
    fn since(self, version: hot::Version) -> bool {
        match self {
            Self::Native => true,
            Self::Hot(own) => own >= version,
        }
    }

    /// Of keys that end with some that came with Newton and then some that are not in HOT, those that are there.
    fn known<'k>(self, keys: &'k [&'k str], with_newton: usize, native: usize) -> &'k [&'k str] {
        let lacking = match self {
            Self::Native => 0,
            Self::Hot(_) if self.since(hot::NEWTON) => native,
            Self::Hot(_) => native + with_newton,
        };
        &keys[..keys.len() - lacking]
    }

    fn semantics(self) -> Semantics {
        match self {
            Self::Native => Semantics::PLAIN,
            Self::Hot(version) => hot::semantics(version),
        }
    }

    fn yaml(self) -> Yaml {
        self.semantics().yaml
    }
}
