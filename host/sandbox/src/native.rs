//! The tables, grants, credentials and audit, for a provider that is a program and not a component.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::Response;
use serde::{Deserialize, Serialize};
use sinter_model::Secrets;

pub use crate::audit::Audit;
pub use crate::cache::Cache;
pub use crate::config::Table;
pub use crate::grants::exchange::{Body, Fault, Outgoing};
use crate::grants::{Clients, exchange};
pub use crate::grants::{Reach, is_link_local};
use crate::guest::Visit;
pub use crate::server::{Expectation, Locator};
pub use crate::text::{presentable, presentable_line, printable, size, suggestion};
pub use crate::throttle::{Lane, Throttle};
pub use crate::turns::Turns;
use crate::{Access, Config};

impl Config {
    pub fn table(&self, provider: &str) -> Option<&Arc<Table>> {
        self.providers.get(provider)
    }

    /// The folder of the file, if there is one.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub fn portable(&self, table: &Table) -> PortableTable {
        PortableTable {
            name: table.name.clone(),
            source: table.source.to_string(),
            file: self.file.clone(),
            folder: self.folder.clone().unwrap_or_else(|| ".".into()),
        }
    }
}

/// A table on its way to another process, which must not read a file that may have changed since.
#[derive(Serialize, Deserialize)]
pub struct PortableTable {
    name: Arc<str>,
    source: String,
    file: Option<(Arc<str>, Arc<str>)>,
    pub folder: PathBuf,
}

impl PortableTable {
    pub fn open(&self) -> Result<Arc<Table>, String> {
        let config = match &self.file {
            Some((name, text)) => Config::parse(name, text, &self.folder).map_err(|it| it.to_string())?,
            None => Config::single(&self.name, crate::Source::parse(&self.source, &self.folder)?),
        };
        config.table(&self.name).cloned().ok_or_else(|| format!("no provider is named `{}`", self.name))
    }
}

/// Sends one provider's HTTP requests the way that a component's go.
pub struct Gateway {
    table: Arc<Table>,
    reach: Reach,
    clients: Clients,
}

/// What came of a request.
pub struct Exchanged {
    pub response: Result<Response<Body>, Fault>,
    /// Free of secrets, as is the remark.
    pub audit: Vec<Access>,
    /// Why there is no response, unless it was denied.
    pub remark: Option<String>,
}

impl Gateway {
    pub fn new(table: Arc<Table>, reach: Reach) -> Self {
        Self { table, reach, clients: Clients::default() }
    }

    /// Fails if a variable or a file that a grant names is missing.
    pub fn check(&self) -> Result<(), String> {
        let mut secrets = Secrets::default();
        let routes = self.clients.routes(&self.table, &mut secrets);
        routes.map(drop).map_err(|reason| presentable(&reason, &secrets))
    }

    /// The credentials are looked up for each request, since a program outlives them.
    pub async fn send(&self, request: Outgoing, known: &Secrets) -> Exchanged {
        let (visit, mut secrets) = (Visit::new(self.table.clone(), self.reach), known.clone());
        let response = match self.clients.routes(&self.table, &mut secrets) {
            Ok(routes) => exchange::send(&visit, &routes, request).await,
            Err(reason) => {
                visit.journal.remark(reason);
                Err(Fault::Misconfigured)
            }
        };
        let remark = visit.journal.last_remark().map(|remark| presentable(&remark, &secrets));
        Exchanged { response, audit: visit.audit.finish(&secrets), remark }
    }
}
