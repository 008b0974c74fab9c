//! `sinter provider` and `sinter schema`.

mod add;
mod changes;
mod inspect;
mod kit;
mod list;
mod push;
pub mod schema;
mod subject;

use crate::error::{Error, Exit};
use crate::options::Global;
use crate::scaffold;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the providers, with their sources and grants
    List,
    /// Show a provider's types, their properties, and what it asks to be granted
    Inspect(inspect::Args),
    /// Make a working project for a new provider
    New(scaffold::NewArgs),
    /// Build a provider's project into provider.wasm
    Build(scaffold::BuildArgs),
    /// Take sample resources through a whole life, and say which rule of the interface breaks
    Test(kit::Args),
    /// Add a provider to sinter.toml with no grants, and pin its digest in sinter.lock
    Add(add::Args),
    /// Publish a provider to an OCI registry
    Push(push::Args),
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Exit, Error> {
        match self {
            Self::List => list::run(global).await,
            Self::Inspect(args) => inspect::run(args, global).await,
            Self::New(args) => scaffold::new(args, global),
            Self::Build(args) => scaffold::build(args, global),
            Self::Test(args) => kit::run(args, global).await,
            Self::Add(args) => add::run(args, global).await,
            Self::Push(args) => push::run(args, global).await,
        }
    }
}
