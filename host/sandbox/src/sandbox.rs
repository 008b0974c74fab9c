//! The configured providers, as the rest of the host uses them.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use futures::FutureExt;
use sinter_model::catalog::{Catalog, PropertyError, TypeError, TypeInfo};
use sinter_model::provider::{Answer, Build, Call, ResourceType};
use sinter_model::{Answered, Code, Eventually, Providers, Value};

use crate::builtin;
use crate::call::{self, Reply};
use crate::component::Binary;
use crate::config::Config;
use crate::logs::Level;
use crate::machine::Machine;
use crate::manifest::Manifest;
use crate::provider::{Loaded, Loading, Provider, Stage};
use crate::schema::of_the_whole;
use crate::text::{printable, suggestion};

type Progress = Arc<dyn Fn(Loading) + Send + Sync>;

/// Costs nothing to make or to clone: a provider is loaded by its first call, or by [`Sandbox::load`].
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    config: Config,
    providers: BTreeMap<Arc<str>, Provider>,
    machine: OnceLock<Result<Machine, String>>,
    supplied: Mutex<HashMap<Build, Bytes>>,
    progress: Mutex<Option<Progress>>,
}

impl Sandbox {
    pub fn new(config: Config) -> Self {
        let providers = config
            .providers
            .iter()
            .map(|(name, table)| (name.clone(), Provider::new(table.clone())))
            .collect();
        Self(Arc::new(Shared {
            config,
            providers,
            machine: OnceLock::new(),
            supplied: Mutex::default(),
            progress: Mutex::default(),
        }))
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Has `hook` told when a provider must be pulled or compiled, and when that is over.
    pub fn on_progress(&self, hook: impl Fn(Loading) + Send + Sync + 'static) {
        *self.0.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(hook));
    }

    /// Loads a provider ahead of its use. One that fails is tried again on a later use.
    pub async fn load(&self, provider: &str) -> Result<Arc<Manifest>, String> {
        Ok(self.ready(self.0.provider(provider)?, None).await?.component.manifest.clone())
    }

    /// A provider's manifest and bytes, even if its `config` does not fit it. Blocks.
    pub fn inspect(&self, provider: &str) -> Result<(Arc<Manifest>, Bytes), String> {
        let (shared, provider) = (&self.0, self.0.provider(provider)?);
        let folder = shared.config.folder.as_deref();
        let component =
            shared.reporting(provider, |report| provider.inspect(shared.machine()?, folder, report))?;
        Ok((component.manifest, component.binary.bytes))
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
            Ok(call::run(self.0.machine()?, provider, &loaded, &call, gate).await)
        };
        match AssertUnwindSafe(calling).catch_unwind().await {
            Ok(reply) => reply.unwrap_or_else(|reason| Answer::NotRun(reason).into()),
            Err(_) => Answer::Lost("the call ended in a fault in sinter itself".into()).into(),
        }
    }

    /// The bytes of a build that is loaded, supplied or built in.
    fn component(&self, build: Build) -> Option<Bytes> {
        let loaded = self.0.providers.values().find_map(|provider| provider.loaded(Some(build)));
        let built_in = || {
            builtin::ALL
                .iter()
                .find(|builtin| builtin.build == build)
                .map(|builtin| Bytes::from_static(builtin.bytes))
        };
        let supplied = || self.0.supplied.lock().unwrap_or_else(PoisonError::into_inner).get(&build).cloned();
        loaded.map(|loaded| loaded.component.binary.bytes.clone()).or_else(supplied).or_else(built_in)
    }

    async fn ready(&self, provider: &Provider, build: Option<Build>) -> Result<Arc<Loaded>, String> {
        if let Some(loaded) = provider.loaded(build) {
            return Ok(loaded);
        }
        let _turn = provider.queue.lock().await;
        if let Some(loaded) = provider.loaded(build) {
            return Ok(loaded);
        }
        let (sandbox, name) = (self.clone(), provider.table.name.clone());
        let loading =
            tokio::task::spawn_blocking(move || sandbox.load_build(sandbox.0.provider(&name)?, build));
        loading.await.map_err(|error| format!("cannot load provider `{}`: {error}", provider.table.name))?
    }

    fn load_build(&self, provider: &Provider, build: Option<Build>) -> Result<Arc<Loaded>, String> {
        let configured = self.0.configured(provider);
        let Some(build) = build else { return configured.cloned() };
        if let Some(loaded) = provider.loaded(Some(build)) {
            return Ok(loaded);
        }
        let Some(bytes) = self.component(build) else {
            configured?;
            return Err(format!(
                "the build {build} of provider `{}`, which began this operation, is missing; `sinter resolve --retry` moves to the current one",
                provider.table.name
            ));
        };
        self.0.reporting(provider, |report| {
            provider.load_earlier(self.0.machine()?, Binary { build, bytes }, report)
        })
    }
}

impl Shared {
    fn provider(&self, name: &str) -> Result<&Provider, String> {
        self.providers.get(name).ok_or_else(|| {
            let hint = match builtin::find(name) {
                Some(_) => format!(
                    "; add a table [providers.{name}] with `source = \"builtin:{name}\"` and its grants"
                ),
                None => suggestion(name, self.providers.keys().map(|name| &**name)),
            };
            printable(&format!("no provider named `{name}` is configured in sinter.toml{hint}"))
        })
    }

    fn machine(&self) -> Result<&Machine, String> {
        // Each provider has one instance beyond its calls', in which a build describes itself.
        let instances = || self.providers.values().map(|provider| provider.throttle.instances() + 1).sum();
        let machine = self.machine.get_or_init(|| {
            Machine::new(instances()).map_err(|error| format!("cannot start the sandbox: {error:#}"))
        });
        machine.as_ref().map_err(String::clone)
    }

    fn configured<'a>(&self, provider: &'a Provider) -> Result<&'a Arc<Loaded>, String> {
        match provider.configured() {
            Some(loaded) => Ok(loaded),
            None => self.reporting(provider, |report| {
                provider.load(self.machine(), self.config.folder.as_deref(), report)
            }),
        }
    }

    /// Passes the stages of a load to the hook, and ends any with [`Stage::Ready`].
    fn reporting<T>(&self, provider: &Provider, load: impl FnOnce(&dyn Fn(Stage)) -> T) -> T {
        let hook = self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone();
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
        self.provider(&resource_type.provider).and_then(Provider::serving).map_err(TypeError::Provider)
    }
}

impl Catalog for Sandbox {
    fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.0.serving(resource_type)?.type_info(resource_type).map_err(TypeError::NoSuchType)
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
}

impl Providers for Sandbox {
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        Box::pin(async move {
            let Reply { answer, audit, logs } = self.call_when(call, gate).await;
            let warnings = logs.into_iter().filter(|log| log.level == Level::Warn).map(|log| log.message);
            let audit = audit.iter().map(ToString::to_string).collect();
            Answered { answer, audit, warnings: warnings.collect() }
        })
    }

    fn load<'a>(&'a self, provider: &'a str) -> Eventually<'a, ()> {
        Box::pin(Sandbox::load(self, provider).map(drop))
    }

    fn is_loaded(&self, provider: &str) -> bool {
        self.0.providers.get(provider).is_none_or(|provider| provider.configured().is_some())
    }

    fn code(&self, build: Build) -> Option<Code> {
        Some(Arc::new(self.component(build)?))
    }

    fn has_build<'a>(&'a self, provider: &'a str, build: Build) -> Eventually<'a, bool> {
        Box::pin(async move {
            let Ok(provider) = self.0.provider(provider) else { return false };
            provider.loaded(Some(build)).is_some() || {
                // Whether or not the configured build loads, the one asked for may be at hand.
                let _ = self.ready(provider, None).await;
                self.component(build).is_some()
            }
        })
    }

    fn supply(&self, code: Vec<u8>) {
        let Binary { build, bytes } = Binary::new(code);
        self.0.supplied.lock().unwrap_or_else(PoisonError::into_inner).insert(build, bytes);
    }
}
