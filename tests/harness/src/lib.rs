//! Runs the binary and loopback servers for tests.
//!
//! ```ignore
//! let rest = Rest::start();
//! let project = sinter_harness::project!();
//! project.write("sinter.toml", rest.provider_table("api"));
//! project.write("stack.yaml", "resources: {db: {type: api::Resource, properties: {path: /dbs, body: {}}}}");
//! assert_eq!(project.up("web", "stack.yaml")["changes"]["db"], "created");
//! assert_eq!(rest.objects("/dbs").len(), 1);
//! ```

mod postgres;
mod process;
mod project;
pub mod rest;
mod server;
mod tools;
mod wait;

pub use postgres::Postgres;
pub use process::{Finished, Running};
pub use project::Project;
pub use rest::Rest;
pub use server::{Server, free_port, http_client};
pub use tools::{repository, require, skip, tool_path};
pub use wait::{PATIENCE, wait_for, wait_until};

/// A [`Project`] that runs the binary which Cargo built for the calling test.
#[macro_export]
macro_rules! project {
    () => {
        $crate::Project::new(env!("CARGO_BIN_EXE_sinter"))
    };
}
