//! The one way by which a host reaches providers, whatever runs them.

use std::pin::Pin;
use std::sync::Arc;

use crate::Survey;
use crate::catalog::Catalog;
use crate::provider::{Answer, Build, Call};

/// A future that a trait object can return.
pub type Eventually<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The configured providers. Only the futures may take long: the other methods, and those of
/// [`Catalog`], run on the thread that all stacks share.
///
/// The defaults suit providers that are part of the host's own program.
pub trait Providers: Catalog + Send + Sync {
    /// Awaits `gate` after all other waiting, just before the provider runs. Dropping the future stops the
    /// call wherever it is.
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered>;

    /// Fetches and compiles a provider, so that the catalog knows its types. After a failure the catalog
    /// gives the reason, until a later load succeeds.
    fn load<'a>(&'a self, _provider: &'a str) -> Eventually<'a, ()> {
        Box::pin(async {})
    }

    /// Whether [`Providers::load`] has nothing to do.
    fn is_loaded(&self, _provider: &str) -> bool {
        true
    }

    /// The code of a build, which the store keeps for as long as operations need it.
    fn code(&self, _build: Build) -> Option<Code> {
        None
    }

    /// Whether a call can be made on this build without [`Providers::supply`].
    fn has_build<'a>(&'a self, _provider: &'a str, _build: Build) -> Eventually<'a, bool> {
        Box::pin(async { true })
    }

    /// Hands back the code of a build that is no longer configured, for the operations that it began.
    fn supply(&self, _code: Vec<u8>) {}

    /// Reads the objects in the text of a state file of Terraform's, and changes none. The error is a sentence
    /// about the file.
    fn survey<'a>(&'a self, _stack: &'a str, _state: &'a str) -> Eventually<'a, Result<Survey, String>> {
        Box::pin(async { Err("this host does not run Terraform's providers".into()) })
    }
}

pub type Code = Arc<dyn AsRef<[u8]>>;

/// What came of a call.
#[derive(Clone, Debug)]
pub struct Answered {
    pub answer: Answer,
    /// A line for each thing that the call reached or was denied, free of secrets.
    pub audit: Vec<String>,
    /// What the provider has warned of, free of secrets.
    pub warnings: Vec<String>,
}

impl From<Answer> for Answered {
    fn from(answer: Answer) -> Self {
        Self { answer, audit: Vec::new(), warnings: Vec::new() }
    }
}

impl dyn Providers {
    /// Makes a call that changes nothing, and so needs no gate.
    pub async fn ask(&self, call: Call) -> Answered {
        self.call(call, Box::pin(async {})).await
    }
}
