//! All the configured providers: each goes to Terraform's protocol or to the sandbox, by its table's source.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use sinter_model::catalog::{Catalog, PropertyError, TypeError, TypeInfo};
use sinter_model::description::{Configured, Description, Detailed};
use sinter_model::provider::{Answer, Build, Call, Method, ResourceType};
use sinter_model::tenant::Tenant;
use sinter_model::{Answered, Code, Eventually, Providers, Survey, Value};
use sinter_sandbox::native::{Expectation, Lane, Turns};
use sinter_sandbox::{Config, Loading, Manifest, Sandbox, Source};
use tokio::task::spawn_blocking;

use crate::life::Errand;
use crate::process::Journal;
use crate::provider::{Provider, Report};
use crate::schema::Role;
use crate::{description, value};

type Hook = Arc<dyn Fn(Loading) + Send + Sync>;

/// How many providers a reload loads at once.
const LOADS_AT_ONCE: usize = 4;

/// Costs little to make, and nothing to clone: a provider is loaded when it is first used.
#[derive(Clone)]
pub struct Router {
    sandbox: Sandbox,
    terraform: Arc<BTreeMap<Arc<str>, Arc<Provider>>>,
    journal: Journal,
    progress: Arc<Mutex<Option<Hook>>>,
    /// Only where there are tenants. The stacks of none take their turn as one.
    turns: Option<Arc<Turns>>,
    /// Each has a router of its own, over the same providers.
    tenants: Arc<BTreeMap<Arc<str>, Self>>,
}

impl Router {
    /// `journal` keeps the answers to creates, updates and deletes until they are collected.
    pub fn new(sandbox: Sandbox, journal: Journal) -> Self {
        let (terraform, progress, turns, tenants) = Default::default();
        Self { sandbox: sandbox.clone(), terraform, journal, progress, turns, tenants }.succeeded_by(sandbox)
    }

    /// The providers of a later config, once all that it changes has loaded. These go on as they were.
    ///
    /// Whatever a stack has loaded here has been tried there too, so its tree can move over at once.
    pub async fn reconfigured(&self, config: Config) -> Result<Self, String> {
        let present = self.clone();
        let next = spawn_blocking(move || present.succeeded_by(present.sandbox.succeeded_by(config))).await;
        let next = next.map_err(|_| "the reload ended in a fault in sinter itself")?;
        let (old, new) = (self.sandbox.config(), next.sandbox.config());
        let is_changed = |name: &str| {
            !old.table(name).zip(new.table(name)).is_some_and(|(old, new)| old.is_same(new))
                || self.build(name).is_some() && next.build(name).is_none()
        };
        let mut due: BTreeSet<Arc<str>> =
            new.sources().map(|(name, _)| name).filter(|name| is_changed(name)).map(Arc::from).collect();
        for tenant in new.tenants().filter(|it| old.tenant(&it.tenant.name) != Some(it)) {
            let own = next.tenants[&tenant.tenant.name].sandbox.config();
            due.extend(own.sources().filter_map(|(name, _)| Some(own.table(name)?.name.clone())));
        }
        let mut loads =
            futures::stream::iter(due).map(|name| next.clone().loaded(name)).buffered(LOADS_AT_ONCE);
        while let Some((name, loaded)) = loads.next().await {
            // One that was broken before must not keep every later change out.
            if is_changed(&name) {
                loaded?;
            }
        }
        drop(loads);
        Ok(next)
    }

    async fn loaded(self, name: Arc<str>) -> (Arc<str>, Result<(), String>) {
        let loaded = match self.terraform.get(&name) {
            Some(provider) => provider.load(|| self.report(provider)).await.map(drop),
            None => self.sandbox.load(&name).await.map(drop),
        };
        (name, loaded)
    }

    /// Keeps the processes of the tables that are the same, and the queues of the tenants whose quota is.
    fn succeeded_by(&self, sandbox: Sandbox) -> Self {
        let config = sandbox.config();
        let terraform = config.sources().filter_map(|(name, source)| {
            let (Source::Terraform(source), Some(table)) = (source, config.table(name)) else { return None };
            let kept = self.terraform.get(name).filter(|it| it.table.is_same(table)).cloned();
            let new = || Provider::new(config.clone(), table.clone(), source.clone(), self.journal.clone());
            Some((name.into(), kept.unwrap_or_else(|| Arc::new(new()))))
        });
        let terraform: BTreeMap<Arc<str>, _> = terraform.collect();
        let tenants = config.tenants().map(|table| {
            let (name, parallel) = (&table.tenant.name, table.tenant.quotas.parallel);
            let before =
                self.sandbox.config().tenant(name).filter(|it| it.tenant.quotas.parallel == parallel);
            let turns = before.and_then(|_| self.tenants.get(name)?.turns.clone());
            let sandbox = sandbox.of_tenant(table);
            let own = sandbox.config().sources().filter_map(|(name, _)| {
                Some((name.into(), terraform.get(&sandbox.config().table(name)?.name)?.clone()))
            });
            let terraform = Arc::new(own.collect());
            let turns = turns.or_else(|| Some(Arc::new(Turns::new(parallel))));
            (name.clone(), Self { sandbox, terraform, turns, tenants: Arc::default(), ..self.clone() })
        });
        let tenants: Arc<BTreeMap<_, _>> = Arc::new(tenants.collect());
        let turns = self.turns.clone().or_else(|| (!tenants.is_empty()).then(|| Arc::new(Turns::new(None))));
        Self { sandbox, terraform: Arc::new(terraform), turns, tenants, ..self.clone() }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Has `hook` told of each slow step in loading a provider of either kind, and when that is over.
    pub fn on_progress(&self, hook: impl Fn(Loading) + Send + Sync + 'static) {
        let hook: Hook = Arc::new(hook);
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(hook.clone());
        self.sandbox.on_progress(move |loading| hook(loading));
    }

    /// A provider's manifest, even if its `config` does not fit it. Of Terraform's types, which are many, only
    /// those that are `detailed` have more than a name.
    pub async fn inspect(
        &self,
        provider: &str,
        detailed: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Arc<Manifest>, String> {
        let Some(provider) = self.terraform.get(provider) else {
            // Loaded, it is not read again for the next who asks. It is described even if that fails.
            let loaded = self.sandbox.load(provider).await;
            let (sandbox, name) = (self.sandbox.clone(), provider.to_owned());
            let inspected = spawn_blocking(move || loaded.or_else(|_| Ok(sandbox.inspect(&name)?.0)));
            return inspected.await.map_err(|error| format!("cannot load provider `{provider}`: {error}"))?;
        };
        let loaded = provider.describe(self.report(provider)).await?;
        loaded.schemas.manifest(&loaded.binary.version, loaded.binary.build, detailed).map(Arc::new)
    }

    fn report(&self, provider: &Provider) -> Report {
        let hook = self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let name = provider.table.name.clone();
        Arc::new(move |stage| hook.iter().for_each(|hook| hook(Loading { provider: name.clone(), stage })))
    }

    fn route<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        let Some(provider) = self.terraform.get(&call.resource_type.provider) else {
            return Providers::call(&self.sandbox, call, gate);
        };
        Box::pin(async move {
            match AssertUnwindSafe(self.answer(provider, call, gate)).catch_unwind().await {
                Ok(answered) => answered.unwrap_or_else(|reason| Answer::NotRun(reason).into()),
                Err(_) => Answer::Lost("the call ended in a fault in sinter itself".into()).into(),
            }
        })
    }

    async fn answer(
        &self,
        provider: &Provider,
        call: Call,
        gate: Eventually<'_, ()>,
    ) -> Result<Answered, String> {
        let loaded = provider.load(|| self.report(provider)).await?;
        let (role, lane) = match call.method {
            Method::LookUp { .. } => (Role::LookUp, Some(Lane::LookUp)),
            Method::Plan { .. } | Method::Upgrade { .. } => (Role::Resource, Some(Lane::Preview)),
            // It looks at the journal, and what it may send has had its turn.
            Method::CheckComplete { .. } => (Role::Resource, None),
            _ => (Role::Resource, Some(Lane::Work)),
        };
        let schema = loaded.schemas.find(role, &call.resource_type)?;
        let expected = provider.locator.expect();
        let _place = match lane {
            Some(lane) => Some(provider.throttle.admit(lane).await),
            None => None,
        };
        gate.await;
        if let Some(answer) = expected.and_then(Expectation::objection) {
            return Ok(answer.into());
        }
        // Boxed, so that the many calls that wait for their turn stay small.
        Ok(Box::pin(Errand::new(provider, loaded, schema, &call).run()).await)
    }
}

fn describe(provider: &Provider, role: Role, wanted: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
    let loaded = provider.serving().map_err(TypeError::Provider)?;
    Ok(loaded
        .schemas
        .find(role, wanted)
        .map_err(TypeError::NoSuchType)?
        .info(&loaded.info, &provider.locator))
}

fn check(
    provider: &Provider,
    role: Role,
    of: &ResourceType,
    properties: Value,
) -> Result<Value, Vec<PropertyError>> {
    let schema = provider.serving().and_then(|loaded| loaded.schemas.find(role, of));
    let whole =
        |message| vec![PropertyError { pointer: String::new(), in_key: false, secret: false, message }];
    value::check(&schema.map_err(whole)?.of, properties)
}

impl Catalog for Router {
    fn describe(&self, of: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        match self.terraform.get(&of.provider) {
            Some(provider) => describe(provider, Role::Resource, of),
            None => self.sandbox.describe(of),
        }
    }

    fn check(&self, of: &ResourceType, properties: Value, coerce: bool) -> Result<Value, Vec<PropertyError>> {
        match self.terraform.get(&of.provider) {
            Some(provider) => check(provider, Role::Resource, of, properties),
            None => self.sandbox.check(of, properties, coerce),
        }
    }

    fn describe_look_up(&self, of: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        match self.terraform.get(&of.provider) {
            Some(provider) => describe(provider, Role::LookUp, of),
            None => self.sandbox.describe_look_up(of),
        }
    }

    fn check_look_up(&self, of: &ResourceType, properties: Value) -> Result<Value, Vec<PropertyError>> {
        match self.terraform.get(&of.provider) {
            Some(provider) => check(provider, Role::LookUp, of, properties),
            None => self.sandbox.check_look_up(of, properties),
        }
    }

    fn outage(&self, provider: &str) -> Option<Duration> {
        self.sandbox.outage(provider)
    }
}

impl Providers for Router {
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        match &self.turns {
            Some(turns) => Box::pin(turns.call(call, gate, |call, gate| self.route(call, gate))),
            None => self.route(call, gate),
        }
    }

    fn load<'a>(&'a self, name: &'a str) -> Eventually<'a, ()> {
        match self.terraform.get(name) {
            Some(provider) => {
                Box::pin(provider.load(move || self.report(provider)).map(|_| provider.locator.locate()))
            }
            None => Providers::load(&self.sandbox, name),
        }
    }

    fn is_loaded(&self, name: &str) -> bool {
        self.terraform.get(name).map_or_else(|| self.sandbox.is_loaded(name), |it| it.is_settled())
    }

    fn build(&self, name: &str) -> Option<Build> {
        match self.terraform.get(name) {
            Some(provider) => Some(provider.serving().ok()?.binary.build),
            None => self.sandbox.build(name),
        }
    }

    fn settings_digest(&self, name: &str) -> Option<[u8; 32]> {
        self.sandbox.settings_digest(name)
    }

    fn configured(&self) -> Vec<Configured> {
        let config = self.sandbox.config();
        config.sources().filter_map(|(name, _)| description::configured(config, name)).collect()
    }

    fn description<'a>(
        &'a self,
        name: &'a str,
        detailed: Detailed<'a>,
    ) -> Eventually<'a, Result<Description, String>> {
        Box::pin(async move {
            let manifest = self.inspect(name, &|name| detailed.has(name)).await?;
            Ok(description::describe(&manifest, detailed))
        })
    }

    fn tenants(&self) -> Vec<(Arc<Tenant>, Arc<dyn Providers>)> {
        let tenants = self.sandbox.config().tenants().map(|table| &table.tenant);
        tenants.map(|tenant| (tenant.clone(), Arc::new(self.tenants[&tenant.name].clone()) as _)).collect()
    }

    /// A binary is too large to store. An operation that outlives one is collected or planned anew by the next.
    fn code(&self, build: Build) -> Option<Code> {
        self.sandbox.code(build)
    }

    fn has_build<'a>(&'a self, name: &'a str, build: Build) -> Eventually<'a, bool> {
        match self.terraform.contains_key(name) {
            true => Box::pin(async { true }),
            false => self.sandbox.has_build(name, build),
        }
    }

    fn supply(&self, code: Vec<u8>) {
        self.sandbox.supply(code);
    }

    fn survey<'a>(&'a self, stack: &'a str, state: &'a str) -> Eventually<'a, Result<Survey, String>> {
        Box::pin(crate::import::survey(self, self.sandbox.config(), stack, state))
    }
}
