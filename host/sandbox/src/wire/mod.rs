//! The edge between the engine's types and those of the WIT.

mod answer;
mod request;
mod value;

pub use answer::Decoder;
pub use request::{Encoder, Exports, Returned};
pub use value::json_text;

pub mod bindings {
    wasmtime::component::bindgen!({
        path: ["../../wit/0.1.0", "../../wit/data-0.1.0"],
        inline: "
            package sinter:host;

            world any-provider {
                include sinter:provider/full-provider@0.1.0;
                include sinter:data/exports@0.1.0;
            }
        ",
        imports: { default: trappable },
        exports: { default: async },
    });
}

pub const PACKAGE: &str = "sinter:provider";
pub const VERSION: &str = "0.1.0";
pub const LOOK_UPS: &str = "sinter:data/look-ups@0.1.0";

/// The generated types, whichever interface they are from.
mod wit {
    pub use super::bindings::exports::sinter::provider::lifecycle::Check;
    pub use super::bindings::exports::sinter::provider::planning::{Change, Proposal};
    pub use super::bindings::sinter::provider::types::*;
}
