//! One table whose source is a provider of Terraform's: its binary, its schemas and its processes.

mod approval;
mod processes;
mod recent;

use std::fs;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use sinter_model::Secrets;
use sinter_model::catalog::{ChildGrant, ProviderInfo};
use sinter_sandbox::native::{Cache, Locator, Reach, Table, Throttle, presentable_line};
use sinter_sandbox::registry::write_whole;
use sinter_sandbox::{Config, Stage, TerraformSource};
use tokio::task::spawn_blocking;

use crate::install::{self, Binary};
use crate::life::{Setback, errors};
use crate::process::{Journal, Plugin};
use crate::protocol::Rpc;
use crate::protocol::schema::SchemaResponse;
use crate::schema::Schemas;
pub use processes::Process;

/// For so long what has failed is not tried again, so that a large stack does not repeat it for each resource.
const FAILURE_STANDS: Duration = Duration::from_secs(3);

pub type Report = Arc<dyn Fn(Stage) + Send + Sync>;

pub struct Provider {
    pub table: Arc<Table>,
    pub journal: Journal,
    pub throttle: Throttle,
    pub recent: recent::Recent,
    pub locator: Locator,
    source: TerraformSource,
    config: Config,
    loaded: OnceLock<Loaded>,
    loading: tokio::sync::Mutex<()>,
    /// When it last failed to load, and why.
    failure: Mutex<Option<(Instant, String)>>,
    slots: [Arc<tokio::sync::Mutex<processes::Slot>>; 3],
}

pub struct Loaded {
    pub binary: Binary,
    pub schemas: Schemas,
    pub info: Arc<ProviderInfo>,
}

impl Provider {
    pub fn new(config: Config, table: Arc<Table>, source: TerraformSource, journal: Journal) -> Self {
        Self {
            throttle: Throttle::new(&table),
            locator: Locator::new(table.clone(), None),
            table,
            journal,
            recent: Default::default(),
            source,
            config,
            loaded: OnceLock::new(),
            loading: Default::default(),
            failure: Mutex::default(),
            slots: Default::default(),
        }
    }

    /// It is loaded, and where it points cannot change.
    pub fn is_settled(&self) -> bool {
        self.loaded.get().is_some() && self.locator.is_fixed()
    }

    /// What is loaded, or why nothing is. It never waits.
    pub fn serving(&self) -> Result<&Loaded, String> {
        self.loaded.get().ok_or_else(|| match &*self.failure() {
            Some((_, reason)) => reason.clone(),
            None => {
                format!("provider `{}` was used before it was loaded; please report this", self.table.name)
            }
        })
    }

    fn failure(&self) -> MutexGuard<'_, Option<(Instant, String)>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn load(&self, report: impl FnOnce() -> Report) -> Result<&Loaded, String> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let _turn = self.loading.lock().await;
        if self.loaded.get().is_some()
            || self.failure().as_ref().is_some_and(|it| it.0.elapsed() < FAILURE_STANDS)
        {
            return self.serving();
        }
        let loaded = self.describe(report()).await.and_then(|loaded| {
            // A credential that is missing fails only the calls that need it.
            let mut secrets = Secrets::default();
            if self.table.settings.unchecked(&mut secrets).is_ok() {
                self.settings(&loaded.schemas, &mut secrets)?;
            }
            Ok(loaded)
        });
        match loaded {
            Ok(loaded) => Ok(self.loaded.get_or_init(|| loaded)),
            Err(reason) => Err(self.failure().insert((Instant::now(), reason)).1.clone()),
        }
    }

    /// The binary and its schemas, whether or not the settings fit them.
    pub async fn describe(&self, report: Report) -> Result<Loaded, String> {
        let described = self.fetch(&report).await;
        report(Stage::Ready);
        let (binary, schemas) = described?;
        let info = ProviderInfo {
            manifest_name: schemas.name().into(),
            build: binary.build,
            parallel: self.table.limits.parallel,
            child_stacks: ChildGrant::Denied,
        };
        Ok(Loaded { binary, schemas, info: Arc::new(info) })
    }

    async fn fetch(&self, report: &Report) -> Result<(Binary, Schemas), String> {
        let (name, source, hook) = (self.table.name.clone(), self.source.clone(), report.clone());
        let folder = self.config.folder().map(ToOwned::to_owned);
        let obtaining = spawn_blocking(move || {
            let binary = install::obtain(&name, &source, folder.as_deref(), &*hook)?;
            let entry = Cache::open().map(|cache| cache.entry(binary.build, "schema"));
            let cached = entry.as_ref().and_then(|entry| {
                let bytes = Bytes::from(fs::read(entry).ok()?);
                Schemas::new(*bytes.first()?, bytes.slice(1..)).ok()
            });
            Ok((binary, entry, cached))
        });
        let obtained = obtaining.await.unwrap_or_else(|error| Err(format!("cannot be read: {error}")));
        let (binary, entry, cached) = obtained.map_err(|fault| self.complaint(&fault))?;
        if let Some(schemas) = cached {
            return Ok((binary, schemas));
        }

        report(Stage::Describing);
        let plugin = Plugin::start(&self.config, &self.table, &binary.path, None, Reach::Nothing).await?;
        let protocol = plugin.protocol();
        let called = plugin.call(&Rpc::Schema.path(protocol), Bytes::new(), &Secrets::default()).await;
        let undescribed = |why: &str| self.complaint(&format!("does not describe itself: {why}"));
        let said: SchemaResponse = Setback::decode(&called).map_err(|it| undescribed(it.message()))?;
        if let Some(refusal) = Setback::of(&errors(&said.diagnostics, &Default::default())) {
            return Err(undescribed(refusal.message()));
        }
        let answer = called.answer.unwrap_or_default();
        let schemas = Schemas::new(protocol, answer.clone()).map_err(|why| undescribed(&why))?;
        if let Some(entry) = entry
            && let Ok(Err(error)) =
                spawn_blocking(move || write_whole(&entry, &[&[protocol], &answer[..]].concat())).await
        {
            tracing::warn!("cannot cache the schemas of provider `{}`: {error}", self.table.name);
        }
        Ok((binary, schemas))
    }

    fn complaint(&self, fault: &str) -> String {
        let Table { name, source, place, .. } = &*self.table;
        let place = place.as_ref().map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        presentable_line(
            &format!("cannot load provider `{name}`{place}: {source} {fault}"),
            &Secrets::default(),
        )
    }
}
