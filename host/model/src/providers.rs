//! The one way by which a host reaches providers, whatever runs them.

use std::pin::Pin;
use std::sync::Arc;

use crate::Survey;
use crate::catalog::Catalog;
use crate::description::{Configured, Description, Detailed};
use crate::provider::{Answer, Build, Call, Failure};
use crate::tenant::Tenant;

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

    /// The configured build of a provider that has loaded.
    fn build(&self, _provider: &str) -> Option<Build> {
        None
    }

    /// Of a provider's source, settings and grants as they are written, and so the same on any host. A password
    /// that is written there as it is could be guessed from it.
    fn settings_digest(&self, _provider: &str) -> Option<[u8; 32]> {
        None
    }

    /// In the order of their names.
    fn configured(&self) -> Vec<Configured> {
        Vec::new()
    }

    /// What a provider says of itself, even if its settings do not fit it.
    fn description<'a>(
        &'a self,
        provider: &'a str,
        _detailed: Detailed<'a>,
    ) -> Eventually<'a, Result<Description, String>> {
        Box::pin(async move { Err(format!("provider `{provider}` has no description")) })
    }

    /// Each tenant with the providers that its stacks have in place of these.
    fn tenants(&self) -> Vec<(Arc<Tenant>, Arc<dyn Providers>)> {
        Vec::new()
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
    /// Of a call that failed: its last log lines and any stack trace, free of secrets.
    pub log: Vec<String>,
}

impl Answered {
    /// The answer, with the log below the reason of a failure. For calls that leave no event.
    pub fn explained(self) -> Answer {
        let mut answer = self.answer;
        if let Answer::Lost(reason) | Answer::Failure(Failure { message: reason, .. }) = &mut answer {
            reason.extend(self.log.iter().map(|line| format!("\n  {line}")));
        }
        answer
    }
}

impl From<Answer> for Answered {
    fn from(answer: Answer) -> Self {
        Self { answer, audit: Vec::new(), warnings: Vec::new(), log: Vec::new() }
    }
}

impl dyn Providers {
    /// Makes a call that changes nothing, and so needs no gate.
    pub async fn ask(&self, call: Call) -> Answered {
        self.call(call, Box::pin(async {})).await
    }
}
