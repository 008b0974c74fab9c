//! All the configured providers: each goes to Terraform's protocol or to the sandbox, by its table's source.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use sinter_model::catalog::{Catalog, PropertyError, TypeError, TypeInfo};
use sinter_model::provider::{Answer, Build, Call, Method, ResourceType};
use sinter_model::{Answered, Code, Eventually, Providers, Survey, Value};
use sinter_sandbox::native::Lane;
use sinter_sandbox::{Loading, Manifest, Sandbox, Source};

use crate::life::Errand;
use crate::process::Journal;
use crate::provider::{Provider, Report};
use crate::schema::Role;
use crate::value;

type Hook = Arc<dyn Fn(Loading) + Send + Sync>;

/// Costs nothing to make: a provider is loaded when it is first used.
pub struct Router {
    sandbox: Sandbox,
    terraform: BTreeMap<Arc<str>, Provider>,
    progress: Mutex<Option<Hook>>,
}

impl Router {
    /// `journal` keeps the answers to creates, updates and deletes until they are collected.
    pub fn new(sandbox: Sandbox, journal: Journal) -> Self {
        let config = sandbox.config();
        let terraform = config.sources().filter_map(|(name, source)| {
            let (Source::Terraform(source), Some(table)) = (source, config.table(name)) else { return None };
            Some((name.into(), Provider::new(config.clone(), table.clone(), source.clone(), journal.clone())))
        });
        Self { terraform: terraform.collect(), sandbox, progress: Mutex::default() }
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
            return Ok(self.sandbox.inspect(provider)?.0);
        };
        let loaded = provider.describe(self.report(provider)).await?;
        loaded.schemas.manifest(&loaded.binary.version, loaded.binary.build, detailed).map(Arc::new)
    }

    fn report(&self, provider: &Provider) -> Report {
        let hook = self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let name = provider.table.name.clone();
        Arc::new(move |stage| hook.iter().for_each(|hook| hook(Loading { provider: name.clone(), stage })))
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
        let _place = match lane {
            Some(lane) => Some(provider.throttle.admit(lane).await),
            None => None,
        };
        gate.await;
        // Boxed, so that the many calls that wait for their turn stay small.
        Ok(Box::pin(Errand::new(provider, loaded, schema, &call).run()).await)
    }
}

fn describe(provider: &Provider, role: Role, wanted: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
    let loaded = provider.serving().map_err(TypeError::Provider)?;
    Ok(loaded.schemas.find(role, wanted).map_err(TypeError::NoSuchType)?.info(&loaded.info))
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
}

impl Providers for Router {
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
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

    fn load<'a>(&'a self, name: &'a str) -> Eventually<'a, ()> {
        match self.terraform.get(name) {
            Some(provider) => Box::pin(provider.load(move || self.report(provider)).map(drop)),
            None => Providers::load(&self.sandbox, name),
        }
    }

    fn is_loaded(&self, name: &str) -> bool {
        self.terraform.get(name).map_or_else(|| self.sandbox.is_loaded(name), |it| it.serving().is_ok())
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
