//! Look-ups: what a template's `data` section can ask for.
//!
//! ```no_run
//! use sinter_sdk::data::{DataSource, Matches, Query};
//! use sinter_sdk::{fs, prelude::*};
//!
//! /// The names in a directory.
//! #[derive(Deserialize, JsonSchema)]
//! struct Listing {
//!     path: String,
//! }
//!
//! #[derive(Serialize, JsonSchema)]
//! struct Names {
//!     names: Vec<String>,
//! }
//!
//! impl DataSource for Listing {
//!     const NAME: &str = "Listing";
//!     type Config = Empty;
//!     type Attributes = Names;
//!
//!     fn look_up(self, _: &Query<Self>) -> Matches<Self> {
//!         Ok(vec![Names { names: fs::list(&self.path)? }.into()])
//!     }
//! }
//!
//! provider! { name: "folders", needs: { dirs: "to list" }, types: [], data: [Listing] }
//! # fn main() {}
//! ```

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Marked, Marks, Result};

/// A type of look-up. The implementing struct holds the properties that say which object is wanted.
pub trait DataSource: DeserializeOwned + JsonSchema {
    /// What follows `::` in a template. A resource type may have the same name.
    const NAME: &str;

    /// The operator's settings. All types of a provider share them.
    type Config: DeserializeOwned + JsonSchema;
    /// What templates can read of the object.
    type Attributes: Serialize + JsonSchema;

    /// Runs with read-only grants. Unless exactly one object matches, the host fails the look-up, so this
    /// may stop at the second.
    fn look_up(self, query: &Query<Self>) -> Matches<Self>;
}

/// The attributes of each object that matches. `.into()` wraps those that need no marks.
pub type Matches<D> = Result<Vec<Marked<<D as DataSource>::Attributes>>>;

/// What a look-up is told besides its properties.
#[non_exhaustive]
pub struct Query<D: DataSource> {
    pub config: D::Config,
    /// Where the properties are secret.
    pub marks: Marks,
}
