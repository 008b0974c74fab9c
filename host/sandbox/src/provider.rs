//! A configured provider, and the builds of it that are loaded.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use sinter_model::Value;
use sinter_model::catalog::{ChildGrant, ProviderInfo, TypeInfo};
use sinter_model::provider::{Build, ResourceType};

use crate::component::{Binary, Component};
use crate::config::{Source, Table};
use crate::grants::Clients;
use crate::machine::Machine;
use crate::text::printable;
use crate::throttle::Throttle;
use crate::{builtin, registry};

/// For so long a failed load is not tried again, so that a large stack does not repeat it for each resource.
const FAILURE_STANDS: Duration = Duration::from_secs(3);

/// A slow step in loading a provider, or the end of the last.
#[derive(Clone, Debug)]
pub struct Loading {
    pub provider: Arc<str>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pulling,
    /// In bytes.
    Downloading {
        done: u64,
        total: Option<u64>,
    },
    Compiling,
    Describing,
    Ready,
}

impl fmt::Display for Loading {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Stage::Pulling => write!(formatter, "pulling provider {}…", self.provider),
            Stage::Downloading { done, total } => {
                let total = total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
                write!(formatter, "pulling provider {}: {}{total} MiB…", self.provider, done >> 20)
            }
            Stage::Compiling => write!(formatter, "compiling provider {}…", self.provider),
            Stage::Describing => write!(formatter, "reading the schemas of provider {}…", self.provider),
            Stage::Ready => write!(formatter, "loaded provider {}", self.provider),
        }
    }
}

pub struct Provider {
    pub table: Arc<Table>,
    pub throttle: Throttle,
    pub clients: Clients,
    /// Keeps waiting tasks off the blocking threads while one of them loads.
    pub queue: tokio::sync::Mutex<()>,
    configured: OnceLock<Arc<Loaded>>,
    /// Builds that began operations which are still under way.
    earlier: Mutex<HashMap<Build, Arc<Loaded>>>,
    /// Held while loading.
    loading: Mutex<()>,
    /// When the configured build last failed to load, and why.
    failure: Mutex<Option<(Instant, String)>>,
}

/// One build of a provider, ready to call.
pub struct Loaded {
    pub component: Component,
    /// `None` if they are put together for each call, as when they hold credentials.
    pub settings: Option<Value>,
    info: Arc<ProviderInfo>,
    /// The type to which the grant of child stacks is limited, if it is.
    nesting_type: Option<&'static str>,
    types: HashMap<String, OnceLock<Arc<TypeInfo>>>,
}

impl Loaded {
    pub fn type_info(&self, wanted: &ResourceType) -> Result<Arc<TypeInfo>, String> {
        let manifest = &self.component.manifest;
        let described = manifest.find(wanted)?;
        let info = self.types[&*wanted.name].get_or_init(|| {
            let provider = match self.nesting_type.is_none_or(|only| only == &*wanted.name) {
                true => self.info.clone(),
                false => Arc::new(ProviderInfo { child_stacks: ChildGrant::Denied, ..(*self.info).clone() }),
            };
            Arc::new(manifest.type_info(described, provider))
        });
        Ok(info.clone())
    }

    pub fn look_up_info(&self, wanted: &ResourceType) -> Result<Arc<TypeInfo>, String> {
        let attributes = self.component.manifest.find_look_up(wanted)?.attribute_names();
        Ok(Arc::new(TypeInfo { attributes, ..TypeInfo::plain(self.info.clone()) }))
    }
}

impl Provider {
    pub fn new(table: Arc<Table>) -> Self {
        Self {
            throttle: Throttle::new(&table),
            table,
            clients: Clients::default(),
            queue: tokio::sync::Mutex::default(),
            configured: OnceLock::new(),
            earlier: Mutex::default(),
            loading: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    pub fn configured(&self) -> Option<&Arc<Loaded>> {
        self.configured.get()
    }

    /// The configured build, or why there is none. It never waits for a load.
    pub fn serving(&self) -> Result<&Arc<Loaded>, String> {
        self.configured().ok_or_else(|| match &*self.failure() {
            Some((_, reason)) => reason.clone(),
            None => {
                format!("provider `{}` was used before it was loaded; please report this", self.table.name)
            }
        })
    }

    fn failure(&self) -> MutexGuard<'_, Option<(Instant, String)>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A build that is loaded already. `None` asks for the configured one.
    pub fn loaded(&self, build: Option<Build>) -> Option<Arc<Loaded>> {
        let configured = self
            .configured()
            .filter(|loaded| build.is_none_or(|build| build == loaded.component.binary.build));
        configured
            .cloned()
            .or_else(|| self.earlier.lock().unwrap_or_else(PoisonError::into_inner).get(&build?).cloned())
    }

    /// Blocks until the configured build is loaded.
    pub fn load(
        &self,
        machine: Result<&Machine, String>,
        folder: Option<&Path>,
        report: &dyn Fn(Stage),
    ) -> Result<&Arc<Loaded>, String> {
        let _loading = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = self.configured() {
            return Ok(loaded);
        }
        if let Some((_, reason)) = self.failure().clone().filter(|(when, _)| when.elapsed() < FAILURE_STANDS)
        {
            return Err(reason);
        }
        let loaded = self.fetch(folder, report).and_then(|binary| {
            let component = self.compile(machine?, binary, report)?;
            let settings = self.table.settings.check(&component.manifest.config);
            let settings = settings
                .map_err(|fault| format!("provider `{}` is misconfigured: {fault}", self.table.name))?;
            Ok(self.assemble(component, settings))
        });
        match loaded {
            Ok(loaded) => Ok(self.configured.get_or_init(|| loaded)),
            Err(reason) => Err(self.failure().insert((Instant::now(), reason)).1.clone()),
        }
    }

    /// Blocks until the configured build has described itself, whether or not its settings fit it.
    pub fn inspect(
        &self,
        machine: &Machine,
        folder: Option<&Path>,
        report: &dyn Fn(Stage),
    ) -> Result<Component, String> {
        let _loading = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        self.compile(machine, self.fetch(folder, report)?, report)
    }

    fn fetch(&self, folder: Option<&Path>, report: &dyn Fn(Stage)) -> Result<Binary, String> {
        match &self.table.source {
            Source::Builtin(name) => builtin::find(name)
                .map(|builtin| Binary { build: builtin.build, bytes: Bytes::from_static(builtin.bytes) })
                .ok_or_else(|| self.complaint("is not part of this build of sinter")),
            source => registry::obtain(&self.table.name, source, folder, || report(Stage::Pulling))
                .map_err(|fault| self.complaint(&fault)),
        }
    }

    fn compile(
        &self,
        machine: &Machine,
        binary: Binary,
        report: &dyn Fn(Stage),
    ) -> Result<Component, String> {
        Component::load(machine, &self.table, binary, || report(Stage::Compiling))
            .map_err(|fault| self.complaint(&fault))
    }

    /// Blocks until a build other than the configured one is loaded.
    pub fn load_earlier(
        &self,
        machine: &Machine,
        binary: Binary,
        report: &dyn Fn(Stage),
    ) -> Result<Arc<Loaded>, String> {
        let _loading = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        let build = binary.build;
        let loaded = self.assemble(self.compile(machine, binary, report)?, None);
        self.earlier.lock().unwrap_or_else(PoisonError::into_inner).insert(build, loaded.clone());
        Ok(loaded)
    }

    fn assemble(&self, component: Component, settings: Option<Value>) -> Arc<Loaded> {
        let (table, manifest) = (&self.table, &component.manifest);
        let (child_stacks, nesting_type) = match (&table.allow.child_stacks, &table.source) {
            (Some(names), _) => (ChildGrant::Mapped(names.clone()), None),
            (None, Source::Builtin(name)) if name == "stack" => (ChildGrant::Inherited, None),
            // A bundle holds objects of its own provider, and so reaches nothing more.
            (None, Source::Builtin(name)) if name == "kubernetes" => {
                (ChildGrant::Mapped([(name.as_str().into(), table.name.clone())].into()), Some("Bundle"))
            }
            (None, _) => (ChildGrant::Denied, None),
        };
        let info = ProviderInfo {
            manifest_name: manifest.name.as_str().into(),
            build: manifest.build,
            parallel: table.limits.parallel,
            child_stacks,
        };
        let types = manifest.types.keys().map(|name| (name.clone(), OnceLock::new())).collect();
        Arc::new(Loaded { component, settings, info: Arc::new(info), nesting_type, types })
    }

    fn complaint(&self, fault: &str) -> String {
        let Table { name, source, place, .. } = &*self.table;
        let place = place.as_ref().map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        let fault = printable(fault).split_whitespace().collect::<Vec<_>>().join(" ");
        format!("cannot load provider `{name}`{place}: {source} {fault}")
    }
}
