//! The configured providers, as the rest of the host uses them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use sinter_model::catalog::{Catalog, ChildGrant, PropertyError, ProviderInfo, TypeError, TypeInfo};
use sinter_model::provider::{Answer, Build, Call, ResourceType};
use sinter_model::{Answered, Code, Eventually, Providers, Value};

use crate::builtin;
use crate::call::{self, Reply};
use crate::component::Binary;
use crate::config::{Config, TenantTable};
use crate::logs::Level;
use crate::manifest::Manifest;
use crate::provider::{Loaded, Loading, Provider, Stage};
use crate::schema::of_the_whole;
use crate::shelf::{Shelf, hold};
use crate::text::{printable, suggestion};
use crate::throttle::Throttle;

/// The most instances that a pool has. A larger one would take too much address space.
const POOL: usize = 2048;

type Progress = Arc<dyn Fn(Loading) + Send + Sync>;

/// Costs nothing to make or to clone: a provider is loaded by its first call, or by [`Sandbox::load`].
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    config: Config,
    /// Whose view of the providers this is.
    tenant: Option<Arc<str>>,
    providers: BTreeMap<Arc<str>, Arc<Provider>>,
    shelf: Arc<Shelf>,
    progress: Arc<Mutex<Option<Progress>>>,
}

impl Sandbox {
    pub fn new(config: Config) -> Self {
        Self::with_pool(config, 0)
    }

    /// For a host whose config may be reloaded: its pool of instances has room for more providers.
    pub fn growing(config: Config) -> Self {
        Self::with_pool(config, POOL)
    }

    fn with_pool(config: Config, least: usize) -> Self {
        let wanted: usize = config.providers.values().map(|table| Throttle::instances(table)).sum();
        // A pool for only some of the tables would have their components compiled twice.
        let shelf = Shelf::new(if wanted > POOL { 0 } else { wanted.max(least) });
        let tables = config.providers.iter();
        let providers =
            tables.map(|(name, table)| (name.clone(), Provider::new(table.clone(), &shelf).into()));
        let providers = providers.collect();
        Self(Arc::new(Shared { config, tenant: None, providers, shelf, progress: Arc::default() }))
    }

    /// The sandbox of a later config, in which the tables that have not changed stay loaded. This one goes on as
    /// it was. Blocks.
    #[must_use]
    pub fn succeeded_by(&self, config: Config) -> Self {
        let successor = |name, table| match self.0.providers.get(name) {
            Some(provider) => provider.succeeded_by(table, config.folder.as_deref()),
            None => Provider::new(table, &self.0.shelf),
        };
        let tables = config.providers.iter();
        let providers = tables.map(|(name, table)| (name.clone(), successor(name, table.clone()).into()));
        let providers = providers.collect();
        self.beside(config, None, providers)
    }

    /// The same providers as a tenant has them: only its own, under its names.
    #[must_use]
    pub fn of_tenant(&self, tenant: &TenantTable) -> Self {
        let config = self.0.config.of_tenant(tenant);
        let tables = config.providers.iter();
        let providers = tables.map(|(name, table)| (name.clone(), self.0.providers[&table.name].clone()));
        let providers = providers.collect();
        self.beside(config, Some(tenant.tenant.name.clone()), providers)
    }

    fn beside(
        &self,
        config: Config,
        tenant: Option<Arc<str>>,
        providers: BTreeMap<Arc<str>, Arc<Provider>>,
    ) -> Self {
        let (shelf, progress) = (self.0.shelf.clone(), self.0.progress.clone());
        Self(Arc::new(Shared { config, tenant, providers, shelf, progress }))
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Has `hook` told when a provider must be pulled or compiled, and when that is over.
    pub fn on_progress(&self, hook: impl Fn(Loading) + Send + Sync + 'static) {
        *hold(&self.0.progress) = Some(Arc::new(hook));
    }

    /// Loads a provider ahead of its use. One that fails is tried again on a later use.
    pub async fn load(&self, provider: &str) -> Result<Arc<Manifest>, String> {
        let loaded = self.ready(self.0.provider(provider)?, None).await?;
        loaded.locator.locate();
        Ok(loaded.component.manifest.clone())
    }

    /// A provider's manifest and bytes, even if its `config` does not fit it. Blocks.
    pub fn inspect(&self, provider: &str) -> Result<(Arc<Manifest>, Bytes), String> {
        let (shared, provider) = (&self.0, self.0.provider(provider)?);
        let folder = shared.config.folder.as_deref();
        let component = shared.reporting(provider, |report| provider.inspect(folder, report))?;
        Ok((component.manifest.clone(), component.binary.bytes.clone()))
    }

    /// Calls a provider in a new instance, once its `limits.parallel` and `limits.rate` let it.
    /// Dropping the future stops the call wherever it is.
    pub async fn call(&self, call: Call) -> Reply {
        self.call_when(call, std::future::ready(())).await
    }

    /// As [`Sandbox::call`], but awaits `gate` after all other waiting, just before the provider runs.
    async fn call_when(&self, call: Call, gate: impl Future<Output = ()>) -> Reply {
        let calling = async {
            let provider = self.0.provider(&call.resource_type.provider)?;
            let loaded = self.ready(provider, call.build).await?;
            Ok(call::run(provider.seat.machine()?, provider, &loaded, &call, gate).await)
        };
        match AssertUnwindSafe(calling).catch_unwind().await {
            Ok(reply) => reply.unwrap_or_else(|reason| Answer::NotRun(reason).into()),
            Err(_) => Answer::Lost("the call ended in a fault in sinter itself".into()).into(),
        }
    }

    async fn ready(&self, provider: &Arc<Provider>, build: Option<Build>) -> Result<Arc<Loaded>, String> {
        if let Some(loaded) = provider.loaded(build) {
            return Ok(loaded);
        }
        let _turn = provider.builds.queue.lock().await;
        if let Some(loaded) = provider.loaded(build) {
            return Ok(loaded);
        }
        let (sandbox, wanted) = (self.clone(), provider.clone());
        let loading = tokio::task::spawn_blocking(move || sandbox.load_build(&wanted, build));
        loading.await.map_err(|error| format!("cannot load provider `{}`: {error}", provider.table.name))?
    }

    fn load_build(&self, provider: &Provider, build: Option<Build>) -> Result<Arc<Loaded>, String> {
        let configured = self.0.configured(provider);
        let Some(build) = build else { return configured.cloned() };
        if let Some(loaded) = provider.loaded(Some(build)) {
            return Ok(loaded);
        }
        let Some(binary) = self.0.shelf.binary(build) else {
            configured?;
            return Err(format!(
                "the build {build} of provider `{}`, which began this operation, is missing; `sinter resolve --retry` moves to the current one",
                provider.table.name
            ));
        };
        self.0.reporting(provider, |report| provider.load_earlier(binary, report))
    }
}

impl Shared {
    fn provider(&self, name: &str) -> Result<&Arc<Provider>, String> {
        self.providers.get(name).ok_or_else(|| {
            let nearest = || suggestion(name, self.providers.keys().map(|name| &**name));
            let missing = format!("no provider named `{name}` is configured");
            printable(&match (&self.tenant, builtin::find(name)) {
                (Some(tenant), _) => format!("{missing} for tenant `{tenant}`{}", nearest()),
                (None, None) => format!("{missing} in sinter.toml{}", nearest()),
                (None, Some(_)) => format!(
                    "{missing} in sinter.toml; add a table [providers.{name}] with `source = \"builtin:{name}\"` and \
                     its grants"
                ),
            })
        })
    }

    /// A grant of child stacks names tables. A tenant has it only for its own, and by its names for them.
    fn in_own_names(&self, info: Arc<TypeInfo>, provider: &Arc<str>) -> Arc<TypeInfo> {
        let (Some(_), ChildGrant::Mapped(granted)) = (&self.tenant, &info.provider.child_stacks) else {
            return info;
        };
        let own_name = |table: &Arc<str>| {
            let mut all = self.providers.get_key_value(provider).into_iter().chain(&self.providers);
            all.find(|(_, it)| it.table.name == *table).map(|(name, _)| name.clone())
        };
        let granted = granted.iter().filter_map(|(name, table)| Some((name.clone(), own_name(table)?)));
        let child_stacks = ChildGrant::Mapped(granted.collect());
        let provider = Arc::new(ProviderInfo { child_stacks, ..(*info.provider).clone() });
        Arc::new(TypeInfo { provider, ..(*info).clone() })
    }

    fn configured<'a>(&self, provider: &'a Provider) -> Result<&'a Arc<Loaded>, String> {
        match provider.configured() {
            Some(loaded) => Ok(loaded),
            None => self.reporting(provider, |report| provider.load(self.config.folder.as_deref(), report)),
        }
    }

    /// Passes the stages of a load to the hook, and ends any with [`Stage::Ready`].
    fn reporting<T>(&self, provider: &Provider, load: impl FnOnce(&dyn Fn(Stage)) -> T) -> T {
        let hook = hold(&self.progress).clone();
        let reported = Cell::new(false);
        let report = |stage| {
            reported.set(true);
            hook.iter().for_each(|hook| hook(Loading { provider: provider.table.name.clone(), stage }));
        };
        let result = load(&report);
        if reported.get() {
            report(Stage::Ready);
        }
        result
    }

    fn serving(&self, resource_type: &ResourceType) -> Result<&Arc<Loaded>, TypeError> {
        self.provider(&resource_type.provider).and_then(|it| it.serving()).map_err(TypeError::Provider)
    }
}

impl Catalog for Sandbox {
    fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        let info = self.0.serving(resource_type)?.type_info(resource_type).map_err(TypeError::NoSuchType)?;
        Ok(self.0.in_own_names(info, &resource_type.provider))
    }

    fn check(
        &self,
        resource_type: &ResourceType,
        properties: Value,
        coerce: bool,
    ) -> Result<Value, Vec<PropertyError>> {
        let manifest = &self.0.serving(resource_type).map_err(of_the_whole)?.component.manifest;
        manifest.find(resource_type).map_err(of_the_whole)?.properties.check(properties, coerce)
    }

    fn describe_look_up(&self, look_up: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.0.serving(look_up)?.look_up_info(look_up).map_err(TypeError::NoSuchType)
    }

    fn check_look_up(&self, look_up: &ResourceType, properties: Value) -> Result<Value, Vec<PropertyError>> {
        let manifest = &self.0.serving(look_up).map_err(of_the_whole)?.component.manifest;
        manifest.find_look_up(look_up).map_err(of_the_whole)?.properties.check(properties, false)
    }

    fn outage(&self, provider: &str) -> Option<Duration> {
        self.0.providers.get(provider)?.table.limits.outage
    }
}

impl Providers for Sandbox {
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        Box::pin(async move {
            let Reply { answer, audit, logs, last_words } = self.call_when(call, gate).await;
            let warnings = logs.into_iter().filter(|log| log.level == Level::Warn).map(|log| log.message);
            let audit = audit.iter().map(ToString::to_string).collect();
            Answered { answer, audit, warnings: warnings.collect(), log: last_words }
        })
    }

    fn load<'a>(&'a self, provider: &'a str) -> Eventually<'a, ()> {
        Box::pin(Sandbox::load(self, provider).map(drop))
    }

    fn is_loaded(&self, provider: &str) -> bool {
        self.0
            .providers
            .get(provider)
            .is_none_or(|it| it.configured().is_some_and(|it| it.locator.is_fixed()))
    }

    fn code(&self, build: Build) -> Option<Code> {
        Some(Arc::new(self.0.shelf.binary(build)?.bytes))
    }

    fn build(&self, provider: &str) -> Option<Build> {
        Some(self.0.providers.get(provider)?.configured()?.component.binary.build)
    }

    fn settings_digest(&self, provider: &str) -> Option<[u8; 32]> {
        Some(self.0.providers.get(provider)?.table.digest)
    }

    fn has_build<'a>(&'a self, provider: &'a str, build: Build) -> Eventually<'a, bool> {
        Box::pin(async move {
            let Ok(provider) = self.0.provider(provider) else { return false };
            provider.loaded(Some(build)).is_some() || {
                // Whether or not the configured build loads, the one asked for may be at hand.
                let _ = self.ready(provider, None).await;
                self.0.shelf.binary(build).is_some()
            }
        })
    }

    fn supply(&self, code: Vec<u8>) {
        self.0.shelf.supply(Binary::new(code));
    }
}
