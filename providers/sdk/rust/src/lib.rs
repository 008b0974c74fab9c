//! Write a sinter provider: a struct of properties for each resource type, and what to do with it.
//!
//! ```no_run
//! use sinter_sdk::{fs, prelude::*};
//!
//! /// A line of text in a file of its own.
//! #[derive(Deserialize, JsonSchema)]
//! struct Note {
//!     text: String,
//! }
//!
//! impl Resource for Note {
//!     const NAME: &str = "Note";
//!     const REPEATABLE_CREATE: bool = true;
//!     type Config = Empty;
//!     type Attributes = Empty;
//!
//!     fn create(self, call: &Call<Self>) -> Outcome<Self> {
//!         let path = format!("/{}.txt", call.unique_name);
//!         fs::write(&path, self.text.as_bytes())?;
//!         Ok(State::new(path, Empty {}).done())
//!     }
//!
//!     fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
//!         fs::remove_file(&state.id)?;
//!         Ok(Progress::Deleted)
//!     }
//! }
//!
//! provider! { name: "notes", needs: { dirs: "to keep the notes in" }, types: [Note] }
//! # fn main() {}
//! ```
//!
//! Every call runs in a new instance, and may be made more than once. What a later call needs goes in the
//! [`State`] or in a checkpoint.
//!
//! A unit test calls these methods natively, with the help of `testing`.
//!
//! Schemas are derived, and doc comments become their descriptions. Add the host's keywords with
//! `#[schemars(extend("x-replace" = true))]`.

mod call;
mod child;
mod effects;
mod failure;
mod marks;
mod plan;
mod progress;
mod read;
mod resource;
mod schema;
mod secret;
mod state;
mod stream;

pub mod data;
#[doc(hidden)]
pub mod export;
pub mod fs;
pub mod http;
pub mod log;
pub mod net;
pub mod random;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod time;

#[doc(hidden)]
#[allow(clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "full-provider",
        pub_export_macro: true,
        default_bindings_module: "sinter_sdk::bindings",
    });
}

use bindings::sinter::provider::types as wit;
pub use call::{Action, Call, Check, Context, Verb};
pub use child::{ChildOutcome, ChildResult, ChildStack, ChildWork};
pub use failure::{Failure, FailureKind, Result};
pub use marks::{Marked, Marks, pointer_to};
pub use plan::{Change, Plan, Planning, Proposal};
pub use progress::{Outcome, Pending, Progress};
pub use read::{Lookup, Observed, Reading};
pub use resource::{Empty, Resource, Stored};
pub use secret::Secret;
pub use serde_json::{self, Value as Json, json};
pub use state::{Existing, State};

/// A JSON object. It keeps the order of its keys.
pub type Object = serde_json::Map<String, Json>;

/// What most providers use.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        Action, Call, Change, Check, Context, Empty, Existing, Failure, Json, Lookup, Object, Observed,
        Outcome, Pending, Plan, Planning, Progress, Proposal, Reading, Resource, Result, Secret, State, Verb,
        json, provider,
    };
}
